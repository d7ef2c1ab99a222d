"""ScaleAndTranslate: resampling with a choice of filters, widened when shrinking to antialias."""

from collections.abc import Callable
from functools import partial

import numpy as np

from jtf.ops.backprop import attrs_of
from jtf.ops.declare import (
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
)
from jtf.ops.image.common import PIXEL, height_and_width, require_images, resized_shape
from jtf.ops.image.taps import ABSENT, Taps, resample, resample_backprop

_PLACEMENT = "scale: static float32, translation: static float32"
_f32 = np.float32


def _lanczos(radius: int, x: np.ndarray) -> np.ndarray:
    angle = _f32(np.pi) * np.maximum(x, _f32(1e-3))
    lobes = radius * np.sin(angle) * np.sin(angle / radius) / (angle * angle)
    return np.where(x > radius, 0, np.where(x <= 1e-3, 1, lobes))


def _cubic(near: list[float], far: list[float], x: np.ndarray) -> np.ndarray:
    inner, outer = (np.polyval(np.array(terms, _f32), x) for terms in (near, far))
    return np.where(x >= 2, 0, np.where(x >= 1, outer, inner))


# Each filter's radius, and its weight as a function of distance.
_FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "lanczos1": (1, partial(_lanczos, 1)),
    "lanczos3": (3, partial(_lanczos, 3)),
    "lanczos5": (5, partial(_lanczos, 5)),
    "gaussian": (1.5, lambda x: np.where(x < 1.5, np.exp(-2 * x * x), 0)),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, partial(_cubic, [1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2])),
    "mitchellcubic": (2, partial(_cubic, [7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9])),
}


def _filter_taps(
    source: int, target: int, scale: np.float32, shift: np.float32, name: str, antialias: bool
) -> Taps:
    radius, weigh = _FILTERS[name]
    stride = 1 / scale
    stretch = max(stride, _f32(1)) if antialias else _f32(1)
    centres = (np.arange(target, dtype=_f32)[:, None] + 0.5) * stride - stride * shift
    first = np.ceil(centres - radius * stretch - 0.5).clip(0, source - 1)
    last = np.floor(centres + radius * stretch - 0.5).clip(0, source - 1)
    cells = first + np.arange(np.max(last - first, initial=0) + 1, dtype=_f32)
    present = (cells <= last) & (centres >= 0) & (centres <= source)
    weights = np.where(present, weigh(np.abs((cells + 0.5 - centres) * (1 / stretch))), 0)
    totals = weights.sum(1, keepdims=True)
    totals = np.where(np.abs(totals) >= 1000 * np.finfo(_f32).tiny, totals, np.inf)
    return Taps(np.where(present, cells.astype(int), ABSENT), (weights / totals).astype(_f32))


def _tables(
    source: tuple[int, ...],
    target: tuple[int, ...],
    scale: np.ndarray,
    translation: np.ndarray,
    kernel_type: str,
    antialias: bool,
) -> tuple[Taps, Taps]:
    name = kernel_type.lower()
    require(name in _FILTERS, f"kernel_type '{kernel_type}' is not one of {', '.join(_FILTERS)}")
    require(scale.shape == translation.shape == (2,), "scale and translation must have shape [2]")
    require(np.all(scale > 0), f"scale must be positive, but is {scale.tolist()}")
    require(np.isfinite([scale, translation]).all(), "scale and translation must be finite")
    rows, columns = (
        _filter_taps(*axis, name, antialias) for axis in zip(source, target, scale, translation)
    )
    return rows, columns


@op(
    f"ScaleAndTranslate(images: T, size: static int32, {_PLACEMENT}) -> resized_images: float32",
    runs=PORTABLE,
    T=PIXEL,
    infer_shapes=resized_shape,
)
def scale_and_translate(
    images: Array,
    size: np.ndarray,
    scale: np.ndarray,
    translation: np.ndarray,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    require_images(images)
    require(images.shape[3] > 0, "images must have at least one channel")
    sizes = images.shape[1:3], height_and_width(size)
    tables = _tables(*sizes, scale, translation, kernel_type, antialias)
    return resample(images.astype(_f32), *tables)


@op(
    f"ScaleAndTranslateGrad(grads: T, original_image: T, {_PLACEMENT}) -> output: T",
    runs=PORTABLE,
    T=types(dt.float32),
)
def scale_and_translate_backprop(
    grads: Array,
    original: Array,
    scale: np.ndarray,
    translation: np.ndarray,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Array:
    require_images(grads, "grads")
    require_images(original, "original_image")
    size = original.shape[1:3]
    tables = _tables(size, grads.shape[1:3], scale, translation, kernel_type, antialias)
    return resample_backprop(grads, *tables, size)


@gradient("ScaleAndTranslate")
def scale_and_translate_gradient(applied: Applied, grad: Operand) -> Gradients:
    images, _, scale, translation = applied.inputs
    attrs = attrs_of(applied, "kernel_type", "antialias")
    return [raw.ScaleAndTranslateGrad(grad, images, scale, translation, **attrs), None, None, None]
