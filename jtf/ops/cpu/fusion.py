"""Control over what XLA fuses on a CPU."""

from jax import lax

from jtf.ops.declare import Array

_FEWEST_BYTES = 1024
"""Less is not worth a pass of its own, and XLA cannot put a barrier in a loop that small."""
MOST_OPERANDS_FUSED = 8
"""Beyond this, XLA makes each operand a step of its own, and hands those to other threads."""


def written_out(x: Array) -> Array:
    """The same value, computed once into memory and not again inside each op that reads it."""
    return lax.optimization_barrier(x) if x.size * x.dtype.itemsize >= _FEWEST_BYTES else x


def in_groups(values: list[Array], axis: int) -> Array:
    """The values joined along an axis, in few enough groups for XLA to fuse each."""
    if len(values) <= MOST_OPERANDS_FUSED:
        return lax.concatenate(values, axis)
    count = -(-len(values) // MOST_OPERANDS_FUSED)
    size = -(-len(values) // count)
    groups = [lax.concatenate(values[i : i + size], axis) for i in range(0, len(values), size)]
    return lax.concatenate([lax.optimization_barrier(group) for group in groups], axis)
