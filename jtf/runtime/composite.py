"""Values that are made of several tensors, such as sparse and ragged tensors."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from jtf.core.shapes import TensorShape


class TypeSpec:
    """Describes a family of values, and takes them apart into tensors and back.

    A subclass gives `fields`, from which comparison and hashing follow, and the three members that
    deal with components.
    """

    value_type: type

    def fields(self) -> tuple[Any, ...]:
        """The constructor's arguments. Only the TensorShapes among them may be partly known."""
        raise NotImplementedError

    @property
    def component_specs(self) -> Sequence[Any]:
        """A TensorSpec for each component."""
        raise NotImplementedError

    def to_components(self, value: Any) -> Sequence[Any]:
        raise NotImplementedError

    def from_components(self, components: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _joined(self, other: Any) -> Self | None:
        if type(other) is not type(self):
            return None
        fields = []
        for ours, theirs in zip(self.fields(), other.fields()):
            if isinstance(ours, TensorShape):
                ours = ours.most_specific_compatible_shape(theirs)
            elif ours != theirs:
                return None
            fields.append(ours)
        return type(self)(*fields)

    def most_specific_common_supertype(self, others: Sequence[Any]) -> Self | None:
        joined: Self | None = self
        for other in others:
            joined = joined and joined._joined(other)
        return joined

    def most_specific_compatible_type(self, other: Any) -> Self:
        if (joined := self._joined(other)) is None:
            raise ValueError(f"No TypeSpec is compatible with both {self} and {other}")
        return joined

    def is_subtype_of(self, other: Any) -> bool:
        return isinstance(other, TypeSpec) and other._joined(self) == other

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = getattr(spec_or_value, "type_spec", spec_or_value)
        return type(other) is type(self) and all(
            ours.is_compatible_with(theirs) if isinstance(ours, TensorShape) else ours == theirs
            for ours, theirs in zip(self.fields(), other.fields())
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.fields() == other.fields()

    def __hash__(self) -> int:
        return hash(self.fields())

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.fields()!r}"


class CompositeTensor:
    """A value that functions, loops and `nest` can take apart into tensors.

    A subclass that also inherits `jtf.runtime.operators.Operators` gets Python's operators, each of
    which arrives at `apply_op`.
    """

    __slots__ = ()

    @property
    def type_spec(self) -> TypeSpec:
        raise NotImplementedError

    def apply_op(self, op: str, inputs: Sequence[Any], apply: Callable[..., Any]) -> Any:
        """Called in place of a raw op that has this value as one of its `inputs`, or in a list.

        `apply(*dense_inputs)` runs the op with the attributes that it was given.
        """
        raise ValueError(f"Op {op} does not take a {type(self).__name__}; make it dense first.")
