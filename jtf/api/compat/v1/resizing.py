"""TF1's resizing, which samples at the corners of pixels."""

from collections.abc import Callable
from typing import Any

import jtf
from jtf.api._shared.wrapping import Name
from jtf.api.image.resizing import in_proportion
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


class ResizeMethod:
    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def _resizing(op: str) -> Callable[..., Any]:
    def resize(
        images: TensorLike,
        size: TensorLike,
        align_corners: bool = False,
        name: Name = None,
        half_pixel_centers: bool = False,
    ) -> Any:
        more = {"half_pixel_centers": True} if half_pixel_centers else {}
        return getattr(raw, op)(images, size, align_corners=align_corners, name=name, **more)

    return resize


_RESIZES = {
    "bilinear": _resizing("ResizeBilinear"),
    "nearest_neighbor": _resizing("ResizeNearestNeighbor"),
    "bicubic": _resizing("ResizeBicubic"),
    "area": _resizing("ResizeArea"),
}


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: int = 0,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: Name = None,
) -> Any:
    """Samples at the corners of pixels. Images that are known to have the size stay as they are."""
    if method not in range(len(_RESIZES)):
        raise ValueError(f"method must be one of compat.v1.image.ResizeMethod, not {method!r}.")
    images, size = convert_to_tensor(images), convert_to_tensor(size, dt.int32)
    if preserve_aspect_ratio:
        size = in_proportion(images, size)
    known = jtf.get_static_value(size)
    if known is not None and images.shape.as_list()[-3:-1] == known.tolist():
        return images
    resize = list(_RESIZES.values())[method]
    if images.shape.rank == 3:
        return raw.Squeeze(resize(images[None], size, align_corners), [0], name=name)
    return resize(images, size, align_corners, name)


NAMES: dict[str, Any] = {
    **{f"image.resize_{kind}": resize for kind, resize in _RESIZES.items()},
    "image.ResizeMethod": ResizeMethod,
    "image.resize": resize_images,
    "image.resize_images": resize_images,
}
