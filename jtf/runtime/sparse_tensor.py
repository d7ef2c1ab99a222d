"""Sparse tensors in coordinate form."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.compile.inference import Fact
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.ops.facts import known_shape
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.operators import TRUE_DIVISION
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import TensorLike

# The ops that apply to the values alone, because they leave zero as it is.
_ON_VALUES = frozenset({
    "Abs", "Asin", "Asinh", "Atan", "Atanh", "Cast", "ComplexAbs", "Erf", "Identity", "Neg", "Sign",
    "Sin", "Sqrt", "Square", "StopGradient", "Tan", "Tanh",
})  # fmt: skip


class SparseTensor(CompositeTensor):
    """A tensor of shape `dense_shape` that has `values[i]` at `indices[i]`, and zero elsewhere."""

    __array_priority__ = 100

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: TensorLike) -> None:
        if isinstance(given := getattr(indices, "dtype", None), dt.DType) and given is not dt.int64:
            raise TypeError(f"`indices` must be int64, but are {given.name}.")
        self.indices = convert_to_tensor(indices, dt.int64, name="indices")
        self.values = convert_to_tensor(values, name="values")
        self.dense_shape = convert_to_tensor(dense_shape, dt.int64, name="dense_shape")
        self.indices.shape.assert_is_compatible_with(
            self.values.shape.with_rank(1) + self.dense_shape.shape.with_rank(1)
        )
        # A tensor that is being traced has a fact, which may know some sizes and not others.
        fact = Fact(self.dense_shape.shape, static_value(self.dense_shape))
        self.shape = known_shape(getattr(self.dense_shape, "fact", fact))

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> "SparseTensor":
        return cls(*as_sparse(sparse_tensor_value).components)

    @property
    def components(self) -> tuple[Operand, Operand, Operand]:
        return self.indices, self.values, self.dense_shape

    @property
    def dtype(self) -> dt.DType:
        return self.values.dtype

    @property
    def type_spec(self) -> "SparseTensorSpec":
        return SparseTensorSpec(self.shape, self.dtype)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        self.shape = self.shape.merge_with(shape)

    def with_values(self, new_values: TensorLike) -> "SparseTensor":
        return self.with_entries(self.indices, new_values)

    def with_entries(self, indices: TensorLike, values: TensorLike) -> "SparseTensor":
        """A tensor of the same shape that holds other values at other indices."""
        result = SparseTensor(indices, values, self.dense_shape)
        result.set_shape(self.shape)
        return result

    def apply_op(self, op: str, inputs: Sequence[Any], apply: Callable[..., Any]) -> Any:
        if op in _ON_VALUES:
            return self.with_values(apply(self.values))
        if op == "Rank":
            return raw.Size(self.dense_shape)
        if op in ("Shape", "Size"):
            answer = self.dense_shape if op == "Shape" else raw.Prod(self.dense_shape, 0)
            return raw.Cast(answer, DstT=apply(self.values).dtype)
        return super().apply_op(op, inputs, apply)

    def __mul__(self, dense: TensorLike) -> "SparseTensor":
        return self.with_values(raw.SparseDenseCwiseMul(*self.components, dense))

    def __truediv__(self, dense: TensorLike) -> "SparseTensor":
        values, dense = self.values, convert_to_tensor(dense, self.dtype)
        if wide := TRUE_DIVISION.get(self.dtype):
            values, dense = raw.Cast(values, DstT=wide), raw.Cast(dense, DstT=wide)
        quotients = raw.SparseDenseCwiseDiv(self.indices, values, self.dense_shape, dense)
        return self.with_values(quotients)

    def __repr__(self) -> str:
        return "SparseTensor(indices={}, values={}, dense_shape={})".format(
            *map(str, self.components)
        )


def as_sparse(value: Any) -> SparseTensor:
    if not isinstance(value, SparseTensor):
        raise TypeError(f"Expected a SparseTensor, but got {value!r}.")
    return value


class SparseTensorSpec(TypeSpec):
    """The dense shape and dtype of a sparse tensor."""

    value_type = SparseTensor

    def __init__(self, shape: Any = None, dtype: Any = dt.float32) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dt.as_dtype(dtype)

    @classmethod
    def from_value(cls, value: Any) -> "SparseTensorSpec":
        return as_sparse(value).type_spec

    def fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    @property
    def component_specs(self) -> Sequence[TensorSpec]:
        rank = self.shape.rank
        return [
            TensorSpec([None, rank], dt.int64),
            TensorSpec([None], self.dtype),
            TensorSpec([rank], dt.int64),
        ]

    def to_components(self, value: Any) -> Sequence[Any]:
        return as_sparse(value).components

    def from_components(self, components: Sequence[Any]) -> SparseTensor:
        result = SparseTensor(*components)
        result.set_shape(self.shape)
        return result
