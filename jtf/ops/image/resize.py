"""The Resize ops. Sampling positions are worked out in float32, as TensorFlow does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.ops.backprop import attrs_of, shape_of
from jtf.ops.common import require_rank, widened
from jtf.ops.declare import (
    FLOAT,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.image.common import PIXEL, height_and_width, require_images, resized_shape
from jtf.ops.image.taps import ABSENT, Taps, resample, resample_backprop, take

_INPUTS = "images: T, size: static int32"
_RESIZE: dict[str, Any] = {"runs": PORTABLE, "T": PIXEL, "infer_shapes": resized_shape}
_BICUBIC_PHASES = 1024
_f32 = np.float32


def _scale(source: int, target: int, align_corners: bool) -> np.float32:
    ends = align_corners and source > 1 and target > 1
    return _f32(source - ends) / _f32(target - ends)


def _positions(source: int, target: int, align_corners: bool, half_pixel: bool) -> np.ndarray:
    """Where each output pixel's corner, or with `half_pixel` its centre, falls in the source."""
    require(
        not (align_corners and half_pixel), "align_corners and half_pixel_centers are both true"
    )
    return (np.arange(target, dtype=_f32) + half_pixel / 2) * _scale(source, target, align_corners)


def _nearest_taps(source: int, target: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = _positions(source, target, align_corners, half_pixel).astype(np.float64)
    sources = np.minimum((positions + align_corners / 2).astype(int), source - 1)
    return Taps(sources[:, None], np.ones((target, 1), _f32))


def _linear_taps(source: int, target: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = _positions(source, target, align_corners, half_pixel) - half_pixel / 2
    before = np.floor(positions)
    sources = np.stack([before, np.ceil(positions)], 1).astype(int).clip(0, source - 1)
    return Taps(sources, np.stack([1 - (positions - before), positions - before], 1))


def _cubic_taps(source: int, target: int, align_corners: bool, half_pixel: bool) -> Taps:
    positions = _positions(source, target, align_corners, half_pixel) - half_pixel / 2
    before = np.floor(positions)
    phase = np.rint((positions - before) * _BICUBIC_PHASES).astype(np.float64) / _BICUBIC_PHASES
    offsets = np.arange(-1, 3)
    x = np.abs(offsets - phase[:, None])
    a = -0.5 if half_pixel else -0.75
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    weights = np.where(x <= 1, near, far).astype(_f32)
    wanted = before.astype(int)[:, None] + offsets
    sources = wanted.clip(0, source - 1)
    if half_pixel:
        # Pixels beyond the edge are left out, where the older grids repeat the edge.
        weights *= sources == wanted
        weights *= 1 / weights.sum(1, keepdims=True)
    return Taps(sources, weights)


def _area_taps(source: int, target: int, align_corners: bool) -> Taps:
    scale = _scale(source, target, align_corners)
    edges = np.arange(target + 1, dtype=_f32)[:, None] * scale
    start, end = edges[:-1], edges[1:]
    cells = np.floor(start) + np.arange(np.max(np.ceil(end) - np.floor(start)), dtype=_f32)
    overlap = np.minimum(cells + 1, end) - np.maximum(cells, start)
    overlap = np.where((cells < start) & (cells + 1 > end), scale, overlap)
    sources = np.where(cells < end, np.minimum(cells.astype(int), source - 1), ABSENT)
    return Taps(sources, overlap / scale)


def _tables(
    taps: Callable[..., Taps], images: Array, size: np.ndarray, *grid: bool
) -> tuple[Taps, Taps]:
    require_images(images)
    require(images.shape[3] > 0, "images must have at least one channel")
    height, width = height_and_width(size)
    return taps(images.shape[1], height, *grid), taps(images.shape[2], width, *grid)


def _interpolate(images: Array, taps: Taps, axis: int) -> Array:
    before, after = (take(images, sources, axis).astype(_f32) for sources in taps.sources.T)
    return before + (after - before) * taps.weights[:, 1].reshape(-1, *[1] * (3 - axis))


@op(f"ResizeBilinear({_INPUTS}) -> resized_images: float32", **_RESIZE)
def resize_bilinear(
    images: Array,
    size: np.ndarray,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    rows, columns = _tables(_linear_taps, images, size, align_corners, half_pixel_centers)
    if images.shape[1:3] == tuple(size):
        return images.astype(_f32)
    if rows.sources.size < images.shape[1]:
        images = take(images, rows.sources.reshape(-1), 1)
        rows = Taps(np.arange(rows.sources.size).reshape(-1, 2), rows.weights)
    return _interpolate(_interpolate(images, columns, 2), rows, 1)


@op(f"ResizeNearestNeighbor({_INPUTS}) -> resized_images: T", **_RESIZE)
def resize_nearest_neighbor(
    images: Array,
    size: np.ndarray,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    rows, columns = _tables(_nearest_taps, images, size, align_corners, half_pixel_centers)
    return _pick(_pick(images, columns.sources[:, 0], 2), rows.sources[:, 0], 1)


def _pick(images: Array, sources: np.ndarray, axis: int) -> Array:
    factor = len(sources) // images.shape[axis]
    if np.array_equal(sources, np.repeat(np.arange(images.shape[axis]), factor)):
        return xp.repeat(images, factor, axis)
    return take(images, sources, axis)


@op(f"ResizeBicubic({_INPUTS}) -> resized_images: float32", **_RESIZE)
def resize_bicubic(
    images: Array,
    size: np.ndarray,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    tables = _tables(_cubic_taps, images, size, align_corners, half_pixel_centers)
    return resample(images.astype(_f32), *tables)


@op(f"ResizeArea({_INPUTS}) -> resized_images: float32", **_RESIZE)
def resize_area(images: Array, size: np.ndarray, *, align_corners: bool = False) -> Array:
    return resample(images.astype(_f32), *_tables(_area_taps, images, size, align_corners))


def _backprop(taps: Callable[..., Taps], grads: Array, size: tuple[int, ...], *grid: bool) -> Array:
    require_images(grads, "grads")
    rows, columns = (taps(*sizes, *grid) for sizes in zip(size, grads.shape[1:3]))
    return resample_backprop(grads, rows, columns, size)


@op(
    "ResizeBilinearGrad(grads: float32, original_image: T) -> output: T",
    runs=PORTABLE,
    T=FLOAT,
    fixed={"taps": _linear_taps},
)
@op(
    "ResizeBicubicGrad(grads: float32, original_image: T) -> output: T",
    runs=PORTABLE,
    T=types(dt.float32, dt.float64),
    fixed={"taps": _cubic_taps},
)
def resize_backprop(
    grads: Array,
    original: Array,
    *,
    taps: Callable[..., Taps],
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    require_images(original, "original_image")
    require_rank(grads, 4, "grads")
    grads = grads.astype(np.promote_types(original.dtype, _f32))
    total = _backprop(taps, grads, original.shape[1:3], align_corners, half_pixel_centers)
    return total.astype(original.dtype)


@op(
    "ResizeNearestNeighborGrad(grads: T, size: static int32) -> output: T",
    runs=PORTABLE,
    T=FLOAT | types(dt.uint8, dt.int8, dt.int32),
    infer_shapes=resized_shape,
)
def resize_nearest_neighbor_backprop(
    grads: Array, size: np.ndarray, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    grid = align_corners, half_pixel_centers
    total = _backprop(_nearest_taps, widened(grads), height_and_width(size), *grid)
    return total.astype(grads.dtype)


@gradient("ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor")
def resize_gradient(applied: Applied, grad: Operand) -> Gradients:
    original = applied.inputs[0]
    if applied.op == "ResizeBicubic" and original.dtype not in (dt.float32, dt.float64):
        return [None, None]
    if applied.op == "ResizeNearestNeighbor":
        original = shape_of(original)[1:3]
    grid = attrs_of(applied, "align_corners", "half_pixel_centers")
    return [getattr(raw, f"{applied.op}Grad")(grad, original, **grid), None]


no_gradient("ResizeBilinearGrad")
