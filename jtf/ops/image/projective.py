"""ImageProjectiveTransform: each output pixel is read from where a 3x3 matrix sends it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from jtf.ops.backprop import attrs_of, for_first, shape_of
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    FLOAT,
    INDEX,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import in_jax
from jtf.ops.exact import quotient, round_half_away, rounded
from jtf.ops.image.common import height_and_width, pixels_at, resized_shape

_INPUTS = "images: dtype, transforms: float32, output_shape: static int32"
_f32 = np.float32
_ZERO = _f32(0)


def _reflected(position: Array, size: np.float32) -> Array:
    period = 2 * size
    folded = position - period * xp.trunc(quotient(position, period))
    below = xp.where(folded < -size, folded + period, -folded - 1)
    above = xp.where(folded >= size, rounded(period - folded) - 1, folded)
    return xp.clip(xp.where(position < 0, below, above), 0, size - 1)


def _wrapped(position: Array, size: np.float32) -> Array:
    laps = xp.trunc(quotient(position, max(size - 1, _f32(1)))) - (position < 0)
    laps = xp.where(position == size - 1, _f32(0), laps)
    return xp.clip(position - size * laps, 0, size - 1)


_FILL_MODES: dict[str, Callable[[Array, np.float32], Array]] = {
    "CONSTANT": lambda position, size: position,
    "NEAREST": lambda position, size: xp.clip(position, 0, size - 1),
    "REFLECT": _reflected,
    "WRAP": _wrapped,
}


def _warp(
    size: tuple[int, int],
    interpolation: str,
    fill_mode: str,
    images: Array,
    transforms: Array,
    fill: Array,
) -> Array:
    count, height, width, _ = images.shape
    rows, columns = np.arange(size[0], dtype=_f32)[:, None], np.arange(size[1], dtype=_f32)
    terms = transforms.T[:, :, None, None]

    def projected(along: Array, down: Array, offset: Array) -> Array:
        return rounded(rounded(along * columns) + rounded(down * rows)) + offset

    depth = projected(terms[6], terms[7], _f32(1))
    divisor = xp.where(depth == 0, _f32(1), depth)
    x = _FILL_MODES[fill_mode](quotient(projected(*terms[:3]), divisor), _f32(width))
    y = _FILL_MODES[fill_mode](quotient(projected(*terms[3:6]), divisor), _f32(height))
    batch = np.arange(count, dtype=np.int32)[:, None, None]

    def read(row: Array, column: Array) -> Array:
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        places = (xp.where(inside, place, 0).astype(np.int32) for place in (row, column))
        return xp.where(inside[..., None], pixels_at(images, batch, *places), fill)

    def mix(position: Array, values_at: Callable[[Array], Array]) -> Array:
        before = xp.floor(position)
        weights = (before + 1 - position)[..., None], (position - before)[..., None]
        first, second = (values_at(place).astype(_f32) for place in (before, before + 1))
        return rounded(weights[0] * first) + rounded(weights[1] * second)

    if interpolation == "NEAREST":
        warped = read(round_half_away(y), round_half_away(x))
    else:
        warped = mix(y, lambda row: mix(x, partial(read, row))).astype(images.dtype)
    return xp.where((depth == 0)[..., None], fill, warped)


def _inverses(transforms: Array) -> Array:
    matrices = xp.concatenate([transforms, xp.ones_like(transforms[:, :1])], 1).reshape(-1, 3, 3)
    inverses = xp.linalg.inv(matrices).reshape(-1, 9)
    return quotient(inverses[:, :8], inverses[:, 8:])


def _warp_with_gradient(size: tuple[int, int], source: tuple[int, int], *modes: str) -> Any:
    """TensorFlow's gradient is the opposite warp, which only approximates the transpose."""
    forward, backward = (partial(_warp, shape, modes[0], modes[1]) for shape in (size, source))

    def push(images: Array, transforms: Array, fill: Array) -> tuple[Array, Array]:
        return forward(images, transforms, fill), transforms

    def pull(transforms: Array, grad: Array) -> tuple[Array, None, None]:
        return backward(grad, _inverses(transforms), np.zeros((), grad.dtype)), None, None

    warp = jax.custom_vjp(forward)
    warp.defvjp(in_jax(push), in_jax(pull))
    return warp


def _warped_shape(images: Any, transforms: Any, size: Any, *_: Any) -> TensorShape:
    return resized_shape(images, size)


_TRAITS: dict[str, Any] = {
    "runs": PORTABLE,
    "infer_shapes": _warped_shape,
    "dtype": FLOAT | INDEX | types(dt.uint8),
}


@op(f"ImageProjectiveTransformV2({_INPUTS}) -> transformed_images: dtype", **_TRAITS)
@op(
    f"ImageProjectiveTransformV3({_INPUTS}, fill_value: float32) -> transformed_images: dtype",
    **_TRAITS,
)
def projective_transform(
    images: Array,
    transforms: Array,
    output_shape: np.ndarray,
    fill_value: Array = _ZERO,
    *,
    interpolation: str,
    fill_mode: str = "CONSTANT",
) -> Array:
    require(interpolation in ("NEAREST", "BILINEAR"), f"unknown interpolation '{interpolation}'")
    require(fill_mode in _FILL_MODES, f"unknown fill_mode '{fill_mode}'")
    require_rank(images, 4, "images")
    require_rank(fill_value, 0, "fill_value")
    require(
        transforms.shape in ((1, 8), (len(images), 8)),
        f"transforms must have shape [1 or {len(images)}, 8], not {list(transforms.shape)}",
    )
    size, fill = height_and_width(output_shape, "output_shape"), fill_value.astype(images.dtype)
    if images.size == 0:
        return xp.full((len(images), *size, images.shape[3]), fill)
    if context().tracing and dt.as_dtype(images.dtype).is_floating:
        warp = _warp_with_gradient(size, images.shape[1:3], interpolation, fill_mode)
        return warp(images, transforms, fill)
    return _warp(size, interpolation, fill_mode, images, transforms, fill)


@gradient("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform_gradient(applied: Applied, grad: Operand) -> Gradients:
    images, transforms = applied.inputs[:2]
    matrices = raw.Reshape(raw.PadV2(transforms, [[0, 0], [0, 1]], _f32(1)), [-1, 3, 3])
    inverses = raw.Reshape(raw.MatrixInverse(matrices), [-1, 9])
    modes = attrs_of(applied, "interpolation", "fill_mode")
    size = shape_of(images)[1:3]
    back = raw.ImageProjectiveTransformV2(grad, inverses[:, :8] / inverses[:, 8:], size, **modes)
    return for_first(applied, back)
