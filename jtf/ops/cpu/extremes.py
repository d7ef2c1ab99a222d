"""The place of an extreme in two vectorised passes. XLA's own looks at one element at a time."""

import jax.numpy as jnp
import numpy as np

from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import Array, context, dt, types
from jtf.ops.math.reductions import first_extreme

_SIZES = range(64, 1 << 24)
"""Shorter rows are unrolled well as they are, and float32 cannot count further."""
_FEWEST_ELEMENTS = 4096


def _in_two_passes(x: Array, axis: int, largest: bool) -> Array:
    size = x.shape[axis]
    if not context().may_speculate or size not in _SIZES or x.size < _FEWEST_ELEMENTS:
        return first_extreme(x, axis, largest)
    x = written_out(x if largest else -x)
    places = jnp.arange(size, dtype=np.float32).reshape(-1, *[1] * (x.ndim - axis - 1))
    found = jnp.where(x >= x.max(axis, keepdims=True), places, size).min(axis)
    # Should XLA compute the values twice and round them differently, none might reach the maximum.
    context().speculate((found < size).all())
    return found


tune("find", lambda plain: _in_two_passes, T=types(dt.float32, dt.float64))
