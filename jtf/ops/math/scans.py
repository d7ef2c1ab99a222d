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
from jtf.ops.derivatives import Body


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


_declare("Cumsum", lambda x, axis: x.cumsum(axis, x.dtype), 0, NUMERIC)
_declare("Cumprod", lambda x, axis: x.cumprod(axis, x.dtype), 1, NUMERIC)
_declare("CumulativeLogsumexp", _running_logsumexp, -np.inf, FLOAT)


def _scan_back(scan: Body, applied: Applied, x: Operand) -> Operand:
    attrs = applied.attrs
    return scan(x, applied.inputs[1], exclusive=attrs["exclusive"], reverse=not attrs["reverse"])


@gradient("Cumsum")
def cumsum_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [_scan_back(raw.Cumsum, applied, grad), None]


@gradient("Cumprod")
def cumprod_gradient(applied: Applied, grad: Operand) -> Gradients:
    """A zero factor matters only to the products in which it is the only zero."""
    (x, axis), attrs = applied.inputs, applied.attrs
    direction = {"exclusive": attrs["exclusive"], "reverse": attrs["reverse"]}
    is_zero = raw.Equal(x, 0)
    factors = raw.SelectV2(is_zero, 1, x)
    zeros = raw.Cumsum(raw.Cast(is_zero, DstT=dt.int32), axis, **direction)
    terms = raw.Cumprod(factors, axis, **direction) * grad
    for_zeros, for_others = (
        _scan_back(raw.Cumsum, applied, raw.SelectV2(raw.Equal(zeros, count), terms, 0))
        for count in (1, 0)
    )
    return [raw.SelectV2(is_zero, for_zeros, for_others / factors), None]


@gradient("CumulativeLogsumexp")
def cumulative_logsumexp_gradient(applied: Applied, grad: Operand) -> Gradients:
    """Sums the positive and negative gradients apart, so that both can stay logarithms."""
    x, y = applied.inputs[0], applied.outputs[0]
    lowest = np.array(x.dtype.min, x.dtype.numpy)

    def positive_part(part: Operand) -> Operand:
        logs = raw.SelectV2(part > 0, raw.Log(part), lowest)
        return raw.Exp(_scan_back(raw.CumulativeLogsumexp, applied, logs - y) + x)

    return [positive_part(grad) - positive_part(-grad), None]
