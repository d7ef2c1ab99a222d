"""Rejection sampling for many outputs at once, in NumPy or traced."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax

from jtf.ops.declare import Array, context, xp

Lanes = tuple[Array, ...]
"""Arrays with one row for each output that is being sampled."""

_ROWS_IN_CACHE = 8192


def until_done(
    attempt: Callable[..., tuple[Array, Sequence[Array]]],
    given: Lanes,
    progress: Lanes,
    done: Array | None = None,
) -> Lanes:
    """Repeats `done, progress = attempt(*given, *progress)` for each row until it is done.

    NumPy drops finished rows as it goes. Compiled code keeps them, and ignores their attempts.
    """
    done = xp.zeros(len(progress[0]), bool) if done is None else done
    if context().tracing:
        return _compiled(attempt, given, progress, done)
    results = tuple(np.array(item) for item in progress)
    rows = np.flatnonzero(~done)
    while rows.size:
        unfinished = []
        for start in range(0, rows.size, _ROWS_IN_CACHE):
            part = rows[start : start + _ROWS_IN_CACHE]
            with np.errstate(all="ignore"):
                done, latest = attempt(*(item.take(part, 0) for item in (*given, *results)))
            for result, item in zip(results, latest):
                result[part] = item
            unfinished.append(part[~done])
        rows = np.concatenate(unfinished)
    return results


def _compiled(attempt: Callable[..., Any], given: Lanes, progress: Lanes, done: Array) -> Lanes:
    given = lax.stop_gradient(given)

    def step(carry: tuple[Array, Lanes]) -> tuple[Array, Lanes]:
        was_done, old = carry
        now_done, new = attempt(*given, *old)
        kept = (xp.where(was_done, a.T, b.T).T for a, b in zip(old, new))
        return was_done | now_done, tuple(kept)

    return lax.while_loop(lambda carry: ~carry[0].all(), step, lax.stop_gradient((done, progress)))[
        1
    ]
