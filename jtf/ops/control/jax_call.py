"""A user's JAX function as an op."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from jtf.core.graph import Body, Function
from jtf.ops.declare import ANY, Array, op, require


def holding(name: str, function: Callable[..., Any]) -> Function:
    """The attribute that carries a JAX function. No file can supply one."""
    return Function(name, Body((), ()), {"_jax": function})


@op("_JaxCall(args: Tin) -> output: Tout", Tin=ANY.listed(), Tout=ANY.listed())
def call_jax(args: Sequence[Array], *, f: Function) -> list[Array]:
    require(callable(f.attrs.get("_jax")), "its JAX function stayed in the process that traced it")
    return jax.tree.leaves(f.attrs["_jax"](*args))
