"""Branches and loops: plain Python when eager, and If, Case and While when traced."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime import branches, loops, nest
from jtf.runtime.composite import TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.state import state
from jtf.runtime.structures import as_tensors
from jtf.runtime.tensor import TensorLike

Branch = Callable[[], Any]


def require_callable(**functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"`{name}` must be callable, but is {function!r}.")


def cond(
    pred: TensorLike,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
) -> Any:
    require_callable(true_fn=true_fn, false_fn=false_fn)
    assert true_fn and false_fn
    if state.graph is None:
        return true_fn() if pred else false_fn()
    pred = convert_to_tensor(pred)
    selector = loops.as_predicate(pred) if pred.dtype.is_bool else pred
    return branches.choose("If", selector, [true_fn, false_fn], name or "cond")


def switch_case(
    branch_index: TensorLike,
    branch_fns: Any,
    default: Branch | None = None,
    name: str = "switch_case",
) -> Any:
    """An index that is out of range chooses `default`, or else the last branch."""
    pairs = list(branch_fns.items() if isinstance(branch_fns, dict) else branch_fns)
    by_index: dict[int, Any] = dict(enumerate(pairs) if all(map(callable, pairs)) else pairs)
    if not pairs or sorted(by_index) != list(range(len(pairs))):
        raise ValueError(f"The branch indices must be 0 to n - 1, but are {sorted(by_index)}.")
    functions = [by_index[index] for index in range(len(pairs))] + ([default] if default else [])
    index = convert_to_tensor(branch_index)
    if not index.dtype.is_integer:
        raise TypeError(f"`branch_index` must be an integer tensor, but is {index!r}.")
    if state.graph is None:
        return functions[int(index) if 0 <= int(index) < len(functions) else -1]()
    return branches.choose("Case", convert_to_tensor(index, dt.int32), functions, name)


def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """Runs the first branch whose predicate is true. Without `default`, one must be."""
    if isinstance(pred_fn_pairs, dict):
        if not (exclusive or isinstance(pred_fn_pairs, OrderedDict)):
            raise ValueError("The order of `pred_fn_pairs` matters: give a list, or `exclusive`.")
        pred_fn_pairs = list(pred_fn_pairs.items())
    predicates = [convert_to_tensor(predicate, dt.bool_) for predicate, _ in pred_fn_pairs]
    functions = [function for _, function in pred_fn_pairs] + ([default] if default else [])
    require_callable(**{f"branch {index}": each for index, each in enumerate(functions)})
    if exclusive or default is None:
        count = raw.Sum(raw.Cast(predicates, DstT=dt.int32), 0)
        allowed = (count <= (1 if exclusive else len(predicates))) & (count >= int(not default))
        raw.Assert(allowed, ["the number of true predicates in tf.case is", count])

    def from_pair(index: int) -> Any:
        if index == len(functions) - 1:
            return functions[index]()
        return cond(predicates[index], functions[index], lambda: from_pair(index + 1), name)

    return from_pair(0) if strict else unpacked(from_pair(0))


def unpacked(result: Any) -> Any:
    """The only item of a list or tuple of one, or else the same value."""
    return result[0] if isinstance(result, list | tuple) and len(result) == 1 else result


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: TensorLike = None,
    name: str | None = None,
) -> Any:
    require_callable(cond=cond, body=body)
    if parallel_iterations < 1:
        raise TypeError("`parallel_iterations` must be a positive integer.")
    loop_vars = loop_vars if nest.is_nested(loop_vars) else [loop_vars]

    def stepped(values: Any) -> Any:
        result = body(*values)
        if not isinstance(result, list | tuple) or (len(loop_vars) == 1 and len(result) != 1):
            result = [result]
        nest.assert_same_structure(list(loop_vars), list(result), check_types=False)
        return result

    if state.graph is None:
        values, count = loop_vars, 0
        while (maximum_iterations is None or count < maximum_iterations) and cond(*values):
            values, count = stepped(values), count + 1
        flat = nest.flatten(as_tensors(values))
    else:
        initial = nest.flatten(loop_vars)
        invariants = [None] * len(initial)
        if shape_invariants is not None:
            invariants = nest.flatten_up_to(list(loop_vars), _as_list(shape_invariants))
        flat = loops.trace_limited_loop(
            lambda leaves: cond(*nest.pack_sequence_as(loop_vars, leaves)),
            lambda leaves: nest.flatten(stepped(nest.pack_sequence_as(loop_vars, leaves))),
            initial,
            invariants,
            [f"loop variable {index}" for index in range(len(initial))],
            maximum_iterations,
            name or "while",
        )
    return stopped_unless(back_prop, nest.pack_sequence_as(loop_vars, flat))


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, TensorShape | TypeSpec) else list(value)


def stopped_unless(back_prop: bool, result: Any) -> Any:
    return (
        result
        if back_prop
        else nest.map_structure(raw.StopGradient, result, expand_composites=True)
    )


__all__ = ["case", "cond", "switch_case", "while_loop"]
