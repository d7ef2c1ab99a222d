"""Reading and writing WAV files of 16-bit PCM samples."""

import struct
from typing import Any

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import HOST, Array, TensorShape, no_gradient, op, require

_FULL_SCALE = 1 << 15
_CHUNK_HEADER = "<4sI"
_FORMAT = "<HHIIHH"
"""Encoding, channels, frames a second, bytes a second, bytes a frame, bits a sample."""
_PCM = 1
_METADATA = {b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml"}
_CUT_SHORT = "the WAV data is cut short"


def _fields(layout: str, data: bytes, offset: int) -> tuple[Any, ...]:
    require(offset + struct.calcsize(layout) <= len(data), _CUT_SHORT)
    return struct.unpack_from(layout, data, offset)


def _read_format(data: bytes) -> tuple[int, int, int]:
    """The channel count, the sample rate, and the offset of the chunks that follow."""
    require(_fields("<4s4x4s", data, 0) == (b"RIFF", b"WAVE"), "the data is not a WAV file")
    offset = 12
    while True:
        name, size = _fields(_CHUNK_HEADER, data, offset)
        offset += 8
        if name == b"fmt ":
            break
        require(name in _METADATA, f"the WAV chunk {name!r} cannot come before the format")
        offset += size
    encoding, channels, rate, byte_rate, frame_size, bits = _fields(_FORMAT, data, offset)
    require(
        size in (16, 18) and encoding == _PCM and bits == 16,
        f"only 16-bit PCM can be read, not encoding {encoding} with {bits} bits",
        "convert the file to 16-bit PCM",
    )
    require(
        channels and frame_size == 2 * channels and byte_rate == frame_size * rate,
        f"the WAV header's sizes do not fit {channels} channels at {rate} Hz",
    )
    return channels, rate, offset + size


def _read_samples(data: bytes, offset: int, channels: int) -> np.ndarray:
    found = []
    while offset < len(data):
        name, size = _fields(_CHUNK_HEADER, data, offset)
        require(size < 2**31, f"the WAV chunk {name!r} is too large")
        offset += 8
        if name == b"data":
            size -= size % (2 * channels)
            require(offset + size <= len(data), _CUT_SHORT)
            found.append(np.frombuffer(data, "<i2", size // 2, offset))
        offset += size
    require(len(found) == 1, f"a WAV file needs one data chunk, but this has {len(found)}")
    return found[0].reshape(-1, channels)


def _decoded_shapes(contents: Any, *, desired_channels: int, desired_samples: int) -> Any:
    sizes = [None if size == -1 else size for size in (desired_samples, desired_channels)]
    return TensorShape(sizes), TensorShape([])


@op(
    "DecodeWav(contents: string) -> audio: float32, sample_rate: int32",
    runs=HOST,
    infer_shapes=_decoded_shapes,
)
def decode_wav(
    contents: Array, *, desired_channels: int = -1, desired_samples: int = -1
) -> tuple[Array, Array]:
    """Missing samples are silent, and missing channels repeat the last."""
    require_rank(contents, 0, "contents")
    require(min(desired_channels, desired_samples) >= -1, "a desired size must be -1 or more")
    data = contents.item()
    channels, rate, offset = _read_format(data)
    samples = _read_samples(data, offset, channels)
    length = len(samples) if desired_samples == -1 else desired_samples
    if desired_channels not in (-1, channels):
        samples = samples[:length, np.minimum(np.arange(desired_channels), channels - 1)]
    audio = np.zeros((length, samples.shape[1]), np.float32)
    np.multiply(samples[:length], np.float32(1 / _FULL_SCALE), out=audio[: len(samples)])
    return audio, np.array(rate, np.int32)


@op(
    "EncodeWav(audio: float32, sample_rate: int32) -> contents: string",
    runs=HOST,
    infer_shapes=lambda audio, rate: TensorShape([]),
)
def encode_wav(audio: Array, sample_rate: Array) -> Array:
    require_rank(audio, 2, "audio")
    require_rank(sample_rate, 0, "sample_rate")
    channels, rate = audio.shape[1], int(sample_rate)
    require(rate > 0, f"sample_rate must be positive, but is {rate}")
    require(0 < channels < 2**15, f"a WAV file cannot have {channels} channels")
    require(
        2 * audio.size + 44 < 2**32 and 2 * channels * rate < 2**32,
        "the audio is too large for a WAV file",
    )
    scaled = np.clip(audio * np.float32(_FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1)
    # Adding the float just below a half, then truncating, rounds halves away from zero.
    samples = (scaled + np.copysign(np.nextafter(np.float32(0.5), 0), scaled)).astype("<i2")
    parts = [
        struct.pack(_CHUNK_HEADER, b"RIFF", 36 + samples.nbytes) + b"WAVE",
        struct.pack(_CHUNK_HEADER, b"fmt ", struct.calcsize(_FORMAT)),
        struct.pack(_FORMAT, _PCM, channels, rate, 2 * channels * rate, 2 * channels, 16),
        struct.pack(_CHUNK_HEADER, b"data", samples.nbytes),
        samples.tobytes(),
    ]
    return np.array(b"".join(parts), object)


no_gradient("DecodeWav", "EncodeWav")
