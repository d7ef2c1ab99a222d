"""DrawBoundingBoxes: outlines one pixel wide, later boxes over earlier ones."""

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, no_gradient, op, require, xp
from jtf.ops.derivatives import held
from jtf.ops.image.common import HALF_OR_SINGLE
from jtf.ops.portable import scatter

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, in halves.
_PALETTE = ["2202", "0022", "2002", "0202", "1012", "1102", "1002", "0012", "0222", "2022"]


def _default_colors(depth: int) -> np.ndarray:
    if depth == 1:
        return np.ones((1, 1), np.float32)
    return np.array([list(map(int, color)) for color in _PALETTE], np.float32) / 2


def _topmost_box(boxes: Array, height: int, width: int) -> Array:
    """For each pixel, the last box whose outline crosses it, or -1."""
    scale = np.array([height - 1, width - 1] * 2, np.float32)
    edges = xp.clip(boxes * scale, -(2**30), 2**30).astype(np.int32)
    top, left, bottom, right = (edges[..., side, None] for side in range(4))
    rows, columns = np.arange(height, dtype=np.int32), np.arange(width, dtype=np.int32)
    batch = np.arange(len(boxes))[:, None, None]
    number = np.arange(boxes.shape[1], dtype=np.int32)[:, None]
    topmost = xp.full((len(boxes), height, width), -1, np.int32)
    for row, column in ((top, columns), (bottom, columns), (rows, left), (rows, right)):
        in_box = (row >= top) & (row <= bottom) & (column >= left) & (column <= right)
        place = batch, xp.clip(row, 0, height - 1), xp.clip(column, 0, width - 1)
        drawn = xp.where(in_box & (place[1] == row) & (place[2] == column), number, -1)
        topmost = scatter(topmost, place, drawn, "max")
    return topmost


@op("DrawBoundingBoxes(images: T, boxes: float32) -> output: T", runs=PORTABLE, T=HALF_OR_SINGLE)
@op(
    "DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32) -> output: T",
    runs=PORTABLE,
    T=HALF_OR_SINGLE,
)
def draw_bounding_boxes(images: Array, boxes: Array, colors: Array = None) -> Array:
    require_rank(images, 4, "images")
    require_rank(boxes, 3, "boxes")
    count, height, width, depth = images.shape
    require(depth in (1, 3, 4), f"images must have 1, 3 or 4 channels, not {depth}")
    require(boxes.shape[::2] == (count, 4), f"boxes must have shape [{count}, N, 4]")
    if colors is not None:
        require_rank(colors, 2, "colors")
        require(colors.shape[1] >= depth, f"colors must have at least {depth} channels")
    if colors is None or colors.size == 0:
        colors = _default_colors(depth)
    if images.size == 0 or boxes.size == 0:
        return images
    topmost = _topmost_box(boxes, height, width)
    paint = xp.take(colors[:, :depth].astype(images.dtype), topmost % len(colors), axis=0)
    return held(xp.where((topmost >= 0)[..., None], paint, images))


no_gradient("DrawBoundingBoxes")
