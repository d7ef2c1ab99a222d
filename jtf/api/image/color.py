"""Pixel types, colour spaces and adjustments."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.checks import insist
from jtf.api._shared.sizes import size_of
from jtf.api.image.arguments import as_images
from jtf.api.top.math_casts import cast, saturate_cast
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.state import state
from jtf.runtime.tensor import TensorLike

# A row for each output channel.
_RGB_TO_GRAY = [[0.2989, 0.587, 0.114]]
_RGB_TO_YIQ = [
    [0.299, 0.587, 0.114],
    [0.59590059, -0.27455667, -0.32134392],
    [0.2115, -0.52273617, 0.31119955],
]
_YIQ_TO_RGB = [
    [1, 0.95598634, 0.6208248],
    [1, -0.27201283, -0.64720424],
    [1, -1.10674021, 1.70423049],
]
_RGB_TO_YUV = [
    [0.299, 0.587, 0.114],
    [-0.14714119, -0.28886916, 0.43601035],
    [0.61497538, -0.51496512, -0.10001026],
]
_YUV_TO_RGB = [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]]


def convert_image_dtype(
    image: TensorLike, dtype: Any, saturate: bool = False, name: str | None = None
) -> Operand:
    """Rescales between floats in [0, 1) and integers in [0, the largest of their type]."""
    image, dtype = convert_to_tensor(image, name="image"), dt.as_dtype(dtype)
    source = image.dtype
    for kind in (dtype, source):
        if not (kind.is_floating or kind.is_integer):
            raise AttributeError(f"dtype {kind.name} must be either floating point or integer")
    if dtype is source:
        return raw.Identity(image, name=name)
    if dtype.is_floating:
        converted = raw.Cast(image, DstT=dtype, name=name)
        return raw.Mul(converted, 1.0 / source.max, name=name) if source.is_integer else converted

    def converted_to(values: Operand, target: DType) -> Operand:
        return saturate_cast(values, target) if saturate else cast(values, target)

    if source.is_floating:
        return converted_to(image * (dtype.max + 0.5), dtype)
    if source.max > dtype.max:
        return converted_to(image // ((source.max + 1) // (dtype.max + 1)), dtype)
    return raw.Mul(converted_to(image, dtype), (dtype.max + 1) // (source.max + 1), name=name)


def _in_floats(image: TensorLike, adjust: Callable[[Operand], Operand], saturate: bool) -> Operand:
    image = convert_to_tensor(image, name="image")
    if image.dtype in (dt.float16, dt.float32):
        return adjust(image)
    adjusted = adjust(convert_image_dtype(image, dt.float32))
    return convert_image_dtype(adjusted, image.dtype, saturate)


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Operand:
    """Adds `delta`, on the scale where white is 1."""
    return _in_floats(image, lambda x: x + cast(delta, x.dtype), saturate=True)


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Operand:
    """Scales each channel's distances from its mean."""
    return _in_floats(images, lambda x: raw.AdjustContrastv2(x, contrast_factor), saturate=True)


def adjust_gamma(image: TensorLike, gamma: Any = 1, gain: Any = 1) -> Operand:
    """Computes `gain * image ** gamma`, on the scale where white is 1."""
    insist(gamma >= 0, "Gamma should be a non-negative real number.")
    return _in_floats(image, lambda x: gain * x**gamma, saturate=True)


def adjust_hue(image: TensorLike, delta: Any, name: str | None = None) -> Operand:
    """Rotates the hue by a fraction of a turn."""
    if state.graph is None and not -1 <= delta <= 1:
        raise ValueError("delta must be in the interval [-1, 1]")
    return _in_floats(image, lambda x: raw.AdjustHue(x, delta, name=name), saturate=False)


def adjust_saturation(
    image: TensorLike, saturation_factor: TensorLike, name: str | None = None
) -> Operand:
    """Multiplies the saturation, up to 1."""
    return _in_floats(
        image, lambda x: raw.AdjustSaturation(x, saturation_factor, name=name), saturate=False
    )


def adjust_jpeg_quality(
    image: TensorLike, jpeg_quality: TensorLike, dct_method: str = "", name: str | None = None
) -> Operand:
    """Passes one image through JPEG compression of the given quality."""
    image = convert_to_tensor(image, name="image")
    pixels = convert_image_dtype(image, dt.uint8, saturate=True)
    contents = raw.EncodeJpegVariableQuality(pixels, jpeg_quality)
    decoded = raw.DecodeJpeg(contents, channels=image.shape.as_list()[-1], dct_method=dct_method)
    return convert_image_dtype(decoded, image.dtype, saturate=True, name=name)


def per_image_standardization(image: TensorLike) -> Operand:
    """Gives each image mean 0 and variance 1, in float32. A uniform image becomes zeros."""
    image, axes = cast(as_images(image), dt.float32), [-3, -2, -1]
    centred = image - raw.Mean(image, axes, keep_dims=True)
    deviation = raw.Sqrt(raw.Mean(raw.Square(centred), axes, keep_dims=True))
    least = raw.Rsqrt(cast(raw.Prod(raw.Shape(image)[-3:], 0), dt.float32))
    return centred / raw.Maximum(deviation, least)


def _mixed(images: TensorLike, rows: Any) -> Operand:
    images = convert_to_tensor(images, name="images")
    insist(images.shape.rank != 0, "'images' must be at least one-dimensional.")
    pixels = raw.Reshape(images, [-1, size_of(images, -1)])
    mixed = raw.MatMul(pixels, convert_to_tensor(rows, images.dtype), transpose_b=True)
    result = raw.Reshape(mixed, raw.ConcatV2([raw.Shape(images)[:-1], [len(rows)]], 0))
    result.set_shape(images.shape[:-1].concatenate([len(rows)]))
    return result


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Operand:
    """One channel of luma, in the same dtype."""
    images = convert_to_tensor(images, name="images")
    gray = _mixed(convert_image_dtype(images, dt.float32), _RGB_TO_GRAY)
    return convert_image_dtype(gray, images.dtype, name=name)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Operand:
    """Repeats the one channel three times."""
    images = convert_to_tensor(images, name="images")
    insist(images.shape.rank not in (0, 1), "A grayscale image must be at least two-dimensional.")
    insist(size_of(images, -1) == 1, "Last dimension of a grayscale image should be size 1.")
    rgb = raw.ConcatV2([images] * 3, -1, name=name)
    rgb.set_shape(images.shape[:-1].concatenate([3]))
    return rgb


def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Operand:
    """Hue, saturation and value, each in [0, 1]."""
    return raw.RGBToHSV(images, name=name)


def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Operand:
    """The inverse of `rgb_to_hsv`."""
    return raw.HSVToRGB(images, name=name)


def rgb_to_yiq(images: TensorLike) -> Operand:
    """Luma and NTSC's two chroma channels."""
    return _mixed(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: TensorLike) -> Operand:
    """The inverse of `rgb_to_yiq`."""
    return _mixed(images, _YIQ_TO_RGB)


def rgb_to_yuv(images: TensorLike) -> Operand:
    """Luma and PAL's two chroma channels."""
    return _mixed(images, _RGB_TO_YUV)


def yuv_to_rgb(images: TensorLike) -> Operand:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, _YUV_TO_RGB)
