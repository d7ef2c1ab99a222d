"""Moving square blocks of pixels into the channels, and back."""

from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def space_to_depth(
    input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Operand:
    """Makes each block of pixels one pixel with more channels."""
    return raw.SpaceToDepth(input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(
    input: TensorLike, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Operand:
    """Spreads the channels of each pixel over a block of pixels."""
    return raw.DepthToSpace(input, block_size=block_size, data_format=data_format, name=name)
