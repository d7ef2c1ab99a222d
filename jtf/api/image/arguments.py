"""Conversions and checks that the image functions share."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.checks import insist
from jtf.api._shared.sizes import size_of
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def as_images(image: TensorLike, most_rank: int | None = None) -> Operand:
    """A tensor whose last three dimensions are a height, width and depth above zero."""
    image = convert_to_tensor(image, name="image")
    rank = image.shape.rank
    if rank is not None:
        insist(rank >= 3, f"'image' (shape {image.shape}) must be at least three-dimensional.")
        insist(
            rank <= (most_rank or rank),
            f"'image' (shape {image.shape}) must have either 3 or 4 dimensions.",
        )
        insist(
            0 not in image.shape[-3:], f"inner 3 dims of 'image.shape' must be > 0: {image.shape}"
        )
    return image


def height_and_width(image: Operand) -> tuple[Any, Any]:
    return size_of(image, -3), size_of(image, -2)


def as_batch(image: Operand, apply: Callable[[Operand], Operand]) -> Operand:
    """Applies a function of NHWC batches. An image of unknown rank is taken to be a single one."""
    if image.shape.rank == 4:
        return apply(image)
    batch = raw.ExpandDims(image, 0)
    batch.set_shape([None] * 4)
    return raw.Squeeze(apply(batch), squeeze_dims=[0])


def as_int32(value: TensorLike) -> Operand:
    return convert_to_tensor(value, dt.int32)
