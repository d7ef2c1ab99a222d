"""Ops that pass their input on, and differ in what they do to gradients."""

from functools import partial

import jax
import numpy as np
from jax import lax

from jtf.ops.declare import (
    ANY,
    NUMERIC,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    context,
    gradient,
    no_gradient,
    op,
    require,
    xp,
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


@op("Bitcast(input: T) -> output: type", runs=STRUCTURAL, T=NUMERIC, type=NUMERIC)
def bitcast(x: Array, *, type: DType) -> Array:
    """A narrower type adds a last dimension, and a wider one uses it up."""
    old, new = x.dtype.itemsize, type.size
    shape = (*x.shape, old // new) if old > new else x.shape
    if old < new:
        require(
            x.shape[-1:] == (new // old,),
            f"a bitcast to {type.name} needs a last dimension of {new // old}, "
            f"but the shape is {list(x.shape)}",
        )
        shape = x.shape[:-1]
    if not context().tracing:
        return np.ascontiguousarray(x).reshape(-1).view(type.numpy).reshape(shape)
    # XLA cannot bitcast complex numbers, so they pass through pairs of reals.
    if x.dtype.kind == "c":
        x = xp.stack([x.real, x.imag], axis=-1)
    part = type.real_dtype
    grouped = x.reshape(-1, part.size // x.dtype.itemsize) if part.size > x.dtype.itemsize else x
    parts = lax.bitcast_convert_type(grouped, part.numpy)
    if type.is_complex:
        pairs = parts.reshape(*shape, 2)
        return lax.complex(pairs[..., 0], pairs[..., 1])
    return parts.reshape(shape)


no_gradient("StopGradient", "Bitcast")
