"""Non-maximum suppression one box at a time, which compiles and can decay scores gradually."""

from typing import NamedTuple

import jax
import numpy as np

from jtf.ops.declare import Array, context, xp
from jtf.ops.derivatives import held
from jtf.ops.exact import rounded
from jtf.ops.image.overlap import extents, intersection_over_union
from jtf.ops.portable import loop, scatter

_SHORTLISTED_PER_OUTPUT = 16
_TABULATED_PER_OUTPUT, _MOST_TABULATED = 8, 1024


class _Progress(NamedTuple):
    scores: Array
    """What is left of each score, or -inf once a box is kept or dropped."""
    kept: Array
    kept_scores: Array
    found: Array


def _by_table(
    scores: np.ndarray, factors: np.ndarray, limit: int, floor: Array
) -> tuple[Array, Array, Array]:
    """Given by how much each box decays each other. Scores only fall, so none need be dropped."""
    left, least = scores.copy(), float(floor)
    kept, kept_scores, found = np.zeros(limit, np.int32), np.zeros(limit, scores.dtype), 0
    while found < limit and (score := left.item(best := left.argmax())) > least:
        kept[found], kept_scores[found], left[best] = best, score, -np.inf
        left *= factors[best]
        found += 1
    return kept, kept_scores, np.int32(found)


def _select(
    boxes: Array, scores: Array, limit: int, iou: Array, floor: Array, sigma: Array
) -> tuple[Array, Array, Array]:
    dtype, is_soft, places = scores.dtype, sigma > 0, extents(boxes)
    gone = dtype.type(-np.inf)
    decay = -0.5 / xp.where(is_soft, sigma, dtype.type(np.inf))

    def overlaps_and_factors(chosen: Array) -> tuple[Array, Array]:
        overlap = rounded(intersection_over_union(places, chosen).astype(dtype, copy=False))
        return overlap, xp.exp(rounded(decay * overlap) * overlap)

    if not context().tracing and is_soft and 0 < len(boxes) <= _TABULATED_PER_OUTPUT * limit:
        are_positive = not np.any((scores < 0) & (scores > gone))
        if are_positive and len(boxes) <= _MOST_TABULATED:
            _, factors = overlaps_and_factors(places[:, :, None])
            if factors.min() > 0:
                return _by_table(scores, factors, limit, floor)

    def step(state: _Progress) -> _Progress:
        # Decay raises a negative score, but TensorFlow still visits those in their first order.
        best = xp.argmax(xp.where((scores < 0) & (state.scores > gone), scores, state.scores))
        overlap, factors = overlaps_and_factors(places[:, best])
        left = state.scores * factors
        stays = (left > floor) & (is_soft | ~(overlap > iou))
        return _Progress(
            scatter(xp.where(stays, left, gone), best, gone),
            scatter(state.kept, state.found, best.astype(np.int32)),
            scatter(state.kept_scores, state.found, state.scores[best]),
            state.found + 1,
        )

    state = _Progress(scores, xp.zeros(limit, np.int32), xp.zeros(limit, dtype), np.int32(0))
    if limit and len(boxes):
        state = loop(lambda now: (now.found < limit) & xp.any(now.scores > gone), step, state)
    return state.kept, state.kept_scores, state.found


def select_stepwise(
    boxes: Array, scores: Array, limit: int, iou: Array, floor: Array, sigma: Array
) -> tuple[Array, Array, Array]:
    """Keeps the best box and decays (or, if `sigma` is 0, drops) those it overlaps, repeatedly.

    Returns indices and scores, both padded to `limit`, and how many there are.
    """
    boxes, scores, iou, floor, sigma = map(held, (boxes, scores, iou, floor, sigma))
    scores = xp.where(scores > floor, scores, scores.dtype.type(-np.inf))

    def from_all() -> tuple[Array, Array, Array]:
        return _select(boxes, scores, limit, iou, floor, sigma)

    size = _SHORTLISTED_PER_OUTPUT * limit
    if not 0 < 2 * size < len(scores):
        return from_all()

    # The best few boxes give the whole answer, unless one that was left out might have been kept.
    tracing = context().tracing
    best = jax.lax.top_k(scores, size)[1] if tracing else np.argpartition(scores, -size)[-size:]
    shortlist = xp.sort(best).astype(np.int32)
    kept, kept_scores, found = _select(
        boxes[shortlist], scores[shortlist], limit, iou, floor, sigma
    )
    kept = xp.where(np.arange(limit) < found, shortlist[kept], 0)
    cutoff, last = xp.min(scores[shortlist]), xp.minimum(kept_scores[-1], scores[kept[-1]])
    is_final = (cutoff == -np.inf) | (found == limit) & (last > cutoff)
    if tracing:
        return jax.lax.cond(is_final, lambda: (kept, kept_scores, found), from_all)
    return (kept, kept_scores, found) if is_final else from_all()
