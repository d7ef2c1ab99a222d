"""Updating a variable's rows in order, so that a repeated row sees its last update."""

from collections.abc import Callable

import numpy as np
from jax import lax

from jtf.ops.declare import Array, context, xp


def _earlier_repeats(indices: Array) -> Array:
    """For each index, how many before it are the same."""
    order = xp.argsort(indices, stable=True)
    ordered = indices[order]
    return (xp.arange(len(indices)) - xp.searchsorted(ordered, ordered))[xp.argsort(order)]


def update_rows(
    values: list[Array], updates: Array, indices: Array, apply: Callable[..., list[Array]]
) -> list[Array]:
    """Replaces the rows at checked `indices` by `apply(rows of each value, rows of updates)`.

    Each round takes one more occurrence of every index.
    """
    rows = len(values[0])
    if updates.size == 0 or rows == 0:
        return values
    rounds = _earlier_repeats(indices)
    if not context().tracing:
        values = [np.array(value) for value in values]
        for number in range(rounds.max() + 1):
            now = indices[rounds == number]
            for value, new in zip(
                values, apply([v[now] for v in values], updates[rounds == number])
            ):
                value[now] = new
        return values

    def one_round(number: Array, values: list[Array]) -> list[Array]:
        now = xp.where(rounds == number, indices, rows)
        updated = apply([value[indices] for value in values], updates)
        return [value.at[now].set(new, mode="drop") for value, new in zip(values, updated)]

    return lax.fori_loop(0, rounds.max() + 1, one_round, values)
