"""Elementwise activations, and the ops that give their gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jtf.ops.backprop import attrs_of
from jtf.ops.common import require_shape, widened
from jtf.ops.declare import (
    FLOAT,
    PORTABLE,
    REAL,
    Applied,
    Array,
    Gradients,
    Operand,
    Types,
    context,
    dt,
    gradient,
    op,
    raw,
    types,
    xp,
)
from jtf.ops.math.unary import sigmoid

_SELU_SCALE = 1.0507009873554804934193349852946
_SELU_SCALED_ALPHA = 1.7580993408473768599402175208123


def _clamp(m: Any, x: Array, ceiling: int | None) -> Array:
    y = m.maximum(x, np.zeros((), x.dtype))
    return y if ceiling is None else m.minimum(y, np.array(ceiling, x.dtype))


def _passes(x: Array, ceiling: int | None) -> Array:
    return x > 0 if ceiling is None else (x > 0) & (x < ceiling)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _traced_clamp(x: Array, ceiling: int | None) -> Array:
    return _clamp(jnp, x, ceiling)


@_traced_clamp.defjvp
def _clamp_jvp(ceiling: int | None, primals: Any, tangents: Any) -> tuple[Array, Array]:
    # The slope at a corner is 0, where JAX's own is 1/2. Reading the output frees the input.
    y = _traced_clamp(primals[0], ceiling)
    return y, jnp.where(_passes(y, ceiling), tangents[0], 0)


_clamp_traced_once = jax.jit(_traced_clamp, static_argnums=1)


def _clamp_gradient(grad: Array, x: Array, ceiling: int | None) -> Array:
    # An infinite gradient that is cut off becomes NaN, as it does in TensorFlow.
    return xp.where(_passes(x, ceiling), grad, grad * 0)


def relu(x: Array, ceiling: int | None = None) -> Array:
    return _clamp_traced_once(x, ceiling) if context().tracing else _clamp(np, x, ceiling)


def relu6(x: Array) -> Array:
    return relu(x, 6)


def elu(x: Array) -> Array:
    return xp.where(x < 0, xp.expm1(xp.where(x < 0, x, 0)), x)


def selu(x: Array) -> Array:
    y = elu(x)
    return xp.where(x < 0, _SELU_SCALED_ALPHA * y, _SELU_SCALE * y)


def softplus(x: Array) -> Array:
    if context().tracing:
        return jax.nn.softplus(x)
    # Several times faster than np.logaddexp.
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def activate(x: Array, *, formula: Callable[[Array], Array]) -> Array:
    """Applies an activation function to each element."""
    return formula(widened(x)).astype(x.dtype)


def activation_gradient(grad: Array, seen: Array, *, formula: Callable[..., Array]) -> Array:
    """Scales a gradient by an activation's slope, found from its input or its output."""
    require_shape(grad, seen.shape, "gradients")
    return formula(widened(grad), widened(seen)).astype(grad.dtype)


def _declare(
    name: str,
    formula: Callable[[Array], Array],
    sees: str,
    backward: Callable[[Array, Array], Array],
    allowed: Types = FLOAT,
) -> None:
    """Declares an activation and its Grad op, which `sees` the features or the outputs."""
    forward = f"{name}(features: T) -> activations: T"
    op(forward, runs=PORTABLE, fixed={"formula": formula}, T=allowed)(activate)
    reverse = f"{name}Grad(gradients: T, {sees}: T) -> backprops: T"
    floats = allowed - types(dt.qint8)
    op(reverse, runs=PORTABLE, fixed={"formula": backward}, T=floats)(activation_gradient)


_declare("Relu", relu, "features", partial(_clamp_gradient, ceiling=None), REAL | types(dt.qint8))
_declare("Relu6", relu6, "features", partial(_clamp_gradient, ceiling=6), REAL)
_declare("Elu", elu, "outputs", lambda g, y: xp.where(y < 0, g * (y + 1), g))
_declare(
    "Selu",
    selu,
    "outputs",
    lambda g, y: g * xp.where(y >= 0, _SELU_SCALE, y + _SELU_SCALED_ALPHA),
)
_declare("Softplus", softplus, "features", lambda g, x: g * sigmoid(x))
_declare("Softsign", lambda x: x / (abs(x) + 1), "features", lambda g, x: g / xp.square(abs(x) + 1))


@op("LeakyRelu(features: T) -> activations: T", runs=PORTABLE, T=FLOAT.default(dt.float32))
def leaky_relu(x: Array, *, alpha: float = 0.2) -> Array:
    return xp.where(x > 0, x, x * np.array(alpha, x.dtype))


@op(
    "LeakyReluGrad(gradients: T, features: T) -> backprops: T",
    runs=PORTABLE,
    T=FLOAT.default(dt.float32),
)
def leaky_relu_grad(grad: Array, x: Array, *, alpha: float = 0.2) -> Array:
    require_shape(grad, x.shape, "gradients")
    return xp.where(x > 0, grad, grad * np.array(alpha, x.dtype))


@gradient("Relu", "Relu6", "Elu", "Selu")
def gradient_from_output(applied: Applied, grad: Operand) -> Gradients:
    return [getattr(raw, f"{applied.op}Grad")(grad, applied.outputs[0])]


@gradient("LeakyRelu", "Softplus", "Softsign")
def gradient_from_input(applied: Applied, grad: Operand) -> Gradients:
    return [
        getattr(raw, f"{applied.op}Grad")(grad, applied.inputs[0], **attrs_of(applied, "alpha"))
    ]


@gradient("ReluGrad", "Relu6Grad", "LeakyReluGrad")
def piecewise_linear_second_gradient(applied: Applied, grad: Operand) -> Gradients:
    x = applied.inputs[1]
    return getattr(raw, applied.op)(grad, x, **attrs_of(applied, "alpha")), raw.ZerosLike(x)


@gradient("EluGrad", "SeluGrad")
def exponential_second_gradient(applied: Applied, grad: Operand) -> Gradients:
    dy, y = applied.inputs
    return getattr(raw, applied.op)(grad, y), raw.SelectV2(y < 0, grad * dy, raw.ZerosLike(y))


@gradient("SoftplusGrad")
def softplus_second_gradient(applied: Applied, grad: Operand) -> Gradients:
    dy, x = applied.inputs
    return raw.SoftplusGrad(grad, x), grad * dy * raw.Sigmoid(x) * raw.Sigmoid(-x)


@gradient("SoftsignGrad")
def softsign_second_gradient(applied: Applied, grad: Operand) -> Gradients:
    x = applied.inputs[1]
    curvature = -2 * raw.Sign(x) * applied.outputs[0] / (raw.Abs(x) + 1)
    return raw.SoftsignGrad(grad, x), grad * curvature
