"""Flipping, turning, cropping and padding images."""

from typing import Any

import numpy as np

from jtf.api._shared.checks import insist
from jtf.api._shared.sizes import larger, smaller
from jtf.api.image.arguments import as_batch, as_images, as_int32, height_and_width
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike


def flip_left_right(image: TensorLike) -> Operand:
    """Mirrors an image, or each of a batch, along its width."""
    return raw.ReverseV2(as_images(image, 4), [-2])


def flip_up_down(image: TensorLike) -> Operand:
    """Mirrors an image, or each of a batch, along its height."""
    return raw.ReverseV2(as_images(image, 4), [-3])


def _axes_with_swap(image: Operand, swap: Any) -> Operand:
    """The order of axes that exchanges height and width if `swap` is 1, and keeps it if 0."""
    rank = image.shape.rank or raw.Rank(image)
    shift = convert_to_tensor([0, swap, -swap, 0])[4 - rank :]
    return raw.Range(0, rank, 1) + shift


def transpose(image: TensorLike, name: str | None = None) -> Operand:
    """Exchanges height and width."""
    image = as_images(image, 4)
    return raw.Transpose(image, _axes_with_swap(image, 1), name=name)


def rot90(image: TensorLike, k: TensorLike = 1, name: str | None = None) -> Operand:
    """Turns anticlockwise by `k` right angles."""
    image, k = as_images(image, 4), as_int32(k)
    k.shape.assert_has_rank(0)
    k = k % 4
    # One turn mirrors the width, two mirror both axes and three the height; odd ones transpose.
    mirrored = convert_to_tensor([-2, -3])[k // 3 : raw.Minimum(k, 2)]
    turned = raw.Transpose(raw.ReverseV2(image, mirrored), _axes_with_swap(image, k % 2), name=name)
    if image.shape.rank is not None:
        turned.set_shape([*image.shape[:-3], None, None, image.shape[-1]])
    return turned


def _with_size(result: Operand, batch: Operand, height: Any, width: Any) -> Operand:
    known = [static_value(size) for size in (height, width)]
    result.set_shape([batch.shape[0], *known, batch.shape[3]])
    return result


def crop_to_bounding_box(
    image: TensorLike, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Operand:
    """Cuts out the rectangle of the given top left corner and size."""

    def crop(batch: Operand) -> Operand:
        height, width = height_and_width(batch)
        insist(offset_width >= 0, "offset_width must be >= 0.")
        insist(offset_height >= 0, "offset_height must be >= 0.")
        insist(target_width > 0, "target_width must be > 0.")
        insist(target_height > 0, "target_height must be > 0.")
        insist(width >= target_width + offset_width, "width must be >= target + offset.")
        insist(height >= target_height + offset_height, "height must be >= target + offset.")
        begin, size = [0, offset_height, offset_width, 0], [-1, target_height, target_width, -1]
        return _with_size(raw.Slice(batch, begin, size), batch, target_height, target_width)

    return as_batch(as_images(image, 4), crop)


def pad_to_bounding_box(
    image: TensorLike, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Operand:
    """Places the image at an offset in a black one of the target size."""

    def pad(batch: Operand) -> Operand:
        height, width = height_and_width(batch)
        below, beside = target_height - offset_height - height, target_width - offset_width - width
        insist(offset_height >= 0, "offset_height must be >= 0")
        insist(offset_width >= 0, "offset_width must be >= 0")
        insist(beside >= 0, "width must be <= target - offset")
        insist(below >= 0, "height must be <= target - offset")
        padded = raw.Pad(batch, [[0, 0], [offset_height, below], [offset_width, beside], [0, 0]])
        return _with_size(padded, batch, target_height, target_width)

    return as_batch(as_images(image, 4), pad)


def resize_with_crop_or_pad(image: TensorLike, target_height: Any, target_width: Any) -> Operand:
    """Reaches the target size by cropping or padding evenly around the centre."""
    image = as_images(image, 4)
    height, width = height_and_width(image)
    taller, wider = target_height - height, target_width - width
    kept = smaller(target_height, height), smaller(target_width, width)
    cropped = crop_to_bounding_box(image, larger(-taller // 2, 0), larger(-wider // 2, 0), *kept)
    margins = larger(taller // 2, 0), larger(wider // 2, 0)
    return pad_to_bounding_box(cropped, *margins, target_height, target_width)


def central_crop(image: TensorLike, central_fraction: Any) -> Operand:
    """Keeps the given fraction of the height and of the width, around the centre."""
    image = as_images(image, 4)
    insist(
        (central_fraction > 0) & (central_fraction <= 1), "central_fraction must be within (0, 1]"
    )
    if isinstance(central_fraction, int | float) and central_fraction == 1:
        return image
    insist(image.shape.rank is not None, "`image` must have rank 3 or 4, but its rank is unknown.")

    def margin(size: Any) -> Any:
        if isinstance(size, int) and isinstance(central_fraction, float | np.floating):
            return int((size - size * central_fraction) / 2)
        whole = cast(size, dt.float64)
        return cast((whole - whole * cast(central_fraction, dt.float64)) / 2, dt.int32)

    height, width = height_and_width(image)
    top, left = margin(height), margin(width)
    return crop_to_bounding_box(image, top, left, height - 2 * top, width - 2 * left)


def extract_glimpse(
    input: TensorLike,
    size: TensorLike,
    offsets: TensorLike,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Operand:
    """One window of `size` from each image, filled with noise where it overhangs."""
    return raw.ExtractGlimpseV2(
        input,
        size,
        offsets,
        centered=centered,
        normalized=normalized,
        uniform_noise=False,
        noise=noise,
        name=name,
    )


def extract_patches(
    images: TensorLike, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Operand:
    """The windows that a convolution would see, each flattened into the depth."""
    sizes, strides, rates = ([int(n) for n in values] for values in (sizes, strides, rates))
    return raw.ExtractImagePatches(
        images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name
    )
