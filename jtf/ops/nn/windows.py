"""Sliding windows over channels-last arrays, as convolution, pooling and patch ops share them."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.core.errors import UnimplementedError
from jtf.ops.declare import Array, require

Shape = tuple[int, ...]
Padding = Literal["SAME", "VALID"]
PaddingOrExplicit = Literal["SAME", "VALID", "EXPLICIT"]
Format2D = Literal["NHWC", "NCHW"]
Format3D = Literal["NDHWC", "NCDHW"]


def only_format_2d(body: Callable[..., Any]) -> Callable[..., Any]:
    """The same body, for a version of its op whose `data_format` is only NHWC or NCHW."""
    signature = inspect.signature(body)
    parameters = dict(signature.parameters)
    parameters["data_format"] = parameters["data_format"].replace(annotation=Format2D)
    narrower: Any = functools.wraps(body)(lambda *inputs, **attrs: body(*inputs, **attrs))
    narrower.__signature__ = signature.replace(parameters=list(parameters.values()))
    return narrower


@dataclass(frozen=True)
class Geometry:
    """How a window moves. Each tuple has one item for each spatial dimension."""

    strides: Shape
    dilations: Shape
    padding: tuple[tuple[int, int], ...]
    """Elements added before and after. Never negative; a stride may leave the last few unused."""
    groups: int = 1

    def output_sizes(self, sizes: Sequence[int], window: Sequence[int]) -> Shape:
        """How many positions the window takes along each spatial dimension."""
        counts = []
        for size, width, stride, dilation, padding in zip(
            sizes, window, self.strides, self.dilations, self.padding
        ):
            reach = _reach(width, dilation)
            room = size + sum(padding) - reach + stride
            require(
                room > -stride,
                f"a window of {reach} elements does not fit a dimension of size {size}",
                "use a larger input, a smaller window or SAME padding",
            )
            counts.append(max(room, 0) // stride)
        return tuple(counts)

    def output_shape(self, shape: Shape, window: Sequence[int], channels: int) -> Shape:
        return (shape[0], *self.output_sizes(shape[1:-1], window), channels)


def _reach(width: int, dilation: int) -> int:
    return (width - 1) * dilation + 1


def _same_padding(size: int, reach: int, stride: int) -> tuple[int, int]:
    total = max((-(-size // stride) - 1) * stride + reach - size, 0)
    if size == 0:
        total = reach - 1
    return total // 2, total - total // 2


@dataclass(frozen=True)
class Layout:
    """Where the channels are in an op's arrays and in its per-dimension attributes."""

    rank: int
    channels_first: bool = False

    @classmethod
    def named(cls, data_format: str) -> "Layout":
        return cls(len(data_format), data_format.startswith("NC"))

    def reorder(self, items: Sequence[Any], name: str) -> tuple[Any, ...]:
        """One item for each dimension, in channels-last order."""
        require(len(items) == self.rank, f"{name} must have {self.rank} items, not {len(items)}")
        return (items[0], *items[2:], items[1]) if self.channels_first else tuple(items)

    def spatial(self, items: Sequence[int], name: str) -> Shape:
        """The spatial items of an attribute that must be 1 for the batch and the channels."""
        batch, *spatial, channels = self.reorder(items, name)
        require(min(items) > 0, f"{name} must be positive, but is {list(items)}")
        if batch != 1 or channels != 1:
            raise UnimplementedError.because(
                f"{name} must be 1 in the batch and channel dimensions, but is {list(items)}",
                "reshape so that those become spatial dimensions",
            )
        return tuple(spatial)

    def to_channels_last(self, x: Array, name: str) -> Array:
        require(
            x.ndim == self.rank, f"{name} must have rank {self.rank}, but has shape {list(x.shape)}"
        )
        return jnp.moveaxis(x, 1, -1) if self.channels_first else x

    def from_channels_last(self, x: Array) -> Array:
        return jnp.moveaxis(x, -1, 1) if self.channels_first else x

    def geometry(
        self,
        shape: Shape,
        window: Sequence[int],
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        dilations: Sequence[int] | None = None,
        groups: int = 1,
    ) -> Geometry:
        """Validates an op's attributes, for a channels-last `shape` and a spatial `window`."""
        steps = self.spatial(strides, "strides")
        gaps = self.spatial((1,) * self.rank if dilations is None else dilations, "dilations")
        if padding == "EXPLICIT":
            return Geometry(steps, gaps, self._explicit(explicit_paddings), groups)
        require(not explicit_paddings, f"explicit_paddings must be empty with {padding} padding")
        pairs = tuple(
            _same_padding(size, _reach(width, gap), step) if padding == "SAME" else (0, 0)
            for size, width, gap, step in zip(shape[1:-1], window, gaps, steps)
        )
        return Geometry(steps, gaps, pairs, groups)

    def _explicit(self, amounts: Sequence[int]) -> tuple[tuple[int, int], ...]:
        require(
            len(amounts) == 2 * self.rank and min(amounts) >= 0,
            f"explicit_paddings must be {2 * self.rank} non-negative numbers, not {list(amounts)}",
        )
        pairs = list(zip(amounts[::2], amounts[1::2]))
        batch, *spatial, channels = self.reorder(pairs, "explicit_paddings")
        require(batch == channels == (0, 0), "the batch and channel dimensions cannot be padded")
        return tuple(spatial)


def lowest(dtype: np.dtype) -> np.ndarray:
    """The identity of `max`."""
    return np.array(np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf, dtype)


def patches(x: Array, window: Shape, geometry: Geometry, fill: Any = 0) -> Array:
    """The elements under each window, as [batch, *positions, taps, channels]."""
    counts = geometry.output_sizes(x.shape[1:-1], window)
    shape = (x.shape[0], *counts, math.prod(window), x.shape[-1])
    if 0 in shape:
        return jnp.zeros(shape, x.dtype)
    x = lax.pad(x, np.array(fill, x.dtype), [(*p, 0) for p in ((0, 0), *geometry.padding, (0, 0))])
    rank = len(window)
    for axis in range(rank, 0, -1):
        count, width = counts[axis - 1], window[axis - 1]
        stride, dilation = geometry.strides[axis - 1], geometry.dilations[axis - 1]
        # Whichever of taps and positions is fewer gets unrolled, which keeps the program small.
        if width <= count:
            taps = [_every(x, axis, tap * dilation, count, stride) for tap in range(width)]
            x = jnp.stack(taps, rank + 1)
        else:
            places = [_every(x, axis, place * stride, width, dilation) for place in range(count)]
            x = jnp.moveaxis(jnp.stack(places, axis), axis + 1, rank + 1)
    return x.reshape(shape)


def _every(x: Array, axis: int, start: int, count: int, step: int) -> Array:
    return lax.slice_in_dim(x, start, start + _reach(count, step), step, axis)


def add_patches(values: Array, shape: Shape, window: Shape, geometry: Geometry) -> Array:
    """The transpose of `patches`: adds each tap to the element of `shape` that it came from."""
    if values.size == 0:
        return jnp.zeros(shape, values.dtype)
    like = jax.ShapeDtypeStruct(shape, values.dtype)
    return jax.linear_transpose(lambda x: patches(x, window, geometry), like)(values)[0]


def tap_sources(sizes: Shape, window: Shape, geometry: Geometry) -> np.ndarray:
    """Each tap's row-major place among the spatial `sizes`, or -1 in padding.

    The shape is [*positions, taps, 1], which broadcasts against `patches`.
    """
    counts = geometry.output_sizes(sizes, window)
    grids = np.indices((*counts, *window), np.int32, sparse=True)
    flat, inside = np.zeros((), np.int32), np.ones((), bool)
    for axis, size in enumerate(sizes):
        start = grids[axis] * geometry.strides[axis] - geometry.padding[axis][0]
        place = start + grids[len(sizes) + axis] * geometry.dilations[axis]
        flat, inside = flat * size + place, inside & (place >= 0) & (place < size)
    return np.where(inside, flat, -1).reshape(*counts, math.prod(window), 1)


def tap_mask(chosen: Array, taps: int) -> Array:
    """From a tap number for each output element to a mask in the shape of `patches`."""
    return chosen[..., None, :] == np.arange(taps, dtype=np.int32)[:, None]
