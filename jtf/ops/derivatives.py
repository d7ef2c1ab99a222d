"""Telling JAX what a kernel's derivative is, where its own is missing or not TensorFlow's."""

import functools
import operator
from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from jtf.core.context import Context, active_context
from jtf.ops.declare import Array, context, is_known

Body: TypeAlias = Callable[..., Array]


class _Differentiating(Context):
    """JAX may run a derivative rule long after the compiler's own context has ended."""

    tracing = True
    xp = jnp


def in_jax(body: Body) -> Body:
    """The body, with `xp` as `jax.numpy` whenever it is called."""

    def run(*operands: Array) -> Array:
        token = active_context.set(_Differentiating())
        try:
            return body(*operands)
        finally:
            active_context.reset(token)

    return run


def with_tangents(body: Body, *tangents: Body | None) -> Body:
    """Overrides JAX's derivative of a body.

    Each `tangent(t, *inputs, output)` is what one input's tangent `t` adds to the output's.
    """
    differentiable = jax.custom_jvp(in_jax(body))

    def push_forward(operands: tuple[Array, ...], changes: tuple[Array, ...]) -> Array:
        result = differentiable(*operands)
        terms = [
            jnp.broadcast_to(in_jax(tangent)(change, *operands, result), result.shape)
            for tangent, change in zip(tangents, changes)
            if tangent and not isinstance(change, SymbolicZero)
        ]
        return result, functools.reduce(operator.add, terms or [jnp.zeros_like(result)])

    differentiable.defjvp(push_forward, symbolic_zeros=True)

    def run(*operands: Array) -> Array:
        if context().tracing and jnp.issubdtype(operands[0].dtype, jnp.inexact):
            return differentiable(*operands)
        return body(*operands)

    return run


def held(value: Array) -> Array:
    """The same value, with no derivative."""
    if is_known(value) or not isinstance(value, jax.Array):
        return value
    return jax.lax.stop_gradient(value)


def differentiated_as(value: Array, surrogate: Callable[[], Array]) -> Array:
    """`value`, with the derivative of what `surrogate` computes."""
    return _with_tangent_of(held(value), surrogate()) if context().tracing else value


@jax.custom_jvp
def _with_tangent_of(value: Array, surrogate: Array) -> Array:
    return value


@_with_tangent_of.defjvp
def _surrogate_tangent(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> Array:
    return _with_tangent_of(*primals), tangents[1]
