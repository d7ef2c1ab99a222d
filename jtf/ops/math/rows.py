"""Declares elementwise ops as table rows: a name, a function, dtypes and derivatives."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from jtf.core.context import Context, active_context
from jtf.ops.backprop import conj, unbroadcast
from jtf.ops.declare import (
    COMPLEX,
    FLOAT,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    Types,
    context,
    gradient,
    op,
)

Body: TypeAlias = Callable[..., Array]
Partial: TypeAlias = Callable[..., Operand]

INEXACT = FLOAT | COMPLEX


def portable(name: str) -> Body:
    """The function that has this name in both `numpy` and `jax.numpy`."""
    return lambda *operands: getattr(context().xp, name)(*operands)


def opaque(x: Array) -> Array:
    """The same values, with their origin hidden from XLA's algebraic simplifier.

    It would rewrite log(exp(x)), exp(x) * exp(y) and sqrt(x * x) into forms that do not overflow
    where TensorFlow does. Unlike an optimisation barrier, a select does not prevent fusion.
    """
    return jnp.where(x != x, -x, x) if context().tracing else x


def unary(
    name: str, body: Body, allowed: Types, derivative: Partial | None = None, **options: Any
) -> None:
    """Declares `y = name(x)`. `derivative(x, y)` is dy/dx, written in ops."""
    result = options.pop("result", "T")
    op(f"{name}(x: T) -> y: {result}", T=allowed, runs=options.pop("runs", PORTABLE), **options)(
        body
    )
    if derivative:

        @gradient(name)
        def chain_rule(applied: Applied, grad: Operand) -> Gradients:
            return [grad * conj(derivative(*applied.inputs, *applied.outputs))]


def binary(
    name: str, body: Body, allowed: Types, *partials: Partial | None, **options: Any
) -> None:
    """Declares `z = name(x, y)`, which broadcasts. For `partials`, see `broadcast_gradient`."""
    inputs, output = options.pop("inputs", "x: T, y: T"), options.pop("output", "z: T")
    op(f"{name}({inputs}) -> {output}", T=allowed, runs=options.pop("runs", PORTABLE), **options)(
        body
    )
    if partials:
        broadcast_gradient(name, *partials)


def broadcast_gradient(name: str, *partials: Partial | None) -> None:
    """Registers a gradient from one `partial(grad, *inputs, output)` for each input.

    The partials see conjugated inputs and output, and need not undo broadcasting.
    """

    @gradient(name)
    def chain_rule(applied: Applied, grad: Operand) -> Gradients:
        values = [conj(value) for value in (*applied.inputs, *applied.outputs)]
        return [
            unbroadcast(partial(grad, *values), source) if partial and needed else None
            for partial, source, needed in zip(partials, applied.inputs, applied.needs)
        ]


class _Differentiating(Context):
    """JAX may run a derivative rule long after the compiler's own context has ended."""

    tracing = True
    xp = jnp


def _in_jax(body: Body) -> Body:
    def run(*operands: Array) -> Array:
        token = active_context.set(_Differentiating())
        try:
            return body(*operands)
        finally:
            active_context.reset(token)

    return run


def with_tangents(body: Body, *tangents: Body | None) -> Body:
    """Overrides JAX's derivative of a body, where that is missing or is not TensorFlow's.

    Each `tangent(t, *inputs, output)` is what one input's tangent `t` adds to the output's.
    """
    differentiable = jax.custom_jvp(_in_jax(body))

    def push_forward(operands: tuple[Array, ...], changes: tuple[Array, ...]) -> Array:
        result = differentiable(*operands)
        terms = [
            jnp.broadcast_to(_in_jax(tangent)(change, *operands, result), result.shape)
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
