"""Conditional expressions, logical operators and built-in functions, on tensors."""

import functools
from collections.abc import Callable
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.runtime.branches import choose
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.loops import as_predicate
from jtf.runtime.operators import Operators
from jtf.runtime.state import state
from jtf.runtime.tensor_array import TensorArray

Thunk = Callable[[], Any]


def is_staged(value: Any) -> bool:
    """Whether control flow on this value becomes an op."""
    return state.graph is not None and isinstance(value, Operators)


def condition(value: Any) -> Any:
    tensor = convert_to_tensor(value)
    if tensor.dtype is not dt.bool_:
        raise ValueError(
            f"A condition must be a tf.bool scalar, but is {tensor!r}. To test for None, use `is`."
        )
    return as_predicate(tensor)


def if_exp(test: Any, if_true: Thunk, if_false: Thunk, source: str) -> Any:
    if is_staged(test):
        return choose("If", condition(test), [if_true, if_false], "cond")
    return if_true() if test else if_false()


def and_(left: Thunk, right: Thunk) -> Any:
    value = left()
    return if_exp(value, right, lambda: value, "and")


def or_(left: Thunk, right: Thunk) -> Any:
    value = left()
    return if_exp(value, lambda: value, right, "or")


def not_(value: Any) -> Any:
    return raw.LogicalNot(value) if is_staged(value) else not value


def length(value: Any) -> Any:
    """The size of the first dimension: an int if it is known, and else a tensor."""
    if isinstance(value, TensorArray):
        return value.size()
    if value.shape.rank == 0:
        raise ValueError("len requires a non-scalar tensor, but got one of shape ()")
    if value.shape[0] is not None:
        return value.shape[0]
    return (
        raw.Cast(value.nrows(), DstT=dt.int32) if hasattr(value, "nrows") else raw.Shape(value)[0]
    )


def _range(*args: Any) -> Any:
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    if len(args) < 3:  # Python's range is empty where the op would fail.
        stop = raw.Maximum(start, stop) if is_staged(start) or is_staged(stop) else stop
    return raw.Range(start, stop, step)


def _number(dtype: dt.DType) -> Callable[[Any], Any]:
    def convert(x: Any) -> Any:
        if x.dtype is dt.string:
            return raw.StringToNumber(x, out_type=dtype)
        return raw.Cast(x, DstT=dtype)

    return convert


def _extreme(reduction: str, pairwise: str) -> Callable[..., Any]:
    def extreme(*args: Any) -> Any:
        if len(args) == 1:
            return getattr(raw, reduction)(args[0], 0)
        return functools.reduce(getattr(raw, pairwise), args)

    return extreme


_ON_TENSORS: dict[Any, Callable[..., Any]] = {
    len: length,
    range: _range,
    int: _number(dt.int32),
    float: _number(dt.float32),
    max: _extreme("Max", "Maximum"),
    min: _extreme("Min", "Minimum"),
}


def call_builtin(f: Any, args: Any, kwargs: Any) -> Any:
    """Calls a built-in function or a class.

    An object may stand in for `enumerate`, `zip`, `next` and the like while it is traced, by having
    a method such as `autograph_enumerate`, which gets the remaining arguments.
    """
    if args and state.graph is not None and f.__module__ == "builtins":
        if own := getattr(type(args[0]), f"autograph_{f.__name__}", None):
            return own(*args, **kwargs)
        on_tensors = any(map(is_staged, args)) or isinstance(args[0], TensorArray)
        if on_tensors and f in _ON_TENSORS and not kwargs:
            return _ON_TENSORS[f](*args)
    return f(*args, **kwargs)
