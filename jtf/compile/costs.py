"""A rough model of what traced code costs on one CPU core."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jax.extend.core import jaxprs_in_params

from jtf.compile.hoisting import size

PRODUCTS = "dot_general", "conv_general_dilated"
_MULTIPLIES_PER_MICROSECOND = 60_000
_ELEMENTS_PER_MICROSECOND = 10_000
_FEW_PRODUCTS = 6
_STEPS_AN_ELEMENT = {"sort": 200, "top_k": 20}
_NO_WORK = frozenset({"reshape", "squeeze", "broadcast_in_dim", "dynamic_update_slice", "slice"})


@dataclass
class Cost:
    products: int = 0
    multiplies: int = 0
    factors: int = 0
    """Elements on the right of products. A product is efficient if it reuses each many times."""
    elements: int = 0
    largest: int = 0
    """The bytes of the largest value."""

    @property
    def microseconds(self) -> float:
        products = self.multiplies / _MULTIPLIES_PER_MICROSECOND
        return products + self.elements / _ELEMENTS_PER_MICROSECOND

    @property
    def is_few_products(self) -> bool:
        """XLA spreads such code over the cores with less delay than threads of ours have."""
        is_mostly = self.multiplies / _MULTIPLIES_PER_MICROSECOND > 0.75 * self.microseconds
        return is_mostly and self.products <= _FEW_PRODUCTS

    def add(self, equations: Sequence[Any], repeats: int = 1) -> "Cost":
        for equation in equations:
            name = equation.primitive.name
            inner = list(jaxprs_in_params(equation.params))
            for jaxpr in inner:
                self.add(jaxpr.eqns, repeats * (equation.params["length"] if name == "scan" else 1))
            if inner or name in _NO_WORK or not equation.outvars:
                continue
            result = equation.outvars[0]
            steps = _STEPS_AN_ELEMENT.get(name)
            self.elements += repeats * (steps * size(equation.invars[0]) if steps else size(result))
            self.largest = max(self.largest, size(result) * result.aval.dtype.itemsize)
            if name in PRODUCTS:
                self.products += repeats
                self.multiplies += repeats * size(result) * _depth(equation)
                self.factors += repeats * size(equation.invars[1])
        return self


def _depth(product: Any) -> int:
    """How many products are summed into one element."""
    right, numbers = product.invars[1].aval.shape, product.params["dimension_numbers"]
    if product.primitive.name == "dot_general":
        return math.prod(right[axis] for axis in numbers[0][1])
    return math.prod(right[axis] for axis in numbers.rhs_spec[1:])
