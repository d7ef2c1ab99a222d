"""Running sums and products along an axis."""

import numpy as np
from jax import lax

from jtf.ops.common import canonical_axis, widened
from jtf.ops.declare import (
    FLOAT,
    INDEX,
    NUMERIC,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    Types,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.math.rows import Body, with_tangents


def _running_sum(x: Array, axis: int) -> Array:
    return x.cumsum(axis, x.dtype)


def _running_product(x: Array, axis: int) -> Array:
    if not context().tracing:
        return x.cumprod(axis, x.dtype)

    def tangent(t: Array, x: Array, y: Array) -> Array:
        """TensorFlow gives a zero factor no gradient."""
        return y * _running_sum(xp.where(x == 0, 0, t / xp.where(x == 0, 1, x)), axis)

    return with_tangents(lambda x: x.cumprod(axis, x.dtype), tangent)(x)


def _running_logsumexp(x: Array, axis: int) -> Array:
    return lax.cumlogsumexp(x, axis) if context().tracing else np.logaddexp.accumulate(x, axis)


def _declare(name: str, accumulate: Body, identity: float, allowed: Types) -> None:
    @op(f"{name}(x: T, axis: static Tidx) -> out: T", runs=PORTABLE, T=allowed,
        Tidx=INDEX.default(dt.int32))  # fmt: skip
    def scan(x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
        require(axis.ndim == 0, "axis must be a scalar")
        axis = canonical_axis(axis, x.ndim)
        if not x.size:
            return x
        terms = widened(xp.flip(x, axis) if reverse else x)
        totals = accumulate(terms, axis)
        if exclusive:
            before = (slice(None),) * axis
            first = xp.full_like(totals[(*before, slice(1))], identity)
            totals = xp.concatenate([first, totals[(*before, slice(-1))]], axis)
        return (xp.flip(totals, axis) if reverse else totals).astype(x.dtype, copy=False)


_declare("Cumsum", _running_sum, 0, NUMERIC)
_declare("Cumprod", _running_product, 1, NUMERIC)
_declare("CumulativeLogsumexp", _running_logsumexp, -np.inf, FLOAT)


def _scan_back(scan: Body, applied: Applied, x: Operand) -> Operand:
    attrs = applied.attrs
    return scan(x, applied.inputs[1], exclusive=attrs["exclusive"], reverse=not attrs["reverse"])


@gradient("Cumsum")
def cumsum_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [_scan_back(raw.Cumsum, applied, grad), None]


@gradient("Cumprod")
def cumprod_gradient(applied: Applied, grad: Operand) -> Gradients:
    totals = _scan_back(raw.Cumsum, applied, applied.outputs[0] * grad)
    return [raw.DivNoNan(totals, applied.inputs[0]), None]


@gradient("CumulativeLogsumexp")
def cumulative_logsumexp_gradient(applied: Applied, grad: Operand) -> Gradients:
    """Sums the positive and negative gradients apart, so that both can stay logarithms."""
    x, y = applied.inputs[0], applied.outputs[0]
    lowest = np.array(x.dtype.min, x.dtype.numpy)

    def positive_part(part: Operand) -> Operand:
        logs = raw.SelectV2(part > 0, raw.Log(part), lowest)
        return raw.Exp(_scan_back(raw.CumulativeLogsumexp, applied, logs - y) + x)

    return [positive_part(grad) - positive_part(-grad), None]
