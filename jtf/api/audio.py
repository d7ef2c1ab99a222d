"""WAV files."""

from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike

__all__ = ["decode_wav", "encode_wav"]


def decode_wav(
    contents: TensorLike,
    desired_channels: int = -1,
    desired_samples: int = -1,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """The `audio` of a 16-bit PCM file, [samples, channels] in [-1, 1), and its `sample_rate`."""
    return raw.DecodeWav(
        contents, desired_channels=desired_channels, desired_samples=desired_samples, name=name
    )


def encode_wav(audio: TensorLike, sample_rate: TensorLike, name: str | None = None) -> Operand:
    return raw.EncodeWav(audio, sample_rate, name=name)
