"""A built computation: it runs, shows its StableHLO, and is a JAX function."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jtf.compile.checks import Alarm
from jtf.compile.control import Tracer
from jtf.compile.embedding.embedded import Embedded
from jtf.compile.passes import prepared
from jtf.compile.program import program_for
from jtf.compile.settings import default_device_type, exact_jax
from jtf.compile.support import effects_of
from jtf.core.context import require
from jtf.core.graph import Function
from jtf.core.opdef import Effect
from jtf.xla.literal import Literal, as_array
from jtf.xla.shapes import Shape


class Computation:
    """`function` is the graph in the IR, which has an input or output for each array in a tuple."""

    def __init__(
        self, function: Function, parameter_shapes: Sequence[Shape], result_shape: Shape
    ) -> None:
        self.name, self.function = function.name, function
        self.parameter_shapes, self.result_shape = tuple(parameter_shapes), result_shape

    def __call__(self, *args: Any) -> Any:
        """The result as a Literal, or inside a JAX transformation as JAX values."""
        arrays = self._arrays(args)
        if any(isinstance(x, jax.core.Tracer) for x in arrays):
            return self.jax_function(*args)
        results = program_for(self.function)(arrays)
        return Literal(self.result_shape.packed(map(np.asarray, results)))

    def jax_function(self, *args: Any, rng: Any = None) -> Any:
        """The result as JAX arrays. A computation with random ops needs a key as `rng`."""
        return self.result_shape.packed(self._embedded({}, self._arrays(args), rng)[0])

    @cached_property
    def _embedded(self) -> Embedded:
        return Embedded(self.function, default_device_type(), None)

    @property
    def is_random(self) -> bool:
        return any(effects_of(node) & Effect.RANDOM for node in self.function.nodes)

    def stablehlo(self) -> str:
        """The module as text. With random ops, its last argument is a key."""
        args = [s.packed(leaf.described() for leaf in s.leaves) for s in self.parameter_shapes]

        def main(args: Sequence[Any], rng: Any) -> Any:
            return self.jax_function(*args, rng=rng)

        main.__name__ = self.name
        key = jax.random.key(0) if self.is_random else None
        with exact_jax():
            return jax.jit(main, keep_unused=True).lower(args, key).as_text()

    def on_scalars(self) -> Callable[..., Any]:
        """For the lowering of an op that applies this computation to elements."""
        require(not self.is_random, f"'{self.name}' is applied to elements, so cannot be random")
        function = prepared(self.function)

        def apply(*scalars: Any) -> Any:
            return jnp.asarray(
                Tracer(default_device_type(), {}, Alarm()).call(function, scalars)[0]
            )

        return apply

    def _arrays(self, args: Sequence[Any]) -> list[Any]:
        require(len(args) == len(self.parameter_shapes), f"{self} was given {len(args)} arguments")
        return [
            array
            for number, (arg, shape) in enumerate(zip(args, self.parameter_shapes))
            for array in _flattened(arg, shape, f"parameter {number} of '{self.name}'")
        ]

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameter_shapes))}) -> {self.result_shape}"


def _flattened(value: Any, shape: Shape, place: str) -> list[Any]:
    value = value.numpy() if hasattr(value, "numpy") else value
    if shape.is_tuple:
        fits = isinstance(value, tuple | list) and len(value) == len(shape.elements)
        require(fits, f"{place} needs the tuple {shape}")
        return [
            x for item, each in zip(value, shape.elements) for x in _flattened(item, each, place)
        ]
    allowed = [shape]
    if isinstance(value, jax.Array):
        # Unless 64-bit types are on, JAX has already narrowed its own values.
        narrowed = jax.dtypes.canonicalize_dtype(shape.dtype.numpy)
        allowed += [Shape(narrowed, shape.dimensions)] * isinstance(value, jax.core.Tracer)
    else:
        value = np.asarray(value) if hasattr(value, "dtype") else as_array(value, shape.dtype)
    require(Shape.of(value) in allowed, f"{place} needs {shape}, but got {Shape.of(value)}")
    return [value]
