"""Non-maximum suppression for one class. It compiles when the result is padded to a fixed size."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import (
    HOST,
    PORTABLE,
    Array,
    TensorShape,
    check,
    context,
    dt,
    kernel,
    no_gradient,
    op,
    require,
)
from jtf.ops.image.common import HALF_OR_SINGLE
from jtf.ops.image.overlap import extents, intersection_over_union
from jtf.ops.image.soft_suppression import select_stepwise

Conflicts = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""For each of some candidates, whether each of some kept boxes would suppress it."""

_BOXES = "boxes: T, scores: T, max_output_size: static int32"
_THRESHOLDS = "iou_threshold: T_threshold, score_threshold: T_threshold"
_TYPES: dict[str, Any] = {"T": HALF_OR_SINGLE, "T_threshold": HALF_OR_SINGLE}
_UNPADDED: dict[str, Any] = {"pad_to_max_output_size": [False]}
_BLOCK = 128
_FIRST_SORTED = 2048


def _best_first(scores: np.ndarray, threshold: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Blocks of candidates in order. Few are usually needed, so the rest are sorted on demand."""
    rest, wanted = np.flatnonzero(scores > threshold), _FIRST_SORTED
    while len(rest):
        keys = -scores[rest].astype(np.float32)
        leading = keys <= (np.partition(keys, wanted)[wanted] if wanted < len(rest) else np.inf)
        order = rest[leading][np.argsort(keys[leading], kind="stable")]
        yield from (order[start : start + size] for start in range(0, len(order), size))
        rest, wanted = rest[~leading], wanted * 16


def _keep_greedily(
    scores: np.ndarray, threshold: np.ndarray, limit: int, conflicts: Conflicts
) -> np.ndarray:
    kept = np.zeros(0, np.intp)
    for block in _best_first(scores, threshold, min(max(2 * limit, 48), _BLOCK)):
        if len(kept):
            block = block[~conflicts(block, kept).any(axis=1)]
        # Within a block, each candidate's rivals are the bits of one integer.
        rivals = np.packbits(conflicts(block, block), axis=1, bitorder="little")
        rows, width, taken, winners = rivals.tobytes(), rivals.shape[1], 0, []
        for place in range(len(block)):
            if not int.from_bytes(rows[place * width : (place + 1) * width], "little") & taken:
                taken |= 1 << place
                winners.append(place)
        kept = np.concatenate([kept, block[winners]])
        if len(kept) >= limit:
            break
    return kept[:limit].astype(np.int32)


def _limit(count: int, scores: Array, max_output_size: np.ndarray, **thresholds: Array) -> int:
    require(scores.shape == (count,), f"scores must have shape [{count}], not {list(scores.shape)}")
    for name, value in {"max_output_size": max_output_size, **thresholds}.items():
        require_rank(value, 0, name)
    limit = int(max_output_size)
    require(limit >= 0, f"max_output_size {limit} is negative")
    return limit


def check_iou_threshold(threshold: Array) -> None:
    require_rank(threshold, 0, "iou_threshold")
    check((threshold >= 0) & (threshold <= 1), "iou_threshold {} is not in [0, 1]", threshold)


def _validated_limit(
    boxes: Array, scores: Array, max_output_size: np.ndarray, iou: Array, floor: Array
) -> int:
    require(boxes.shape[1:] == (4,), f"boxes must have shape [N, 4], not {list(boxes.shape)}")
    check_iou_threshold(iou)
    return _limit(len(boxes), scores, max_output_size, score_threshold=floor)


def _indices_shape(boxes: Any, scores: Any, *_: Any) -> TensorShape:
    require(
        boxes.shape.is_compatible_with([None, 4])
        and scores.shape.is_compatible_with([boxes.shape[0]]),
        f"boxes and scores must have shapes [N, 4] and [N], not {boxes.shape} and {scores.shape}",
    )
    return TensorShape([None])


def _v4_shapes(
    boxes: Any, scores: Any, limit: Any, *_: Any, pad_to_max_output_size: bool
) -> tuple[TensorShape, ...]:
    shape = _indices_shape(boxes, scores)
    if pad_to_max_output_size and np.shape(limit.value) == () and limit.value is not None:
        shape = TensorShape([max(limit.value, 0)])
    return shape, TensorShape([])


def _v5_shapes(*facts: Any, pad_to_max_output_size: bool) -> tuple[TensorShape, ...]:
    selected, count = _v4_shapes(*facts, pad_to_max_output_size=pad_to_max_output_size)
    return selected, selected, count


@op(
    f"NonMaxSuppressionV3({_BOXES}, {_THRESHOLDS}) -> selected_indices: int32",
    runs=HOST,
    infer_shapes=_indices_shape,
    **_TYPES,
)
def suppress_v3(
    boxes: Array, scores: Array, max_output_size: np.ndarray, iou: Array, floor: Array
) -> np.ndarray:
    iou, floor = iou.astype(boxes.dtype), floor.astype(boxes.dtype)
    limit = _validated_limit(boxes, scores, max_output_size, iou, floor)

    places = extents(boxes) if len(boxes) <= _FIRST_SORTED else None

    def conflicts(candidates: np.ndarray, kept: np.ndarray) -> np.ndarray:
        ours, theirs = (
            extents(boxes[some]) if places is None else places.take(some, 1)
            for some in (candidates, kept)
        )
        overlap = intersection_over_union(ours[:, :, None], theirs)
        return overlap.astype(boxes.dtype, copy=False) > iou

    return _keep_greedily(scores, floor, limit, conflicts)


@op(
    f"NonMaxSuppressionV2({_BOXES}, iou_threshold: T_threshold) -> selected_indices: int32",
    runs=HOST,
    infer_shapes=_indices_shape,
    **_TYPES,
)
def suppress_v2(boxes: Array, scores: Array, max_output_size: np.ndarray, iou: Array) -> np.ndarray:
    return suppress_v3(boxes, scores, max_output_size, iou, dt.as_dtype(boxes.dtype).min)


@op(
    "NonMaxSuppression(boxes: float32, scores: float32, max_output_size: static int32)"
    " -> selected_indices: int32",
    runs=HOST,
    infer_shapes=_indices_shape,
)
def suppress_v1(
    boxes: Array, scores: Array, max_output_size: np.ndarray, *, iou_threshold: float = 0.5
) -> np.ndarray:
    return suppress_v2(boxes, scores, max_output_size, np.float32(iou_threshold))


@op(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32,"
    " max_output_size: static int32, overlap_threshold: float32, score_threshold: float32)"
    " -> selected_indices: int32",
    runs=HOST,
    infer_shapes=lambda *facts: TensorShape([None]),
)
def suppress_with_overlaps(
    overlaps: Array, scores: Array, max_output_size: np.ndarray, most: Array, floor: Array
) -> np.ndarray:
    require_rank(overlaps, 2, "overlaps")
    require(len(overlaps) == overlaps.shape[1], f"overlaps {list(overlaps.shape)} must be square")
    thresholds = {"overlap_threshold": most, "score_threshold": floor}
    limit = _limit(len(overlaps), scores, max_output_size, **thresholds)
    return _keep_greedily(scores, floor, limit, lambda a, b: overlaps[a[:, None], b] > most)


@kernel("NonMaxSuppressionV5", runs=PORTABLE, pad_to_max_output_size=[True])
def suppress_padded(
    boxes: Array, scores: Array, max_output_size: np.ndarray, iou: Array, floor: Array, sigma: Array
) -> tuple[Array, Array, Array]:
    limit = _validated_limit(boxes, scores, max_output_size, iou, floor)
    require_rank(sigma, 0, "soft_nms_sigma")
    check(sigma >= 0, "soft_nms_sigma {} is negative", sigma)
    if context().tracing or sigma > 0:
        return select_stepwise(boxes, scores, limit, iou, floor, sigma)
    kept = suppress_v3(boxes, scores, max_output_size, iou, floor)
    padding = 0, limit - len(kept)
    return np.pad(kept, padding), np.pad(scores[kept], padding), np.int32(len(kept))


@op(
    f"NonMaxSuppressionV5({_BOXES}, iou_threshold: T, score_threshold: T, soft_nms_sigma: T)"
    " -> selected_indices: int32, selected_scores: T, valid_outputs: int32",
    runs=HOST,
    infer_shapes=_v5_shapes,
    kernel_types=_UNPADDED,
    T=HALF_OR_SINGLE,
)
def suppress_v5(
    boxes: Array,
    scores: Array,
    max_output_size: np.ndarray,
    iou: Array,
    floor: Array,
    sigma: Array,
    *,
    pad_to_max_output_size: bool = False,
) -> tuple[Array, Array, Array]:
    limit = np.minimum(max_output_size, scores.size)
    kept, kept_scores, found = suppress_padded(boxes, scores, limit, iou, floor, sigma)
    return kept[:found], kept_scores[:found], found


@kernel("NonMaxSuppressionV4", runs=PORTABLE, pad_to_max_output_size=[True])
def suppress_v4_padded(
    boxes: Array, scores: Array, max_output_size: np.ndarray, iou: Array, floor: Array
) -> tuple[Array, Array]:
    thresholds = iou.astype(boxes.dtype), floor.astype(boxes.dtype), np.zeros((), boxes.dtype)
    kept, _, found = suppress_padded(boxes, scores, max_output_size, *thresholds)
    return kept, found


@op(
    f"NonMaxSuppressionV4({_BOXES}, {_THRESHOLDS})"
    " -> selected_indices: int32, valid_outputs: int32",
    runs=HOST,
    infer_shapes=_v4_shapes,
    kernel_types=_UNPADDED,
    **_TYPES,
)
def suppress_v4(
    boxes: Array,
    scores: Array,
    max_output_size: np.ndarray,
    iou: Array,
    floor: Array,
    *,
    pad_to_max_output_size: bool = False,
) -> tuple[Array, Array]:
    kept = suppress_v3(boxes, scores, max_output_size, iou, floor)
    return kept, np.int32(len(kept))


no_gradient("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionWithOverlaps")
