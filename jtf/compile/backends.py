"""Where compiled clusters run, and how values get there and back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax

from jtf.compile.hoisting import Part
from jtf.compile.staging import described

Launch = Callable[[Sequence[Any], Sequence[Any]], list[Any]]
"""Takes a call's inputs, then the arrays that have been made `resident`."""


def with_wide_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with jax.enable_x64(True):
            return function(*args)

    return call


def accepting(inputs: Sequence[Any], compiled: Callable[..., Any]) -> Callable[..., Any]:
    """JAX would narrow 64-bit arguments. Stopping that takes time, so it is done only for them."""
    is_wide = any(x.dtype.itemsize == (16 if x.dtype.kind == "c" else 8) for x in inputs)
    return with_wide_types(compiled) if is_wide else compiled


class Backend:
    """JAX's default device. Results stay on it, and are computed in the background."""

    def lower(self, part: Part, constants: Sequence[Any]) -> Callable[[], Launch]:
        """For the part with its first inputs fixed. What is returned compiles it, on any thread."""
        inputs = [var.aval for var in part.inputs[len(constants) :]]
        lowered = jax.jit(partial(part, *constants)).lower(*described(inputs))

        def finish() -> Launch:
            run = accepting(inputs, lowered.compile())
            return lambda args, weights: run(*args, *weights)

        return finish

    def resident(self, value: Any) -> Any:
        """The value where compiled code can read it without a copy."""
        return value if isinstance(value, jax.Array) else with_wide_types(jax.device_put)(value)
