"""Ops that apply a computation to elements: maps, reductions and windows."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.core.context import Array, require
from jtf.xla.arrays import ArrayOps, Padding, Sizes, checked_padding
from jtf.xla.computation import Computation
from jtf.xla.recording import Op, array_shape, checked_dimensions, deferred, require_one_type
from jtf.xla.shapes import PRED, Shape


def require_signature(
    computation: Computation | None, parameters: Sequence[Shape], result: Shape | None = None
) -> Computation:
    require(isinstance(computation, Computation), f"{computation!r} is not a built computation")
    assert computation is not None
    require(
        computation.parameter_shapes == tuple(parameters)
        and result in (None, computation.result_shape),
        f"{computation} must take ({', '.join(map(str, parameters))})"
        + (f" and give {result}" if result else ""),
    )
    return computation


def _scalar_of(operand: Op, init_value: Op) -> Shape:
    require_one_type(operand, init_value)
    require(not init_value.shape.rank, f"the initial value is {init_value.shape}, not a scalar")
    return init_value.shape


def _monoid(reducer: Computation) -> tuple[Callable[..., Array], np.ndarray] | None:
    """A reducer that is one plain op, with its identity. JAX can differentiate those."""
    function, dtype = reducer.function, reducer.result_shape.dtype
    root = function.outputs[0].node
    if root.op != "_JaxCall" or set(root.inputs) != set(function.inputs) or dtype.is_complex:
        return None
    combine = getattr(root.attrs["f"].attrs["_jax"], "combines_with", None)
    identities: dict[Any, Any] = {lax.add: 0, lax.mul: 1}
    if dtype is PRED:
        identities = {lax.bitwise_or: False, lax.bitwise_and: True}
    elif dtype.is_floating:
        identities |= {lax.max: -np.inf, lax.min: np.inf}
    if combine is None or combine not in identities:
        return None
    return combine, np.array(identities[combine], dtype.numpy)


def _reducing(reducer: Computation, reduce: Callable[..., Array]) -> Callable[..., Array]:
    """The lowering for `reduce(x, init, combine)`."""
    if (monoid := _monoid(reducer)) is None:
        apply = reducer.on_scalars()
        return lambda x, init: reduce(x, init, apply)
    combine, identity = monoid

    def lowering(x: Array, init: Array) -> Array:
        result = reduce(x, identity, combine)
        if combine in (lax.max, lax.min):
            # XLA's vectorised maximum and minimum lose NaN in some versions.
            result = jnp.where(reduce(x != x, np.False_, lax.bitwise_or), np.nan, result)
        return combine(result, lax.broadcast(init, result.shape))

    return lowering


def _elementwise(apply: Callable[..., Array], *arrays: Array) -> Array:
    return jax.vmap(apply)(*map(jnp.ravel, arrays)).reshape(arrays[0].shape)


def _window(shape: Shape, sizes: Sizes, strides: Sizes, padding: Padding) -> tuple[Any, Any, Any]:
    sizes, strides, pads = tuple(sizes), tuple(strides), checked_padding(padding)
    require(
        len(sizes) == len(strides) == shape.rank and min((*sizes, *strides), default=1) > 0,
        f"a window needs a positive size and stride for each dimension of {shape}",
    )
    if isinstance(pads, str):
        pads = lax.padtype_to_pads(shape.dimensions, sizes, strides, pads)
    return sizes, strides, pads


class ReductionOps(ArrayOps):
    @deferred
    def map(self, operands: Sequence[Op], computation: Computation, dimensions: Sizes = ()) -> Op:
        """Applies a computation of scalars at each position. `dimensions` is empty or all."""
        shapes = [array_shape(operand) for operand in operands]
        require(len({s.dimensions for s in shapes}) == 1, f"the operands {shapes} need one size")
        require(list(dimensions) in ([], [*range(shapes[0].rank)]), "a map takes every dimension")
        result = require_signature(computation, [Shape(s.dtype) for s in shapes]).result_shape
        require(not (result.is_tuple or result.rank), f"{computation} must give a scalar")
        apply = computation.on_scalars()
        return self._lowered("map", lambda *xs: _elementwise(apply, *xs), *operands)

    @deferred
    def reduce(
        self, operand: Op, init_value: Op, computation: Computation, dimensions: Sizes
    ) -> Op:
        scalar = _scalar_of(operand, init_value)
        require_signature(computation, [scalar, scalar], scalar)
        axes = checked_dimensions(dimensions, operand.shape)
        lowering = _reducing(computation, lambda x, init, f: lax.reduce(x, init, f, axes))
        return self._lowered("reduce", lowering, operand, init_value)

    @deferred
    def reduce_all(self, operand: Op, init_value: Op, computation: Computation) -> Op:
        return self.reduce(operand, init_value, computation, range(array_shape(operand).rank))

    @deferred
    def any(self, predicates: Op) -> Op:
        """Whether any element is true. It is false for an empty operand."""
        require(array_shape(predicates).dtype is PRED, f"{predicates.shape} is not pred")
        return self._lowered("any", jnp.any, predicates)

    @deferred
    def reduce_window(
        self,
        operand: Op,
        init_value: Op,
        computation: Computation,
        window_dimensions: Sizes,
        window_strides: Sizes,
        padding: Padding,
    ) -> Op:
        scalar = _scalar_of(operand, init_value)
        require_signature(computation, [scalar, scalar], scalar)
        window = _window(operand.shape, window_dimensions, window_strides, padding)
        lowering = _reducing(computation, lambda x, init, f: lax.reduce_window(x, init, f, *window))
        return self._lowered("reduce_window", lowering, operand, init_value)

    reduce_window_with_general_padding = reduce_window

    @deferred
    def select_and_scatter(
        self,
        operand: Op,
        select: Computation,
        window_dimensions: Sizes,
        window_strides: Sizes,
        padding: Padding,
        source: Op,
        init_value: Op,
        scatter: Computation,
    ) -> Op:
        """Combines each element of `source` into the place that `select` picks in its window."""
        scalar = _scalar_of(operand, init_value)
        require_one_type(operand, source)
        keeps = require_signature(select, [scalar, scalar], Shape(PRED)).on_scalars()
        combine = require_signature(scatter, [scalar, scalar], scalar).on_scalars()
        window = _window(operand.shape, window_dimensions, window_strides, padding)

        def lowering(x: Array, values: Array, init: Array) -> Array:
            places = _selected_places(x, keeps, *window)
            require(
                places.shape == values.shape, f"the source must have sizes {list(places.shape)}"
            )
            return _scattered(jnp.full(x.shape, init), places.ravel(), values.ravel(), combine)

        return self._lowered("select_and_scatter", lowering, operand, source, init_value)

    select_and_scatter_with_general_padding = select_and_scatter


def _selected_places(x: Array, keeps: Any, sizes: Sizes, strides: Sizes, pads: Any) -> Array:
    """For each window the flat index of its choice, or -1 if it holds only padding."""
    config = [(low, high, 0) for low, high in pads]
    indices = lax.pad(jnp.arange(x.size).reshape(x.shape), np.int64(-1), config)
    x = lax.pad(x, jnp.zeros((), x.dtype), config)
    counts = [max((n - size) // step + 1, 0) for n, size, step in zip(x.shape, sizes, strides)]
    best, place = jnp.zeros(counts, x.dtype), jnp.full(counts, -1)
    for offset in itertools.product(*map(range, sizes)):
        at = tuple(slice(o, o + n * step, step) for o, n, step in zip(offset, counts, strides))
        takes = (indices[at] >= 0) & ((place < 0) | ~_elementwise(keeps, best, x[at]))
        best, place = jnp.where(takes, x[at], best), jnp.where(takes, indices[at], place)
    return place


def _scattered(result: Array, places: Array, values: Array, combine: Any) -> Array:
    def step(flat: Array, pair: tuple[Array, Array]) -> tuple[Array, None]:
        place, value = pair
        return flat.at[place].set(
            jnp.where(place < 0, flat[place], combine(flat[place], value))
        ), None

    if not result.size:
        return result
    return lax.scan(step, result.ravel(), (places, values))[0].reshape(result.shape)
