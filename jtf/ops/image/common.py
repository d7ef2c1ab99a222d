"""Checks, shapes and small steps that the image ops share."""

from typing import Any

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import FLOAT, SIGNED, Array, TensorShape, context, dt, require, types

PIXEL = FLOAT | SIGNED | types(dt.uint8, dt.uint16)
HALF_OR_SINGLE = types(dt.float16, dt.float32).default(dt.float32)


def require_images(images: Array, name: str = "images") -> None:
    require_rank(images, 4, name)
    require(min(images.shape[1:3]) > 0, f"{name} has no pixels: its shape is {list(images.shape)}")


def height_and_width(size: np.ndarray, name: str = "size", least: int = 1) -> tuple[int, int]:
    require(size.shape == (2,), f"{name} must have shape [2], but has shape {list(size.shape)}")
    require(size.min() >= least, f"{name} must be at least {least}, but is {size.tolist()}")
    return int(size[0]), int(size[1])


def shape_with_size(count: int | None, size: Any, images: Any) -> TensorShape:
    """The NHWC shape of `count` images, given Facts about their size and their source."""
    known = size.value is not None and size.value.shape == (2,) and size.value.min() >= 0
    return TensorShape([count, *(size.value if known else (None, None)), images.shape[-1]])


def resized_shape(images: Any, size: Any, *_: Any) -> TensorShape:
    require(images.shape.rank in (None, 4), f"images must have rank 4, not shape {images.shape}")
    return shape_with_size(images.shape[0], size, images)


def pixels_at(images: Array, batch: Array, rows: Array, columns: Array) -> Array:
    """Whole pixels, at positions that broadcast together and lie inside the images."""
    if context().tracing:
        return images.at[batch, rows, columns].get(mode="clip", wrap_negative_indices=False)
    count, height, width, depth = images.shape
    flat = (batch.astype(np.intp) * height + rows) * width + columns
    return images.reshape(count * height * width, depth).take(flat, axis=0, mode="clip")
