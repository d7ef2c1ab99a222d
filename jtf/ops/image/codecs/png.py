"""PNG. Pillow unfilters the rows; its own reader would drop the low byte of 16."""

import struct
import zlib

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.declare import require
from jtf.ops.image.codecs.limits import require_size

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_GRAY, _RGB, _PALETTE, _GRAY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_SAMPLES = {_GRAY: 1, _RGB: 3, _PALETTE: 1, _GRAY_ALPHA: 2, _RGBA: 4}
_DEPTHS = {_GRAY: (1, 2, 4, 8, 16), _PALETTE: (1, 2, 4, 8)}
_MODE_OF_BYTES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_LUMA = np.array([9797, 19234, 3737], np.uint32)
"""libpng's weights for red, green and blue, out of 2**15."""
_SRGB_GAMMA = 45455
# The first row and column of each interlaced pass, and its steps down and across.
_ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]


def _chunks(data: bytes) -> dict[bytes, bytes]:
    """The chunks by name, with the IDAT ones joined."""
    chunks: dict[bytes, list[bytes]] = {}
    at = len(SIGNATURE)
    while b"IEND" not in chunks:
        end = at + 8 + int.from_bytes(data[at : at + 4])
        require(end + 4 <= len(data), "the PNG file is cut short")
        name, body = data[at + 4 : at + 8], data[at + 8 : end]
        if zlib.crc32(body, zlib.crc32(name)) == int.from_bytes(data[end : end + 4]):
            chunks.setdefault(name, []).append(body)
        else:
            require(name[:1].islower(), f"the PNG file's {name!r} chunk is damaged")
        at = end + 4
    require(len(chunks.get(b"IHDR", [b""])[0]) == 13, "the PNG file has no header")
    require(b"IDAT" in chunks, "the PNG file has no pixels")
    return {name: b"".join(all_) if name == b"IDAT" else all_[0] for name, all_ in chunks.items()}


def _whole_stream(stream: bytes, height: int, width: int, bits: int, interlaced: int) -> bytes:
    """The rows in uncompressed zlib blocks, counted here since Pillow accepts too few."""
    size = 0
    for top, left, down, across in _ADAM7 if interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, width, across)):
            size += len(range(top, height, down)) * (1 + (columns * bits + 7) // 8)
    try:
        rows = zlib.decompressobj().decompress(stream, size)
    except zlib.error as error:
        raise ValueError(error) from error
    require(len(rows) == size, "the PNG file has fewer pixels than its header says")
    return zlib.compress(rows, 0)


def _samples(chunks: dict[bytes, bytes]) -> tuple[np.ndarray, int, int]:
    """The values as stored, [height, width, samples], then the bit depth and the colour type."""
    from PIL import Image

    width, height, depth, kind, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    require(kind in _SAMPLES and depth in _DEPTHS.get(kind, (8, 16)), "the PNG header is invalid")
    require_size(height, width)
    count = _SAMPLES[kind]
    stream = _whole_stream(chunks[b"IDAT"], height, width, count * depth, interlaced)

    def unfiltered(mode: str, layout: str) -> np.ndarray:
        image = Image.frombytes(mode, (width, height), stream, "zip", layout, interlaced)
        return np.asarray(image).reshape(height, width, -1)

    if depth < 8:
        return unfiltered("P", f"P;{depth}"), depth, kind
    if mode := _MODE_OF_BYTES.get(count * depth // 8):
        return unfiltered(mode, mode).view(f">u{depth // 8}").astype(f"u{depth // 8}"), depth, kind
    # Each of these layouts keeps one byte of every sample.
    mode = _MODE_OF_BYTES[count]
    high, low = unfiltered(mode, f"{mode};16B"), unfiltered(mode, f"{mode};16L")
    return high.astype(np.uint16) << 8 | low, depth, kind


def _table(entries: bytes, width: int, rest: int) -> np.ndarray:
    padded = entries[: 256 * width].ljust(256 * width, bytes([rest]))
    return np.frombuffer(padded, np.uint8).reshape(256, width)


def _alpha(samples: np.ndarray, depth: int, kind: int, transparency: bytes) -> np.ndarray:
    if kind in (_GRAY_ALPHA, _RGBA):
        return samples[..., -1:]
    if kind == _PALETTE and transparency:
        return _table(transparency, 1, 255)[samples[..., 0]]
    if kind != _PALETTE and len(transparency) == 2 * samples.shape[2]:
        key = np.frombuffer(transparency, ">u2") & (2**depth - 1)
        opaque = (samples != key).any(-1, keepdims=True)
        return opaque.astype(samples.dtype) * np.iinfo(samples.dtype).max
    # TensorFlow fills with the largest stored value, even where colours are widened to 8 bits.
    return np.full((*samples.shape[:2], 1), 2**depth - 1, samples.dtype)


def _gray(rgb: np.ndarray, chunks: dict[bytes, bytes]) -> np.ndarray:
    """Luma as libpng computes it: in linear light, if the file says how it is encoded."""
    stated = _SRGB_GAMMA if b"sRGB" in chunks else int.from_bytes(chunks.get(b"gAMA", b""))
    gamma, is_wide = (stated or 100_000) / 100_000, rgb.dtype == np.uint16
    if abs(gamma - 1) <= 0.05:
        return ((rgb @ _LUMA + is_wide * 2**14) >> 15).astype(rgb.dtype)[..., None]
    if is_wide:
        raise UnimplementedError.because(
            "channels=1 for a 16-bit colour PNG that states its gamma", "decode it with channels=3"
        )
    to_linear, from_linear = (
        np.floor(255 * np.linspace(0, 1, 256) ** power + 0.5).astype(np.uint8)
        for power in (1 / gamma, gamma)
    )
    luma = from_linear[(to_linear[rgb] @ _LUMA + 2**14) >> 15]
    return np.where((rgb == rgb[..., :1]).all(-1), rgb[..., 0], luma)[..., None]


def decode(data: bytes, channels: int, wide: bool) -> np.ndarray:
    """uint16 if `wide`, and otherwise uint8."""
    chunks = _chunks(data)
    samples, depth, kind = _samples(chunks)
    transparency = chunks.get(b"tRNS", b"")
    channels = channels or (3 + bool(transparency) if kind == _PALETTE else samples.shape[2])

    pixels = samples[..., : 3 if kind in (_RGB, _RGBA) else 1]
    if kind == _PALETTE:
        require(b"PLTE" in chunks, "the PNG file has no palette")
        pixels = _table(chunks[b"PLTE"], 3, 0).take(samples[..., 0], axis=0)
    elif depth < 8:
        pixels = pixels * (255 // (2**depth - 1))
    if pixels.shape[2] == 3 and channels < 3:
        pixels = _gray(pixels, chunks)
    elif pixels.shape[2] == 1 and channels >= 3:
        pixels = np.repeat(pixels, 3, -1)
    if kind == _RGBA and channels == 4:
        pixels = samples
    elif channels in (2, 4):
        pixels = np.concatenate([pixels, _alpha(samples, depth, kind, transparency)], -1)

    if wide == (depth == 16):
        return np.ascontiguousarray(pixels)
    return pixels.astype(np.uint16) * 257 if wide else (pixels >> 8).astype(np.uint8)


def _chunk(name: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)


def encode(pixels: np.ndarray, compression: int) -> bytes:
    """Pillow cannot write 16-bit colour, and a file with one fixed filter takes a few lines."""
    height, width, channels = pixels.shape
    kind = (_GRAY, _GRAY_ALPHA, _RGB, _RGBA)[channels - 1]
    rows = np.ascontiguousarray(pixels, f">u{pixels.itemsize}").view(np.uint8).reshape(height, -1)
    # Filter 2 stores each byte's difference from the one above it.
    filtered = np.insert(np.diff(rows, axis=0, prepend=np.uint8(0)), 0, 2, axis=1)
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, kind, 0, 0, 0)
    body = zlib.compress(filtered.tobytes(), compression)
    return SIGNATURE + _chunk(b"IHDR", header) + _chunk(b"IDAT", body) + _chunk(b"IEND", b"")
