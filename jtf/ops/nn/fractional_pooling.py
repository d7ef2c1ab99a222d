"""Pooling by a ratio that is not a whole number, over cells whose borders are drawn at random."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.core.errors import UnimplementedError
from jtf.ops.common import require_rank, require_shape, shape_from
from jtf.ops.declare import (
    INDEX,
    Applied,
    Array,
    Effect,
    Gradients,
    Operand,
    check,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
)
from jtf.ops.nn.pooler import add_at_places, first_maximum, pick, smallest_finite
from jtf.ops.nn.windows import Shape
from jtf.ops.random.philox import first_words, seeded_state, skipped, unit_double
from jtf.ops.random.streams import Stream, own_stream

_TYPES = INDEX | types(dt.float32, dt.float64)
_BORDERS = "row_pooling_sequence: int64, col_pooling_sequence: int64"


def _shuffled_borders(state: Array, size: int, count: int) -> tuple[Array, int]:
    """Borders of `count` cells whose widths are shuffled, and the Philox blocks that took."""
    words = first_words(state, count).astype(jnp.int64)

    def swap(index: Array, widths: Array) -> Array:
        other = index + words[index] % (count - index)
        return widths.at[index].set(widths[other]).at[other].set(widths[index])

    widths = size // count + (jnp.arange(count) < size % count).astype(jnp.int64)
    widths = lax.fori_loop(0, count - 1, swap, widths)
    return jnp.pad(jnp.cumsum(widths), (1, 0)), -(-count // 4)


def _regular_borders(state: Array, size: int, count: int) -> tuple[Array, int]:
    """Evenly spaced borders at one random offset (Graham's "pseudorandom" sequence)."""
    ratio, narrow = size / count, size // count
    # The offset is bounded so that the first and last cells are `narrow` or one more wide.
    bound = min((narrow + 2) / ratio - 1, (size + 1 - narrow) / ratio - (count - 1))
    offset = unit_double(*first_words(state, 2)) * bound
    inner = jnp.ceil(ratio * (np.arange(1, count) + offset)).astype(jnp.int64) - 1
    return jnp.pad(inner, 1, constant_values=(0, size)), 1


class Cells(NamedTuple):
    """Every cell's elements, as [rows, columns, taps, 1]. A narrow cell repeats its last ones."""

    places: Array
    is_new: Array
    """False for the repeats."""

    @classmethod
    def between(cls, shape: Shape, borders: Sequence[Array], overlapping: bool) -> "Cells":
        (rows, new_rows), (columns, new_columns) = (
            _members(each, size, overlapping) for each, size in zip(borders, shape[1:3])
        )
        places = rows[:, None, :, None] * shape[2] + columns[None, :, None, :]
        is_new = new_rows[:, None, :, None] & new_columns[None, :, None, :]
        flat = (*places.shape[:2], places.shape[2] * places.shape[3], 1)
        return cls(places.reshape(flat), is_new.reshape(flat))

    def read(self, x: Array) -> Array:
        batch, height, width, channels = x.shape
        return x.reshape(batch, height * width, channels)[:, self.places[..., 0]]

    def winners(self, x: Array) -> Array:
        return first_maximum(self.read(x), np.zeros(1, np.int32))


def _members(borders: Array, size: int, overlapping: bool) -> tuple[Array, Array]:
    width = -(-size // max(len(borders) - 1, 1)) + 1 + overlapping
    first, last = borders[:-1, None], jnp.minimum(borders[1:, None] - (not overlapping), size - 1)
    check(
        (first >= 0) & (first <= last),
        f"a cell that starts at {{}} is not inside [0, {size})",
        first,
    )
    check(
        last - first < width,
        "a pooling sequence has cells that differ widely in size",
        error=UnimplementedError,
        remedy="pass the sequences that the forward op returned",
    )
    members = first + jnp.arange(width)
    return jnp.minimum(members, last), members <= last


def _cell_maximum(x: Array, cells: Cells) -> Array:
    floor = smallest_finite(x.dtype)
    x = jnp.where(x > floor, x, floor)
    return pick(cells.read(x), cells.winners(x))


def _cell_average(x: Array, cells: Cells) -> Array:
    totals = jnp.where(cells.is_new, cells.read(x), 0).sum(-2, dtype=x.dtype)
    return lax.div(totals, jnp.broadcast_to(cells.is_new.sum(-2, dtype=x.dtype), totals.shape))


def fractional_pool(
    x: Array,
    *,
    pooling_ratio: Sequence[float],
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: int = 0,
    seed2: int = 0,
    reduce: Callable[[Array, Cells], Array],
    own: Stream,
) -> tuple[Array, Array, Array]:
    """Pools each cell, and gives the borders of the rows and of the columns."""
    require_rank(x, 4, "value")
    require(
        len(pooling_ratio) == 4 and all(1 <= r <= size for r, size in zip(pooling_ratio, x.shape)),
        f"pooling_ratio {list(pooling_ratio)} must lie between 1 and the shape {list(x.shape)}",
    )
    if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
        raise UnimplementedError.because("pooling_ratio must be 1 for the batch and the channels")
    require(deterministic or seed == seed2 == 0, "seed and seed2 must be 0 unless deterministic")
    if seed or seed2:
        state = seeded_state(seed, seed2)
    else:
        state = context().read(own) if deterministic else own.reserve(x.shape[1] + x.shape[2])
    draw, borders = _regular_borders if pseudo_random else _shuffled_borders, []
    for size, ratio in zip(x.shape[1:3], pooling_ratio[1:3]):
        drawn, used = draw(state, size, int(np.float32(size) / np.float32(ratio)))
        borders.append(drawn)
        state = skipped(state, used)
    return reduce(x, Cells.between(x.shape, borders, overlapping)), borders[0], borders[1]


for _name, _reduce in {"Max": _cell_maximum, "Avg": _cell_average}.items():
    op(
        f"Fractional{_name}Pool(value: T) -> output: T, {_BORDERS}",
        effects=Effect.RANDOM,
        owns=own_stream,
        fixed={"reduce": _reduce},
        T=_TYPES,
    )(fractional_pool)


def _cells_of_gradient(shape: Shape, dy: Array, borders: Sequence[Array], overlap: bool) -> Cells:
    require(len(shape) == 4, f"the original input must have rank 4, not shape {list(shape)}")
    for each in borders:
        require_rank(each, 1, "a pooling sequence")
    require_shape(dy, (shape[0], *(len(each) - 1 for each in borders), shape[3]), "out_backprop")
    return Cells.between(shape, borders, overlap)


@op(
    f"FractionalMaxPoolGrad(orig_input: T, orig_output: T, out_backprop: T, {_BORDERS})"
    " -> output: T",
    T=_TYPES,
)
def fractional_max_pool_grad(
    x: Array, y: Array, dy: Array, *borders: Array, overlapping: bool = False
) -> Array:
    cells = _cells_of_gradient(x.shape, dy, borders, overlapping)
    require_shape(y, dy.shape, "orig_output")
    require(x.size and y.size, "orig_input and orig_output must not be empty")
    winners = cells.winners(x)
    check(pick(cells.read(x), winners) == y, "orig_output has {}, which is not a cell's maximum", y)
    return add_at_places(dy, pick(cells.places, winners), x.shape)


@op(
    f"FractionalAvgPoolGrad(orig_input_tensor_shape: static int64, out_backprop: T, {_BORDERS})"
    " -> output: T",
    T=_TYPES,
)
def fractional_avg_pool_grad(
    input_shape: np.ndarray, dy: Array, *borders: Array, overlapping: bool = False
) -> Array:
    shape = shape_from(input_shape, "orig_input_tensor_shape")
    cells = _cells_of_gradient(shape, dy, borders, overlapping)
    wide = dy if dy.dtype.kind == "f" else dy.astype(jnp.float64)
    shares = wide / cells.is_new.sum(-2, dtype=wide.dtype)
    spread = jnp.where(cells.is_new, shares[..., None, :], 0)
    places = jnp.broadcast_to(cells.places, spread.shape)
    return add_at_places(spread, places, shape).astype(dy.dtype)


@gradient("FractionalMaxPool", "FractionalAvgPool")
def fractional_pool_gradient(applied: Applied, grad: Operand, *_: Operand) -> Gradients:
    (x,), (y, *borders) = applied.inputs, applied.outputs
    seen = (x, y) if applied.op == "FractionalMaxPool" else (raw.Shape(x, out_type=dt.int64),)
    backward = getattr(raw, f"{applied.op}Grad")
    return [backward(*seen, grad, *borders, overlapping=applied.attrs["overlapping"])]
