"""The largest elements of each row."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.backprop import for_first, shape_of
from jtf.ops.common import canonical_axis, require_rank, size_from, widened
from jtf.ops.declare import (
    HALF,
    INDEX,
    PORTABLE,
    REAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    types,
    xp,
)

_SHORT_INDEX = (INDEX | types(dt.int16)).default(dt.int32)
_LONGEST_ROW_TO_SORT = 256


def _reversed_order(x: Array) -> Array:
    return ~x if x.dtype.kind in "iu" else -x


def _smallest_positions(keys: np.ndarray, k: int) -> np.ndarray:
    """A stable partial argsort of the last axis."""
    if keys.shape[-1] <= max(_LONGEST_ROW_TO_SORT, 2 * k):
        return keys.argsort(-1, kind="stable")[..., :k]
    threshold = np.partition(keys, k - 1, -1)[..., k - 1 : k]
    chosen = keys <= threshold
    surplus = chosen.sum(-1, keepdims=True) - k
    if surplus.any():
        tied = keys == threshold
        chosen &= ~tied | (tied[..., ::-1].cumsum(-1)[..., ::-1] > surplus)
    positions = (np.flatnonzero(chosen) % keys.shape[-1]).reshape(*keys.shape[:-1], k)
    order = np.take_along_axis(keys, positions, -1).argsort(-1, kind="stable")
    return np.take_along_axis(positions, order, -1)


def largest_positions(keys: Array, k: int) -> Array:
    return lax.top_k(keys, k)[1]


Rank = Callable[[Array, int], Array]
_PLAIN = {"rank": largest_positions}


def top_k(
    x: Array, k: int, largest: bool = True, rank: Rank = largest_positions
) -> tuple[Array, Array]:
    """The extreme values of the last axis, in order, and their positions.

    Ties keep their order. NaN, whose place TensorFlow leaves undefined, ranks last.
    """
    require(x.ndim, "input must have rank 1 or more")
    require(0 <= k <= x.shape[-1], f"k must be in [0, {x.shape[-1]}], but is {k}")
    if not k or not x.size:
        return x[..., :k], xp.zeros((*x.shape[:-1], k), np.int32)
    keys = widened(x if largest else _reversed_order(x))
    if keys.dtype.kind == "f":
        keys = xp.fmax(keys, -np.inf)
    if context().tracing:
        # XLA would rank 0 above -0.
        positions = rank(lax.stop_gradient(xp.where(keys == 0, 0, keys)), k)
        return jnp.take_along_axis(x, positions, -1, mode="promise_in_bounds"), positions
    found = _smallest_positions(_reversed_order(keys), k)
    return np.take_along_axis(x, found, -1), found.astype(np.int32)


@op("TopK(input: T) -> values: T, indices: int32", runs=PORTABLE, fixed=_PLAIN, T=REAL)
def top_k_v1(x: Array, *, rank: Rank, k: int, sorted: bool = True) -> tuple[Array, Array]:
    """Without `sorted` any order is right, and the sorted one is as cheap as any."""
    return top_k(x, k, rank=rank)


@op("TopKV2(input: T, k: static Tk) -> values: T, indices: index_type", runs=PORTABLE, T=REAL,
    fixed=_PLAIN, Tk=_SHORT_INDEX, index_type=_SHORT_INDEX)  # fmt: skip
def top_k_v2(
    x: Array, k: np.ndarray, *, rank: Rank, index_type: DType, sorted: bool = True
) -> tuple[Array, Array]:
    values, positions = top_k(x, size_from(k, "k"), rank=rank)
    if x.shape[-1] > index_type.max:
        require(False, f"rows of {x.shape[-1]} are too long for {index_type.name} indices")
    return values, positions.astype(index_type.numpy)


@op("ApproxTopK(input: T) -> values: T, indices: int32", runs=PORTABLE, T=HALF | types(dt.float32))
def approximate_top_k(
    x: Array,
    *,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
) -> tuple[Array, Array]:
    """Exact, which meets every recall target."""
    axis = canonical_axis(reduction_dimension, x.ndim, "reduction_dimension")
    require(0 < recall_target <= 1, "recall_target must be in (0, 1]")
    if not aggregate_to_topk:
        # XLA decides how many candidates there are.
        k = jax.eval_shape(
            lambda x: lax.approx_max_k(
                x, k, axis, recall_target, reduction_input_size_override, aggregate_to_topk=False
            ),
            jax.ShapeDtypeStruct(x.shape, x.dtype),
        )[0].shape[axis]
    values, positions = top_k(x.swapaxes(axis, -1), k, is_max_k)
    return values.swapaxes(axis, -1), positions.swapaxes(axis, -1)


@gradient("TopK", "TopKV2")
def top_k_gradient(applied: Applied, grad: Operand, _: Operand) -> Gradients:
    shape, kept = shape_of(applied.inputs[0]), shape_of(grad)
    rows = raw.Prod(kept[:-1], 0)
    starts = raw.ExpandDims(raw.Range(0, rows, 1) * shape[-1], 1)
    positions = raw.Reshape(raw.Cast(applied.outputs[1], DstT=dt.int32), raw.Pack([rows, kept[-1]]))
    flat = raw.UnsortedSegmentSum(
        raw.Reshape(grad, [-1]), raw.Reshape(positions + starts, [-1]), rows * shape[-1]
    )
    return for_first(applied, raw.Reshape(flat, shape))


@op("NthElement(input: T, n: static int32) -> values: T", runs=PORTABLE, T=REAL)
def nth_element(x: Array, n: np.ndarray, *, reverse: bool = False) -> Array:
    position = size_from(n, "n")
    require(x.ndim and position < x.shape[-1], f"input must have a last dimension above n = {n}")
    if reverse:
        position = x.shape[-1] - 1 - position
    if not context().tracing:
        return np.partition(x, position, -1)[..., position]
    value = lax.stop_gradient(jnp.sort(x, -1)[..., position])
    if x.dtype.kind in "iu":
        return value
    # Adds zero, so that tied elements share the gradient.
    tied = (x == value[..., None]) & jnp.isfinite(x)
    change = jnp.where(tied, x - lax.stop_gradient(x), 0).sum(-1)
    return value + change / jnp.maximum(tied.sum(-1), 1).astype(x.dtype)


@gradient("NthElement")
def nth_element_gradient(applied: Applied, grad: Operand) -> Gradients:
    tied = raw.Equal(applied.inputs[0], raw.ExpandDims(applied.outputs[0], -1))
    chosen = raw.Cast(tied, DstT=grad.dtype)
    return [chosen / raw.Sum(chosen, -1, keep_dims=True) * raw.ExpandDims(grad, -1), None]


@op("InTopKV2(predictions: float32, targets: T, k: T) -> precision: bool", runs=PORTABLE,
    T=INDEX.default(dt.int32))  # fmt: skip
def in_top_k(predictions: Array, targets: Array, k: Array) -> Array:
    """False for a target that is out of range, or a row that is not all finite."""
    require_rank(predictions, 2, "predictions")
    require(targets.shape == predictions.shape[:1], "there must be one target for each row")
    require_rank(k, 0, "k")
    is_target = xp.arange(predictions.shape[1]) == targets[:, None]
    scores = xp.where(is_target, predictions, 0).sum(1, keepdims=True)
    valid = is_target.any(1) & xp.isfinite(predictions).all(1)
    return valid & ((predictions > scores).sum(1) < k)


@op("InTopK(predictions: float32, targets: T) -> precision: bool", runs=PORTABLE,
    T=INDEX.default(dt.int32))  # fmt: skip
def in_top_k_v1(predictions: Array, targets: Array, *, k: int) -> Array:
    return in_top_k(predictions, targets, np.array(k))


no_gradient("InTopK", "InTopKV2")
