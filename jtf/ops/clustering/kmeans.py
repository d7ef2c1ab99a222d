"""Choosing the first centres of k-means, and finding each point's nearest ones."""

import math
from typing import Any

import jax
import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, check, context, op, require, xp
from jtf.ops.derivatives import held
from jtf.ops.portable import scatter, take
from jtf.ops.random.draws import Draws, draws_from
from jtf.ops.random.philox import first_words, unit_float

_MOST_REDRAWS = 100_000


def _state(seed: Array) -> Array:
    require_rank(seed, 0, "seed")
    return xp.pad(seed.astype(np.uint64)[None], (2, 0))


def _half_squares(points: Array) -> Array:
    return xp.sum(points * points, axis=1) / 2


def _running_totals(terms: Array) -> Array:
    """Added one after another. XLA's cumulative sum regroups, which would move the draws."""
    if not context().tracing:
        return np.cumsum(terms)
    return jax.lax.scan(lambda total, term: (total + term,) * 2, np.float32(0), terms)[1]


def _draw(random: Draws, totals: Array, chosen: Array) -> Array:
    """A point, with a chance in proportion to its step in the totals. It is new unless none is."""
    is_weighted = (chosen[0] >= 0) & (totals[-1] > 0)

    def weighted() -> Array:
        return xp.searchsorted(totals, random.rand_float() * totals[-1], side="right")

    def redraw(last: tuple[Array, Array]) -> tuple[Array, Array]:
        index = random.when(~is_weighted, lambda: random.uniform64(len(totals)), np.int64(0))
        return last[0] + 1, xp.minimum(random.when(is_weighted, weighted, index), len(totals) - 1)

    def is_taken(last: tuple[Array, Array]) -> Array:
        return (last[0] < _MOST_REDRAWS) & (chosen == last[1]).any()

    return random.repeat(is_taken, redraw, (0, np.int64(-1)))[1]


@op(
    "KmeansPlusPlusInitialization(points: float32, num_to_sample: static int64, seed: int64,"
    " num_retries_per_sample: static int64) -> samples: float32",
    runs=PORTABLE,
)
def kmeans_plus_plus(points: Array, count: np.ndarray, seed: Array, retries: np.ndarray) -> Array:
    require_rank(points, 2, "points")
    require_rank(count, 0, "num_to_sample")
    require_rank(retries, 0, "num_retries_per_sample")
    require(0 < count <= len(points), f"num_to_sample {count} is not in [1, {len(points)}]")
    tries = 1 + (int(retries) if retries >= 0 else 2 + int(math.log(count)))
    random, points = draws_from(_state(seed)), held(points)
    squares, coordinates = _half_squares(points), points.T.copy()

    def add_centre(last: tuple[Array, ...]) -> tuple[Array, ...]:
        found, _, chosen, distances = last
        totals = _running_totals(distances)
        _, drawn = random.repeat(
            lambda s: s[0] < tries,
            lambda s: (s[0] + 1, scatter(s[1], s[0], _draw(random, totals, chosen))),
            (0, xp.zeros(tries, np.int64)),
        )
        outcomes = xp.einsum("td,dn->tn", -points[drawn], coordinates)
        outcomes += squares
        outcomes += squares[drawn, None]
        outcomes = xp.minimum(outcomes, distances)
        best = xp.argmin(outcomes.sum(axis=1))
        are_new = (chosen != drawn[:, None]).all()
        return found + 1, are_new, scatter(chosen, found, drawn[best]), outcomes[best]

    far = xp.full(len(points), np.inf, np.float32)
    start: tuple[Array, ...] = 0, np.True_, xp.full(int(count), -1, np.int64), far
    found, are_new, chosen, _ = random.repeat(lambda s: (s[0] < count) & s[1], add_centre, start)
    check(are_new, "only {} points are distinct", found - 1, remedy="sample fewer centres")
    return take(points, chosen)


@op("KMC2ChainInitialization(distances: float32, seed: int64) -> index: int64")
def markov_chain_end(distances: Array, seed: Array) -> Array:
    """Moves to each candidate in turn, with the ratio of its distance to the current one's."""
    require_rank(distances, 1, "distances")
    require(len(distances) > 0, "distances must not be empty")
    chances = unit_float(first_words(_state(seed), len(distances) - 1))

    def visit(current: tuple[Array, Array], step: tuple[Array, ...]) -> tuple[Any, None]:
        index, distance, chance = step
        moves = distance > chance * current[1]
        return (xp.where(moves, index, current[0]), xp.where(moves, distance, current[1])), None

    steps = xp.arange(1, len(distances), dtype=np.int64), distances[1:], chances
    return jax.lax.scan(visit, (np.int64(0), distances[0]), steps)[0][0]


@op(
    "NearestNeighbors(points: float32, centers: float32, k: static int64)"
    " -> nearest_center_indices: int64, nearest_center_distances: float32",
    runs=PORTABLE,
)
def nearest_neighbors(points: Array, centers: Array, k: np.ndarray) -> tuple[Array, Array]:
    """The distances are squared."""
    require_rank(points, 2, "points")
    require(len(points) > 0, "points must not be empty")
    require(
        centers.shape[1:] == points.shape[1:],
        f"centers must have shape [N, {points.shape[1]}], not {list(centers.shape)}",
    )
    require(k.ndim == 0 and k >= 0, f"k must be a scalar that is not negative, but is {k}")
    count = min(int(k), len(centers))
    partial = _half_squares(centers) - points @ centers.T
    if count == 1:
        nearest = xp.argmin(partial, axis=1, keepdims=True)
    elif context().tracing:
        nearest = jax.lax.top_k(-partial, count)[1]
    else:
        nearest = np.argsort(partial, axis=1, stable=True)[:, :count]
    halves = xp.take_along_axis(partial, nearest, 1) + _half_squares(points)[:, None]
    return nearest.astype(np.int64), 2 * halves
