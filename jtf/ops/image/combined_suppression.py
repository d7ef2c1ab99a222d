"""Non-maximum suppression over every class of every image in a batch."""

from typing import NamedTuple

import jax
import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, context, kernel, op, require, xp
from jtf.ops.derivatives import held
from jtf.ops.image.overlap import extents, intersection_over_union
from jtf.ops.image.suppression import check_iou_threshold
from jtf.ops.portable import loop, scatter

_GONE = np.float32(-np.inf)
_UNFILLED_SCORE = np.float32(-1)
_BLOCK_COMPILED, _BLOCK_IN_NUMPY = 512, 8192
"""About as many overlaps as a CPU computes in the time that the rest of a step takes."""


class _Progress(NamedTuple):
    scores: Array
    """[class, block, box], with -inf for what is kept or dropped."""
    best_of_block: Array
    kept: Array
    """The extents of each class's kept boxes, followed by boxes without area."""
    kept_of_class: Array
    detections: Array
    """Rows of four coordinates, score and class. The last row takes whatever does not fit."""
    found: Array


def _in_blocks(by_box: Array, width: int, filler: Array) -> Array:
    """[box, class, ...] as a new array of shape [class, block, box, ...]."""
    by_class = xp.swapaxes(by_box, 0, 1)
    padding = xp.full((len(by_class), -len(by_box) % width, *by_box.shape[2:]), filler)
    padded = xp.concatenate([by_class, padding], 1)
    return padded.reshape(len(padded), -1, width, *by_box.shape[2:])


def _detect(
    boxes: Array, scores: Array, iou: Array, floor: Array, per_class: int, size: int, width: int
) -> tuple[Array, Array]:
    """One image's detections, taking the best of all classes in turn.

    A step visits only the best box's block. There it drops what that box overlaps or, if a box kept
    from another block suppresses it, what that one overlaps.
    """
    classes, most_kept = scores.shape[1], min(per_class, len(scores))
    live = _in_blocks(xp.where(scores > floor, scores, _GONE), width, _GONE)
    boxes, blocks = _in_blocks(boxes, width, np.float32(0)), live.shape[1]
    all_places = extents(boxes)

    def step(state: _Progress) -> _Progress:
        kind, block = divmod(xp.argmax(state.best_of_block).astype(np.uint32), np.uint32(blocks))
        row, group = state.scores[kind, block], xp.minimum(kind, len(boxes) - 1)
        best, count, kept = xp.argmax(row), state.kept_of_class[kind], state.kept
        found = xp.concatenate(
            [boxes[group, block, best], xp.stack([row[best], kind.astype(np.float32)])]
        )
        places = all_places[:, group, block]
        winner, is_new = places[:, best], np.True_
        if blocks > 1:
            rivals = intersection_over_union(winner, kept[kind].T) > iou
            is_new = ~rivals.any()
            kept = scatter(kept, (kind, count), xp.where(is_new, winner, 0))
            winner = kept[kind, xp.where(is_new, count, xp.argmax(rivals))]
        row = scatter(
            xp.where(intersection_over_union(places, winner) > iou, _GONE, row), best, _GONE
        )
        bests = xp.where(np.arange(blocks) == block, xp.max(row), state.best_of_block[kind])
        return _Progress(
            scatter(state.scores, (kind, block), row),
            scatter(state.best_of_block, kind, xp.where(count + is_new < per_class, bests, _GONE)),
            kept,
            scatter(state.kept_of_class, kind, count + is_new),
            scatter(state.detections, xp.where(is_new, xp.minimum(state.found, size), size), found),
            state.found + is_new,
        )

    def goes_on(state: _Progress) -> Array:
        needs_total = state.detections[size - 1, 4] < _UNFILLED_SCORE
        return ((state.found < size) | needs_total) & xp.any(state.best_of_block > _GONE)

    none_kept = xp.zeros((classes, most_kept, 5), np.float32), xp.zeros(classes, np.int32)
    blank = xp.zeros((size + 1, 6), np.float32)
    start = _Progress(live, xp.max(live, 2), *none_kept, blank, np.int32(0))
    end = loop(goes_on, step, start)
    valid = xp.minimum(end.found, size)
    unfilled = most_kept * classes - end.found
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


@kernel("CombinedNonMaxSuppression", "CPU", runs=PORTABLE, fixed={"by_blocks": True})
@op(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32,"
    " max_output_size_per_class: static int32, max_total_size: static int32,"
    " iou_threshold: float32, score_threshold: float32) -> nmsed_boxes: float32,"
    " nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32",
    runs=PORTABLE,
    fixed={"by_blocks": False},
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
    by_blocks: bool,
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
    block = _BLOCK_COMPILED if context().tracing else _BLOCK_IN_NUMPY
    width = min(max(block, int(per_class)), count) if by_blocks else count

    def detect(image: tuple[Array, Array]) -> tuple[Array, Array]:
        its_boxes, its_scores = map(held, image)
        return _detect(its_boxes, its_scores, held(iou), held(floor), int(per_class), size, width)

    if scores.size == 0:
        found, valid = xp.zeros((batch, size, 6), np.float32), xp.zeros(batch, np.int32)
    elif context().tracing:
        found, valid = jax.lax.map(detect, (boxes, scores))
    else:
        found, valid = map(np.stack, zip(*map(detect, zip(boxes, scores))))
    corners = xp.clip(found[..., :4], 0, 1) if clip_boxes else found[..., :4]
    return corners, found[..., 4], found[..., 5], valid
