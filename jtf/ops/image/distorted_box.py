"""SampleDistortedBoundingBox: a random crop that keeps enough of some object."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import (
    HOST,
    INDEX,
    SIGNED,
    Array,
    Effect,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
    types,
)
from jtf.ops.random.philox import SimplePhilox, stateless_state
from jtf.ops.random.streams import Stream, own_stream

Box = tuple[int, int, int, int]
"""Top, left, bottom and right, in pixels."""

_INPUTS = "image_size: T, bounding_boxes: float32"
_OUTPUTS = "begin: T, size: T, bboxes: float32"
_TRAITS: dict[str, Any] = {
    "runs": HOST,
    "T": SIGNED | types(dt.uint8),
    "infer_shapes": lambda *facts: (TensorShape([3]), TensorShape([3]), TensorShape([1, 1, 4])),
}
_STATEFUL: dict[str, Any] = _TRAITS | {
    "effects": Effect.RANDOM,
    "owns": own_stream,
    "seed": 0,
    "seed2": 0,
}
_ASPECT_RATIOS, _AREAS = (0.75, 1.33), (0.05, 1.0)
_f32 = np.float32


class _Rules(NamedTuple):
    aspect_ratios: Sequence[float]
    areas: Sequence[float]
    attempts: int
    image_is_object: bool


def _propose(
    height: int, width: int, areas: Sequence[float], ratio: np.float32, random: SimplePhilox
) -> Box | None:
    """One crop of the given aspect ratio, unless rounding leaves none with an allowed area."""
    if height == 0 or width == 0 or areas[0] > areas[1]:
        return None
    least, most = (_f32(area) * width * height for area in areas)

    def width_for(rows: int) -> int:
        return round(rows * ratio)

    shortest, tallest = round(np.sqrt(least / ratio)), round(np.sqrt(most / ratio))
    if width_for(tallest) > width:
        tallest = int((width + 0.5 - 1e-7) / float(ratio))
        tallest -= width_for(tallest) > width
    rows = tallest = min(tallest, height)
    if shortest < tallest:
        rows = shortest + random.uniform(tallest - shortest + 1)
    rows += bool(rows * width_for(rows) < least)
    rows -= bool(rows * width_for(rows) > most)
    columns = width_for(rows)
    if not (least <= rows * columns <= most and 0 < rows <= height and 0 < columns <= width):
        return None
    top = random.uniform(height - rows) if rows < height else 0
    left = random.uniform(width - columns) if columns < width else 0
    return top, left, top + rows, left + columns


def _covers(crop: Box, objects: list[Box], fraction: np.float32) -> bool:
    for top, left, bottom, right in objects:
        area = (bottom - top) * (right - left)
        rows = max(min(bottom, crop[2]) - max(top, crop[0]), 0)
        columns = max(min(right, crop[3]) - max(left, crop[1]), 0)
        if area >= 1 and _f32(rows * columns) / area >= fraction:
            return True
    return False


def _sample(
    image_size: np.ndarray, boxes: np.ndarray, covered: Array, state: np.ndarray, rules: _Rules
) -> tuple[np.ndarray, ...]:
    ratios, areas = rules.aspect_ratios, rules.areas
    require(len(ratios) == 2 and min(ratios) > 0, "aspect_ratio_range must be two positive numbers")
    require(
        len(areas) == 2 and min(areas) > 0 and max(areas) <= 1,
        "area_range must be two numbers in (0, 1]",
    )
    require(rules.attempts > 0, f"max_attempts {rules.attempts} is not positive")
    require(image_size.shape == (3,), "image_size must hold a height, width and depth")
    height, width, _ = image_size.tolist()
    require(0 <= min(height, width) <= max(height, width) < 2**31 - 1, "image_size is out of range")
    require(boxes.shape[2:] == (4,), f"bounding_boxes {list(boxes.shape)} is not [batch, N, 4]")
    require(np.all((boxes >= 0) & (boxes <= 1)), "box coordinates must be in [0, 1]")
    require_rank(covered, 0, "min_object_covered")
    require(covered >= 0, f"min_object_covered {covered} is negative")
    require(
        boxes.size or rules.image_is_object,
        "there are no bounding boxes",
        "set use_image_if_no_bounding_boxes",
    )

    scale, crop = np.array([height, width] * 2, _f32), (0, 0, height, width)
    objects = (boxes.reshape(-1, 4) * scale).astype(int).tolist() or [crop]
    random = SimplePhilox(state)
    for _ in range(rules.attempts):
        ratio = random.rand_float() * (_f32(ratios[1]) - _f32(ratios[0])) + _f32(ratios[0])
        proposal = _propose(height, width, areas, ratio, random)
        if proposal and _covers(proposal, objects, covered):
            crop = proposal
            break
    top, left, bottom, right = crop
    begin, size = np.array([[top, left, 0], [bottom - top, right - left, -1]], np.int64).astype(
        image_size.dtype
    )
    return begin, size, np.array([[crop]], _f32) / scale


@op(
    f"SampleDistortedBoundingBoxV2({_INPUTS}, min_object_covered: float32) -> {_OUTPUTS}",
    **_STATEFUL,
)
def sample_box(
    image_size: np.ndarray,
    boxes: np.ndarray,
    covered: Array,
    *,
    own: Stream,
    aspect_ratio_range: Sequence[float] = _ASPECT_RATIOS,
    area_range: Sequence[float] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[np.ndarray, ...]:
    rules = _Rules(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sample(image_size, boxes, covered, own.reserve(max(max_attempts, 0)), rules)


@op(f"SampleDistortedBoundingBox({_INPUTS}) -> {_OUTPUTS}", **_STATEFUL)
def sample_box_with_fixed_cover(
    image_size: np.ndarray,
    boxes: np.ndarray,
    *,
    own: Stream,
    min_object_covered: float = 0.1,
    aspect_ratio_range: Sequence[float] = _ASPECT_RATIOS,
    area_range: Sequence[float] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[np.ndarray, ...]:
    rules = _Rules(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    state = own.reserve(max(max_attempts, 0))
    return _sample(image_size, boxes, _f32(min_object_covered), state, rules)


@op(
    f"StatelessSampleDistortedBoundingBox({_INPUTS}, min_object_covered: float32, seed: Tseed)"
    f" -> {_OUTPUTS}",
    Tseed=INDEX,
    **_TRAITS,
)
def sample_box_from_seed(
    image_size: np.ndarray,
    boxes: np.ndarray,
    covered: Array,
    seed: np.ndarray,
    *,
    aspect_ratio_range: Sequence[float] = _ASPECT_RATIOS,
    area_range: Sequence[float] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[np.ndarray, ...]:
    rules = _Rules(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sample(image_size, boxes, covered, stateless_state(seed), rules)


no_gradient("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2")
