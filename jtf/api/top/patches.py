"""Patch extraction in three dimensions. `tf.image.extract_patches` covers two."""

from collections.abc import Sequence

from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike

__all__ = ["extract_volume_patches"]


def extract_volume_patches(
    input: TensorLike,
    ksizes: Sequence[int],
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Operand:
    """Moves the elements under each window into the channels."""
    return raw.ExtractVolumePatches(
        input, ksizes=ksizes, strides=strides, padding=padding, name=name
    )
