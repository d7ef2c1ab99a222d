"""Float arithmetic that rounds after every step, for results that are floored or compared.

XLA fuses a product into the sum that follows it, merges chains of constants, and divides by a
broadcast value by multiplying with its reciprocal. Each changes the last bit, and that is enough to
move a value to the next quantisation level or a sample off the edge of an image.
"""

from collections.abc import Callable

import jax
import numpy as np

from jtf.ops.declare import Array, context, is_known, xp


def rounded(value: Array) -> Array:
    """The same value, which the compiler must compute as written before using it."""
    if is_known(value):
        return value
    return xp.where(value == value, value, np.array(np.nan, value.dtype))


def quotient(dividend: Array, divisor: Array) -> Array:
    """A correctly rounded division."""
    if is_known(dividend):
        return dividend / divisor
    return dividend / xp.where(dividend == dividend, divisor, dividend)


def round_half_away(value: Array) -> Array:
    """C's `round`."""
    whole = xp.trunc(value)
    return xp.where(xp.abs(value - whole) >= 0.5, whole + xp.sign(value), whole)


def held(value: Array) -> Array:
    """The same value, with no derivative."""
    return value if is_known(value) else jax.lax.stop_gradient(value)


def differentiated_as(value: Array, surrogate: Callable[[], Array]) -> Array:
    """`value`, with the derivative of what `surrogate` computes."""
    return _with_tangent_of(held(value), surrogate()) if context().tracing else value


@jax.custom_jvp
def _with_tangent_of(value: Array, surrogate: Array) -> Array:
    return value


@_with_tangent_of.defjvp
def _surrogate_tangent(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> Array:
    return _with_tangent_of(*primals), tangents[1]
