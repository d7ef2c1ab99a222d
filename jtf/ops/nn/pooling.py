"""Max and average pooling in two and three dimensions, and the ops that give their gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.common import require_shape, shape_from, widened
from jtf.ops.declare import (
    FLOAT,
    HALF,
    REAL,
    Array,
    Types,
    dt,
    op,
    require,
    types,
)
from jtf.ops.nn.pooler import PLAIN, Pooler, add_at_places, at_taps, pick, winning_taps
from jtf.ops.nn.windows import (
    Format2D,
    Format3D,
    Geometry,
    Layout,
    Padding,
    PaddingOrExplicit,
    Shape,
    add_patches,
    only_format_2d,
    patches,
    tap_sources,
)

_TIE_DISTANCE = 1e-5
"""In three dimensions, every element this close to its window's maximum gets the whole gradient."""


@dataclass(frozen=True)
class Pooling:
    """A node's attributes. The methods validate its inputs and hand them to the pooler."""

    pooler: Pooler
    layout: Layout
    ksize: Sequence[int]
    strides: Sequence[int]
    padding: str
    explicit_paddings: Sequence[int] = ()

    def plan(self, shape: Shape) -> tuple[Shape, Geometry, Shape]:
        """The window, its geometry and the output's shape, for a channels-last input."""
        window = self.layout.spatial(self.ksize, "ksize")
        geometry = self.layout.geometry(
            shape, window, self.strides, self.padding, self.explicit_paddings
        )
        require(
            all(max(pair) < width for pair, width in zip(geometry.padding, window)),
            f"padding {list(geometry.padding)} must be smaller than the window {list(window)}",
        )
        return window, geometry, geometry.output_shape(shape, window, shape[-1])

    def max(self, x: Array) -> Array:
        x = self.layout.to_channels_last(x, "input")
        if self.layout.rank == 4 and self.layout.reorder(self.ksize, "ksize")[-1] > 1:
            return self.layout.from_channels_last(self._max_across_channels(x))
        window, geometry, shape = self.plan(x.shape)
        y = jnp.zeros(shape, x.dtype) if 0 in shape else _max(x, self.pooler, window, geometry)
        return self.layout.from_channels_last(y)

    def _max_across_channels(self, x: Array) -> Array:
        *others, depth = self.layout.reorder(self.ksize, "ksize")
        strides = self.layout.reorder(self.strides, "strides")
        if others != [1, 1, 1] or strides != (1, 1, 1, depth) or x.shape[-1] % depth:
            raise UnimplementedError.because(
                f"ksize {list(self.ksize)} pools across channels, so it must equal strides, "
                f"divide the {x.shape[-1]} channels and be 1 elsewhere"
            )
        shape = (*x.shape[:-1], x.shape[-1] // depth)
        if x.size == 0:
            return jnp.zeros(shape, x.dtype)
        geometry = Geometry((1, 1), (1, 1), ((0, 0), (0, 0)))
        return _max(x.reshape(1, -1, depth, 1), self.pooler, (1, depth), geometry).reshape(shape)

    def average(self, x: Array) -> Array:
        x = self.layout.to_channels_last(x, "input")
        window, geometry, shape = self.plan(x.shape)
        if 0 in shape:
            return self.layout.from_channels_last(jnp.zeros(shape, x.dtype))
        total = self.pooler.sum(widened(x), window, geometry)
        y = total / _window_counts(x.shape, window, geometry).astype(total.dtype)
        return self.layout.from_channels_last(y.astype(x.dtype))

    def average_gradient(self, input_shape: np.ndarray, dy: Array) -> Array:
        shape = self.layout.reorder(shape_from(input_shape), "orig_input_shape")
        dy = self.layout.to_channels_last(dy, "grad")
        if 0 in shape or dy.size == 0:
            require(
                self.layout.rank == 4 or (shape[0], shape[-1]) == (dy.shape[0], dy.shape[-1]),
                "grad must have the batch and the channels of orig_input_shape",
            )
            return self.layout.from_channels_last(jnp.zeros(shape, dy.dtype))
        window, geometry, output_shape = self.plan(shape)
        require_shape(dy, output_shape, "grad (with channels last)")
        wide = widened(dy)
        shares = wide / _window_counts(shape, window, geometry).astype(wide.dtype)
        dx = self.pooler.sum_gradient(shares, shape, window, geometry)
        return self.layout.from_channels_last(dx.astype(dy.dtype))

    def max_gradient(self, x: Array, y: Array, dy: Array) -> Array:
        x, y, dy, window, geometry = self._gradient_inputs(x, y, dy)
        require_shape(dy, y.shape, "grad (with channels last)")
        if dy.size == 0:
            dx = jnp.zeros(x.shape, dy.dtype)
        elif dy.dtype.kind in "iu":
            sources = tap_sources(x.shape[1:-1], window, geometry)
            dx = add_at_places(dy, pick(sources, winning_taps(x, window, geometry)), x.shape)
        elif len(window) == 2:
            dx = self.pooler.max_gradient(x, widened(dy), window, geometry)
        else:
            shares = jnp.where(_near_max(x, y, window, geometry), widened(dy)[..., None, :], 0)
            dx = add_patches(shares, x.shape, window, geometry)
        return self.layout.from_channels_last(dx.astype(dy.dtype))

    def max_second_gradient(self, x: Array, y: Array, grad: Array) -> Array:
        """Reads `grad` at the first element of each window that equals the window's output."""
        x, y, grad, window, geometry = self._gradient_inputs(x, y, grad)
        require_shape(grad, x.shape, "grad (with channels last)")
        inside = tap_sources(x.shape[1:-1], window, geometry) >= 0
        equal = (patches(x, window, geometry) == y[..., None, :]) & inside
        taps = jnp.where(equal.any(-2), equal.argmax(-2), -1)
        return self.layout.from_channels_last(at_taps(grad, taps, window, geometry))

    def _gradient_inputs(
        self, x: Array, y: Array, grad: Array
    ) -> tuple[Array, Array, Array, Shape, Geometry]:
        x = self.layout.to_channels_last(x, "orig_input")
        y = self.layout.to_channels_last(y, "orig_output")
        window, geometry, shape = self.plan(x.shape)
        require_shape(y, shape, "orig_output (with channels last)")
        return x, y, self.layout.to_channels_last(grad, "grad"), window, geometry


def _window_counts(shape: Shape, window: Shape, geometry: Geometry) -> np.ndarray:
    """How many elements of each window are not padding, in a shape that broadcasts."""
    counts = []
    for axis, positions in enumerate(geometry.output_sizes(shape[1:-1], window)):
        starts = np.arange(positions) * geometry.strides[axis] - geometry.padding[axis][0]
        inside = np.minimum(starts + window[axis], shape[axis + 1]) - np.maximum(starts, 0)
        counts.append(inside if any(geometry.padding[axis]) else inside[:1])
    return reduce(np.multiply.outer, counts)[None, ..., None]


def _near_max(x: Array, y: Array, window: Shape, geometry: Geometry) -> Array:
    return abs(patches(x, window, geometry, np.nan) - y[..., None, :]) < _TIE_DISTANCE


@partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3))
def _max(x: Array, pooler: Pooler, window: Shape, geometry: Geometry) -> Array:
    return pooler.max(x, window, geometry)


@_max.defjvp
def _max_jvp(
    pooler: Pooler, window: Shape, geometry: Geometry, primals: Any, tangents: Any
) -> tuple[Array, Array]:
    (x,), (dx,) = primals, tangents
    y = _max(x, pooler, window, geometry)
    if len(window) == 2:
        return y, at_taps(dx, winning_taps(x, window, geometry), window, geometry)
    return y, jnp.where(_near_max(x, y, window, geometry), patches(dx, window, geometry), 0).sum(-2)


def pooling_2d(
    *inputs: Array,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: Padding,
    data_format: Format2D = "NHWC",
    method: Callable[..., Array],
    pooler: Pooler,
) -> Array:
    """Pools two spatial dimensions, or gives a gradient of that."""
    return method(Pooling(pooler, Layout.named(data_format), ksize, strides, padding), *inputs)


def pooling_3d(
    *inputs: Array,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: Padding,
    data_format: Format3D = "NDHWC",
    method: Callable[..., Array],
    pooler: Pooler,
) -> Array:
    """Pools three spatial dimensions, or gives a gradient of that."""
    return method(Pooling(pooler, Layout.named(data_format), ksize, strides, padding), *inputs)


def padded_pooling(
    *inputs: Array,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: PaddingOrExplicit,
    explicit_paddings: Sequence[int] = (),
    data_format: Literal["NHWC", "NCHW", "NCHW_VECT_C"] = "NHWC",
    method: Callable[..., Array],
    pooler: Pooler,
) -> Array:
    """Max pooling of two spatial dimensions, or its gradient, with any padding."""
    layout = _plain_layout(data_format)
    return method(Pooling(pooler, layout, ksize, strides, padding, explicit_paddings), *inputs)


def pooling_with_window_inputs(
    *inputs: Array,
    padding: Padding,
    data_format: Literal["NHWC", "NCHW", "NCHW_VECT_C"] = "NHWC",
    method: Callable[..., Array],
    pooler: Pooler,
) -> Array:
    """Max pooling of two spatial dimensions, or a gradient, whose last inputs give the window."""
    *arrays, ksize, strides = inputs
    window = shape_from(ksize, "ksize"), shape_from(strides, "strides")
    return method(Pooling(pooler, _plain_layout(data_format), *window, padding), *arrays)


def _plain_layout(data_format: str) -> Layout:
    if data_format == "NCHW_VECT_C":
        raise UnimplementedError.because("data_format NCHW_VECT_C is not supported", "use NHWC")
    return Layout.named(data_format)


def _declare(call: str, body: Callable[..., Array], method: Any, **typed: Types) -> None:
    declared: dict[str, Any] = typed
    op(f"{call} -> output: T", fixed={"method": method, "pooler": PLAIN}, **declared)(body)


_POOLED = (REAL - types(dt.uint32, dt.uint64) | types(dt.qint8)).default(dt.float32)
_REAL = REAL.default(dt.float32)
_SINGLE = HALF | types(dt.float32)
_SEEN = "orig_input: T, orig_output: T, grad: T"
_WINDOW = "ksize: static int32, strides: static int32"
_SHAPE = "orig_input_shape: static int32, grad: T"
_GRADIENT_V2 = only_format_2d(pooling_with_window_inputs)
_FIRST, _SECOND = Pooling.max_gradient, Pooling.max_second_gradient

_declare("AvgPool(value: T)", pooling_2d, Pooling.average, T=FLOAT)
_declare("AvgPool3D(input: T)", pooling_3d, Pooling.average, T=FLOAT)
_declare(f"AvgPoolGrad({_SHAPE})", pooling_2d, Pooling.average_gradient, T=FLOAT)
_declare(f"AvgPool3DGrad({_SHAPE})", pooling_3d, Pooling.average_gradient, T=FLOAT)
_declare("MaxPool(input: T)", padded_pooling, Pooling.max, T=_POOLED)
_declare(f"MaxPoolV2(input: T, {_WINDOW})", pooling_with_window_inputs, Pooling.max, T=_POOLED)
_declare("MaxPool3D(input: T)", pooling_3d, Pooling.max, T=_SINGLE)
_declare(f"MaxPoolGrad({_SEEN})", only_format_2d(padded_pooling), _FIRST, T=_REAL)
_declare(f"MaxPoolGradV2({_SEEN}, {_WINDOW})", _GRADIENT_V2, _FIRST, T=_REAL)
_declare(
    "MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T)",
    pooling_3d,
    _FIRST,
    T=_SINGLE.default(dt.float32),
    TInput=_SINGLE.default(dt.float32),
)
_declare(f"MaxPoolGradGrad({_SEEN})", pooling_2d, _SECOND, T=REAL)
_declare(f"MaxPoolGradGradV2({_SEEN}, {_WINDOW})", _GRADIENT_V2, _SECOND, T=REAL)
_declare(f"MaxPool3DGradGrad({_SEEN})", pooling_3d, _SECOND, T=REAL)
