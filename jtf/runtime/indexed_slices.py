"""Some rows of a larger tensor. jtf's gradients are dense, but these are accepted everywhere."""

from collections.abc import Sequence
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.specs import TensorSpec


class IndexedSlices(CompositeTensor):
    """The tensor of shape `dense_shape` whose row `indices[i]` is `values[i]`, added up."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values, self.indices = convert_to_tensor(values), convert_to_tensor(indices)
        self.dense_shape = None if dense_shape is None else convert_to_tensor(dense_shape)
        self.dtype = self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(static_value(self.dense_shape))

    @property
    def type_spec(self) -> "IndexedSlicesSpec":
        shape = TensorShape([None]) + self.values.shape[1:]
        shape_dtype = None if self.dense_shape is None else self.dense_shape.dtype
        return IndexedSlicesSpec(
            shape, self.dtype, self.indices.dtype, shape_dtype, self.indices.shape
        )

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Any:
        if self.dense_shape is None:
            raise ValueError("IndexedSlices without a dense_shape cannot become a Tensor.")
        return raw.UnsortedSegmentSum(self.values, self.indices, self.dense_shape[0], name=name)

    def __neg__(self) -> "IndexedSlices":
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __repr__(self) -> str:
        parts = f"indices={self.indices}, values={self.values}, dense_shape={self.dense_shape}"
        return f"IndexedSlices({parts})"


class IndexedSlicesSpec(TypeSpec):
    value_type = IndexedSlices

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dt.float32,
        indices_dtype: Any = dt.int64,
        dense_shape_dtype: Any = None,
        indices_shape: Any = None,
    ) -> None:
        self.shape, self.dtype = TensorShape(shape), dt.as_dtype(dtype)
        self.indices_dtype, self.dense_shape_dtype = dt.as_dtype(indices_dtype), dense_shape_dtype
        self.indices_shape = TensorShape(indices_shape).with_rank(1)

    def fields(self) -> tuple[Any, ...]:
        dtypes = self.dtype, self.indices_dtype, self.dense_shape_dtype
        return self.shape, *dtypes, self.indices_shape

    @property
    def component_specs(self) -> Sequence[TensorSpec]:
        values = TensorSpec(self.indices_shape + self.shape[1:], self.dtype)
        specs = [values, TensorSpec(self.indices_shape, self.indices_dtype)]
        if self.dense_shape_dtype is not None:
            specs.append(TensorSpec([self.shape.rank], self.dense_shape_dtype))
        return specs

    def to_components(self, value: IndexedSlices) -> Sequence[Any]:
        return [value.values, value.indices, value.dense_shape][: len(self.component_specs)]

    def from_components(self, components: Sequence[Any]) -> IndexedSlices:
        return IndexedSlices(*components)
