"""Float arithmetic that rounds after every step, as TensorFlow's does.

XLA fuses a product into the sum that follows it, merges chains of constants, and divides by a
broadcast value by multiplying with its reciprocal. Each changes the last bit, and that is enough to
move a value to the next quantisation level or a sample off the edge of an image. It also
rewrites log(exp(x)), exp(x) * exp(y) and sqrt(x * x) into forms that do not overflow.
"""

from jtf.ops.declare import Array, is_known, xp


def rounded(value: Array) -> Array:
    """The same value, which the compiler must compute as written before using it.

    Unlike an optimisation barrier, a select does not prevent fusion. It is dropped if the compiler
    can prove that the value is not NaN, as for an integer times a constant.
    """
    if is_known(value):
        return value
    return xp.where(value != value, -value, value)


def quotient(dividend: Array, divisor: Array) -> Array:
    """A correctly rounded division."""
    if is_known(dividend):
        return dividend / divisor
    return dividend / xp.where(dividend != dividend, dividend, divisor)


def round_half_away(value: Array) -> Array:
    """C's `round`."""
    whole = xp.trunc(value)
    return xp.where(xp.abs(value - whole) >= 0.5, whole + xp.sign(value), whole)
