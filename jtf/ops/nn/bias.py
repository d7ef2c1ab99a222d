"""Adding a bias to each channel."""

from jtf.ops.common import require_rank, widened
from jtf.ops.declare import (
    NUMERIC,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.nn.windows import Format2D


def channel_axis(x: Array, data_format: str) -> int:
    require(x.ndim >= 2, f"the input must have rank 2 or more, but has shape {list(x.shape)}")
    return 1 if data_format.startswith("NC") else x.ndim - 1


def along_channels(vector: Array, x: Array, axis: int, name: str) -> Array:
    """A vector with an item for each channel, shaped to broadcast against `x`."""
    require_rank(vector, 1, name)
    require(
        len(vector) == x.shape[axis],
        f"{name} has {len(vector)} items, but the input has {x.shape[axis]} channels",
    )
    return vector.reshape(len(vector), *(1,) * (x.ndim - 1 - axis))


def other_axes(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(x.ndim) if other != axis)


@op("BiasAdd(value: T, bias: T) -> output: T", runs=PORTABLE, T=NUMERIC)
@op(
    "BiasAddV1(value: T, bias: T) -> output: T",
    runs=PORTABLE,
    fixed={"data_format": "NHWC"},
    T=NUMERIC,
)
def bias_add(x: Array, bias: Array, *, data_format: Format2D = "NHWC") -> Array:
    return x + along_channels(bias, x, channel_axis(x, data_format), "bias")


@op("BiasAddGrad(out_backprop: T) -> output: T", runs=PORTABLE, T=NUMERIC)
def bias_add_grad(grad: Array, *, data_format: Format2D = "NHWC") -> Array:
    axes = other_axes(grad, channel_axis(grad, data_format))
    return xp.sum(widened(grad), axis=axes).astype(grad.dtype)


@gradient("BiasAdd", "BiasAddV1")
def bias_add_gradient(applied: Applied, grad: Operand) -> Gradients:
    data_format = applied.attrs.get("data_format", "NHWC")
    return grad, raw.BiasAddGrad(grad, data_format=data_format) if applied.needs[1] else None


@gradient("BiasAddGrad")
def bias_add_second_gradient(applied: Applied, grad: Operand) -> Gradients:
    zeros = raw.ZerosLike(applied.inputs[0])
    return [raw.BiasAdd(zeros, grad, data_format=applied.attrs["data_format"])]
