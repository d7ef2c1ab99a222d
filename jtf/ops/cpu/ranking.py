"""Ranking most of a row. XLA sorts plain integers several times as fast as it sorts pairs."""

import numpy as np
from jax import lax

from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import REAL, Array
from jtf.ops.math.ranking import largest_positions

_LARGEST_SHARE_SELECTED = 0.2


def _by_one_sort(keys: Array, k: int) -> Array:
    """Each key goes in the high half of an integer, and its position in the low half."""
    if k <= _LARGEST_SHARE_SELECTED * keys.shape[-1] or keys.dtype not in (np.float32, np.int32):
        return largest_positions(keys, k)
    if keys.dtype == np.float32:
        bits = lax.bitcast_convert_type(keys, np.int32)
        keys = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    places = lax.broadcasted_iota(np.int64, keys.shape, keys.ndim - 1)
    ordered = lax.sort(((~keys).astype(np.int64) << 32) | places, is_stable=False)
    return (ordered[..., :k] & 0x7FFFFFFF).astype(np.int32)


tune("rank", lambda plain: _by_one_sort, T=REAL)
