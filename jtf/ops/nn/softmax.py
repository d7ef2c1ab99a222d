"""Softmax and its logarithm."""

import numpy as np

from jtf.ops.common import widened
from jtf.ops.declare import (
    FLOAT,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import held


def shifted_logits(logits: Array) -> Array:
    """Logits whose largest is 0, so that their exponentials cannot overflow."""
    require(logits.ndim >= 1, "logits must have at least one dimension")
    wide = widened(logits)
    return wide - xp.max(held(wide), axis=-1, keepdims=True, initial=-np.inf)


def normalised(shifted: Array) -> tuple[Array, Array]:
    """The probabilities, and the logarithm of what they were divided by."""
    weights = xp.exp(shifted)
    total = weights.sum(axis=-1, keepdims=True)
    return weights * (1 / total), xp.log(total)


@op("Softmax(logits: T) -> softmax: T", runs=PORTABLE, T=FLOAT)
def softmax(logits: Array) -> Array:
    return normalised(shifted_logits(logits))[0].astype(logits.dtype)


@op("LogSoftmax(logits: T) -> logsoftmax: T", runs=PORTABLE, T=FLOAT)
def log_softmax(logits: Array) -> Array:
    shifted = shifted_logits(logits)
    return (shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))).astype(logits.dtype)


def _row_sums(x: Operand) -> Operand:
    return raw.Sum(x, -1, keep_dims=True)


def through_softmax(grad: Operand, probabilities: Operand) -> Operand:
    return (grad - _row_sums(grad * probabilities)) * probabilities


@gradient("Softmax")
def softmax_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [through_softmax(grad, applied.outputs[0])]


@gradient("LogSoftmax")
def log_softmax_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [grad - _row_sums(grad) * raw.Exp(applied.outputs[0])]
