"""Differences within an image, and similarity between two."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api._shared.checks import insist
from jtf.api._shared.sizes import size_of
from jtf.api.image.arguments import height_and_width
from jtf.api.image.color import convert_image_dtype
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_SOBEL = np.outer([-1, 0, 1], [1, 2, 1])
_SPATIAL = [-3, -2]


def _differences(images: Operand) -> tuple[Operand, Operand]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: TensorLike, name: str | None = None) -> Operand:
    """For each image, the sum of the absolute differences between neighbouring pixels."""
    images = convert_to_tensor(images)
    insist(images.shape.rank in (3, 4), "'images' must be either 3 or 4-dimensional.")
    down, across = (raw.Sum(abs(steps), [-3, -2, -1]) for steps in _differences(images))
    return raw.AddV2(down, across, name=name)


def image_gradients(image: TensorLike) -> tuple[Operand, Operand]:
    """Each pixel's difference to the one below and to the one on its right; zero at the edge."""
    image = convert_to_tensor(image)
    insist(image.shape.rank == 4, f"image_gradients expects a 4D tensor, not {image.shape}.")
    down, across = _differences(image)
    none, after = [0, 0], [0, 1]
    return raw.Pad(down, [none, after, none, none]), raw.Pad(across, [none, none, after, none])


def _filtered(batch: Operand, window: Operand) -> Operand:
    """Correlates every channel with the filters of a [height, width, 1, filters] window."""
    filters = raw.Tile(window, [1, 1, size_of(batch, 3), 1])
    return raw.DepthwiseConv2dNative(batch, filters, strides=[1, 1, 1, 1], padding="VALID")


def sobel_edges(image: TensorLike) -> Operand:
    """The vertical and horizontal Sobel responses, along a new last axis."""
    image = convert_to_tensor(image)
    window = np.stack([_SOBEL, _SOBEL.T], -1)[:, :, None].astype(image.dtype.numpy)
    padded = raw.MirrorPad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    edges = raw.Reshape(_filtered(padded, window), raw.ConcatV2([raw.Shape(image), [2]], 0))
    edges.set_shape(image.shape.concatenate([2]))
    return edges


def _comparable(a: TensorLike, b: TensorLike, max_val: TensorLike) -> list[Operand]:
    """Two images of one size, and their dynamic range, all rescaled to float32."""
    first, second = convert_to_tensor(a), convert_to_tensor(b)
    ours, theirs = (image.shape.with_rank_at_least(3) for image in (first, second))
    ours[-3:].assert_is_compatible_with(theirs[-3:])
    if ours and theirs:
        pairs = zip(ours.as_list()[::-1], theirs.as_list()[::-1])
        insist(
            all(len(set(sizes) - {1, None}) < 2 for sizes in pairs),
            f"Two images are not compatible: {ours} and {theirs}",
        )
    for axis in (-3, -2, -1):
        insist(size_of(first, axis) == size_of(second, axis), "The images differ in size.")
    return [convert_image_dtype(x, dt.float32) for x in (first, second, cast(max_val, first.dtype))]


def psnr(a: TensorLike, b: TensorLike, max_val: TensorLike, name: str | None = None) -> Operand:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    a, b, peak = _comparable(a, b, max_val)
    error = raw.Mean(raw.SquaredDifference(a, b), [-3, -2, -1])
    return raw.Mul(2 * raw.Log(peak) - raw.Log(error), 10 / math.log(10), name=name)


def _on_batch(images: Operand, apply: Any) -> Operand:
    """Applies a function of NHWC batches under any number of leading dimensions."""
    result = apply(raw.Reshape(images, [-1, *height_and_width(images), size_of(images, -1)]))
    return raw.Reshape(result, raw.ConcatV2([raw.Shape(images)[:-3], raw.Shape(result)[1:]], 0))


def _similarity(
    x: Operand, y: Operand, peak: Operand, size: int, sigma: float, k1: float, k2: float
) -> tuple[Operand, Operand]:
    """Maps of SSIM, and of its contrast and structure factor, over Gaussian windows."""
    fits = raw.All(raw.Shape(x)[-3:-1] >= size, 0)
    insist(fits, f"Images must be at least {size} pixels high and wide at every scale.")
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    column = (bell / bell.sum()).astype(np.float32).reshape(-1, 1, 1, 1)

    def local_mean(images: Operand) -> Operand:
        return _on_batch(images, lambda b: _filtered(_filtered(b, column), column.swapaxes(0, 1)))

    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = 2 * mean_x * mean_y, raw.Square(mean_x) + raw.Square(mean_y)
    covariance = 2 * local_mean(x * y) - product
    variances = local_mean(raw.Square(x) + raw.Square(y)) - squares
    c1, c2 = raw.Square(k1 * peak), raw.Square(k2 * peak)
    structure = (covariance + c2) / (variances + c2)
    return (product + c1) / (squares + c1) * structure, structure


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Operand:
    """The structural similarity of each pair of images, or of each of their windows."""
    x, y, peak = _comparable(img1, img2, max_val)
    index, _ = _similarity(x, y, peak, filter_size, filter_sigma, k1, k2)
    return raw.Mean(index if return_index_map else raw.Mean(index, _SPATIAL), -1)


def _halved(batch: Operand) -> Operand:
    height, width = height_and_width(batch)
    even = raw.MirrorPad(batch, [[0, 0], [0, height % 2], [0, width % 2], [0, 0]], mode="SYMMETRIC")
    return raw.AvgPool(even, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Operand:
    """Structural similarity over successive halvings, with one power for each scale."""
    x, y, peak = _comparable(img1, img2, max_val)
    factors = []
    for scale in range(len(power_factors)):
        if scale:
            x, y = _on_batch(x, _halved), _on_batch(y, _halved)
        index, structure = _similarity(x, y, peak, filter_size, filter_sigma, k1, k2)
        # Luminance counts only at the coarsest scale.
        factors.append(raw.Mean(index if scale == len(power_factors) - 1 else structure, _SPATIAL))
    weighted = raw.Pow(raw.Relu(raw.Pack(factors, axis=-1)), power_factors)
    return raw.Mean(raw.Prod(weighted, -1), -1)
