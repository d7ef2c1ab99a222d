"""Convolutions and their transposes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtf.api._shared.operands import operands
from jtf.api._shared.sizes import known_ints, sizes_of, with_one_batch
from jtf.api._shared.wrapping import named
from jtf.api.nn.arguments import (
    Paddings,
    Sizes,
    is_channels_first,
    on_images,
    per_dimension,
    window_attrs,
)
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def _convolve(
    spatial: int,
    input: TensorLike,
    filters: TensorLike,
    strides: Sizes,
    padding: Paddings,
    data_format: str | None,
    dilations: Sizes,
    name: str | None,
) -> Operand:
    x, w = map(convert_to_tensor, operands(input, filters))
    w = raw.ExpandDims(w, 0) if spatial == 1 else w
    attrs = window_attrs(spatial, padding, data_format, strides=strides, dilations=dilations)
    convolve = raw.Conv3D if spatial == 3 else raw.Conv2D

    def one_batch(x: Operand) -> Operand:
        return on_images(lambda x: convolve(x, w, **attrs, name=name), x, spatial, data_format)

    return with_one_batch(one_batch, x, spatial + 1)


def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: Sizes,
    padding: Paddings,
    data_format: str | None = "NWC",
    dilations: Sizes = None,
    name: str | None = None,
) -> Operand:
    """Convolves one spatial dimension with a [width, in, out] filter."""
    return _convolve(1, input, filters, stride, padding, data_format, dilations, name)


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Sizes,
    padding: Paddings,
    data_format: str | None = "NHWC",
    dilations: Sizes = None,
    name: str | None = None,
) -> Operand:
    """Convolves two spatial dimensions with a [height, width, in, out] filter."""
    return _convolve(2, input, filters, strides, padding, data_format, dilations, name)


def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: Sizes,
    padding: str,
    data_format: str | None = "NDHWC",
    dilations: Sizes = None,
    name: str | None = None,
) -> Operand:
    """Convolves three spatial dimensions with a [depth, height, width, in, out] filter."""
    return _convolve(3, input, filters, strides, padding, data_format, dilations, name)


def require_undilated_or_unstrided(strides: Sequence[int], dilations: Sequence[int]) -> None:
    if max(strides) > 1 and max(dilations) > 1:
        raise ValueError(f"strides {strides} cannot be combined with dilations {dilations}.")
    if min(dilations) < 1:
        raise ValueError(f"dilations must be positive, not {dilations}.")


def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: Sizes = None,
    padding: Paddings = "VALID",
    data_format: str | None = None,
    dilations: Sizes = None,
    name: str | None = None,
) -> Operand:
    """Convolves as many spatial dimensions as the filter has."""
    x = convert_to_tensor(input)
    w = convert_to_tensor(filters, dtype_hint=x.dtype)
    spatial = (w.shape.rank or x.shape.rank or 0) - 2
    if spatial not in (1, 2, 3):
        raise ValueError(f"A filter of shape {w.shape} does not have 1, 2 or 3 spatial dimensions.")
    steps = per_dimension(strides, spatial, data_format, "strides")
    gaps = per_dimension(dilations, spatial, data_format, "dilations")
    require_undilated_or_unstrided(steps, gaps)
    return _convolve(spatial, x, w, steps, padding, data_format, gaps, name)


def atrous_conv2d(
    value: TensorLike, filters: TensorLike, rate: int, padding: str, name: str | None = None
) -> Operand:
    """A two-dimensional convolution whose filter taps are `rate` apart."""
    return convolution(value, filters, None, padding, None, np.broadcast_to(rate, 2).tolist(), name)


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Sizes,
    padding: Paddings = "SAME",
    data_format: str | None = None,
    dilations: Sizes = None,
    name: str | None = None,
) -> Operand:
    """The transpose of `convolution`: its gradient for an input of shape `output_shape`."""
    shape = convert_to_tensor(output_shape, dtype_hint=dt.int32)
    if shape.shape.rank != 1 or shape.shape[0] not in (3, 4, 5):
        raise ValueError(f"output_shape must have 3, 4 or 5 elements, not shape {shape.shape}.")
    arguments = input, filters, shape, strides, padding, data_format, dilations, name
    return _transpose(shape.shape[0] - 2, *arguments)


def _transpose(
    spatial: int,
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Sizes,
    padding: Paddings,
    data_format: str | None,
    dilations: Sizes,
    name: str | None,
) -> Operand:
    shape = convert_to_tensor(output_shape, dtype_hint=dt.int32)
    shape.shape.assert_is_compatible_with([spatial + 2])
    x, w = map(convert_to_tensor, operands(input, filters))
    if spatial == 1:
        axis = 2 if is_channels_first(data_format) else 1
        w, shape = raw.ExpandDims(w, 0), raw.ConcatV2([shape[:axis], [1], shape[axis:]], 0)
    attrs = window_attrs(spatial, padding, data_format, strides=strides, dilations=dilations)
    transpose = raw.Conv3DBackpropInputV2 if spatial == 3 else raw.Conv2DBackpropInput
    return on_images(lambda x: transpose(shape, w, x, **attrs, name=name), x, spatial, data_format)


def _transpose_of_rank(spatial: int, usual_format: str) -> Callable[..., Operand]:
    @named(f"conv{spatial}d_transpose")
    def transpose(
        input: TensorLike,
        filters: TensorLike,
        output_shape: TensorLike,
        strides: Sizes,
        padding: Paddings = "SAME",
        data_format: str | None = usual_format,
        dilations: Sizes = None,
        name: str | None = None,
    ) -> Operand:
        """A convolution's gradient for an input of shape `output_shape`."""
        arguments = input, filters, output_shape, strides, padding, data_format, dilations, name
        return _transpose(spatial, *arguments)

    return transpose


conv1d_transpose = _transpose_of_rank(1, "NWC")
conv2d_transpose = _transpose_of_rank(2, "NHWC")
conv3d_transpose = _transpose_of_rank(3, "NDHWC")


def atrous_conv2d_transpose(
    value: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    rate: int,
    padding: str,
    name: str | None = None,
) -> Operand:
    """The transpose of `atrous_conv2d`."""
    require_undilated_or_unstrided([1], [rate])
    return _transpose(2, value, filters, output_shape, 1, padding, None, rate, name)


def with_space_to_batch(
    input: TensorLike,
    dilation_rate: TensorLike,
    padding: Paddings,
    op: Callable[[Operand, int, Any], Operand],
    filter_shape: TensorLike = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Operand:
    """Dilates `op(input, spatial dimensions, padding)` by moving interleaved grids to the batch."""
    x, rates = convert_to_tensor(input), known_ints(dilation_rate, "dilation_rate")
    require_undilated_or_unstrided([1], rates)
    first = 2 if is_channels_first(data_format) else 1
    axes = list(range(first, first + len(rates)) if spatial_dims is None else spatial_dims)
    if axes != sorted(set(axes)) or axes[0] < 1 or len(axes) != len(rates):
        raise ValueError(f"spatial_dims {axes} must be increasing and positive, one for each rate.")
    if max(rates) == 1:
        return op(x, len(rates), padding)
    if padding == "SAME" and filter_shape is None:
        raise ValueError("SAME padding needs filter_shape.")
    if isinstance(padding, str) and padding not in ("SAME", "VALID"):
        raise ValueError(f"padding must be 'SAME', 'VALID' or a list of pairs, not {padding!r}.")
    sizes, block = sizes_of(x), [1] * axes[-1]
    pads, crops = [[0, 0] for _ in block], [[0, 0] for _ in block]
    for place, (axis, rate) in enumerate(zip(axes, rates)):
        total = (filter_shape[place] - 1) * rate if padding == "SAME" else 0
        low, high = (total // 2, total - total // 2) if isinstance(padding, str) else padding[axis]
        spare = -(sizes[axis] + low + high) % rate
        block[axis - 1], pads[axis - 1], crops[axis - 1] = rate, [low, high + spare], [0, spare]
    y = op(raw.SpaceToBatchND(x, block, pads), len(rates), "VALID")
    return raw.BatchToSpaceND(y, block, crops)
