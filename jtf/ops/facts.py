"""Small steps that the shape rules of many families share."""

from typing import Any, TypeAlias

from jtf.ops.declare import TensorShape, require

Fact: TypeAlias = Any
"""What is known of an input while tracing: a `shape`, and a `value` or None."""
SCALAR = TensorShape([])
VECTOR = TensorShape([None])


def expect_rank(fact: Fact, rank: int, name: str) -> None:
    require(fact.shape.rank in (None, rank), f"{name} must have rank {rank}, not {fact.shape}")


def same_shape(first: Fact, *_: Fact) -> TensorShape:
    return first.shape


def scalar_shape(*_: Fact) -> TensorShape:
    return SCALAR


def known_length(vector: Fact) -> int | None:
    return vector.shape.with_rank(1)[0]


def known_shape(sizes: Fact) -> TensorShape:
    """As much as is known of the shape that a vector holds."""
    rank, known = known_length(sizes), sizes.sizes if sizes.value is None else sizes.value
    if known is None:
        return TensorShape(None if rank is None else [None] * rank)
    return TensorShape([None if size < 0 else size for size in known.tolist()])


def known_size(scalar: Fact) -> Any:
    scalar.shape.assert_has_rank(0)
    return scalar.value
