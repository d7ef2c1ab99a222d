"""Declares elementwise ops as table rows: a name, a function, dtypes and derivatives."""

from collections.abc import Callable
from typing import Any, TypeAlias

from jtf.ops.backprop import conj, unbroadcast
from jtf.ops.declare import (
    COMPLEX,
    FLOAT,
    PORTABLE,
    Applied,
    Gradients,
    Operand,
    Types,
    context,
    gradient,
    op,
)
from jtf.ops.derivatives import Body

Partial: TypeAlias = Callable[..., Operand]

INEXACT = FLOAT | COMPLEX


def portable(name: str) -> Body:
    """The function that has this name in both `numpy` and `jax.numpy`."""
    return lambda *operands: getattr(context().xp, name)(*operands)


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
