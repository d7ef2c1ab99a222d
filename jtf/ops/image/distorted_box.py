"""SampleDistortedBoundingBox: a random crop that keeps enough of some object."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.ops.common import require_rank, require_shape
from jtf.ops.declare import (
    INDEX,
    PORTABLE,
    SIGNED,
    Array,
    Effect,
    check,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.exact import quotient, rounded
from jtf.ops.random.draws import Draws, draws_from
from jtf.ops.random.philox import stateless_state
from jtf.ops.random.streams import Stream, own_stream

Box = tuple[Array, Array, Array, Array]
"""Top, left, bottom and right, in pixels."""

_INPUTS = "image_size: T, bounding_boxes: float32"
_OUTPUTS = "begin: T, size: T, bboxes: float32"
_TRAITS: dict[str, Any] = {
    "runs": PORTABLE,
    "T": SIGNED | types(dt.uint8),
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
    height: Array, width: Array, areas: Sequence[float], ratio: Array, random: Draws
) -> tuple[Array, Box]:
    """Whether rounding leaves a crop of this aspect ratio and an allowed area, and that crop."""
    single, whole, nearest = xp.float32, xp.int64, xp.rint
    least, most = (rounded(rounded(_f32(a) * single(width)) * single(height)) for a in areas)

    def width_for(rows: Array) -> Array:
        return whole(nearest(single(rows) * ratio))

    def area_for(rows: Array) -> Array:
        return single(rows * width_for(rows))

    def at_full_width() -> Array:
        rows = whole(quotient(xp.float64(width) + (0.5 - 1e-7), xp.float64(ratio)))
        return rows - (width_for(rows) > width)

    shortest, tallest = (whole(nearest(xp.sqrt(quotient(a, ratio)))) for a in (least, most))
    tallest = random.when(width_for(tallest) > width, at_full_width, tallest)
    tallest = random.when(tallest > height, lambda: height, tallest)
    choices = tallest - shortest + 1
    rows = random.when(choices > 1, lambda: shortest + random.uniform(choices), tallest)
    rows += area_for(rows) < least
    rows -= area_for(rows) > most
    columns, area = width_for(rows), area_for(rows)
    fits = (least <= area) & (area <= most) & (area > 0) & (rows <= height) & (columns <= width)
    top = random.when(fits & (rows < height), lambda: random.uniform(height - rows), 0)
    left = random.when(fits & (columns < width), lambda: random.uniform(width - columns), 0)
    return fits, (top, left, top + rows, left + columns)


def _covers(crop: Array, objects: Array, areas: Array, fraction: Array) -> Array:
    """Each column is an object. One with no area has NaN, and so is never covered."""
    sides = xp.maximum(xp.minimum(objects[2:], crop[2:]) - xp.maximum(objects[:2], crop[:2]), 0)
    return (quotient((sides[0] * sides[1]).astype(_f32), areas) >= fraction).any()


def _sample(
    image_size: Array, boxes: Array, covered: Array, state: Array, rules: _Rules
) -> tuple[Array, ...]:
    ratios, areas = rules.aspect_ratios, rules.areas
    require(len(ratios) == 2 and min(ratios) > 0, "aspect_ratio_range must be two positive numbers")
    require(
        len(areas) == 2 and min(areas) > 0 and max(areas) <= 1,
        "area_range must be two numbers in (0, 1]",
    )
    require(rules.attempts > 0, f"max_attempts {rules.attempts} is not positive")
    require_shape(image_size, (3,), "image_size")
    extent = image_size[:2].astype(np.int64)
    check((extent >= 0) & (extent < 2**31 - 1), "an image_size of {} is out of range", extent)
    require(boxes.shape[2:] == (4,), f"bounding_boxes {list(boxes.shape)} is not [batch, N, 4]")
    check((boxes >= 0) & (boxes <= 1), "box coordinate {} is not in [0, 1]", boxes)
    require_rank(covered, 0, "min_object_covered")
    check(covered >= 0, "min_object_covered {} is negative", covered)
    require(
        boxes.size or rules.image_is_object,
        "there are no bounding boxes",
        "set use_image_if_no_bounding_boxes",
    )
    whole, scale = xp.concatenate([0 * extent, extent]), xp.concatenate([extent] * 2).astype(_f32)
    objects = (held(boxes).reshape(-1, 4) * scale).astype(np.int64) if boxes.size else whole[None]
    objects = objects.T
    sizes = ((objects[2] - objects[0]) * (objects[3] - objects[1])).astype(_f32)
    sizes = xp.where(sizes >= 1, sizes, _f32(np.nan))
    random, (low, high) = draws_from(state), map(_f32, ratios)
    bounded = xp.minimum if high >= low else xp.maximum

    def attempt(last: tuple[Array, ...]) -> tuple[Array, ...]:
        # This bound changes nothing, but unlike `rounded` it keeps the sum from being fused here.
        ratio = bounded(random.rand_float() * (high - low), high - low) + low
        fits, corners = _propose(extent[0], extent[1], areas, ratio, random)
        crop = xp.array(corners)
        found = random.when(fits, lambda: _covers(crop[:, None], objects, sizes, covered), fits)
        return last[0] + 1, found, crop

    start: tuple[Array, ...] = 0, np.False_, whole
    _, found, crop = random.repeat(lambda s: ~s[1] & (s[0] < rules.attempts), attempt, start)
    crop = xp.where(found, crop, whole)
    top, left, bottom, right = crop
    begin, size = xp.array([[top, left, 0], [bottom - top, right - left, -1]], np.int64).astype(
        image_size.dtype
    )
    return begin, size, quotient(crop.astype(_f32), scale)[None, None]


@op(
    f"SampleDistortedBoundingBoxV2({_INPUTS}, min_object_covered: float32) -> {_OUTPUTS}",
    **_STATEFUL,
)
def sample_box(
    image_size: Array,
    boxes: Array,
    covered: Array,
    *,
    own: Stream,
    aspect_ratio_range: Sequence[float] = _ASPECT_RATIOS,
    area_range: Sequence[float] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[Array, ...]:
    rules = _Rules(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sample(image_size, boxes, covered, own.reserve(max(max_attempts, 0)), rules)


@op(f"SampleDistortedBoundingBox({_INPUTS}) -> {_OUTPUTS}", **_STATEFUL)
def sample_box_with_fixed_cover(
    image_size: Array,
    boxes: Array,
    *,
    own: Stream,
    min_object_covered: float = 0.1,
    aspect_ratio_range: Sequence[float] = _ASPECT_RATIOS,
    area_range: Sequence[float] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[Array, ...]:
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
    image_size: Array,
    boxes: Array,
    covered: Array,
    seed: Array,
    *,
    aspect_ratio_range: Sequence[float] = _ASPECT_RATIOS,
    area_range: Sequence[float] = _AREAS,
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[Array, ...]:
    rules = _Rules(aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    return _sample(image_size, boxes, covered, stateless_state(seed), rules)


no_gradient("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2")
