"""Softmax along any axis."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import known_ints, swapped_with_last
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def _along(
    apply: Callable[..., Operand], logits: TensorLike, axis: Any, name: str | None
) -> Operand:
    x, axis = operand(logits), -1 if axis is None else known_ints(axis, "axis")
    if axis == -1 or axis + 1 == x.shape.rank:
        return apply(x, name=name)
    return swapped_with_last(apply(swapped_with_last(x, axis), name=name), axis)


def softmax(logits: TensorLike, axis: int | None = None, name: str | None = None) -> Operand:
    """`exp(logits)`, scaled to sum to 1 along `axis`, which is the last by default."""
    return _along(raw.Softmax, logits, axis, name)


def log_softmax(logits: TensorLike, axis: int | None = None, name: str | None = None) -> Operand:
    """The logarithm of `softmax`, without its underflow."""
    return _along(raw.LogSoftmax, logits, axis, name)
