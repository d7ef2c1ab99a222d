"""Convolutions and morphological filters that treat each channel alone."""

from collections.abc import Sequence

from jtf.api._shared.sizes import known_ints, sizes_of
from jtf.api.nn.arguments import Paddings, Sizes, window_attrs
from jtf.api.nn.convolutions import conv2d, with_space_to_batch
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Sequence[int],
    padding: Paddings,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
    name: str | None = None,
) -> Operand:
    """Convolves each channel with its own [height, width, in, multiplier] filters."""
    w = convert_to_tensor(filter, dtype_hint=getattr(input, "dtype", None))
    rates = [1, 1] if dilations is None else known_ints(dilations, "dilations")

    def convolve(x: Operand, _: int, padding: Paddings, rates: Sizes = None) -> Operand:
        attrs = window_attrs(2, padding, data_format, strides=strides, dilations=rates)
        return raw.DepthwiseConv2dNative(x, w, **attrs, name=name)

    if max(rates) == 1 or max(strides) == 1:
        return convolve(input, 2, padding, rates)
    # With both, TensorFlow strides within each interleaved grid, which no attribute expresses.
    return with_space_to_batch(input, rates, padding, convolve, sizes_of(w), None, data_format)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Sequence[int],
    padding: Paddings,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
    name: str | None = None,
) -> Operand:
    """A depthwise convolution, and then a 1x1 convolution that mixes the channels."""
    mixer = convert_to_tensor(pointwise_filter)
    mixer.shape.assert_is_compatible_with([1, 1, None, None])
    y = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return conv2d(y, mixer, 1, "VALID", data_format, name=name)


def depthwise_conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike,
    out_backprop: TensorLike,
    strides: Sequence[int],
    padding: Paddings,
    data_format: str | None = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Operand:
    """The gradient of a depthwise convolution for its input."""
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    inputs = input_sizes, filter, out_backprop
    return raw.DepthwiseConv2dNativeBackpropInput(*inputs, **attrs, name=name)


def depthwise_conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Sequence[int],
    padding: Paddings,
    data_format: str | None = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Operand:
    """The gradient of a depthwise convolution for its filter."""
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    inputs = input, filter_sizes, out_backprop
    return raw.DepthwiseConv2dNativeBackpropFilter(*inputs, **attrs, name=name)


def dilation2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    name: str | None = None,
) -> Operand:
    """Each window's maximum of the input plus a [height, width, channels] filter."""
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', not {data_format!r}.")
    return raw.Dilation2D(
        input, filters, strides=strides, rates=dilations, padding=padding, name=name
    )


def erosion2d(
    value: TensorLike,
    filters: TensorLike,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    name: str | None = None,
) -> Operand:
    """Each window's minimum of the input minus the reversed filter."""
    flipped = raw.ReverseV2(filters, [0, 1])
    dilated = dilation2d(raw.Neg(value), flipped, strides, padding, data_format, dilations)
    return raw.Neg(dilated, name=name)
