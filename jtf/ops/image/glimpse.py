"""ExtractGlimpse: one window from each image, with noise where it overhangs."""

from typing import Any

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, no_gradient, op, require, xp
from jtf.ops.derivatives import held
from jtf.ops.exact import rounded
from jtf.ops.image.common import height_and_width, pixels_at, require_images, resized_shape

_SIGNATURE = "(input: float32, size: static int32, offsets: float32) -> glimpse: float32"
_TRAITS: dict[str, Any] = {"runs": PORTABLE, "infer_shapes": resized_shape}


def _noise(images: Array, shape: tuple[int, ...], kind: str) -> Array:
    """Values like the image's own. The op has no seed or state, so the draws never change."""
    generator = np.random.default_rng(0)
    if kind == "zero":
        return np.float32(0)
    axes = (1, 2, 3) if kind == "uniform" else (1, 2)
    low, high = xp.min(images, axes, keepdims=True), xp.max(images, axes, keepdims=True)
    if kind == "uniform":
        return low + (high - low) * generator.random(shape, np.float32)
    mean, deviation = xp.mean(images, axes, keepdims=True), xp.std(images, axes, keepdims=True)
    return xp.clip(mean + deviation * generator.standard_normal(shape, np.float32), low, high)


@op(f"ExtractGlimpse{_SIGNATURE}", fixed={"always_centres_window": True}, **_TRAITS)
@op(f"ExtractGlimpseV2{_SIGNATURE}", fixed={"always_centres_window": False}, **_TRAITS)
def extract_glimpse(
    images: Array,
    size: np.ndarray,
    offsets: Array,
    *,
    always_centres_window: bool,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    noise: str = "uniform",
) -> Array:
    noise = noise or ("uniform" if uniform_noise else "gaussian")
    require(noise in ("uniform", "gaussian", "zero"), f"unknown noise '{noise}'")
    require(noise == "uniform" or not uniform_noise, f"uniform_noise contradicts noise '{noise}'")
    require_rank(images, 4, "input")
    height, width = height_and_width(size, least=0)
    count = len(images)
    require(offsets.shape == (count, 2), f"offsets must have shape [{count}, 2]")
    shape = (count, height, width, images.shape[3])
    if 0 in shape:
        return xp.zeros(shape, np.float32)
    require_images(images, "input")

    extent = np.array(images.shape[1:3], np.float32)
    centres_window = always_centres_window or (normalized and centered)
    corner = rounded(offsets * extent) if normalized else offsets
    if centered:
        corner = rounded((corner / 2 if centres_window else corner) + extent / 2)
    if centres_window:
        corner = corner - size.astype(np.float32) / 2
    corner = xp.clip(corner, -(2**30), 2**30).astype(np.int32)
    rows = corner[:, 0, None, None] + np.arange(height, dtype=np.int32)[:, None]
    columns = corner[:, 1, None, None] + np.arange(width, dtype=np.int32)
    row, column = xp.clip(rows, 0, images.shape[1] - 1), xp.clip(columns, 0, images.shape[2] - 1)
    window = pixels_at(images, np.arange(count)[:, None, None], row, column)
    inside = (row == rows) & (column == columns)
    return held(xp.where(inside[..., None], window, _noise(images, shape, noise)))


no_gradient("ExtractGlimpse")
