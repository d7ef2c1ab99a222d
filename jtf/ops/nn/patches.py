"""Patch extraction."""

from collections.abc import Sequence

from jtf.ops.common import require_rank
from jtf.ops.declare import (
    BOOL,
    COMPLEX,
    REAL,
    Array,
    op,
)
from jtf.ops.nn.windows import Layout, Padding, patches


@op("ExtractImagePatches(images: T) -> patches: T", fixed={"rank": 4}, T=REAL | COMPLEX | BOOL)
@op("ExtractVolumePatches(input: T) -> patches: T", fixed={"rank": 5, "rates": (1,) * 5}, T=REAL)
def extract_patches(
    x: Array,
    *,
    ksizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: Padding,
    rank: int,
) -> Array:
    """Moves the elements under each window into the channels."""
    require_rank(x, rank, "the input")
    layout = Layout(rank)
    window = layout.spatial(ksizes, "ksizes")
    values = patches(x, window, layout.geometry(x.shape, window, strides, padding, (), rates))
    return values.reshape(*values.shape[:-2], values.shape[-2] * values.shape[-1])
