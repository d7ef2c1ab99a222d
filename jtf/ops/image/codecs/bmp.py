"""Uncompressed BMP. As in TensorFlow, palettes and channel masks are not consulted."""

import struct

import numpy as np

from jtf.ops.declare import require
from jtf.ops.image.codecs.limits import require_size


def decode(data: bytes, channels: int) -> np.ndarray:
    require(channels != 1, "a BMP is decoded with channels 0, 3 or 4")
    require(len(data) >= 32, "the BMP file ends inside its header")
    start, width, height, bits = struct.unpack_from("<I4xii2xh", data, 10)
    stored = bits // 8
    require(stored in (1, 3, 4), f"a BMP must have 8, 24 or 32 bits a pixel, not {bits}")
    require_size(abs(height), width)
    stride = -(-stored * width // 4) * 4
    require(len(data) == start + stride * abs(height), "the BMP file's size contradicts its header")
    rows = np.frombuffer(data, np.uint8, offset=start).reshape(abs(height), stride)
    source = rows[:: -1 if height > 0 else 1, : stored * width].reshape(abs(height), width, stored)
    pixels = np.full((abs(height), width, channels or stored), 255, np.uint8)
    order = (0, 0, 0) if stored == 1 else (2, 1, 0, 3)[:stored]
    for channel, place in enumerate(order[: pixels.shape[2]]):
        pixels[..., channel] = source[..., place]
    return pixels
