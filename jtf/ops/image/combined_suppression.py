"""Non-maximum suppression over every class of every image in a batch."""

from typing import NamedTuple

import jax
import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, context, op, require, xp
from jtf.ops.derivatives import held
from jtf.ops.image.overlap import extents, intersection_over_union
from jtf.ops.image.suppression import check_iou_threshold
from jtf.ops.portable import loop, scatter

_GONE = np.float32(-np.inf)
_UNFILLED_SCORE = np.float32(-1)


class _Progress(NamedTuple):
    scores: Array
    """[class, box], with -inf for what is kept or dropped."""
    best_of_class: Array
    kept_of_class: Array
    detections: Array
    """Rows of four coordinates, score and class. The last row takes whatever does not fit."""
    found: Array


def _detect(
    boxes: Array, scores: Array, per_class: int, size: int, iou: Array, floor: Array
) -> tuple[Array, Array]:
    """One image's detections. Taking the best of all classes in turn needs only `size` steps."""
    classes = scores.shape[1]
    places = extents(xp.swapaxes(boxes, 0, 1))

    def step(state: _Progress) -> _Progress:
        kind = xp.argmax(state.best_of_class)
        row, group = state.scores[kind], xp.minimum(kind, boxes.shape[1] - 1)
        best = xp.argmax(row)
        found = xp.concatenate([boxes[best, group], xp.stack([row[best], kind.astype(np.float32)])])
        count = state.kept_of_class[kind] + 1
        overlap = intersection_over_union(places[:, group], places[:, group, best])
        row = scatter(xp.where((overlap > iou) | (count >= per_class), _GONE, row), best, _GONE)
        return _Progress(
            scatter(state.scores, kind, row),
            scatter(state.best_of_class, kind, xp.max(row)),
            scatter(state.kept_of_class, kind, count),
            scatter(state.detections, xp.minimum(state.found, size), found),
            state.found + 1,
        )

    def goes_on(state: _Progress) -> Array:
        needs_total = state.detections[size - 1, 4] < _UNFILLED_SCORE
        return ((state.found < size) | needs_total) & xp.any(state.best_of_class > _GONE)

    live = xp.where(scores > floor, scores, _GONE).T.copy()
    blank = xp.zeros((size + 1, 6), np.float32)
    start = _Progress(live, xp.max(live, 1), xp.zeros(classes, np.int32), blank, np.int32(0))
    end = loop(goes_on, step, start)
    valid = xp.minimum(end.found, size)
    unfilled = min(per_class, len(boxes)) * classes - end.found
    return _with_unfilled_slots(end.detections[:size], valid, unfilled), valid


def _with_unfilled_slots(detections: Array, valid: Array, unfilled: Array) -> Array:
    """TensorFlow ranks each class's unfilled slots too, with score and class -1.

    They come before, and push out, any detection whose score is lower than that.
    """
    place = np.arange(len(detections), dtype=np.int32)
    ahead = xp.sum((place < valid) & (detections[:, 4] >= _UNFILLED_SCORE))
    moved = detections[xp.where(place < ahead, place, xp.maximum(place - unfilled, 0))]
    is_slot = (place >= ahead) & (place < ahead + unfilled)
    moved = xp.where(is_slot[:, None], np.array([0, 0, 0, 0, -1, -1], np.float32), moved)
    return xp.where((place < valid)[:, None], moved, np.float32(0))


@op(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32,"
    " max_output_size_per_class: static int32, max_total_size: static int32,"
    " iou_threshold: float32, score_threshold: float32) -> nmsed_boxes: float32,"
    " nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32",
    runs=PORTABLE,
)
def combined_suppression(
    boxes: Array,
    scores: Array,
    per_class: np.ndarray,
    total: np.ndarray,
    iou: Array,
    floor: Array,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> tuple[Array, ...]:
    """Equal scores are taken by class and then by box; TensorFlow leaves their order to a sort."""
    require_rank(scores, 3, "scores")
    batch, count, classes = scores.shape
    require(
        boxes.shape in ((batch, count, 1, 4), (batch, count, classes, 4)),
        f"boxes must have shape [{batch}, {count}, 1 or {classes}, 4], not {list(boxes.shape)}",
    )
    for name, limit in (("max_output_size_per_class", per_class), ("max_total_size", total)):
        require(limit.ndim == 0 and limit > 0, f"{name} must be a positive scalar, not {limit}")
    require_rank(floor, 0, "score_threshold")
    check_iou_threshold(iou)
    size = min(int(total), int(per_class) * classes) if pad_per_class else int(total)

    def detect(image: tuple[Array, Array]) -> tuple[Array, Array]:
        return _detect(held(image[0]), held(image[1]), int(per_class), size, held(iou), held(floor))

    if scores.size == 0:
        found, valid = xp.zeros((batch, size, 6), np.float32), xp.zeros(batch, np.int32)
    elif context().tracing:
        found, valid = jax.lax.map(detect, (boxes, scores))
    else:
        found, valid = map(np.stack, zip(*map(detect, zip(boxes, scores))))
    corners = xp.clip(found[..., :4], 0, 1) if clip_boxes else found[..., :4]
    return corners, found[..., 4], found[..., 5], valid
