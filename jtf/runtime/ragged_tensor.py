"""Tensors whose rows may differ in length."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.operators import Operators
from jtf.runtime.ragged import constructors, conversion, structure
from jtf.runtime.ragged.indexing import subscript
from jtf.runtime.ragged.raw_ops import apply_to_parts
from jtf.runtime.ragged.rows import Parts, Rows, cast, joined, sizes_of
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import EagerTensor, TensorLike

Name = str | None


def parts_of(value: Any, dtype_hint: Any = None) -> Parts:
    """A ragged tensor, or anything that converts to a dense one, as its parts."""
    if isinstance(value, RaggedTensor | Parts):
        return value if isinstance(value, Parts) else value.parts
    return Parts((), convert_to_tensor(value, dtype_hint=dtype_hint))


def tensor_of(parts: Parts) -> Any:
    """A ragged tensor, or a dense one if there are no partitions."""
    return RaggedTensor(parts, internal=True) if parts.partitions else parts.flat


def _build(values: Any, rows_of: Callable[..., Rows], *given: Any, validate: bool) -> Any:
    parts = parts_of(values)
    return tensor_of(constructors.partitioned(parts, rows_of(parts, *given), validate))


def _nested(build: Callable[..., Any], values: Any, *levels: Any, validate: bool) -> Any:
    if not all(isinstance(level, list | tuple) for level in levels):
        raise TypeError("Nested row partitions must be given as a list of tensors.")
    result = tensor_of(parts_of(values))
    for given in reversed(list(zip(*levels, strict=True))):
        result = build(result, *given, validate=validate)
    return result


class RaggedTensor(CompositeTensor, Operators):
    """Values divided into rows by `row_splits`. The values may be ragged themselves."""

    def __init__(self, parts: Any, row_partition: Any = None, internal: bool = False) -> None:
        if not internal:
            raise ValueError("Build a RaggedTensor with a method such as from_row_lengths.")
        self.parts: Parts = parts
        self.dtype, self.shape = parts.flat.dtype, parts.shape

    @classmethod
    def from_row_splits(
        cls, values: Any, row_splits: TensorLike, name: Name = None, validate: bool = True
    ) -> Any:
        return _build(values, constructors.of_splits, row_splits, validate=validate)

    @classmethod
    def from_row_lengths(
        cls, values: Any, row_lengths: TensorLike, name: Name = None, validate: bool = True
    ) -> Any:
        return _build(values, constructors.of_lengths, row_lengths, validate=validate)

    @classmethod
    def from_row_starts(
        cls, values: Any, row_starts: TensorLike, name: Name = None, validate: bool = True
    ) -> Any:
        return _build(values, constructors.of_starts, row_starts, validate=validate)

    @classmethod
    def from_row_limits(
        cls, values: Any, row_limits: TensorLike, name: Name = None, validate: bool = True
    ) -> Any:
        return _build(values, constructors.of_limits, row_limits, validate=validate)

    @classmethod
    def from_value_rowids(
        cls,
        values: Any,
        value_rowids: TensorLike,
        nrows: Any = None,
        name: Name = None,
        validate: bool = True,
    ) -> Any:
        return _build(values, constructors.of_ids, value_rowids, nrows, validate, validate=validate)

    @classmethod
    def from_uniform_row_length(
        cls,
        values: Any,
        uniform_row_length: TensorLike,
        nrows: Any = None,
        validate: bool = True,
        name: Name = None,
    ) -> Any:
        rows_of = constructors.of_uniform_length
        return _build(values, rows_of, uniform_row_length, nrows, validate=validate)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: Name = None, validate: bool = True
    ) -> Any:
        return _nested(cls.from_row_splits, flat_values, nested_row_splits, validate=validate)

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: Name = None, validate: bool = True
    ) -> Any:
        return _nested(cls.from_row_lengths, flat_values, nested_row_lengths, validate=validate)

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: Name = None,
        validate: bool = True,
    ) -> Any:
        levels = [nested_value_rowids] + ([] if nested_nrows is None else [nested_nrows])
        return _nested(cls.from_value_rowids, flat_values, *levels, validate=validate)

    @classmethod
    def from_tensor(
        cls,
        tensor: TensorLike,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: Name = None,
        row_splits_dtype: Any = dt.int64,
    ) -> Any:
        """Cuts each row to its length, or drops the padding at its end."""
        dtype = dt.as_dtype(row_splits_dtype)
        return tensor_of(conversion.from_dense(tensor, lengths, padding, ragged_rank, dtype))

    @classmethod
    def from_sparse(cls, st_input: Any, name: Name = None, row_splits_dtype: Any = dt.int64) -> Any:
        """Takes a sparse matrix whose rows each hold a run of values from column 0."""
        return tensor_of(conversion.from_sparse(st_input, dt.as_dtype(row_splits_dtype)))

    @property
    def _rows(self) -> Rows:
        return self.parts.partitions[0]

    @property
    def ragged_rank(self) -> int:
        return len(self.parts.partitions)

    @property
    def values(self) -> Any:
        return tensor_of(self.parts.values)

    @property
    def flat_values(self) -> Operand:
        return self.parts.flat

    @property
    def row_splits(self) -> Operand:
        return self._rows.splits

    @property
    def nested_row_splits(self) -> tuple[Operand, ...]:
        return tuple(rows.splits for rows in self.parts.partitions)

    @property
    def uniform_row_length(self) -> Operand | None:
        return self._rows.uniform_length

    def value_rowids(self, name: Name = None) -> Operand:
        return self._rows.ids()

    def nested_value_rowids(self, name: Name = None) -> tuple[Operand, ...]:
        return tuple(rows.ids() for rows in self.parts.partitions)

    def nrows(self, out_type: Any = None, name: Name = None) -> Operand:
        return self.parts.height(out_type and dt.as_dtype(out_type))

    def row_starts(self, name: Name = None) -> Operand:
        return self._rows.starts()

    def row_limits(self, name: Name = None) -> Operand:
        return self._rows.limits()

    def row_lengths(self, axis: int = 1, name: Name = None) -> Any:
        """The size along `axis` of each slice, arranged as the axes before it are."""
        if axis == 1:
            return self._rows.lengths()
        if (axis := self.parts.axis(axis)) == 0:
            return self.nrows()
        deep = self.parts.deepened(axis, self.parts.dtype).partitions
        if axis <= self.ragged_rank:
            return tensor_of(Parts(deep[: axis - 1], deep[axis - 1].lengths()))
        outer = sizes_of(self.flat_values, self.parts.dtype)[: axis - self.ragged_rank]
        return self.with_flat_values(raw.Reshape(deep[-1].lengths(), outer))

    def nested_row_lengths(self, name: Name = None) -> tuple[Operand, ...]:
        return tuple(rows.lengths() for rows in self.parts.partitions)

    def bounding_shape(self, axis: Any = None, name: Name = None, out_type: Any = None) -> Operand:
        """The shape of the smallest dense tensor that holds this one."""
        outer = [self.nrows(), *(rows.longest() for rows in self.parts.partitions)]
        shape = joined(outer, sizes_of(self.flat_values, self.parts.dtype)[1:])
        shape = cast(shape, dt.as_dtype(out_type or shape.dtype))
        return shape if axis is None else raw.GatherV2(shape, axis, 0)

    def _over(self, values: Any, partitions: Sequence[Rows]) -> Any:
        parts = parts_of(values)
        old = Parts(self.parts.partitions[len(partitions) :], self.flat_values)
        parts.shape.with_rank_at_least(1)[:1].assert_is_compatible_with(old.shape[:1])
        return tensor_of(parts.astype(self.parts.dtype).within(*partitions))

    def with_values(self, new_values: Any) -> Any:
        return self._over(new_values, self.parts.partitions[:1])

    def with_flat_values(self, new_values: Any) -> Any:
        return self._over(new_values, self.parts.partitions)

    def with_row_splits_dtype(self, dtype: Any) -> Any:
        if dtype not in (dt.int32, dt.int64):
            raise ValueError(f"Row splits must be int32 or int64, not {dtype}.")
        return tensor_of(self.parts.astype(dt.as_dtype(dtype)))

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        outer, inner = self.parts.axis(outer_axis), self.parts.axis(inner_axis)
        if outer > inner:
            raise ValueError(f"outer_axis ({outer}) may not come after inner_axis ({inner}).")
        return tensor_of(structure.merge_dims(self.parts, outer, inner))

    def to_tensor(self, default_value: Any = None, name: Name = None, shape: Any = None) -> Operand:
        """Pads, and cuts to `shape` wherever that gives a size."""
        return conversion.to_dense(self.parts, default_value, shape, name)

    def to_sparse(self, name: Name = None) -> SparseTensor:
        splits = self.nested_row_splits
        return SparseTensor(*raw.RaggedTensorToSparse(splits, self.flat_values, name=name))

    def _is_eager(self) -> bool:
        return all(isinstance(t, EagerTensor) for t in (self.flat_values, *self.nested_row_splits))

    def _eager_parts(self) -> Parts:
        if not self._is_eager():
            raise ValueError("A RaggedTensor has no values while it is being traced.")
        return self.parts

    def numpy(self) -> np.ndarray:
        return conversion.to_numpy(self._eager_parts())

    def to_list(self) -> list[Any]:
        return conversion.to_lists(self._eager_parts())

    @property
    def type_spec(self) -> "RaggedTensorSpec":
        return RaggedTensorSpec(self.shape, self.dtype, self.ragged_rank, self.parts.dtype)

    def apply_op(self, op: str, inputs: Sequence[Any], apply: Callable[..., Any]) -> Any:
        def opened(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [item.parts if isinstance(item, RaggedTensor) else item for item in value]
            return value.parts if isinstance(value, RaggedTensor) else value

        result = apply_to_parts(op, list(map(opened, inputs)), apply, parts_of)
        return super().apply_op(op, inputs, apply) if result is None else tensor_of(result)

    def __getitem__(self, key: Any) -> Any:
        return tensor_of(subscript(self.parts, key))

    def __iter__(self) -> Iterator[Any]:
        if self.shape[0] is None:
            raise TypeError("Cannot iterate over a RaggedTensor whose number of rows is unknown.")
        return (self[row] for row in range(self.shape[0]))

    def __bool__(self) -> bool:
        raise TypeError("RaggedTensor may not be used as a boolean.")

    def __repr__(self) -> str:
        if self._is_eager():
            return f"<tf.RaggedTensor {self.to_list()}>"
        return f"tf.RaggedTensor(values={self.values}, row_splits={self.row_splits})"


class RaggedTensorSpec(TypeSpec):
    """The shape and dtype of a ragged tensor, and how many of its dimensions are partitions."""

    value_type = RaggedTensor

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dt.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dt.int64,
        flat_values_spec: None = None,
    ) -> None:
        if flat_values_spec is not None:
            raise NotImplementedError("jtf's ragged tensors hold only dense flat values.")
        self.shape, self.dtype = TensorShape(shape), dt.as_dtype(dtype)
        self.row_splits_dtype, self.flat_values_spec = dt.as_dtype(row_splits_dtype), None
        rank = self.shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("Give a ragged_rank, or a shape of known rank.")
            ragged_rank = rank - 1
        if rank is not None and ragged_rank >= rank:
            raise ValueError(f"ragged_rank ({ragged_rank}) must be less than the rank ({rank}).")
        self.ragged_rank = ragged_rank

    @classmethod
    def from_value(cls, value: RaggedTensor) -> "RaggedTensorSpec":
        return value.type_spec

    def fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.ragged_rank, self.row_splits_dtype

    @property
    def component_specs(self) -> Sequence[TensorSpec]:
        if not self.ragged_rank:
            return [TensorSpec(self.shape, self.dtype)]
        height = self.shape[0]
        sizes = [None if height is None else height + 1] + [None] * (self.ragged_rank - 1)
        flat = TensorSpec(TensorShape([None]) + self.shape[self.ragged_rank + 1 :], self.dtype)
        return [flat, *(TensorSpec([size], self.row_splits_dtype) for size in sizes)]

    def to_components(self, value: Any) -> Sequence[Any]:
        parts = parts_of(value)
        return [parts.flat, *(rows.splits for rows in parts.partitions)]

    def from_components(self, components: Sequence[Any]) -> Any:
        flat, *nested = map(convert_to_tensor, components)
        lengths = [self.shape[axis + 1] for axis in range(len(nested))]
        partitions = (
            Rows(splits, None if length is None else cast(length, splits.dtype))
            for splits, length in zip(nested, lengths)
        )
        return tensor_of(Parts(tuple(partitions), flat))
