"""A call's arguments, split into the tensors that a trace takes and all that it depends on."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jtf.runtime import nest
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.operators import Operators, Reference
from jtf.runtime.specs import TensorSpec, type_spec_from_value
from jtf.runtime.tensor import Tensor

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_TRACED = Tensor | CompositeTensor | TypeSpec


def is_traced(leaf: Any) -> bool:
    return isinstance(leaf, _TRACED)


def bind(signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
    """The arguments with defaults filled in, as many as can be by position."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.args, bound.kwargs


def with_tensors(arguments: Arguments) -> Arguments:
    """The arguments with each NumPy or JAX array as a tensor."""
    if any(map(_is_array, nest.flatten(arguments))):
        return nest.map_structure(lambda x: convert_to_tensor(x) if _is_array(x) else x, arguments)
    return arguments


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | np.generic | jax.Array)


def spec_of(leaf: Any) -> Any:
    return leaf if isinstance(leaf, TypeSpec) else type_spec_from_value(leaf)


def skeleton(value: Any) -> Any:
    """What must be equal for two calls to share a trace, apart from their tensors' types."""
    if is_traced(value):
        return Tensor
    if isinstance(value, Mapping):
        return type(value), frozenset((key, skeleton(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return type(value), *map(skeleton, value)
    if nest.is_nested(value):
        return type(value), *map(skeleton, nest.flatten(value))
    if isinstance(value, float):
        return float, value.hex()
    if isinstance(value, Operators):
        return Reference(value)
    try:
        hash(value)
    except TypeError:
        raise TypeError(
            f"A function cannot be traced for the argument {value!r:.100}: it is unhashable, so a "
            "change in it would go unnoticed. Pass its parts, or a frozen copy."
        ) from None
    return type(value), value


def conform(expected: Any, given: Any, refuse: Callable[[str], Exception]) -> list[Any]:
    """The value for each TypeSpec in `expected`, converted to fit it. Other leaves must match."""
    try:
        values = nest.flatten_up_to(expected, given)
    except (TypeError, ValueError) as error:
        raise refuse(str(error)) from None
    fitted = []
    for spec, value in zip(nest.flatten(expected), values):
        if not isinstance(spec, TypeSpec):
            if not isinstance(value, Hashable) or skeleton(spec) != skeleton(value):
                raise refuse(f"it was traced with {spec!r}, but got {value!r}")
            continue
        if isinstance(spec, TensorSpec) and not isinstance(value, TypeSpec):
            try:
                value = convert_to_tensor(value, spec.dtype)
            except (TypeError, ValueError):
                raise refuse(f"{value!r} cannot be converted to {spec}") from None
        if not spec.is_compatible_with(value):
            raise refuse(f"{spec_of(value)} does not fit {spec}")
        fitted.append(value)
    return fitted


def names(signature: inspect.Signature, arguments: Arguments) -> list[str]:
    """The name of the parameter that each leaf of the arguments belongs to."""
    parameters = signature.parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    args, kwargs = arguments
    named += [f"{rest}_{index}" for index in range(len(args) - len(named))]
    pairs = [*zip(named, args), *sorted(kwargs.items())]
    return [name for name, value in pairs for _ in nest.flatten(value)]
