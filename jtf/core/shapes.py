"""Shapes whose rank or sizes may be unknown."""

import math
import operator
from collections.abc import Iterator
from typing import Any


def _size(size: Any) -> int | None:
    if size is None:
        return None
    if (known := operator.index(size)) < 0:
        raise ValueError(f"Dimension {known} must be >= 0")
    return known


class TensorShape:
    """TensorFlow's TensorShape. `dims` is None for an unknown rank, and holds None for a size."""

    __slots__ = ("dims",)
    dims: tuple[int | None, ...] | None

    def __init__(self, dims: Any) -> None:
        if isinstance(dims, TensorShape):
            self.dims = dims.dims
        elif dims is None:
            self.dims = None
        else:
            has_items = hasattr(dims, "__iter__") and getattr(dims, "ndim", 1) != 0
            self.dims = tuple(map(_size, dims if has_items else [dims]))

    @property
    def rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    ndims = rank

    def _known_dims(self, action: str) -> tuple[Any, ...]:
        if self.dims is None:
            raise ValueError(f"Cannot {action} a shape with unknown rank.")
        return self.dims

    def as_list(self) -> list[Any]:
        return list(self._known_dims("list"))

    def is_fully_defined(self) -> bool:
        return self.dims is not None and None not in self.dims

    def num_elements(self) -> int | None:
        return math.prod(self) if self.is_fully_defined() else None

    def is_compatible_with(self, other: Any) -> bool:
        ours, theirs = self.dims, TensorShape(other).dims
        if ours is None or theirs is None:
            return True
        return len(ours) == len(theirs) and all(
            a is None or b is None or a == b for a, b in zip(ours, theirs)
        )

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor of this shape also has the other."""
        return self.most_specific_compatible_shape(other) == other

    def merge_with(self, other: Any) -> "TensorShape":
        """What the two shapes say together."""
        other = TensorShape(other)
        self.assert_is_compatible_with(other)
        if self.dims is None or other.dims is None:
            return other if self.dims is None else self
        return TensorShape([b if a is None else a for a, b in zip(self.dims, other.dims)])

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        """What the two shapes agree on."""
        other = TensorShape(other)
        if self.rank is None or self.rank != other.rank:
            return TensorShape(None)
        return TensorShape([a if a == b else None for a, b in zip(self, other)])

    def concatenate(self, other: Any) -> "TensorShape":
        theirs = TensorShape(other).dims
        return TensorShape(None if self.dims is None or theirs is None else self.dims + theirs)

    def with_rank(self, rank: int) -> "TensorShape":
        self.assert_has_rank(rank)
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        if (rank := TensorShape(other).rank) is not None:
            self.assert_has_rank(rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {TensorShape(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __len__(self) -> int:
        return len(self._known_dims("take the length of"))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._known_dims("iterate over"))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            if self.dims is not None:
                return TensorShape(self.dims[key])
            is_bounded = key.stop is not None and min(key.start or 0, key.stop) >= 0
            return TensorShape([None] * len(range(key.stop)[key]) if is_bounded else None)
        return None if self.dims is None else self.dims[key]

    def __bool__(self) -> bool:
        return self.dims is not None

    def __add__(self, other: Any) -> "TensorShape":
        return self.concatenate(other)

    def __radd__(self, other: Any) -> "TensorShape":
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self.dims == TensorShape(other).dims
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.dims)

    def __repr__(self) -> str:
        return f"TensorShape({None if self.dims is None else list(self.dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self.dims is None else str(self.dims)


UNKNOWN_SHAPE = TensorShape(None)
