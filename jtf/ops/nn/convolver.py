"""The three primitives that every convolution op comes down to."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
from jax import lax

from jtf.ops.declare import Array
from jtf.ops.nn.windows import Geometry, Shape


@dataclass(frozen=True)
class Convolver:
    """One way to convolve. A device's tuned kernels are the same op bodies with another of these.

    Arrays are channels-last with two or three spatial dimensions, validated, never empty, and
    float32 or float64; `forward` also gets int32. A filter has the shape
    [*window, input channels / groups, output channels].
    """

    forward: Callable[[Array, Array, Geometry], Array]
    input_gradient: Callable[[Array, Array, Shape, Geometry], Array]
    filter_gradient: Callable[[Array, Array, Shape, Geometry], Array]


def forward(x: Array, w: Array, geometry: Geometry) -> Array:
    spatial = "DHW"[-len(geometry.strides) :]
    return lax.conv_general_dilated(
        x,
        w,
        geometry.strides,
        geometry.padding,
        rhs_dilation=geometry.dilations,
        dimension_numbers=(f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
        feature_group_count=geometry.groups,
    )


def input_gradient(dy: Array, w: Array, input_shape: Shape, geometry: Geometry) -> Array:
    like = jax.ShapeDtypeStruct(input_shape, dy.dtype)
    return jax.linear_transpose(lambda x: forward(x, w, geometry), like)(dy)[0]


def filter_gradient(x: Array, dy: Array, filter_shape: Shape, geometry: Geometry) -> Array:
    like = jax.ShapeDtypeStruct(filter_shape, dy.dtype)
    return jax.linear_transpose(lambda w: forward(x, w, geometry), like)(dy)[0]


PLAIN = Convolver(forward, input_gradient, filter_gradient)
