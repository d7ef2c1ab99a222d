"""Traces a Python function once, keeping what is known about its results."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.core import Tracer
from jax.extend.core import Literal


def described(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), tree)


class Staged:
    """`function` as a jaxpr, for arguments shaped like `examples`.

    `result` is what it returned. Known values and values from outside stand there as themselves,
    and those that it computes as descriptions. Calling gives the same tree with those filled in.
    """

    def __init__(self, function: Callable[..., Any], *examples: Any) -> None:
        def traced_leaves(*args: Any) -> list[Any]:
            self.leaves, self.tree = jax.tree.flatten(function(*args))
            self.places = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, jax.Array)]
            return [self.leaves[place] for place in self.places]

        closed = jax.make_jaxpr(traced_leaves)(*described(examples))
        self.jaxpr, self.consts = closed.jaxpr, closed.consts
        outside = dict(zip(self.jaxpr.constvars, self.consts))
        for place, var in zip(self.places, self.jaxpr.outvars):
            if isinstance(var, Literal):
                self.leaves[place] = np.asarray(var.val, self.leaves[place].dtype)
            elif isinstance(outside.get(var), Tracer):
                self.leaves[place] = outside[var]
            else:
                self.leaves[place] = described(var.aval)
        self.result = jax.tree.unflatten(self.tree, self.leaves)

    def filled(self, outputs: Any) -> Any:
        leaves = list(self.leaves)
        for place, output in zip(self.places, outputs):
            leaves[place] = output
        return jax.tree.unflatten(self.tree, leaves)

    def __call__(self, *args: Any) -> Any:
        return self.filled(jax.core.eval_jaxpr(self.jaxpr, self.consts, *jax.tree.leaves(args)))
