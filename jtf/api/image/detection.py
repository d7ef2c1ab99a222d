"""Choosing and drawing bounding boxes."""

from typing import Any

from jtf.api._shared.checks import insist
from jtf.api._shared.sizes import size_of
from jtf.api.image.arguments import as_int32
from jtf.api.top.control_flow import while_loop
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

_ANY_SCORE = float("-inf")


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = _ANY_SCORE,
    name: str | None = None,
) -> Operand:
    """The indices of the best boxes, leaving out any that overlaps a better one too much."""
    thresholds = map(convert_to_tensor, (iou_threshold, score_threshold))
    return raw.NonMaxSuppressionV3(boxes, scores, max_output_size, *thresholds, name=name)


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = _ANY_SCORE,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """Indices and scores. With a positive sigma, overlap lowers a score instead of dropping it."""
    settings = iou_threshold, score_threshold, soft_nms_sigma
    return raw.NonMaxSuppressionV5(boxes, scores, max_output_size, *settings, name=name)[:2]


def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = _ANY_SCORE,
    name: str | None = None,
) -> Operand:
    """`non_max_suppression` with a square matrix of overlaps in place of the boxes."""
    return raw.NonMaxSuppressionWithOverlaps(
        overlaps, scores, max_output_size, overlap_threshold, score_threshold, name=name
    )


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: TensorLike,
    max_total_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = _ANY_SCORE,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Any:
    """Suppresses within each class; gives padded boxes, scores, classes and counts."""
    return raw.CombinedNonMaxSuppression(
        boxes,
        scores,
        max_output_size_per_class,
        max_total_size,
        iou_threshold,
        score_threshold,
        pad_per_class=pad_per_class,
        clip_boxes=clip_boxes,
        name=name,
    )


def _overlap(boxes: Operand, box: Operand) -> Operand:
    """Intersection over union, for boxes whose top left corner comes first."""

    def area(sides: Operand) -> Operand:
        return sides[..., 0] * sides[..., 1]

    far, near = raw.Minimum(boxes[..., 2:], box[..., 2:]), raw.Maximum(boxes[..., :2], box[..., :2])
    shared = area(raw.Maximum(far - near, 0))
    ours, theirs = (area(each[..., 2:] - each[..., :2]) for each in (boxes, box))
    return shared / (ours + theirs - shared + 1e-8)


def _keep_in_order(
    boxes: Operand, labels: Operand, limit: Operand, threshold: Operand, tile_size: int
) -> tuple[Operand, Operand]:
    """The padded labels and the count of the boxes that survive, of [batch, N, 4] best first."""
    places, slots = raw.Range(0, size_of(boxes, 1), 1), raw.Range(0, limit, 1)
    # At a threshold of 0, TensorFlow keeps all of its first tile and nothing after it.
    suppresses = threshold > 0
    live = raw.Any(raw.NotEqual(boxes, 0), 2) & (suppresses | (places < tile_size))

    def unfinished(live: Operand, count: Operand) -> Operand:
        return raw.Any(live, 1) & (count < limit)

    def step(live: Operand, kept: Operand, count: Operand) -> tuple[Operand, Operand, Operand]:
        best = raw.ArgMax(cast(live, dt.int32), 1, output_type=dt.int32)[:, None]
        box, label = (raw.GatherV2(values, best, 1, batch_dims=1) for values in (boxes, labels))
        # A box with no positive coordinate counts as padding.
        counts = unfinished(live, count) & raw.Any(box > 0, [1, 2])
        beaten = suppresses & (_overlap(boxes, box) >= threshold) | raw.Equal(places, best)
        kept = raw.SelectV2(counts[:, None] & raw.Equal(slots, count[:, None]), label, kept)
        return live & ~beaten, kept, count + cast(counts, dt.int32)

    batch = size_of(boxes, 0)
    start = live, raw.Fill([batch, limit], 0), raw.Fill([batch], 0)
    _, kept, count = while_loop(
        lambda live, _, count: raw.Any(unfinished(live, count), 0), step, start
    )
    return kept, count


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = _ANY_SCORE,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Operand, Operand]:
    """Batched suppression: indices, and how many are valid. An equal overlap suppresses."""
    boxes, limit = convert_to_tensor(boxes), as_int32(max_output_size)
    insist(
        pad_to_max_output_size or (boxes.shape.rank or 2) <= 2,
        "'pad_to_max_output_size' must be True for batched input",
    )
    batch_shape, count = raw.Shape(boxes)[:-2], size_of(boxes, -2)
    scores = raw.Reshape(scores, [-1, count])
    boxes = raw.Reshape(cast(boxes, dt.float32), [-1, count, 4])
    if not isinstance(score_threshold, float) or score_threshold != _ANY_SCORE:
        boxes = raw.SelectV2((scores > score_threshold)[..., None], boxes, 0.0)
    if not canonicalized_coordinates:
        # The first box tells which corner comes first in all of them.
        in_order = raw.Tile(boxes[0, 0, :2] <= boxes[0, 0, 2:], [2])
        boxes = raw.SelectV2(in_order, boxes, raw.GatherV2(boxes, [2, 3, 0, 1], 2))
    if sorted_input:
        order = raw.BroadcastTo(raw.Range(0, count, 1), raw.Shape(scores))
    else:
        order = raw.TopKV2(scores, count)[1]
        boxes = raw.GatherV2(boxes, order, 1, batch_dims=1)
    kept, valid = _keep_in_order(boxes, order, limit, cast(iou_threshold, dt.float32), tile_size)
    if pad_to_max_output_size:
        kept = raw.Reshape(kept, raw.ConcatV2([batch_shape, [limit]], 0))
    else:
        kept = kept[0, : valid[0]]
    return kept, raw.Reshape(valid, batch_shape, name=name)


def draw_bounding_boxes(
    images: TensorLike, boxes: TensorLike, colors: TensorLike, name: str | None = None
) -> Operand:
    """Outlines boxes, cycling through `colors`, or through ten usual ones if that is None."""
    if colors is None:
        return raw.DrawBoundingBoxes(images, boxes, name=name)
    return raw.DrawBoundingBoxesV2(images, boxes, colors, name=name)
