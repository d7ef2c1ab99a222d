"""Ops that pass their input on, and differ in what they do to gradients."""

from functools import partial

import jax

from jtf.ops.declare import (
    ANY,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    gradient,
    no_gradient,
    op,
)
from jtf.ops.derivatives import held


@op("Snapshot(input: T) -> output: T", runs=STRUCTURAL, T=ANY)
@op("DeepCopy(x: T) -> y: T", runs=STRUCTURAL, T=ANY)
@op("GuaranteeConst(input: T) -> output: T", runs=STRUCTURAL, T=ANY)
@op("DebugGradientIdentity(input: T) -> output: T", runs=STRUCTURAL, T=ANY)
def unchanged(x: Array) -> Array:
    """Tensors are immutable, so a copy is the tensor itself."""
    return x


@gradient("Snapshot", "DeepCopy", "GuaranteeConst", "DebugGradientIdentity", "EnsureShape")
def unchanged_gradient(applied: Applied, grad: Operand) -> Gradients:
    return (grad,)


@op("StopGradient(input: T) -> output: T", runs=STRUCTURAL, T=ANY)
def stop_gradient(x: Array) -> Array:
    return held(x)


def _prevented(message: str) -> LookupError:
    return LookupError(f"Gradient explicitly disabled. Reason: {message}")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _without_derivative(message: str, x: Array) -> Array:
    return x


@_without_derivative.defjvp
def _refuse_derivative(message: str, primals: tuple[Array], tangents: tuple[Array]) -> Array:
    raise _prevented(message)


@op("PreventGradient(input: T) -> output: T", runs=STRUCTURAL, T=ANY)
def prevent_gradient(x: Array, *, message: str = "") -> Array:
    return _without_derivative(message, x) if context().tracing and isinstance(x, jax.Array) else x


@gradient("PreventGradient")
def refuse_gradient(applied: Applied, grad: Operand) -> Gradients:
    raise _prevented(applied.attrs["message"])


no_gradient("StopGradient")
