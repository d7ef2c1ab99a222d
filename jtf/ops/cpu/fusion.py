"""Control over what XLA fuses on a CPU."""

from jax import lax

from jtf.ops.declare import Array

_FEWEST_BYTES = 1024
"""Less is not worth a pass of its own, and XLA cannot put a barrier in a loop that small."""


def written_out(x: Array) -> Array:
    """The same value, computed once into memory and not again inside each op that reads it."""
    return lax.optimization_barrier(x) if x.size * x.dtype.itemsize >= _FEWEST_BYTES else x
