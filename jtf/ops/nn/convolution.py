"""Ordinary, grouped and depthwise convolution, and the ops that give its gradients."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from jtf.ops.backprop import attrs_of, shape_of
from jtf.ops.common import require_rank, require_shape, shape_from, widened
from jtf.ops.declare import (
    FLOAT,
    INDEX,
    Applied,
    Array,
    Gradients,
    Operand,
    Types,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
)
from jtf.ops.nn.convolver import PLAIN, Convolver
from jtf.ops.nn.windows import (
    Format2D,
    Format3D,
    Geometry,
    Layout,
    Padding,
    PaddingOrExplicit,
    Shape,
)


@dataclass(frozen=True)
class Convolution:
    """A node's attributes. The methods validate its inputs and hand them to the convolver."""

    convolver: Convolver
    layout: Layout
    strides: Sequence[int]
    padding: str
    explicit_paddings: Sequence[int] = ()
    dilations: Sequence[int] | None = None
    depthwise: bool = False

    def apply(self, x: Array, w: Array) -> Array:
        x = self.layout.to_channels_last(x, "input")
        require_rank(w, self.layout.rank, "filter")
        needed = w.shape[:-2] if self.depthwise else w.shape
        require(0 not in needed, f"the filter, of shape {list(w.shape)}, is empty")
        geometry, grouped, shape = self._plan(x.shape, w.shape)
        if x.size == 0 or 0 in shape:
            return self.layout.from_channels_last(jnp.zeros(shape, x.dtype))
        y = self.convolver.forward(widened(x), widened(w).reshape(grouped), geometry)
        return self.layout.from_channels_last(y.astype(x.dtype))

    def input_gradient(self, input_sizes: np.ndarray, w: Array, dy: Array) -> Array:
        dy = self.layout.to_channels_last(dy, "out_backprop")
        require_rank(w, self.layout.rank, "filter")
        sizes = shape_from(input_sizes, "input_sizes")
        if len(sizes) == 2 and self.layout.rank == 4 and not self.depthwise:
            shape = (dy.shape[0], *sizes, w.shape[-2])
        else:
            shape = self.layout.reorder(sizes, "input_sizes")
        if 0 in shape or w.size == 0 or dy.size == 0:
            self._require_ends(shape, w.shape, dy)
            return self.layout.from_channels_last(jnp.zeros(shape, dy.dtype))
        geometry, grouped, output_shape = self._plan(shape, w.shape)
        require_shape(dy, output_shape, "out_backprop (with channels last)")
        # JAX cannot transpose integer functions, and float64 holds every int32 result.
        wide = np.float64 if dy.dtype == np.int32 else widened(dy).dtype
        w = w.astype(wide).reshape(grouped)
        dx = self.convolver.input_gradient(dy.astype(wide), w, shape, geometry)
        return self.layout.from_channels_last(dx.astype(dy.dtype))

    def filter_gradient(self, x: Array, filter_sizes: np.ndarray, dy: Array) -> Array:
        x = self.layout.to_channels_last(x, "input")
        dy = self.layout.to_channels_last(dy, "out_backprop")
        require_shape(filter_sizes, (self.layout.rank,), "filter_sizes")
        shape = shape_from(filter_sizes, "filter_sizes")
        if 0 in shape or x.size == 0 or dy.size == 0:
            self._require_ends(x.shape, shape, dy)
            return jnp.zeros(shape, x.dtype)
        geometry, grouped, output_shape = self._plan(x.shape, shape)
        require_shape(dy, output_shape, "out_backprop (with channels last)")
        dw = self.convolver.filter_gradient(widened(x), widened(dy), grouped, geometry)
        return dw.reshape(shape).astype(x.dtype)

    def input_gradient_like(self, x: Array, w: Array, dy: Array) -> Array:
        require_rank(x, self.layout.rank, "input")
        return self.input_gradient(np.array(x.shape), w, dy)

    def filter_gradient_like(self, x: Array, w: Array, dy: Array) -> Array:
        return self.filter_gradient(x, np.array(w.shape), dy)

    def _require_ends(self, shape: Shape, filter_shape: Shape, dy: Array) -> None:
        """With something empty, only the gradient's batch and channels must fit."""
        ends = shape[0], filter_shape[-1] * (shape[-1] if self.depthwise else 1)
        require(
            (dy.shape[0], dy.shape[-1]) == ends,
            f"out_backprop {list(dy.shape)} must have a batch of {ends[0]} and {ends[1]} channels",
        )

    def _plan(self, shape: Shape, filter_shape: Shape) -> tuple[Geometry, Shape, Shape]:
        """The geometry, the filter's shape in grouped form, and the output's shape."""
        channels = shape[-1]
        *window, depth, outputs = filter_shape
        mismatch = f"an input with {channels} channels does not fit filter {list(filter_shape)}"
        if self.depthwise:
            require(depth == channels, mismatch)
            groups, depth, outputs = channels, 1, channels * outputs
        else:
            groups = channels // depth
            require(groups > 0 and channels % depth == 0 and outputs % groups == 0, mismatch)
        geometry = self.layout.geometry(
            shape,
            window,
            self.strides,
            self.padding,
            self.explicit_paddings,
            self.dilations,
            groups,
        )
        return geometry, (*window, depth, outputs), geometry.output_shape(shape, window, outputs)


def convolution_2d(
    *inputs: Array,
    strides: Sequence[int],
    use_cudnn_on_gpu: bool = True,
    padding: PaddingOrExplicit,
    explicit_paddings: Sequence[int] = (),
    data_format: Format2D = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    depthwise: bool,
    method: Callable[..., Array],
    convolver: Convolver,
) -> Array:
    """A two-dimensional convolution, or its gradient for the input or the filter."""
    layout = Layout.named(data_format)
    node = Convolution(convolver, layout, strides, padding, explicit_paddings, dilations, depthwise)
    return method(node, *inputs)


def convolution_3d(
    *inputs: Array,
    strides: Sequence[int],
    padding: Padding,
    data_format: Format3D = "NDHWC",
    dilations: Sequence[int] = (1, 1, 1, 1, 1),
    method: Callable[..., Array],
    convolver: Convolver,
) -> Array:
    """A three-dimensional convolution, or its gradient for the input or the filter."""
    node = Convolution(convolver, Layout.named(data_format), strides, padding, (), dilations)
    return method(node, *inputs)


_FORWARD = ("input: T, filter: T", Convolution.apply)
_INPUT = ("input_sizes: static int32, filter: T, out_backprop: T", Convolution.input_gradient)
_FILTER = ("input: T, filter_sizes: static int32, out_backprop: T", Convolution.filter_gradient)
_INPUT_LIKE = ("input: T, filter: T, out_backprop: T", Convolution.input_gradient_like)
_FILTER_LIKE = ("input: T, filter: T, out_backprop: T", Convolution.filter_gradient_like)
_INPUT_3D = ("input_sizes: static Tshape, filter: T, out_backprop: T", Convolution.input_gradient)

_2D = (convolution_2d, {"depthwise": False})
_DEPTHWISE = (convolution_2d, {"depthwise": True, "use_cudnn_on_gpu": True})
_3D: tuple[Any, dict[str, Any]] = (convolution_3d, {})
_FIRST_3D = (convolution_3d, {"data_format": "NDHWC"})

_FLOAT_OR_INT32 = FLOAT | types(dt.int32)


def _declare(name: str, role: tuple[str, Any], family: tuple[Any, Any], **typed: Types) -> None:
    (inputs, method), (body, fixed) = role, family
    fixed = {**fixed, "method": method, "convolver": PLAIN}
    declared: dict[str, Any] = {"T": FLOAT, **typed}
    op(f"{name}({inputs}) -> output: T", fixed=fixed, **declared)(body)


_declare("Conv2D", _FORWARD, _2D, T=_FLOAT_OR_INT32)
_declare("Conv2DBackpropInput", _INPUT, _2D, T=_FLOAT_OR_INT32)
_declare("Conv2DBackpropInputV2", _INPUT_LIKE, _2D, T=_FLOAT_OR_INT32)
_declare("Conv2DBackpropFilter", _FILTER, _2D)
_declare("Conv2DBackpropFilterV2", _FILTER_LIKE, _2D)
_declare("DepthwiseConv2dNative", _FORWARD, _DEPTHWISE)
_declare("DepthwiseConv2dNativeBackpropInput", _INPUT, _DEPTHWISE)
_declare("DepthwiseConv2dNativeBackpropFilter", _FILTER, _DEPTHWISE)
_declare("Conv3D", _FORWARD, _3D)
_declare("Conv3DBackpropInputV2", _INPUT_3D, _3D, Tshape=INDEX.default(dt.int32))
_declare("Conv3DBackpropFilterV2", _FILTER, _3D)
_declare("Conv3DBackpropInput", _INPUT_LIKE, _FIRST_3D, T=FLOAT - types(dt.bfloat16))
_declare("Conv3DBackpropFilter", _FILTER_LIKE, _FIRST_3D, T=FLOAT - types(dt.bfloat16))


@op("Conv(input: T, filter: T) -> output: T", fixed={"convolver": PLAIN}, T=_FLOAT_OR_INT32)
def conv(
    x: Array,
    w: Array,
    *,
    strides: Sequence[int],
    padding: PaddingOrExplicit,
    explicit_paddings: Sequence[int] = (),
    data_format: Literal["CHANNELS_FIRST", "CHANNELS_LAST"] = "CHANNELS_LAST",
    dilations: Sequence[int] = (),
    batch_dims: int = 1,
    groups: int = 1,
    convolver: Convolver,
) -> Array:
    """Convolves two or three spatial dimensions, after any number of batch dimensions."""
    require(batch_dims >= 0, f"batch_dims must not be negative, but is {batch_dims}")
    spatial = x.ndim - batch_dims - 1
    require(spatial in (2, 3), f"the input must have 2 or 3 spatial dimensions, not {spatial}")
    layout = Layout(spatial + 2, data_format == "CHANNELS_FIRST")
    batch = x.shape[:batch_dims]
    x = x.reshape(math.prod(batch), *x.shape[batch_dims:])
    require_rank(w, layout.rank, "filter")
    for name, items in (("strides", strides), ("dilations", dilations or (1,) * layout.rank)):
        first, *_, last = layout.reorder(items, name)
        require(first == last == 1, f"{name} must be 1 in the batch and channel dimensions")
    channels = layout.reorder(x.shape, "input")[-1]
    require(
        channels == w.shape[-2] * groups,
        f"an input with {channels} channels does not fit {groups} of filter {list(w.shape)}",
    )
    node = Convolution(convolver, layout, strides, padding, explicit_paddings, dilations or None)
    y = node.apply(x, w)
    return y.reshape(*batch, *y.shape[1:])


def _add_gradients(forward: str, to_input: str, to_filter: str) -> None:
    """The three ops of a family are the partial derivatives of one trilinear form."""
    names = ("strides", "padding", "explicit_paddings", "data_format", "dilations")

    def emit(name: str, wanted: bool, applied: Applied, *inputs: Operand) -> Operand | None:
        attrs = attrs_of(applied, *names)
        return getattr(raw, name)(*inputs, **attrs) if wanted else None

    @gradient(forward)
    def forward_gradient(applied: Applied, dy: Operand) -> Gradients:
        x, w = applied.inputs
        return (
            emit(to_input, applied.needs[0], applied, shape_of(x), w, dy),
            emit(to_filter, applied.needs[1], applied, x, shape_of(w), dy),
        )

    @gradient(to_input)
    def to_input_gradient(applied: Applied, grad: Operand) -> Gradients:
        _, w, dy = applied.inputs
        return (
            None,
            emit(to_filter, applied.needs[1], applied, grad, shape_of(w), dy),
            emit(forward, applied.needs[2], applied, grad, w),
        )

    @gradient(to_filter)
    def to_filter_gradient(applied: Applied, grad: Operand) -> Gradients:
        x, _, dy = applied.inputs
        return (
            emit(to_input, applied.needs[0], applied, shape_of(x), grad, dy),
            None,
            emit(forward, applied.needs[2], applied, x, grad),
        )


_add_gradients("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
_add_gradients("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
_add_gradients(
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropInput",
    "DepthwiseConv2dNativeBackpropFilter",
)
