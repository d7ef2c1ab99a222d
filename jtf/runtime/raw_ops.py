"""Ops as Python functions, derived from their declarations."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError
from jtf.core.opdef import REQUIRED, Arg, AttrDef, OpDef
from jtf.core.packed import FEWEST_PACKED, shortcuts
from jtf.runtime import dispatch
from jtf.runtime.arrays import to_array
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor, first_tensor
from jtf.runtime.operators import Operators
from jtf.runtime.placement import placers
from jtf.runtime.state import state
from jtf.runtime.tensor import EagerTensor

_SCALARS = (float, int, bool)
_ONLY_EAGER = {EagerTensor}


@cache
def raw_op(op: str) -> Callable[..., Any]:
    """The op as a function of its inputs and then its attributes, by position or by keyword."""
    if not registry.is_registered(op):
        raise AttributeError(f"jtf lacks the op {op}; add it with jtf.kernels.register_op")
    binder = _Binder(registry.definition(op))
    runners, single = dispatch.runners, binder.has_one_output
    keywords = [binder.defined.keywords.get(arg.name, arg.name) for arg in binder.defined.inputs]
    may_pack = op in shortcuts and _has_strings(binder.defined)

    def call(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        # The short way, for eager tensors and Python numbers of kinds that this op has met before.
        if state.graph is not None or state.tapes or placers:
            return binder.call(args, kwargs, name)
        if kwargs and len(args) < len(keywords):
            attrs = kwargs.copy()
            try:
                args, kwargs = (*args, *map(attrs.pop, keywords[len(args) :])), attrs
            except KeyError:
                return binder.call(args, kwargs, name)
        kinds: list[Any] = [binder]
        arrays = []
        has_scalars = False
        for arg in args:
            if type(arg) is EagerTensor and not (may_pack and _is_large(arg)):
                kinds.append(arg.dtype)
                arrays.append(arg.array)
            elif type(arg) in _SCALARS:
                kinds.append(type(arg))
                arrays.append(arg)
                has_scalars = True
            elif type(arg) is list and not may_pack and {*map(type, arg)} <= _ONLY_EAGER:
                kinds.append(tuple([item.dtype for item in arg]))
                arrays += [item.array for item in arg]
            else:
                return binder.call(args, kwargs, name)
        for keyword, value in kwargs.items():
            kinds += keyword, (list, *value) if type(value) is list else value
        key = tuple(kinds)
        try:
            run, dtypes, scalars, attrs = runners[key]
            if has_scalars:
                for position, dtype in scalars:
                    value = arrays[position]
                    arrays[position] = (_scalar if value else _new_scalar)(value, dtype)
        except KeyError:
            pass
        except (TypeError, ValueError):
            key = ()
        else:
            if single:
                return EagerTensor(run(arrays)[0], dtypes[0])
            return binder.group([*map(EagerTensor, run(arrays), dtypes)], attrs)
        return binder.call(args, kwargs, name, key)

    call.__name__ = call.__qualname__ = op
    call.__doc__ = binder.defined.doc
    return call


def _has_strings(defined: OpDef) -> bool:
    """Whether the op works on strings, or looks them up."""
    return any(arg.dtype in (dt.string, dt.resource) for arg in (*defined.inputs, *defined.outputs))


def _is_large(tensor: EagerTensor) -> bool:
    return getattr(tensor.array, "size", 0) >= FEWEST_PACKED


def _new_scalar(value: Any, dtype: DType) -> np.ndarray:
    if type(value) is int and abs(value) >= 2**31:
        raise ValueError("its size may choose the dtype, so it takes the long way")
    return to_array(value, dtype)[0]


# Zeros stay out of this cache, which cannot tell 0.0 from -0.0.
_scalar = lru_cache(maxsize=1024, typed=True)(_new_scalar)


class _Binder:
    """Matches a call's arguments to an op's inputs and attributes."""

    def __init__(self, defined: OpDef) -> None:
        self.defined = defined
        self.op = defined.name
        inferred = {name for arg in defined.inputs for name in (arg.type_attr, arg.count_attr)}
        inferred -= {arg.type_attr for arg in defined.inputs if arg.is_ref}
        given = [attr for attr in defined.attrs.values() if attr.name not in inferred]
        self.given = sorted(given, key=lambda attr: attr.default is not REQUIRED)
        self.names = [arg.name for arg in defined.inputs] + [attr.name for attr in self.given]
        self.name_of_keyword = {name: name for name in self.names} | {
            keyword: name for name, keyword in defined.keywords.items()
        }
        self.has_one_output = len(defined.outputs) == 1 and not defined.outputs[0].is_list
        self.gives_lists = any(arg.is_list for arg in defined.outputs)
        self.result: Any = None
        if len(defined.outputs) > 1:
            fields = [arg.name for arg in defined.outputs]
            self.result = namedtuple(self.op.lstrip("_"), fields, rename=True)  # type: ignore[misc]

    def call(
        self, args: Sequence[Any], kwargs: dict[str, Any], name: str | None, key: Any = ()
    ) -> Any:
        """Applies the op. With a `key`, leaves what the short way needs for the next such call."""
        bound = self._bind(args, kwargs)
        values = [bound.pop(arg.name) for arg in self.defined.inputs]
        for value in values:
            for item in value if isinstance(value, list | tuple) else (value,):
                if isinstance(item, CompositeTensor) and not hasattr(item, "__tf_tensor__"):
                    return item.apply_op(self.op, values, lambda *x: self.call(x, bound, name))
        attrs: dict[str, Any] = {}
        inputs = self._convert(values, attrs)
        for attr in self.given:
            if (value := bound.get(attr.name)) is not None:
                attrs[attr.name] = _attr_value(attr, value)
            elif attr.default is not REQUIRED:
                attrs.setdefault(attr.name, attr.default)
            elif attr.name not in attrs:
                raise TypeError(f"{self.op}() is missing the argument '{attr.name}'")
        outputs = dispatch.apply(self.op, inputs, attrs, name)
        if key and len(args) == len(values) and self._has_lists_in_place(args):
            self._remember(key, args, inputs, attrs)
        return self.group(outputs, attrs)

    def _has_lists_in_place(self, args: Sequence[Any]) -> bool:
        """Elsewhere, a list of tensors is packed into one."""
        return all(arg.is_list == (type(x) is list) for arg, x in zip(self.defined.inputs, args))

    def _remember(self, key: Any, args: Sequence[Any], inputs: list[Any], attrs: Any) -> None:
        args = [item for arg in args for item in (arg if type(arg) is list else (arg,))]
        scalars = [(i, inputs[i].dtype) for i, arg in enumerate(args) if type(arg) in _SCALARS]
        # A large int chooses int64 by its value, which the key does not hold.
        by_value = any(dtype is dt.int64 and abs(args[i]) >= 2**31 for i, dtype in scalars)
        if not by_value and dispatch.is_reusable(self.op, attrs):
            run, dtypes, _ = dispatch.runner_for(self.op, attrs)
            dispatch.runners[key] = run, dtypes, scalars, attrs

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        if len(args) > len(self.names):
            raise TypeError(f"{self.op}() takes at most {len(self.names)} arguments")
        bound = dict(zip(self.names, args))
        for keyword, value in kwargs.items():
            name = self.name_of_keyword.get(keyword)
            if name is None or name in bound:
                raise TypeError(f"{self.op}() got an unexpected or repeated argument '{keyword}'")
            bound[name] = value
        for arg in self.defined.inputs:
            if arg.name not in bound:
                raise TypeError(f"{self.op}() is missing the argument '{arg.name}'")
        return bound

    def _convert(self, values: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
        """The flat input tensors. Fills `attrs` with the types and counts that they imply."""
        slots = [
            (arg, self._items(arg, value, attrs)) for arg, value in zip(self.defined.inputs, values)
        ]
        for arg, items in slots:
            has_one_type = arg.type_attr and (arg.count_attr or not arg.is_list) and not arg.is_ref
            if has_one_type and (tensor := first_tensor(items)) is not None:
                attrs.setdefault(arg.type_attr, tensor.dtype)
        inputs: list[Any] = []
        for arg, items in slots:
            if arg.is_list and not arg.count_attr:
                inputs += self._mixed_list(arg, items, attrs)
            else:
                for item in items:
                    inputs.append(self._tensor(arg, item, attrs, len(inputs)))
        for arg, items in slots:
            if not items and arg.type_attr and arg.type_attr not in attrs:
                if (default := self.defined.attrs[arg.type_attr].default) is REQUIRED:
                    raise self._mismatch(f"'{arg.name}' must not be empty", ValueError)
                attrs[arg.type_attr] = default
        return inputs

    def _items(self, arg: Arg, value: Any, attrs: dict[str, Any]) -> Sequence[Any]:
        if not arg.is_list:
            return (value,)
        if not isinstance(value, list | tuple):
            raise TypeError(f"Expected list for '{arg.name}' argument to {self.op}, not {value!r}.")
        if arg.count_attr and attrs.setdefault(arg.count_attr, len(value)) != len(value):
            raise ValueError(
                f"List argument '{arg.name}' to {self.op} has length {len(value)}, which must "
                f"match the length {attrs[arg.count_attr]} of an earlier one."
            )
        return value

    def _mixed_list(self, arg: Arg, items: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
        tensors = [convert_to_tensor(item) for item in items]
        dtypes = tuple(tensor.dtype for tensor in tensors)
        if attrs.setdefault(arg.type_attr, dtypes) != dtypes:
            raise self._mismatch(f"'{arg.name}' must have the dtypes {attrs[arg.type_attr]}")
        return tensors

    def _tensor(self, arg: Arg, item: Any, attrs: dict[str, Any], position: int) -> Any:
        if arg.is_ref:
            return _reference(arg, item, attrs)
        dtype = arg.dtype or attrs.get(arg.type_attr)
        if dtype is None:
            tensor = _by_itself(item, self.defined.attrs[arg.type_attr])
            attrs[arg.type_attr] = tensor.dtype
            return tensor
        if not isinstance(item, Operators):
            return convert_to_tensor(item, dtype)
        if dtype is dt.resource and hasattr(item, "handle"):
            return item.handle
        if item.dtype is not dtype:
            raise self._mismatch(
                f"input #{position}(zero-based) was expected to be a {dtype.name} tensor but is a "
                f"{item.dtype.name} tensor"
            )
        return convert_to_tensor(item)

    def _mismatch(self, problem: str, while_tracing: type[Exception] = TypeError) -> Exception:
        message = f"cannot compute {self.op} as {problem}"
        if state.graph is not None:
            return while_tracing(message)
        return InvalidArgumentError.because(message, "convert the inputs with tf.cast")

    def group(self, outputs: list[Any], attrs: Any) -> Any:
        """None, the one output, or a named tuple, with a list for each output that is one."""
        if self.has_one_output:
            return outputs[0]
        if not self.defined.outputs:
            return state.graph and state.graph.latest_operation()
        if not self.gives_lists:
            return self.result(*outputs)
        flat = iter(outputs)
        groups = [
            [*islice(flat, len(arg.dtypes(attrs)))] if arg.is_list else next(flat)
            for arg in self.defined.outputs
        ]
        return self.result(*groups) if self.result else groups[0]


def _by_itself(value: Any, attr: AttrDef) -> Any:
    """Converts a value that no tensor gives a dtype to, preferring one that the op allows."""
    tensor = convert_to_tensor(value)
    if attr.allowed is None or tensor.dtype in attr.allowed or attr.default is REQUIRED:
        return tensor
    if isinstance(value, np.ndarray | np.generic) and value.size:
        return tensor
    return convert_to_tensor(value, dtype_hint=attr.default)


def _reference(arg: Arg, item: Any, attrs: dict[str, Any]) -> Any:
    """The handle through which a TF1 op changes a variable."""
    handle = getattr(item, "handle", item)
    if getattr(handle, "dtype", None) is not dt.resource:
        raise TypeError(f"Input '{arg.name}' must be a variable, but is {item!r}")
    if arg.type_attr and (cell := handle.known_value()) is not None:
        attrs.setdefault(arg.type_attr, cell.dtype)
    return handle


def _attr_value(attr: AttrDef, value: Any) -> Any:
    if attr.kind == "func":  # A concrete function stands for its graph.
        items = [getattr(f, "function", f) for f in (value if attr.is_list else [value])]
        value = items if attr.is_list else items[0]
    return attr.convert(value)
