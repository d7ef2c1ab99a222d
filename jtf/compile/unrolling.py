"""Decides whether XLA may unroll loops, which for 16 to 64 channels stops it from vectorising.

A short inner loop is unrolled first, and its elements are then handled one at a time. Only very
short ones gain, since the loop around them can be vectorised in their place.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from jax.extend.core import jaxprs_in_params

from jtf.compile.equations import CALLS, is_arithmetic

_SPOILED = range(16, 65)
_HELPED = range(2, 8)
_LEAST_SPOILED_SHARE = 0.2
_MOST_HELPED_SHARE = 0.02
_FEWEST_ELEMENTS = 100_000

OFF = "xla_cpu_disable_loop_unrolling"


def _values(equations: Sequence[Any]) -> Iterator[tuple[Any, bool]]:
    """What each equation makes or reduces, and whether by arithmetic."""
    for equation in equations:
        if inner := list(jaxprs_in_params(equation.params)):
            yield from (each for jaxpr in inner for each in _values(jaxpr.eqns))
        elif equation.primitive.name.startswith(("reduce", "arg", "cum")):
            yield equation.invars[0].aval, False
        elif equation.outvars:
            yield equation.outvars[0].aval, is_arithmetic(equation)


def hurts(equations: Sequence[Any]) -> bool:
    """Never for code with loops or branches, whose sizes say little about its time."""
    if any(e.primitive.name not in CALLS and any(jaxprs_in_params(e.params)) for e in equations):
        return False
    total = spoiled = helped = 0
    for aval, computes in _values(equations):
        width = next((n for n in reversed(aval.shape) if n != 1), 1)
        total += aval.size * computes
        spoiled += aval.size * (computes and width in _SPOILED)
        helped += aval.size * (width in _HELPED)
    is_mostly = spoiled >= max(_LEAST_SPOILED_SHARE * total, _FEWEST_ELEMENTS)
    return is_mostly and helped <= _MOST_HELPED_SHARE * spoiled
