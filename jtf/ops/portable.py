"""Indexing and looping, written once for NumPy and for compiled code."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import jax
import numpy as np
from jax import lax

from jtf.ops.declare import Array, context, is_known, xp

State = TypeVar("State")


def cut(x: Array, axis: int, start: int, stop: int) -> Array:
    """`x[start:stop]` along one axis, as a slice and never as a gather."""
    if is_known(x):
        return x[(slice(None),) * axis + (slice(start, stop),)]
    return lax.slice_in_dim(x, start, stop, axis=axis)


def flipped(x: Array, axes: Sequence[int]) -> Array:
    if not axes:
        return x
    return np.flip(x, tuple(axes)) if is_known(x) else lax.rev(x, axes)


def take(x: Array, indices: Array, axis: int = 0) -> Array:
    """A gather by checked indices. Bad ones are clamped, as compiled code runs on after a check."""
    if not context().tracing:
        return np.asarray(x.take(indices, axis, None, "clip"), x.dtype)
    if not x.shape[axis]:
        return xp.zeros(x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype)
    return xp.take(x, indices, axis=axis, mode="clip")


def loop(goes_on: Callable[[State], Array], step: Callable[[State], State], state: State) -> State:
    if context().tracing:
        return jax.lax.while_loop(goes_on, step, state)
    while goes_on(state):
        state = step(state)
    return state


def scatter(
    fresh: Array, positions: Array, updates: Array, how: Literal["set", "add", "max"] = "set"
) -> Array:
    """Combines updates into an array that the caller made, which NumPy changes in place."""
    if context().tracing:
        return getattr(xp.asarray(fresh).at[positions], how)(updates) if len(fresh) else fresh
    if how == "set":
        fresh[positions] = updates
    else:
        (np.add if how == "add" else np.maximum).at(fresh, positions, updates)
    return fresh
