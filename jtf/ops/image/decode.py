"""The ops that decode image files. Most accept other formats than the one in their name."""

from typing import Any

import numpy as np

from jtf.core.errors import InvalidArgumentError
from jtf.ops.common import require_rank
from jtf.ops.declare import HOST, INDEX, UNKNOWN_SHAPE, DType, TensorShape, dt, op, require, types
from jtf.ops.image.codecs import bmp, gif, jpeg, png, webp

_SIGNATURES = {"JPEG": b"\xff\xd8\xff", "PNG": png.SIGNATURE, "GIF": b"GIF8", "BMP": b"BM"}
_PHOTOS = ("JPEG", "PNG", "WebP")
_USUAL_JPEG = jpeg.Options()


def _bytes_of(contents: np.ndarray) -> bytes:
    require_rank(contents, 0, "contents")
    return contents.item()


def _format_of(data: bytes) -> str:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "WebP"
    for name, signature in _SIGNATURES.items():
        if data.startswith(signature):
            return name
    raise InvalidArgumentError.because(
        "the contents are not a JPEG, PNG, GIF, BMP or WebP file", "pass the file's bytes"
    )


def _decode(
    contents: np.ndarray,
    formats: tuple[str, ...],
    channels: int,
    dtype: DType = dt.uint8,
    all_frames: bool = True,
    options: jpeg.Options = _USUAL_JPEG,
    window: list[int] | None = None,
) -> tuple[np.ndarray, str]:
    """The pixels, with a first axis for frames if the format has them, and the format."""
    require(channels in (0, 1, 3, 4), f"channels must be 0, 1, 3 or 4, not {channels}")
    data = _bytes_of(contents)
    found = _format_of(data)
    require(found in formats, f"this op cannot decode a {found} file", "use decode_image")
    try:
        if found == "JPEG":
            pixels = jpeg.decode(data, channels, options, window)
        elif found == "PNG":
            pixels = png.decode(data, channels, wide=dtype is not dt.uint8)
        elif found == "GIF":
            require(channels in (0, 3), f"a GIF cannot be decoded to {channels} channels")
            pixels = gif.decode(data, all_frames)
        elif found == "BMP":
            pixels = bmp.decode(data, channels)
        else:
            require(dtype is dt.uint8, "a WebP file is decoded only to uint8")
            pixels = webp.decode(data, channels, all_frames)
    except (OSError, EOFError, ValueError) as error:
        raise InvalidArgumentError.because(f"the {found} file is invalid: {error}") from error
    if dtype is dt.float32:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max), found
    return (pixels if pixels.dtype == dtype.numpy else pixels.astype(np.uint16) << 8), found


def _still(pixels: np.ndarray, found: str) -> np.ndarray:
    if found != "GIF":
        return pixels
    require(len(pixels) == 1, f"the GIF has {len(pixels)} frames", "use decode_gif or decode_image")
    return pixels[0]


def _still_shape(contents: Any, *, channels: int) -> TensorShape:
    require(contents.shape.rank in (None, 0), f"contents must be a scalar, not {contents.shape}")
    require(channels >= 0, f"channels {channels} is negative")
    return TensorShape([None, None, channels or None])


def _jpeg_shape(contents: Any, window: Any = None, *, channels: int) -> TensorShape:
    shape = _still_shape(contents, channels=channels)
    if window is None or np.shape(window.value) != (4,) or window.value.min() < 0:
        return shape
    return TensorShape([*window.value[2:], shape[2]])


def _frames_shape(contents: Any, *, channels: int) -> TensorShape:
    return TensorShape([None]) + _still_shape(contents, channels=channels)


@op("DecodeJpeg(contents: string) -> image: uint8", runs=HOST, infer_shapes=_jpeg_shape)
@op(
    "DecodeAndCropJpeg(contents: string, crop_window: int32) -> image: uint8",
    runs=HOST,
    infer_shapes=_jpeg_shape,
)
def decode_jpeg(
    contents: np.ndarray,
    crop_window: np.ndarray | None = None,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
) -> np.ndarray:
    require(ratio in (1, 2, 4, 8), f"ratio must be 1, 2, 4 or 8, not {ratio}")
    require(
        dct_method in ("", "INTEGER_FAST", "INTEGER_ACCURATE"), f"unknown dct_method '{dct_method}'"
    )
    options = jpeg.Options(
        ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    )
    if crop_window is None:
        return _still(*_decode(contents, (*_PHOTOS, "GIF"), channels, options=options))
    require(crop_window.shape == (4,), "crop_window must hold a top, left, height and width")
    return _decode(contents, ("JPEG",), channels, options=options, window=crop_window.tolist())[0]


@op(
    "DecodePng(contents: string) -> image: dtype",
    runs=HOST,
    infer_shapes=_still_shape,
    dtype=types(dt.uint8, dt.uint16).default(dt.uint8),
)
def decode_png(contents: np.ndarray, *, dtype: DType, channels: int = 0) -> np.ndarray:
    return _still(*_decode(contents, (*_PHOTOS, "GIF"), channels, dtype))


@op(
    "DecodeGif(contents: string) -> image: uint8",
    runs=HOST,
    infer_shapes=lambda contents: _frames_shape(contents, channels=3),
)
def decode_gif(contents: np.ndarray) -> np.ndarray:
    pixels, _ = _decode(contents, (*_PHOTOS, "GIF"), 3)
    return pixels if pixels.ndim == 4 else pixels[None]


@op("DecodeBmp(contents: string) -> image: uint8", runs=HOST, infer_shapes=_still_shape)
def decode_bmp(contents: np.ndarray, *, channels: int = 0) -> np.ndarray:
    return _decode(contents, ("BMP", "WebP"), channels)[0]


@op(
    "DecodeWebP(contents: string) -> image: dtype",
    runs=HOST,
    infer_shapes=_frames_shape,
    dtype=types(dt.uint8).default(dt.uint8),
)
def decode_webp(contents: np.ndarray, *, channels: int = 0) -> np.ndarray:
    return _decode(contents, _PHOTOS, channels)[0]


def _image_shape(contents: Any, *, channels: int, expand_animations: bool) -> TensorShape:
    shape = _still_shape(contents, channels=channels)
    return UNKNOWN_SHAPE if expand_animations else shape


@op(
    "DecodeImage(contents: string) -> image: dtype",
    runs=HOST,
    infer_shapes=_image_shape,
    dtype=types(dt.uint8, dt.uint16, dt.float32).default(dt.uint8),
)
def decode_image(
    contents: np.ndarray, *, dtype: DType, channels: int = 0, expand_animations: bool = True
) -> np.ndarray:
    pixels, _ = _decode(contents, (*_PHOTOS, "GIF", "BMP"), channels, dtype, expand_animations)
    return pixels if expand_animations or pixels.ndim == 3 else pixels[0]


@op(
    "ExtractJpegShape(contents: string) -> image_shape: output_type",
    runs=HOST,
    infer_shapes=lambda contents: TensorShape([3]),
    output_type=INDEX.default(dt.int32),
)
def extract_jpeg_shape(contents: np.ndarray, *, output_type: DType) -> np.ndarray:
    return np.array(jpeg.read_header(_bytes_of(contents))[:3], output_type.numpy)
