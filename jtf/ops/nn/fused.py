"""Ops that TensorFlow's graph optimisers make by merging a product with its neighbours."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.common import require_rank, require_shape, widened
from jtf.ops.declare import ANY, FLOAT, HALF, Array, dt, op, require, types
from jtf.ops.image.resize import resize_bilinear
from jtf.ops.math.unary import sigmoid
from jtf.ops.nn import activations
from jtf.ops.nn.batch_norm import normalise
from jtf.ops.nn.bias import along_channels, channel_axis
from jtf.ops.nn.convolution import Convolution
from jtf.ops.nn.convolver import PLAIN, Convolver
from jtf.ops.nn.windows import Format2D, Layout, Padding, PaddingOrExplicit

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Relu": activations.relu,
    "Relu6": activations.relu6,
    "Elu": activations.elu,
    "Tanh": jnp.tanh,
    "Sigmoid": sigmoid,
    "GeluApproximate": partial(jax.nn.gelu, approximate=True),
    "GeluExact": partial(jax.nn.gelu, approximate=False),
}
_ARGUMENT_COUNTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4, "LeakyRelu": 0}


def _finish(
    y: Array,
    args: Sequence[Array],
    fused_ops: Sequence[str],
    epsilon: float,
    alpha: float,
    data_format: str = "NHWC",
) -> Array:
    """Applies the merged ops in order, each taking its own inputs from the front of `args`."""
    require(fused_ops, "fused_ops must name at least one op")
    for name in fused_ops:
        if name not in _ACTIVATIONS and name not in _ARGUMENT_COUNTS:
            raise UnimplementedError.because(f"fused_ops names {name!r}, which cannot be fused")
    wanted = sum(_ARGUMENT_COUNTS.get(name, 0) for name in fused_ops)
    require(len(args) == wanted, f"{list(fused_ops)} take {wanted} arguments, not {len(args)}")
    dtype, y, axis = y.dtype, widened(y), channel_axis(y, data_format)
    take = map(widened, args).__next__
    for name in fused_ops:
        if name == "BiasAdd":
            y = y + along_channels(take().reshape(-1), y, axis, "bias")
        elif name == "Add":
            y = y + take()
        elif name == "FusedBatchNorm":
            y = normalise(y, axis, take(), take(), take(), take(), epsilon)
        elif name == "LeakyRelu":
            y = activations.leaky_relu(y, alpha=alpha)
        else:
            y = _ACTIVATIONS[name](y)
    return y.astype(dtype)


@op("_FusedMatMul(a: T, b: T, args: num_args*T) -> product: T", T=HALF | types(dt.float32))
def fused_matmul(
    a: Array,
    b: Array,
    args: Sequence[Array],
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Sequence[str] = (),
    epsilon: float = 0.0001,
    leakyrelu_alpha: float = 0.2,
) -> Array:
    require_rank(a, 2, "a")
    require_rank(b, 2, "b")
    product = widened(a.T if transpose_a else a) @ widened(b.T if transpose_b else b)
    return _finish(product, args, fused_ops, epsilon, leakyrelu_alpha).astype(a.dtype)


@op(
    "_FusedConv2D(input: T, filter: T, args: TArgs, host_args: num_host_args*float32) -> output: T",
    fixed={"convolver": PLAIN},
    kernel_types={"T": FLOAT},
    T=FLOAT - types(dt.bfloat16) | types(dt.int8, dt.qint8),
    TArgs=ANY.listed(),
    num_host_args=0,
)
def fused_conv2d(
    x: Array,
    w: Array,
    args: Sequence[Array],
    host_args: Sequence[Array],
    *,
    num_args: int,
    strides: Sequence[int],
    padding: PaddingOrExplicit,
    explicit_paddings: Sequence[int] = (),
    data_format: Literal["NHWC", "NCHW", "NCHW_VECT_C"] = "NHWC",
    filter_format: Literal["HWIO", "OIHW", "OIHW_VECT_I"] = "HWIO",
    dilations: Sequence[int] = (1, 1, 1, 1),
    use_cudnn_on_gpu: bool = True,
    fused_ops: Sequence[str] = (),
    epsilon: float = 0.0001,
    leakyrelu_alpha: float = 0.2,
    convolver: Convolver,
) -> Array:
    if data_format == "NCHW_VECT_C" or filter_format != "HWIO" or host_args:
        raise UnimplementedError.because(
            f"data_format {data_format}, filter_format {filter_format} and num_host_args "
            f"{len(host_args)} describe a quantised GPU convolution"
        )
    require(num_args == len(args), f"num_args is {num_args}, but there are {len(args)} arguments")
    layout = Layout.named(data_format)
    y = Convolution(convolver, layout, strides, padding, explicit_paddings, dilations).apply(x, w)
    return _finish(y, args, fused_ops, epsilon, leakyrelu_alpha, data_format)


@op(
    "_FusedDepthwiseConv2dNative(input: T, filter: T, args: num_args*T) -> output: T",
    fixed={"convolver": PLAIN},
    T=FLOAT,
)
def fused_depthwise_conv2d(
    x: Array,
    w: Array,
    args: Sequence[Array],
    *,
    strides: Sequence[int],
    padding: Padding,
    data_format: Format2D = "NHWC",
    dilations: Sequence[int] = (1, 1, 1, 1),
    fused_ops: Sequence[str] = (),
    epsilon: float = 0.0001,
    leakyrelu_alpha: float = 0.2,
    convolver: Convolver,
) -> Array:
    layout = Layout.named(data_format)
    y = Convolution(convolver, layout, strides, padding, (), dilations, depthwise=True).apply(x, w)
    return _finish(y, args, fused_ops, epsilon, leakyrelu_alpha, data_format)


@op(
    "FusedPadConv2D(input: T, paddings: static int32, filter: T) -> output: T",
    fixed={"convolver": PLAIN},
    T=FLOAT,
)
def fused_pad_conv2d(
    x: Array,
    paddings: np.ndarray,
    w: Array,
    *,
    mode: Literal["REFLECT", "SYMMETRIC"],
    strides: Sequence[int],
    padding: Padding,
    convolver: Convolver,
) -> Array:
    """Mirrors the edges of images, and then convolves them."""
    require_rank(x, 4, "input")
    require_shape(paddings, (4, 2), "paddings")
    require(not paddings[[0, 3]].any(), "the batch and channel dimensions cannot be padded")
    limits = np.array(x.shape)[:, None] - (mode == "REFLECT")
    require(
        ((paddings >= 0) & (paddings <= limits)).all(),
        f"paddings {paddings.tolist()} cannot be mirrored from shape {list(x.shape)}",
    )
    padded = jnp.pad(x, paddings, mode.lower())
    require_rank(w, 4, "filter")
    geometry = Layout(4).geometry(padded.shape, w.shape[:2], strides, padding)
    counts = geometry.output_sizes(padded.shape[1:3], w.shape[:2])
    # Unlike Conv2D, this op shares the rows and columns that a stride leaves over between the ends.
    top, left = (
        max(size - (count - 1) * stride - width - (padding == "VALID"), 0) // 2
        for size, count, stride, width in zip(padded.shape[1:], counts, geometry.strides, w.shape)
    )
    return Convolution(convolver, Layout(4), strides, padding).apply(padded[:, top:, left:], w)


@op(
    "FusedResizeAndPadConv2D(input: T, size: static int32, paddings: static int32, filter: T)"
    " -> output: T",
    fixed={"convolver": PLAIN},
    T=FLOAT - types(dt.bfloat16),
)
def fused_resize_and_pad_conv2d(
    x: Array,
    size: np.ndarray,
    paddings: np.ndarray,
    w: Array,
    *,
    resize_align_corners: bool = False,
    mode: Literal["REFLECT", "SYMMETRIC"],
    strides: Sequence[int],
    padding: Padding,
    convolver: Convolver,
) -> Array:
    """Resizes images bilinearly, mirrors their edges, and then convolves them."""
    if x.dtype == np.float64:
        raise UnimplementedError.because("FusedResizeAndPadConv2D does not support float64")
    resized = resize_bilinear(x, size, align_corners=resize_align_corners).astype(x.dtype)
    return fused_pad_conv2d(
        resized, paddings, w, mode=mode, strides=strides, padding=padding, convolver=convolver
    )
