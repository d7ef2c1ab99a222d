"""The part of a tensor that a slice selects, and how to read and replace it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from jtf.ops.common import zeros
from jtf.ops.declare import Array, check, context, is_known, require, value_of, xp
from jtf.ops.portable import flipped


class Masks(NamedTuple):
    """StridedSlice's attributes: bit `i` of each describes item `i` of the subscript."""

    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink_axis: int


class Window(NamedTuple):
    ranges: list[range]
    """The positions taken along each axis."""
    offsets: dict[int, Array]
    """Traced starts, by axis. The ranges of those axes count from zero in steps of one."""
    shape: list[int]
    """The shape of the result, without the shrunk axes and with the new ones."""

    def read(self, x: Array) -> Array:
        """For compiled code. NumPy takes a subscript."""
        if 0 in self.shape:
            return xp.zeros(self.shape, x.dtype)
        for axis, offset in self.offsets.items():
            size = len(self.ranges[axis])
            x = lax.dynamic_slice_in_dim(x, offset, size, axis, allow_negative_indices=False)
        rising = self._rising()
        starts, stops = [r[0] for r in rising], [r[-1] + 1 for r in rising]
        x = lax.slice(x, starts, stops, [r.step for r in rising])
        return flipped(x, self._falling_axes()).reshape(self.shape)

    def replace(self, x: Array, value: Array) -> Array:
        """A copy of `x` with `value`, which has the window's shape, in the window."""
        if 0 in self.shape:
            return x
        if not context().tracing:
            x = x.copy()
            x[self._subscript()] = value.reshape([len(r) for r in self.ranges])
            return x
        starts: list[Any] = [np.int64(r[0]) for r in self._rising()]
        for axis, offset in self.offsets.items():
            starts[axis] = offset.astype(np.int64)
        gaps = [(0, 0, r.step - 1) for r in self._rising()]
        block = self._padded(value, gaps)
        if block.size != value.size:
            chosen = self._padded(xp.ones(self.shape, bool), gaps)
            block = xp.where(chosen, block, lax.dynamic_slice(x, starts, block.shape))
        return lax.dynamic_update_slice(x, block, starts, allow_negative_indices=False)

    def among_zeros(self, shape: tuple[int, ...], value: Array) -> Array:
        """Zeros with `value` in the window."""
        if not context().tracing or self.offsets or 0 in self.shape:
            return self.replace(zeros(shape, value.dtype), value)
        margins = [(r[0], size - r[-1] - 1, r.step - 1) for r, size in zip(self._rising(), shape)]
        return self._padded(value, margins)

    def _subscript(self) -> tuple[Any, ...]:
        slices = [
            slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0)
            for r in self.ranges
        ]
        return (*slices, ...)

    def _rising(self) -> list[range]:
        return [r if r.step > 0 else r[::-1] for r in self.ranges]

    def _falling_axes(self) -> list[int]:
        return [axis for axis, r in enumerate(self.ranges) if r.step < 0]

    def _padded(self, value: Array, margins: list[tuple[int, int, int]]) -> Array:
        block = flipped(value.reshape([len(r) for r in self.ranges]), self._falling_axes())
        return lax.pad(block, xp.zeros((), value.dtype), margins)


_WHOLE_AXIS, _NEW_AXIS = -1, -2
_MOST_SUBSCRIPTS = 4096


def _items(count: int, rank: int, masks: Masks) -> Iterator[int]:
    """The items of a subscript by number, with its ellipsis spelled out."""
    require(masks.ellipsis & (masks.ellipsis - 1) == 0, "a slice may have only one ellipsis")
    used = (1 << count) - 1
    spare = rank - count + ((masks.ellipsis | masks.new_axis) & used).bit_count()
    if spare < 0:
        raise ValueError(f"Index out of range: the slice has too many indices for rank {rank}")
    for item in range(count):
        if masks.ellipsis >> item & 1:
            yield from [_WHOLE_AXIS] * spare
            spare = 0
        else:
            yield _NEW_AXIS if masks.new_axis >> item & 1 else item
    yield from [_WHOLE_AXIS] * spare


def _traced_index(begin: Array, item: int, size: int, axis: int) -> Array:
    index = begin[item]
    if context().is_within(begin, size) or context().is_within(index, size):
        return index
    index = index.astype(np.int64)
    message = f"slice index {{}} of dimension {axis} out of bounds"
    check((index >= -size) & (index < size), message, index)
    return xp.where(index < 0, index + size, index)


def strided_window(
    shape: tuple[int, ...], begin: Array, end: Array, strides: np.ndarray, masks: Masks
) -> Window:
    """Only the bounds that decide the result's shape need values; an index may stay traced."""
    require(
        strides.ndim == 1 and begin.shape == end.shape == strides.shape,
        "begin, end and strides must be vectors of one length",
    )
    steps = strides.tolist()
    window = Window([], {}, [])
    for item in _items(len(steps), len(shape), masks):
        if item == _NEW_AXIS:
            window.shape.append(1)
            continue
        axis = len(window.ranges)
        size = shape[axis]
        if item == _WHOLE_AXIS:
            positions = range(size)
        elif masks.shrink_axis >> item & 1:
            require(steps[item] > 0, "only stride 1 allowed on non-range indexing")
            index = int(begin[item]) if is_known(begin) else 0
            if not -size <= index < size:
                raise ValueError(f"slice index {index} of dimension {axis} out of bounds")
            if not is_known(begin):
                window.offsets[axis] = _traced_index(begin, item, size, axis)
            window.ranges.append(range(index % size, index % size + 1))
            continue
        else:
            require(steps[item] != 0, "strides must be non-zero")
            start = None if masks.begin >> item & 1 else int(value_of(begin)[item])
            stop = None if masks.end >> item & 1 else int(value_of(end)[item])
            positions = range(size)[start : stop : steps[item]]
        window.ranges.append(positions)
        window.shape.append(len(positions))
    return window


def box_window(shape: tuple[int, ...], begin: Array, size: np.ndarray) -> Window:
    """Slice's window. A size of -1 reaches the end of its axis."""
    require(
        begin.shape == size.shape == (len(shape),),
        f"begin and size must be vectors of length {len(shape)}",
    )
    sizes = size.tolist()
    if is_known(begin) or -1 in sizes:
        starts = value_of(begin).tolist()
        stops = [dim if n == -1 else start + n for start, n, dim in zip(starts, sizes, shape)]
        if not all(0 <= start <= stop <= dim for start, stop, dim in zip(starts, stops, shape)):
            raise ValueError(f"a slice of size {sizes} at {starts} leaves shape {list(shape)}")
        ranges = list(map(range, starts, stops))
        return Window(ranges, {}, [len(r) for r in ranges])
    room = np.array(shape, np.int64) - size
    require((size >= 0).all() and (room >= 0).all(), f"size {sizes} does not fit {list(shape)}")
    check((begin >= 0) & (begin <= room), "slice start {} is not in [0, {}]", begin, room)
    offsets = {axis: begin[axis] for axis in np.flatnonzero(room).tolist()}
    return Window(list(map(range, sizes)), offsets, sizes)


@lru_cache(maxsize=_MOST_SUBSCRIPTS)
def box_subscript(
    shape: tuple[int, ...], begin: tuple[int, ...], size: tuple[int, ...]
) -> tuple[Any, ...]:
    """A Slice as NumPy's subscript. Working it out takes much longer than slicing does."""
    return box_window(shape, np.array(begin), np.array(size))._subscript()


@lru_cache(maxsize=_MOST_SUBSCRIPTS)
def strided_subscript(
    shape: tuple[int, ...],
    begin: tuple[int, ...],
    end: tuple[int, ...],
    strides: tuple[int, ...],
    masks: tuple[int, int, int, int, int],
) -> tuple[Any, ...]:
    """As `box_subscript`, for a StridedSlice."""
    named = Masks(*masks)
    window = strided_window(shape, np.array(begin), np.array(end), np.array(strides), named)
    slices, subscript = iter(window._subscript()), []
    for item in _items(len(strides), len(shape), named):
        part = None if item == _NEW_AXIS else next(slices)
        subscript.append(
            part.start if part and item >= 0 and named.shrink_axis >> item & 1 else part
        )
    return (*subscript, ...)
