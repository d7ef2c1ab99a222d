"""JPEG. simplejpeg decodes, since Pillow does not expose the DCT and upsampling modes."""

import io
import math
import struct
from typing import Any, NamedTuple

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.declare import require
from jtf.ops.image.codecs.limits import require_size

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _JFIF, _ADOBE = 0xDA, 0xE0, 0xEE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_WITHOUT_LENGTH = {0x00, 0x01, *range(0xD0, 0xD9)}
_ADOBE_UNCONVERTED = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


class Options(NamedTuple):
    ratio: int = 1
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    acceptable_fraction: float = 1
    dct_method: str = ""


class Header(NamedTuple):
    height: int
    width: int
    components: int
    segments: list[bytes]
    """The marker segments that come before the first scan."""
    scan_start: int


def read_header(data: bytes) -> Header:
    require(data.startswith(_START), "the data is not a JPEG file")
    segments, at = [], 2
    while True:
        at = data.find(b"\xff", at)
        require(0 <= at <= len(data) - 4, "the JPEG file ends inside its header")
        marker = data[at + 1]
        if marker == _SCAN:
            break
        if marker == 0xFF or marker in _WITHOUT_LENGTH:
            at += 1
            continue
        segments.append(data[at : at + 2 + int.from_bytes(data[at + 2 : at + 4])])
        at += len(segments[-1])
    frame = next((segment for segment in segments if segment[1] in _FRAMES), b"")
    require(len(frame) >= 10, "the JPEG file has no frame header")
    return Header(int.from_bytes(frame[5:7]), int.from_bytes(frame[7:9]), frame[9], segments, at)


def _scaled(header: Header, eighths: int) -> tuple[int, int]:
    return math.ceil(header.height * eighths / 8), math.ceil(header.width * eighths / 8)


def _decompress(data: bytes, header: Header, colorspace: str, options: Options) -> np.ndarray:
    import simplejpeg

    eighths = 8 // options.ratio
    size = _scaled(header, eighths)
    # The library is asked for a size, and picks the smallest scale that gives it.
    if eighths in (2, 4) and size == _scaled(header, eighths - 1):
        raise UnimplementedError.because(
            f"ratio {options.ratio} on a JPEG of only {header.height} by {header.width} pixels",
            "decode it with ratio 1",
        )
    least = {"min_height": size[0], "min_width": size[1]} if options.ratio > 1 else {}
    try:
        return simplejpeg.decode_jpeg(
            data,
            colorspace,
            fastdct=options.dct_method != "INTEGER_ACCURATE",
            fastupsample=not options.fancy_upscaling,
            strict=False,
            **least,
        )
    except ValueError as error:
        if "subsampling" not in str(error):
            raise
        raise UnimplementedError.because(
            "the JPEG file has non-standard sampling factors", "save it as 4:4:4, 4:2:2 or 4:2:0"
        ) from error


def _completed(data: bytes, header: Header, options: Options) -> bytes:
    """Recovery leaves the missing blocks grey. TensorFlow fills them by rereading stale bytes."""
    if data.rfind(_END) > header.scan_start:
        return data
    if not options.try_recover_truncated and options.acceptable_fraction < 1:
        raise UnimplementedError.because(
            "acceptable_fraction below 1 on a JPEG file that is cut short",
            "set try_recover_truncated",
        )
    require(
        options.try_recover_truncated, "the JPEG file is cut short", "set try_recover_truncated"
    )
    return data + _END


def decode(
    data: bytes, channels: int, options: Options, window: list[int] | None = None
) -> np.ndarray:
    """`window` is a top, left, height and width in the scaled image."""
    require(channels != 4, "a JPEG cannot be decoded to 4 channels")
    header = read_header(data)
    require_size(header.height, header.width)
    data = _completed(data, header, options)
    colorspace = "GRAY" if (channels or header.components) == 1 else "RGB"
    if header.components == 4:
        require(channels != 1, "a CMYK JPEG cannot be decoded to 1 channel")
        colorspace = "CMYK"
    pixels = _decompress(data, header, colorspace, options)
    if window is not None:
        pixels = _cropped(pixels, window, data, header, colorspace, options)
    if colorspace != "CMYK":
        return pixels
    is_inverted = any(s[1] == _ADOBE and s[4:9] == b"Adobe" for s in header.segments)
    light = (pixels if is_inverted else ~pixels).astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _cropped(
    pixels: np.ndarray,
    window: list[int],
    data: bytes,
    header: Header,
    colorspace: str,
    options: Options,
) -> np.ndarray:
    """TensorFlow decodes only the window's blocks, so chroma is not blended across its sides."""
    import simplejpeg

    top, left, height, width = window
    require(
        0 <= top < top + height <= pixels.shape[0] and 0 <= left < left + width <= pixels.shape[1],
        f"crop_window {window} is not inside an image of {pixels.shape[0]} by {pixels.shape[1]}",
    )
    crop = pixels[top : top + height, left : left + width].copy()
    _, _, source, subsampling = simplejpeg.decode_jpeg_header(data, strict=False)
    # When shrinking, libjpeg enlarges 4:2:0 chroma in the DCT, and at ratio 8 it never blends.
    blends = (subsampling, options.ratio) in (("420", 1), ("422", 1), ("422", 2), ("422", 4))
    if not blends or not options.fancy_upscaling or colorspace == "GRAY":
        return crop
    decoded_width = left % (16 // options.ratio) + width
    edges = [0] if decoded_width == width and left > 0 else []
    if decoded_width % 2 == 0 and left + width < pixels.shape[1]:
        edges.append(width - 1)
    if not edges or pixels.shape[1] <= 4:
        return crop

    unblended = options._replace(fancy_upscaling=False)
    if subsampling == "422" or decoded_width <= 2:
        whole = _decompress(data, header, colorspace, unblended)
        columns = whole[:, np.add(edges, left)]
    elif source == "YCbCr":
        planes = _decompress(_without_conversion(data, header), header, "RGB", unblended)
        columns = _blended_vertically(planes, np.add(edges, left))
    else:
        raise UnimplementedError.because(
            f"cropping a subsampled {source} JPEG while decoding it", "decode it, then crop"
        )
    crop[:, edges] = columns[top : top + height]
    return crop


def _without_conversion(data: bytes, header: Header) -> bytes:
    """The same file marked as RGB, so that libjpeg hands over luma and chroma as they are."""
    kept = [segment for segment in header.segments if segment[1] not in (_JFIF, _ADOBE)]
    return b"".join([_START, _ADOBE_UNCONVERTED, *kept, data[header.scan_start :]])


def _blended_vertically(planes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Some columns in RGB, as libjpeg's 4:2:0 upsampling makes them at the side of an image."""
    planes = planes[:, columns].astype(np.int32)
    rows = np.arange(len(planes))
    neighbours = np.where(rows % 2, rows + 1, rows - 1).clip(0, len(planes) - 1)
    blend = 3 * planes[..., 1:] + planes[neighbours, :, 1:]
    blue, red = np.moveaxis(((4 * blend + 8 - columns[:, None] % 2) >> 4) - 128, -1, 0)
    # JFIF's conversion in 16-bit fixed point.
    tints = np.stack([91881 * red, -22554 * blue - 46802 * red, 116130 * blue], -1)
    return (planes[..., :1] + ((tints + 2**15) >> 16)).clip(0, 255).astype(np.uint8)


def encode(pixels: np.ndarray, density: tuple[str, int, int], **settings: Any) -> bytes:
    """`density` is a unit, x and y. `settings` are those of Pillow's JPEG writer."""
    from PIL import Image

    file = io.BytesIO()
    is_gray = pixels.shape[2] == 1
    if is_gray:
        settings.pop("subsampling", None)
    Image.fromarray(pixels[..., 0] if is_gray else pixels).save(file, "JPEG", **settings)
    # Pillow writes only positive densities, in inches. These are their bytes in the JFIF segment.
    unit, x, y = density
    struct.pack_into(">BHH", file.getbuffer(), 13, 1 + (unit == "cm"), x % 2**16, y % 2**16)
    return file.getvalue()
