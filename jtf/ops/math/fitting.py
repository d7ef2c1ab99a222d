"""Compilable stand-ins for SciPy's special functions, as tables of polynomials."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from jtf.ops.declare import Array
from jtf.ops.derivatives import Body

_PIECES, _DEGREE = 32, 11


def fitted(function: Callable[[Any, np.ndarray], np.ndarray], low: float, high: float) -> Body:
    """Interpolates `function(scipy.special, x)`, which must be smooth on [low, high].

    The result takes float64, and is accurate to about 1e-14 within the interval.
    """
    width = (high - low) / _PIECES

    @functools.cache
    def coefficients() -> np.ndarray:
        from scipy import special

        nodes = chebyshev.chebpts1(_DEGREE + 1)
        samples = function(special, low + width * (np.arange(_PIECES) + (nodes[:, None] + 1) / 2))
        return np.linalg.solve(np.vander(nodes), samples)

    def evaluate(x: Array) -> Array:
        position = jnp.clip((x - low) / width, -1, _PIECES + 1)
        piece = jnp.clip(position.astype(np.int32), 0, _PIECES - 1)
        local = 2 * (position - piece) - 1
        terms = jnp.asarray(coefficients()).at[:, piece].get(mode="promise_in_bounds")
        return functools.reduce(lambda total, term: total * local + term, terms)

    return evaluate


def in_float64(body: Body) -> Body:
    return lambda *operands: body(*(x.astype(np.float64) for x in operands)).astype(
        operands[0].dtype
    )


def by_size(x: Array, limit: float, near: Body, far: Body) -> Array:
    """`near(x)` up to a limit and `far(x)` beyond, each given only arguments that suit it."""
    is_near = x <= limit
    return jnp.where(is_near, near(jnp.where(is_near, x, limit)), far(jnp.where(is_near, limit, x)))
