"""Nests of tensors as the flat lists that functions of the IR take and return."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.runtime import nest
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import as_constant, convert_to_tensor
from jtf.runtime.specs import TensorSpec, type_spec_from_value
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.tracing import Graph


def as_tensors(structure: Any) -> Any:
    """The nest with each leaf a tensor, a composite tensor or None."""

    def convert(leaf: Any) -> Any:
        if leaf is None or isinstance(leaf, CompositeTensor):
            return leaf
        try:
            return convert_to_tensor(leaf)
        except ValueError:
            raise TypeError(
                "Traced code must return tensors, None, or values that convert to tensors, but "
                f"it returned {leaf!r}."
            ) from None

    return nest.map_structure(convert, structure)


def components(structure: Any) -> list[Any]:
    """The tensors in a nest, those inside composite tensors included."""
    return [leaf for leaf in nest.flatten(structure, True) if leaf is not None]


def specs_of(structure: Any) -> Any:
    return nest.map_structure(lambda x: None if x is None else type_spec_from_value(x), structure)


def assemble(specs: Any, tensors: Sequence[Any] | Iterator[Any]) -> Any:
    """The inverse of `components`, given a nest of TypeSpecs and None."""
    flat = iter(tensors)

    def build(spec: TypeSpec | None) -> Any:
        return spec and spec.from_components([next(flat) for _ in spec.component_specs])

    return nest.map_structure(build, specs)


def placeholders(graph: Graph, specs: Any, name: str = "placeholder") -> Any:
    """A nest like `specs`, made of new inputs of the graph."""
    inputs = [graph.placeholder(s.dtype, s.shape, s.name or name) for s in components(specs)]
    with graph.as_default():
        return assemble(specs, inputs)


def filler(spec: TensorSpec) -> Any:
    """A tensor that fits the spec, for a path on which its value is never used."""
    if spec.dtype is dt.variant:
        return raw.EmptyTensorList(-1, -1, element_dtype=dt.float32)
    shape = np.array([size or 0 for size in spec.shape.dims or ()], np.int32)
    return raw.Fill(shape, as_constant(EagerTensor(dt.blank(spec.dtype), spec.dtype)))
