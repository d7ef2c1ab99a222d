"""WebP, still or animated."""

import io

import numpy as np

from jtf.ops.declare import require
from jtf.ops.image.codecs.limits import require_size


def decode(data: bytes, channels: int, all_frames: bool) -> np.ndarray:
    """[frames, height, width, channels]. Channels are never converted, and animations have four."""
    from PIL import Image, ImageSequence

    is_extended = data[12:16] == b"VP8X" and len(data) >= 30
    if is_extended:
        # Opening the file allocates its canvas.
        require_size(*(int.from_bytes(data[at : at + 3], "little") + 1 for at in (27, 24)))
    with Image.open(io.BytesIO(data), formats=["WEBP"]) as image:
        count = getattr(image, "n_frames", 1) if all_frames else 1
        require_size(image.height, image.width, count)
        mode = "RGBA" if is_extended and data[20] & 2 else image.mode
        require(
            channels == 0 or channels == len(mode) == len(image.mode),
            f"the WebP file cannot be decoded to {channels} channels",
            "set channels to 0",
        )
        frames = zip(range(count), ImageSequence.Iterator(image))
        return np.stack([np.asarray(frame.convert(mode)) for _, frame in frames])
