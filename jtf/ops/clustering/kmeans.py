"""Choosing the first centres of k-means, and finding each point's nearest ones."""

import math
from typing import Any

import jax
import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import HOST, PORTABLE, Array, TensorShape, context, op, require, xp
from jtf.ops.random.philox import SimplePhilox, first_words, unit_float

_MOST_REDRAWS = 100_000


def _state(seed: Array) -> Array:
    require_rank(seed, 0, "seed")
    return xp.pad(seed.astype(np.uint64)[None], (2, 0))


def _half_squares(points: Array) -> Array:
    return xp.sum(points * points, axis=1) / 2


def _samples_shape(points: Any, count: Any, *_: Any) -> TensorShape:
    is_valid = count.value is not None and count.value.ndim == 0 and count.value > 0
    return TensorShape([count.value if is_valid else None, points.shape[-1]])


def _draw(random: SimplePhilox, totals: np.ndarray, chosen: list[int]) -> int:
    """A new point, with a chance in proportion to its step in the running totals."""
    for _ in range(_MOST_REDRAWS):
        if chosen and totals[-1] > 0:
            index = int(np.searchsorted(totals, random.rand_float() * totals[-1], side="right"))
        else:
            index = random.uniform64(len(totals))
        if (index := min(index, len(totals) - 1)) not in chosen:
            break
    require(index not in chosen, f"only {len(chosen)} points are distinct", "sample fewer centres")
    return index


@op(
    "KmeansPlusPlusInitialization(points: float32, num_to_sample: int64, seed: int64,"
    " num_retries_per_sample: int64) -> samples: float32",
    runs=HOST,
    infer_shapes=_samples_shape,
)
def kmeans_plus_plus(
    points: np.ndarray, count: np.ndarray, seed: np.ndarray, retries: np.ndarray
) -> np.ndarray:
    require_rank(points, 2, "points")
    require_rank(count, 0, "num_to_sample")
    require_rank(retries, 0, "num_retries_per_sample")
    require(0 < count <= len(points), f"num_to_sample {count} is not in [1, {len(points)}]")
    tries = 1 + (int(retries) if retries >= 0 else 2 + int(math.log(count)))
    random, squares = SimplePhilox(_state(seed)), _half_squares(points)
    distances = np.full(len(points), np.inf, np.float32)
    coordinates = np.ascontiguousarray(points.T)
    chosen: list[int] = []
    for _ in range(count):
        totals = np.cumsum(distances)
        drawn = [_draw(random, totals, chosen) for _ in range(tries)]
        outcomes = np.einsum("td,dn->tn", -points[drawn], coordinates)
        outcomes += squares
        outcomes += squares[drawn, None]
        np.minimum(outcomes, distances, out=outcomes)
        best = np.argmin(outcomes.sum(axis=1))
        distances = outcomes[best]
        chosen.append(drawn[best])
    return points[chosen]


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
