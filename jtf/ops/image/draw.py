"""DrawBoundingBoxes: outlines one pixel wide, later boxes over earlier ones."""

import numpy as np
from jax import lax

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, context, no_gradient, op, require, xp
from jtf.ops.derivatives import held
from jtf.ops.image.common import HALF_OR_SINGLE

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, in halves.
_PALETTE = ["2202", "0022", "2002", "0202", "1012", "1102", "1002", "0012", "0222", "2022"]


def _default_colors(depth: int) -> np.ndarray:
    if depth == 1:
        return np.ones((1, 1), np.float32)
    return np.array([list(map(int, color)) for color in _PALETTE], np.float32) / 2


def _outlines(boxes: Array, height: int, width: int) -> Array:
    """For each box and image, its pixels' numbers in the whole batch, with -1 for none."""
    scale = np.array([height - 1, width - 1] * 2, np.float32)
    edges = xp.clip(xp.swapaxes(boxes, 0, 1) * scale, -(2**30), 2**30).astype(np.int32)
    top, left, bottom, right = (edges[..., side, None] for side in range(4))
    rows, columns = np.arange(height, dtype=np.int32), np.arange(width, dtype=np.int32)
    first_rows = np.arange(len(boxes), dtype=np.int64)[:, None] * height
    sides = []
    for row, column in ((top, columns), (bottom, columns), (rows, left), (rows, right)):
        in_rows = (row >= xp.maximum(top, 0)) & (row <= xp.minimum(bottom, height - 1))
        in_columns = (column >= xp.maximum(left, 0)) & (column <= xp.minimum(right, width - 1))
        sides.append(xp.where(in_rows & in_columns, (first_rows + row) * width + column, -1))
    return xp.concatenate(sides, axis=2)


def _painted(pixels: Array, outlines: Array, paints: Array) -> Array:
    """One box after another, since a scatter does not say which of two writes wins."""

    def paint(canvas: Array, box: tuple[Array, Array]) -> tuple[Array, None]:
        return canvas.at[box[0]].set(box[1], mode="drop", wrap_negative_indices=False), None

    if context().tracing:
        return lax.scan(paint, pixels, (outlines, paints))[0]
    pixels = pixels.copy()
    for outline, color in zip(outlines, paints):
        pixels[outline[outline >= 0]] = color
    return pixels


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
    paints = colors[np.arange(boxes.shape[1]) % len(colors), :depth].astype(images.dtype)
    outlines = _outlines(boxes, height, width)
    return _painted(held(images).reshape(-1, depth), outlines, held(paints)).reshape(images.shape)


no_gradient("DrawBoundingBoxes")
