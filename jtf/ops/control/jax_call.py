"""A user's JAX function as an op."""

from collections.abc import Sequence

import jax

from jtf.ops.declare import ANY, Array, op
from jtf.ops.python import Captured, _held


@op("_JaxCall(args: Tin) -> output: Tout", Tin=ANY.listed(), Tout=ANY.listed())
def call_jax(args: Sequence[Array], *, own: Captured | None) -> list[Array]:
    return jax.tree.leaves(_held(own)(*args))
