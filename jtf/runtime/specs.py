"""The types of tensors."""

from collections.abc import Sequence
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.operators import Operators
from jtf.runtime.tensor import Tensor

__all__ = ["TensorSpec", "TypeSpec", "type_spec_from_value"]


class TensorSpec(TypeSpec):
    """The shape and dtype of a tensor, and optionally a name for it."""

    value_type = Tensor

    def __init__(self, shape: Any, dtype: Any = dt.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dt.as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> "TensorSpec":
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: "TensorSpec", name: str | None = None) -> "TensorSpec":
        return cls(spec.shape, spec.dtype, name or spec.name)

    def fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    @property
    def component_specs(self) -> Sequence["TensorSpec"]:
        return [self]

    def to_components(self, value: Any) -> Sequence[Any]:
        return [convert_to_tensor(value, self.dtype)]

    def from_components(self, components: Sequence[Any]) -> Any:
        return components[0]

    def _joined(self, other: Any) -> Any:
        if not isinstance(other, TensorSpec) or other.dtype is not self.dtype:
            return None
        name = self.name if self.name == other.name else None
        return TensorSpec(self.shape.most_specific_compatible_shape(other.shape), self.dtype, name)

    def is_subtype_of(self, other: Any) -> bool:
        return (
            isinstance(other, TensorSpec)
            and self.dtype is other.dtype
            and self.name in (None, other.name)
            and self.shape.is_subtype_of(other.shape)
        )

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        return (
            not isinstance(spec_or_tensor, CompositeTensor)
            and self.dtype == getattr(spec_or_tensor, "dtype", None)
            and self.shape.is_compatible_with(spec_or_tensor.shape)
        )

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self.fields() == other.fields()

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


def type_spec_from_value(value: Any) -> Any:
    if isinstance(value, CompositeTensor):
        return value.type_spec
    try:
        tensor = value if isinstance(value, Operators) else convert_to_tensor(value)
    except ValueError as error:
        raise TypeError(f"Could not build a TypeSpec for {value!r}: {error}") from None
    return TensorSpec(tensor.shape, tensor.dtype)
