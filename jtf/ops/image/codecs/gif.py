"""GIF. Pillow expands each frame; they are layered here, as TensorFlow ignores disposal methods."""

import contextlib
import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jtf.ops.declare import require
from jtf.ops.image.codecs.limits import require_size

_EXTENSION, _IMAGE, _TRAILER = b"!,;"
_GRAPHIC_CONTROL = 0xF9


class _Frame(NamedTuple):
    left: int
    top: int
    width: int
    height: int
    interlaced: bool
    palette: bytes
    transparent: int
    code_bits: int
    blocks: bytes


def _read(file: io.BytesIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise EOFError
    return data


def _palette(file: io.BytesIO, flags: int) -> bytes:
    return _read(file, 6 << (flags & 7)) if flags & 0x80 else b""


def _blocks(file: io.BytesIO) -> bytes:
    """A run of blocks, with the length that leads each."""
    parts = []
    while (length := _read(file, 1)) != b"\0":
        parts += [length, _read(file, length[0])]
    return b"".join(parts) + length


def _frames(data: bytes) -> Iterator[_Frame]:
    file = io.BytesIO(data)
    shared = _palette(file, _read(file, 13)[10])
    transparent = -1
    while (kind := _read(file, 1)[0]) != _TRAILER:
        require(kind in (_EXTENSION, _IMAGE), "the GIF file is damaged")
        if kind == _EXTENSION:
            label, blocks = _read(file, 1)[0], _blocks(file)
            if label == _GRAPHIC_CONTROL and blocks[0] == 4 and blocks[1] & 1:
                transparent = blocks[4]
            continue
        left, top, width, height, flags = struct.unpack("<4HB", _read(file, 9))
        palette = _palette(file, flags) or shared
        require(palette, "a GIF frame has no palette")
        pixels = _read(file, 1)[0], _blocks(file)
        yield _Frame(left, top, width, height, bool(flags & 0x40), palette, transparent, *pixels)
        transparent = -1


def decode(data: bytes, all_frames: bool) -> np.ndarray:
    """[frames, height, width, 3]. The size is that of the largest frame, not of the screen."""
    from PIL import Image

    # A file that is cut short still gives the frames that are whole.
    frames: list[_Frame] = []
    with contextlib.suppress(EOFError):
        frames.extend(_frames(data))
    require(frames, "the GIF file has no whole frame")
    height, width = max(frame.height for frame in frames), max(frame.width for frame in frames)
    frames = frames if all_frames else frames[:1]
    require_size(height, width, len(frames))
    pixels = np.zeros((len(frames), height, width, 3), np.uint8)
    for number, frame in enumerate(frames):
        if number:
            pixels[number] = pixels[number - 1]
        area = pixels[number, frame.top :, frame.left :][: frame.height, : frame.width]
        size, layout = (frame.width, frame.height), (frame.code_bits, frame.interlaced, -1)
        indices = np.asarray(Image.frombytes("P", size, frame.blocks, "gif", *layout))
        indices = indices[: area.shape[0], : area.shape[1]]
        palette = np.frombuffer(frame.palette, np.uint8).reshape(-1, 3)
        clear = indices == frame.transparent
        require(np.all(clear | (indices < len(palette))), "a GIF pixel is outside its palette")
        colors = palette.take(indices, axis=0, mode="clip")
        area[...] = np.where(clear[..., None], area, colors) if clear.any() else colors
    return pixels
