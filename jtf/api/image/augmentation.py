"""Random changes to images. Each has a form that draws from an op's state, and one from a seed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jtf.api._shared.checks import insist
from jtf.api.image import color
from jtf.api.image.arguments import as_images, as_int32
from jtf.api.random.seeds import get_seed
from jtf.api.random.stateful import uniform
from jtf.api.random.stateless import stateless_uniform
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

Draw = Callable[..., Operand]


def _stateful(seed: int | None) -> Draw:
    return partial(uniform, seed=seed)


def _stateless(seed: TensorLike) -> Draw:
    return partial(stateless_uniform, seed=seed)


def _delta(draw: Draw, max_delta: float, most: float = float("inf")) -> Operand:
    insist(max_delta >= 0, "max_delta must be non-negative.")
    insist(max_delta <= most, f"max_delta must be <= {most}.")
    return draw([], minval=-max_delta, maxval=max_delta)


def _factor(draw: Draw, lower: float, upper: float) -> Operand:
    insist(upper > lower, "upper must be > lower.")
    insist(lower >= 0, "lower must be non-negative.")
    return draw([], minval=lower, maxval=upper)


def _quality(draw: Draw, lower: int, upper: int) -> Operand:
    insist(lower >= 0 and upper <= 100, "jpeg encoding range must be between 0 and 100.")
    insist(lower < upper, "`min_jpeg_quality` must be less than `max_jpeg_quality`.")
    return draw([], minval=lower, maxval=upper, dtype=dt.int32)


def _flipped(draw: Draw, image: TensorLike, axis: int) -> Operand:
    image = as_images(image, 4)
    batch = raw.Shape(image)[:-3]
    chance = raw.Reshape(draw(batch, minval=0, maxval=1.0), raw.ConcatV2([batch, [1, 1, 1]], 0))
    # TensorFlow flips a single image on a low draw, and the images of a batch on a high one.
    flips = raw.SelectV2(raw.Equal(raw.Rank(image), 3), chance < 0.5, chance > 0.5)
    result = raw.SelectV2(flips, raw.ReverseV2(image, [axis]), image)
    result.set_shape(image.shape)
    return result


def _cropped(draw: Draw, value: TensorLike, size: TensorLike, name: str | None) -> Operand:
    value, size = convert_to_tensor(value, name="value"), as_int32(size)
    room = raw.Shape(value) - size
    insist(raw.All(room >= 0, 0), "Need value.shape >= size")
    offset = draw(raw.Shape(room), dtype=dt.int32, maxval=dt.int32.max) % (room + 1)
    return raw.Slice(value, offset, size, name=name)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Operand:
    """Adds one draw from [-max_delta, max_delta)."""
    return color.adjust_brightness(image, _delta(_stateful(seed), max_delta))


def stateless_random_brightness(image: TensorLike, max_delta: float, seed: TensorLike) -> Operand:
    """`random_brightness` as a function of a seed of shape [2]."""
    return color.adjust_brightness(image, _delta(_stateless(seed), max_delta))


def random_contrast(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Operand:
    """Scales the contrast by one draw from [lower, upper)."""
    return color.adjust_contrast(image, _factor(_stateful(seed), lower, upper))


def stateless_random_contrast(
    image: TensorLike, lower: float, upper: float, seed: TensorLike
) -> Operand:
    """`random_contrast` as a function of a seed of shape [2]."""
    return color.adjust_contrast(image, _factor(_stateless(seed), lower, upper))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Operand:
    """Rotates the hue by one draw from [-max_delta, max_delta)."""
    return color.adjust_hue(image, _delta(_stateful(seed), max_delta, most=0.5))


def stateless_random_hue(image: TensorLike, max_delta: float, seed: TensorLike) -> Operand:
    """`random_hue` as a function of a seed of shape [2]."""
    return color.adjust_hue(image, _delta(_stateless(seed), max_delta, most=0.5))


def random_saturation(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Operand:
    """Scales the saturation by one draw from [lower, upper)."""
    return color.adjust_saturation(image, _factor(_stateful(seed), lower, upper))


def stateless_random_saturation(
    image: TensorLike, lower: float, upper: float, seed: TensorLike = None
) -> Operand:
    """`random_saturation` as a function of a seed of shape [2]."""
    return color.adjust_saturation(image, _factor(_stateless(seed), lower, upper))


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Operand:
    """Compresses with a quality drawn from the range, which excludes its end."""
    return color.adjust_jpeg_quality(
        image, _quality(_stateful(seed), min_jpeg_quality, max_jpeg_quality)
    )


def stateless_random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: TensorLike
) -> Operand:
    """`random_jpeg_quality` as a function of a seed of shape [2]."""
    return color.adjust_jpeg_quality(
        image, _quality(_stateless(seed), min_jpeg_quality, max_jpeg_quality)
    )


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Operand:
    """Mirrors each image along its width, half of the time."""
    return _flipped(_stateful(seed), image, -2)


def stateless_random_flip_left_right(image: TensorLike, seed: TensorLike) -> Operand:
    """`random_flip_left_right` as a function of a seed of shape [2]."""
    return _flipped(_stateless(seed), image, -2)


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Operand:
    """Mirrors each image along its height, half of the time."""
    return _flipped(_stateful(seed), image, -3)


def stateless_random_flip_up_down(image: TensorLike, seed: TensorLike) -> Operand:
    """`random_flip_up_down` as a function of a seed of shape [2]."""
    return _flipped(_stateless(seed), image, -3)


def random_crop(
    value: TensorLike, size: TensorLike, seed: int | None = None, name: str | None = None
) -> Operand:
    """A slice of the given size, at a uniformly drawn offset."""
    return _cropped(_stateful(seed), value, size, name)


def stateless_random_crop(
    value: TensorLike, size: TensorLike, seed: TensorLike, name: str | None = None
) -> Operand:
    """`random_crop` as a function of a seed of shape [2]."""
    return _cropped(_stateless(seed), value, size, name)


def sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: int = 0,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """A random crop that covers enough of some box, as `begin`, `size` and a box of fractions."""
    seed1, seed2 = get_seed(seed) if seed else (0, 0)
    return raw.SampleDistortedBoundingBoxV2(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed=seed1,
        seed2=seed2,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
    )


def stateless_sample_distorted_bounding_box(
    image_size: TensorLike,
    bounding_boxes: TensorLike,
    seed: TensorLike,
    min_object_covered: TensorLike = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> Any:
    """`sample_distorted_bounding_box` as a function of a seed of shape [2]."""
    return raw.StatelessSampleDistortedBoundingBox(
        image_size,
        bounding_boxes,
        min_object_covered,
        seed,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        name=name,
    )
