"""Decoding and encoding image files. `jtf.io` has the same functions."""

from typing import Any

from jtf.api.image.arguments import as_images
from jtf.api.image.color import convert_image_dtype
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def decode_jpeg(
    contents: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Operand:
    """A JPEG file as uint8 [height, width, channels], shrunk by `ratio`."""
    options = ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    return raw.DecodeJpeg(contents, channels, *options, name=name)


def decode_and_crop_jpeg(
    contents: TensorLike,
    crop_window: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Operand:
    """The part of a JPEG file at [top, left, height, width]."""
    options = ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    return raw.DecodeAndCropJpeg(contents, crop_window, channels, *options, name=name)


def decode_png(
    contents: TensorLike, channels: int = 0, dtype: Any = dt.uint8, name: str | None = None
) -> Operand:
    """A PNG file as uint8 or uint16 [height, width, channels]."""
    return raw.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: TensorLike, name: str | None = None) -> Operand:
    """A GIF file as uint8 [frames, height, width, 3]."""
    return raw.DecodeGif(contents, name=name)


def decode_bmp(contents: TensorLike, channels: int = 0, name: str | None = None) -> Operand:
    """A BMP file as uint8 [height, width, channels]."""
    return raw.DecodeBmp(contents, channels=channels, name=name)


def decode_webp(
    contents: TensorLike, channels: int = 0, dtype: Any = dt.uint8, name: str | None = None
) -> Operand:
    """A WebP file as uint8 [frames, height, width, channels]."""
    return raw.DecodeWebP(contents, channels=channels, dtype=dtype, name=name)


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: Any = dt.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Operand:
    """A file of any supported format. With `expand_animations`, GIF and WebP have frames."""
    dtype = dt.as_dtype(dtype)
    direct = dtype if dtype in (dt.uint8, dt.uint16, dt.float32) else dt.uint16
    image = raw.DecodeImage(
        contents, channels=channels, dtype=direct, expand_animations=expand_animations, name=name
    )
    return image if direct is dtype else convert_image_dtype(image, dtype)


def extract_jpeg_shape(
    contents: TensorLike, output_type: Any = dt.int32, name: str | None = None
) -> Operand:
    """The height, width and channels in a JPEG file's header."""
    return raw.ExtractJpegShape(contents, output_type=output_type, name=name)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Operand:
    """Whether the bytes begin as a JPEG file does."""
    return raw.Equal(raw.Substr(contents, 0, 3), b"\xff\xd8\xff", name=name)


def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Operand:
    """A uint8 image of 1 or 3 channels as a JPEG file."""
    compression = quality, progressive, optimize_size, chroma_downsampling
    metadata = density_unit, x_density, y_density, xmp_metadata
    return raw.EncodeJpeg(image, format, *compression, *metadata, name=name)


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Operand:
    """uint8 or uint16 images of up to 4 channels as PNG files."""
    return raw.EncodePng(as_images(image), compression=compression, name=name)
