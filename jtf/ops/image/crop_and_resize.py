"""CropAndResize: boxes cut from a batch of images and sampled on one grid."""

from typing import Any, Literal, NamedTuple

import numpy as np

from jtf.core.errors import OutOfRangeError
from jtf.ops.backprop import shape_of
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    PORTABLE,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    check,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import differentiated_as, held
from jtf.ops.exact import quotient, round_half_away, rounded
from jtf.ops.image.common import PIXEL, height_and_width, pixels_at, require_images, shape_with_size
from jtf.ops.portable import scatter

Method = Literal["bilinear", "nearest"]

_BOXES = "boxes: float32, box_ind: int32"
_IMAGE_TYPES = PIXEL - types(dt.bfloat16)
_f32 = np.float32


class _Line(NamedTuple):
    """The samples of each box along one axis, shaped to broadcast as [box, row, column]."""

    inside: Array
    before: Array
    after: Array
    nearest: Array
    fraction: Array
    """How far a sample is from `before` to `after`, with a last dimension for the channels."""

    def taps(self, method: Method) -> list[tuple[Array, Array]]:
        if method == "nearest":
            return [(self.nearest, _f32(1))]
        return [(self.before, 1 - self.fraction), (self.after, self.fraction)]


def _line(start: Array, end: Array, extent: int, count: int, axis: int, for_boxes: bool) -> _Line:
    start, end, last = start[:, None], end[:, None], _f32(extent - 1)
    if count > 1:
        length, gaps = rounded(end - start), _f32(count - 1)
        # TensorFlow's kernel for the boxes' gradient rounds differently, which matters at an edge.
        step = rounded(length * (last / gaps)) if for_boxes else quotient(length * last, gaps)
        positions = rounded(start * last) + rounded(np.arange(count, dtype=_f32) * step)
    else:
        positions = rounded(start + end) * (last / 2)
    positions = xp.expand_dims(positions, 3 - axis)
    inside = (positions >= 0) & (positions <= last)
    positions = xp.where(inside, positions, _f32(0))
    before = xp.floor(positions)
    pixels = (p.astype(np.int32) for p in (before, xp.ceil(positions), round_half_away(positions)))
    return _Line(inside, next(pixels), next(pixels), next(pixels), (positions - before)[..., None])


def _lines(
    shape: tuple[int, ...],
    boxes: Array,
    box_ind: Array,
    size: tuple[int, ...],
    for_boxes: bool = False,
) -> tuple[Array, _Line, _Line]:
    """The image, rows and columns of each sample."""
    require_rank(boxes, 2, "boxes")
    require_rank(box_ind, 1, "box_ind")
    if boxes.size == box_ind.size == 0:
        boxes = boxes.reshape(0, 4)
    require(
        boxes.shape == (len(box_ind), 4),
        f"boxes must have shape [{len(box_ind)}, 4], but has shape {list(boxes.shape)}",
    )
    require(shape[0] > 0 or len(boxes) == 0, "there are boxes but no images")
    check(xp.isfinite(boxes), "boxes holds {}, which is not finite", boxes)
    check(
        (box_ind >= 0) & (box_ind < shape[0]),
        f"box index {{}} is not in [0, {shape[0]})",
        box_ind,
        error=OutOfRangeError,
        remedy="give each box the position of its image in the batch",
    )
    rows = _line(boxes[:, 0], boxes[:, 2], shape[1], size[0], 1, for_boxes)
    columns = _line(boxes[:, 1], boxes[:, 3], shape[2], size[1], 2, for_boxes)
    return box_ind[:, None, None], rows, columns


def _corners(image: Array, batch: Array, rows: _Line, columns: _Line) -> list[Array]:
    return [
        pixels_at(image, batch, row, column).astype(_f32)
        for row in (rows.before, rows.after)
        for column in (columns.before, columns.after)
    ]


def _mix(start: Array, end: Array, line: _Line) -> Array:
    return start + (end - start) * line.fraction


def _bilinear(image: Array, batch: Array, rows: _Line, columns: _Line) -> Array:
    top_left, top_right, bottom_left, bottom_right = _corners(image, batch, rows, columns)
    return _mix(_mix(top_left, top_right, columns), _mix(bottom_left, bottom_right, columns), rows)


def _inside(rows: _Line, columns: _Line) -> Array:
    return (rows.inside & columns.inside)[..., None]


def _crops_shape(image: Any, boxes: Any, box_ind: Any, crop_size: Any) -> TensorShape:
    ranks = image.shape.rank in (None, 4) and boxes.shape.rank in (None, 2)
    require(ranks, f"image {image.shape} must have rank 4, and boxes {boxes.shape} rank 2")
    return shape_with_size(boxes.shape[0], crop_size, image)


@op(
    f"CropAndResize(image: T, {_BOXES}, crop_size: static int32) -> crops: float32",
    runs=PORTABLE,
    T=_IMAGE_TYPES,
    infer_shapes=_crops_shape,
)
def crop_and_resize(
    image: Array,
    boxes: Array,
    box_ind: Array,
    crop_size: np.ndarray,
    *,
    method: Method = "bilinear",
    extrapolation_value: float = 0,
) -> Array:
    require_images(image, "image")
    size = height_and_width(crop_size, "crop_size")
    batch, rows, columns = _lines(image.shape, boxes, box_ind, size)
    if len(boxes) == 0:
        return xp.zeros((0, *size, image.shape[3]), _f32)
    if method == "bilinear":
        crops = _bilinear(image, batch, rows, columns)
    else:
        nearest = pixels_at(image, batch, rows.nearest, columns.nearest).astype(_f32)
        # The boxes get the bilinear gradient whatever the method.
        crops = differentiated_as(
            nearest, lambda: nearest + _bilinear(held(image), batch, rows, columns)
        )
    return xp.where(_inside(rows, columns), crops, _f32(extrapolation_value))


def _require_grads(grads: Array, box_ind: Array, depth: int) -> None:
    require_images(grads, "grads")
    require(
        grads.shape[0] == box_ind.size and grads.shape[3] == depth,
        f"grads of shape {list(grads.shape)} do not fit {box_ind.size} boxes of depth {depth}",
    )


@op(
    f"CropAndResizeGradImage(grads: float32, {_BOXES}, image_size: static int32) -> output: T",
    runs=PORTABLE,
    T=types(dt.float16, dt.float32, dt.float64),
)
def crop_and_resize_image_backprop(
    grads: Array,
    boxes: Array,
    box_ind: Array,
    image_size: np.ndarray,
    *,
    T: DType,
    method: Method = "bilinear",
) -> Array:
    require(image_size.shape == (4,), "image_size must have four elements")
    shape = tuple(image_size.tolist())
    require(shape[0] >= 0 and min(shape[1:3]) > 0, f"image_size {list(shape)} must be positive")
    _require_grads(grads, box_ind, shape[3])
    batch, rows, columns = _lines(shape, boxes, box_ind, grads.shape[1:3])
    grads = xp.where(_inside(rows, columns), grads, _f32(0))
    total = xp.zeros(shape, np.promote_types(T.numpy, _f32))
    for row, row_weight in rows.taps(method):
        for column, column_weight in columns.taps(method):
            share = (column_weight * (row_weight * grads)).astype(total.dtype)
            total = scatter(total, (batch, row, column), share, "add")
    return total.astype(T.numpy)


def _edge_gradients(slopes: Array, extent: int) -> tuple[Array, Array]:
    """Shares the gradient of each sample's position, [box, sample], between a box's two edges."""
    count = slopes.shape[1]
    towards_end = np.linspace(0, 1, count, dtype=_f32) if count > 1 else _f32(0.5)
    slopes = slopes * _f32(extent - 1)
    return xp.sum(slopes * (1 - towards_end), 1), xp.sum(slopes * towards_end, 1)


@op(
    f"CropAndResizeGradBoxes(grads: float32, image: T, {_BOXES}) -> output: float32",
    runs=PORTABLE,
    T=_IMAGE_TYPES,
)
def crop_and_resize_boxes_backprop(
    grads: Array,
    image: Array,
    boxes: Array,
    box_ind: Array,
    *,
    method: Literal["bilinear"] = "bilinear",
) -> Array:
    require_images(image, "image")
    _require_grads(grads, box_ind, image.shape[3])
    batch, rows, columns = _lines(image.shape, boxes, box_ind, grads.shape[1:3], for_boxes=True)
    if len(boxes) == 0:
        return xp.zeros((0, 4), _f32)
    top_left, top_right, bottom_left, bottom_right = _corners(image, batch, rows, columns)
    down = grads * _mix(bottom_left - top_left, bottom_right - top_right, columns)
    across = grads * _mix(top_right - top_left, bottom_right - bottom_left, rows)
    down, across = (xp.where(_inside(rows, columns), slope, _f32(0)) for slope in (down, across))
    top, bottom = _edge_gradients(xp.sum(down, (2, 3)), image.shape[1])
    left, right = _edge_gradients(xp.sum(across, (1, 3)), image.shape[2])
    return xp.stack([top, left, bottom, right], 1)


@gradient("CropAndResize")
def crop_and_resize_gradient(applied: Applied, grad: Operand) -> Gradients:
    image, boxes, box_ind, _ = applied.inputs
    to_image = to_boxes = None
    if applied.needs[0] and image.dtype.is_floating:
        to_image = raw.CropAndResizeGradImage(
            grad, boxes, box_ind, shape_of(image), T=image.dtype, method=applied.attrs["method"]
        )
    if applied.needs[1]:
        to_boxes = raw.CropAndResizeGradBoxes(grad, image, boxes, box_ind)
    return [to_image, to_boxes, None, None]
