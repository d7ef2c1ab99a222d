"""The nests that elements are, and how their leaves are batched and unbatched."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError
from jtf.core.shapes import TensorShape
from jtf.data.blocks import Column, Element, rows, stacked
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.common import lengths_of
from jtf.runtime import arguments, nest
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged_tensor import RaggedTensorSpec
from jtf.runtime.sparse_tensor import SparseTensorSpec
from jtf.runtime.specs import TensorSpec


class HandleSpec(TypeSpec):
    """The type of a dataset or iterator, whose one component is a resource."""

    def __init__(self, element_spec: Any) -> None:
        self.element_spec = element_spec

    def fields(self) -> tuple[Any, ...]:
        return (self.element_spec,)

    @property
    def component_specs(self) -> Sequence[TensorSpec]:
        return [TensorSpec([], dt.resource)]

    def to_components(self, value: Any) -> Sequence[Any]:
        return [value.handle]

    def from_components(self, components: Sequence[Any]) -> Any:
        return self.value_type(components[0], self.element_spec)

    def _joined(self, other: Any) -> Any:
        try:
            return type(self)(common_spec(self.element_spec, other.element_spec))
        except (AttributeError, TypeError):
            return None

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = getattr(spec_or_value, "type_spec", spec_or_value)
        return self._joined(other) is not None and all(
            ours is None or ours.is_compatible_with(theirs)
            for ours, theirs in zip(*map(nest.flatten, (self.element_spec, other.element_spec)))
        )

    def __hash__(self) -> int:
        return hash(arguments.skeleton(self.element_spec))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.element_spec!r})"


def common_spec(*specs: Any) -> Any:
    """The most specific nest of specs that all of these fit. Raises TypeError if there is none."""

    def common(first: Any, *others: Any) -> Any:
        found = first and first.most_specific_common_supertype(others)
        if found is None and (first or any(others)):
            raise ValueError
        return found

    try:
        return nest.map_structure(common, *specs)
    except ValueError:
        listed = " and ".join(map(repr, specs))
        raise TypeError(f"The elements have incompatible types: {listed}") from None


def normalized(value: Any, like: Any = None) -> Any:
    """A nest of tensors. As in tf.data, a list is a tensor. The specs in `like` suggest dtypes."""
    if value is None or isinstance(value, CompositeTensor):
        return value
    if like is not None:
        parts = map(_converted, nest.flatten_up_to(like, value), nest.flatten(like))
        return nest.pack_sequence_as(like, [*parts])
    if isinstance(value, Mapping):
        parts = map(normalized, (value[key] for key in sorted(value)))
        kind: Any = dict if isinstance(value, defaultdict) else type(value)
        return nest.pack_sequence_as(kind(dict.fromkeys(value)), [*parts])
    if isinstance(value, tuple):
        items = [*map(normalized, value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return convert_to_tensor(value)


def _converted(value: Any, spec: Any) -> Any:
    if value is None or isinstance(value, CompositeTensor):
        return value
    return convert_to_tensor(value, spec.dtype)


Layout = tuple[tuple[Any, slice], ...]
"""Each leaf's spec, and where its components are in an element."""


def layout_of(specs: Any) -> Layout:
    leaves = [spec for spec in nest.flatten(specs) if spec]
    bounds = pairwise(accumulate((len(spec.component_specs) for spec in leaves), initial=0))
    return tuple((spec, slice(*span)) for spec, span in zip(leaves, bounds))


def _reshaped_spec(spec: Any, shape: TensorShape, more_partitions: int) -> Any:
    if isinstance(spec, RaggedTensorSpec):
        rank = spec.ragged_rank + more_partitions
        return RaggedTensorSpec(shape, spec.dtype, rank, spec.row_splits_dtype)
    return type(spec)(shape, spec.dtype)


def _require_batchable(spec: Any) -> None:
    if not isinstance(spec, TensorSpec | SparseTensorSpec | RaggedTensorSpec):
        raise TypeError(f"Elements of type {spec} cannot be batched or unbatched.")


def batched_spec(specs: Any, size: int | None) -> Any:
    def batched(spec: Any) -> Any:
        _require_batchable(spec)
        return _reshaped_spec(spec, TensorShape([size]).concatenate(spec.shape), 1)

    return nest.map_structure(lambda spec: spec and batched(spec), specs)


def unbatched_spec(specs: Any) -> Any:
    def unbatched(spec: Any) -> Any:
        _require_batchable(spec)
        if spec.shape.rank == 0:
            raise ValueError("Unbatching a tensor is only supported for rank >= 1")
        if isinstance(spec, RaggedTensorSpec) and not spec.ragged_rank:
            return TensorSpec(spec.shape[1:], spec.dtype)
        return _reshaped_spec(spec, spec.shape[1:], -1)

    return nest.map_structure(lambda spec: spec and unbatched(spec), specs)


def batch_of(layout: Layout, columns: Sequence[Column]) -> Element:
    """The one element that holds all the rows of the columns."""
    element: list[Any] = []
    for number, (spec, span) in enumerate(layout):
        if isinstance(spec, TensorSpec):
            element.append(_dense_batch(columns[span.start], number))
        else:
            parts = [list(rows(column)) for column in columns[span]]
            is_sparse = isinstance(spec, SparseTensorSpec)
            element += _sparse_batch(*parts) if is_sparse else _ragged_batch(spec, *parts)
    return element


def _dense_batch(column: Column, number: int) -> np.ndarray:
    if type(batch := stacked(column)) is list:
        at = next(at for at, row in enumerate(column) if row.shape != column[0].shape)
        raise InvalidArgumentError.because(
            f"Cannot batch tensors with different shapes in component {number}. First element had "
            f"shape {list(column[0].shape)} and element {at} had shape {list(column[at].shape)}.",
            "use padded_batch or ragged_batch",
        )
    return batch


def _sparse_batch(indices: list[Any], values: list[Any], shapes: list[Any]) -> list[Any]:
    if len({len(shape) for shape in shapes}) > 1:
        raise InvalidArgumentError.because("Cannot batch sparse tensors of different ranks")
    owners = np.arange(len(values), dtype=np.int64).repeat(lengths_of(values))
    shape = np.array([len(values), *np.max(shapes, axis=0)], np.int64)
    return [np.column_stack([owners, np.concatenate(indices)]), np.concatenate(values), shape]


def _ragged_batch(spec: Any, flats: list[Any], *nested: list[Any]) -> list[Any]:
    if len({flat.shape[1:] for flat in flats}) > 1:
        raise InvalidArgumentError.because("Cannot batch ragged tensors whose inner shapes differ")
    outer = lengths_of(nested[0]) - 1 if nested else lengths_of(flats)
    lengths = [outer, *(np.concatenate([*map(np.diff, level)]) for level in nested)]
    return [np.concatenate(flats), *(splits_of(n, spec.row_splits_dtype.numpy) for n in lengths)]


def rows_of(layout: Layout, element: Element) -> list[Column]:
    """The columns that an element's leaves give when they are split along their first axis."""
    columns: list[Column] = []
    for spec, span in layout:
        if isinstance(spec, SparseTensorSpec):
            columns += _sparse_rows(*element[span])
        elif span.stop - span.start > 1:
            columns += _ragged_rows(*element[span])
        else:
            if not element[span.start].ndim:
                raise InvalidArgumentError.because("a scalar has no rows to split it into")
            columns.append(element[span.start])
    if len(sizes := sorted(set(map(len, columns)))) > 1:
        raise InvalidArgumentError.because(
            f"All components must have the same size in the 0th dimension, but they have {sizes}"
        )
    return columns


def _sparse_rows(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> list[Column]:
    order = np.argsort(indices[:, 0], kind="stable")
    indices, values = indices[order], values[order]
    bounds = [*pairwise(np.searchsorted(indices[:, 0], np.arange(shape[0] + 1)).tolist())]
    inner = [indices[start:stop, 1:] for start, stop in bounds]
    return [inner, [values[start:stop] for start, stop in bounds], [shape[1:]] * len(bounds)]


def _ragged_rows(flat: np.ndarray, outer: np.ndarray, *nested: np.ndarray) -> list[Column]:
    bounds, levels = [*pairwise(outer.tolist())], []
    for splits in nested:
        levels.append([splits[start : stop + 1] - splits[start] for start, stop in bounds])
        bounds = [(splits[start], splits[stop]) for start, stop in bounds]
    return [[flat[start:stop] for start, stop in bounds], *levels]
