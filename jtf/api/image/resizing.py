"""Resampling images to another size."""

from typing import Any

from jtf.api._shared.checks import insist
from jtf.api.image.arguments import as_batch, as_images, as_int32, height_and_width
from jtf.api.image.geometry import pad_to_bounding_box
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


class ResizeMethod:
    """The methods that `resize` takes."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_OPS = {
    "bilinear": "ResizeBilinear",
    "bicubic": "ResizeBicubic",
    "nearest": "ResizeNearestNeighbor",
}
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
}


def _float_size(images: Operand) -> Operand:
    return cast(list(height_and_width(images)), dt.float32)


def in_proportion(images: Operand, limits: Operand) -> Operand:
    """The largest size within `limits` that keeps the images' aspect ratio."""
    current = _float_size(images)
    scale = raw.Min(cast(limits, dt.float32) / current, 0)
    return cast(raw.Round(scale * current), dt.int32)


def resize(
    images: TensorLike,
    size: TensorLike,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Operand:
    """Resamples at pixel centres. The result is float32, except that "nearest" keeps the dtype."""
    images = convert_to_tensor(images, name="images")
    insist(images.shape.rank is not None, "'images' contains no shape.")
    insist(images.shape.rank in (3, 4), "'images' must have either 3 or 4 dimensions.")
    insist(method in (*_OPS, *_FILTERS, "area"), f"Resize method is not implemented: {method}")
    try:
        target = as_int32(size)
    except (TypeError, ValueError):
        raise ValueError("'size' must be a 1-D int32 Tensor") from None
    insist(target.shape.is_compatible_with([2]), "'size' must be a 1-D Tensor of 2 elements")
    if preserve_aspect_ratio:
        target = in_proportion(images, target)

    def resample(batch: Operand) -> Operand:
        if method == "area":
            return raw.ResizeArea(batch, target, name=name)
        if method in _OPS and not (antialias and method in _FILTERS):
            return getattr(raw, _OPS[method])(batch, target, half_pixel_centers=True, name=name)
        scale = cast(target, dt.float32) / _float_size(batch)
        return raw.ScaleAndTranslate(
            batch,
            target,
            scale,
            [0.0, 0.0],
            kernel_type=_FILTERS[method],
            antialias=antialias,
            name=name,
        )

    return as_batch(images, resample)


def resize_with_pad(
    image: TensorLike,
    target_height: Any,
    target_width: Any,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Operand:
    """Resizes to fit the target without distortion, and pads the rest with zeros."""
    insist(target_width > 0, "target_width must be > 0.")
    insist(target_height > 0, "target_height must be > 0.")

    def fit(batch: Operand) -> Operand:
        current = _float_size(batch)
        target = raw.Pack([cast(target_height, dt.float32), cast(target_width, dt.float32)])
        fitted = current / raw.Max(current / target, 0)
        margins = raw.Maximum(cast(raw.Floor((target - fitted) / 2), dt.int32), 0)
        resized = resize(batch, cast(raw.Floor(fitted), dt.int32), method, antialias=antialias)
        return pad_to_bounding_box(resized, margins[0], margins[1], target_height, target_width)

    return as_batch(as_images(image, 4), fit)


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_indices: TensorLike,
    crop_size: TensorLike,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Operand:
    """Samples boxes, given in fractions of their image, on a grid that includes their corners."""
    return raw.CropAndResize(
        image,
        boxes,
        box_indices,
        crop_size,
        method=method,
        extrapolation_value=extrapolation_value,
        name=name,
    )
