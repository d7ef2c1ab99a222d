"""Joins and rolls in the forms that XLA runs best on a CPU."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.array.joining import concat_v2, pack
from jtf.ops.common import canonical_axis
from jtf.ops.cpu.fusion import MOST_OPERANDS_FUSED, in_groups, written_out
from jtf.ops.cpu.taps import moved
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import FLOAT, STRUCTURAL, Array, context, kernel


@kernel("ConcatV2", "CPU", runs=STRUCTURAL, T=FLOAT)
def concat_written_out(values: list[Array], axis: np.ndarray) -> Array:
    """Fused into the next op, a join would test every element for which input it comes from."""
    joined = concat_v2(values, axis)
    if not context().tracing:
        return joined
    if len(values) > MOST_OPERANDS_FUSED:
        joined = in_groups(values, canonical_axis(axis, joined.ndim))
    return written_out(joined)


@kernel("Pack", "CPU", runs=STRUCTURAL, T=FLOAT)
def pack_in_groups(values: list[Array], *, axis: int = 0) -> Array:
    packed = pack(values, axis=axis)
    if not context().tracing or len(values) <= MOST_OPERANDS_FUSED:
        return packed
    return in_groups([jnp.expand_dims(value, axis) for value in values], axis % packed.ndim)


def _rotated_by_choice(x: Array, start: int, axis: int) -> Array:
    """A choice between two shifted copies is vectorised, where a join of two slices is not."""
    size, places = x.shape[axis], lax.broadcasted_iota(np.int32, x.shape, axis)
    return lax.select(places < size - start, moved(x, start, axis), moved(x, start - size, axis))


# Later versions of XLA vectorise the join, and not the choice.
if jax.__version_info__ < (0, 11):
    tune("rotated", lambda plain: _rotated_by_choice, T=FLOAT)
