"""Control over what XLA fuses on a CPU."""

import numpy as np
from jax import lax

from jtf.ops.array.joining import concat_v2
from jtf.ops.declare import FLOAT, STRUCTURAL, Array, context, kernel

_FEWEST_BYTES = 4096
"""Less is not worth a pass of its own, and XLA cannot put a barrier in a loop that small."""


def written_out(x: Array) -> Array:
    """The same value, computed once into memory and not again inside each op that reads it."""
    return lax.optimization_barrier(x) if x.size * x.dtype.itemsize >= _FEWEST_BYTES else x


@kernel("ConcatV2", "CPU", runs=STRUCTURAL, T=FLOAT)
def concat_written_out(values: list[Array], axis: np.ndarray) -> Array:
    """Fused into the next op, a join would test every element for which input it comes from."""
    joined = concat_v2(values, axis)
    return written_out(joined) if context().tracing else joined
