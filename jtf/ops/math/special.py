"""Error, gamma and zeta functions, and special integrals."""

import importlib
import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.common import widened
from jtf.ops.declare import (
    FLOAT,
    XLA,
    Array,
    Operand,
    context,
    dt,
    op,
    raw,
    require,
    types,
)
from jtf.ops.derivatives import Body, with_tangents
from jtf.ops.math.fitting import by_size, fitted, in_float64
from jtf.ops.math.rows import binary, broadcast_gradient, unary

_WIDE = types(dt.float32, dt.float64)
_ROOT_PI = math.sqrt(math.pi)
_FAR = 8.0


def _from_scipy(name: str) -> Body:
    """The function of this name in `scipy.special`, or while tracing in JAX's counterpart."""

    def call(*operands: Array) -> Array:
        package = "jax.scipy.special" if context().tracing else "scipy.special"
        return getattr(importlib.import_module(package), name)(*operands)

    return call


def _half_in_float32(body: Body) -> Body:
    def call(*operands: Array) -> Array:
        return body(*map(widened, operands)).astype(operands[0].dtype)

    return call


def _broadcasting(body: Body) -> Body:
    return lambda *operands: body(*jnp.broadcast_arrays(*operands))


def _log_gamma(x: Array) -> Array:
    if context().tracing:
        return lax.lgamma(x)
    return _from_scipy("gammaln")(np.where(x == -np.inf, np.inf, x))


def _digamma(x: Array) -> Array:
    return jnp.where(x == 0, -np.inf, lax.digamma(x))


_dawson_over_x = fitted(lambda s, x: s.dawsn(x) / x, 0, _FAR)
_dawson_times_x = fitted(lambda s, u: s.dawsn(1 / u) / u, 0, 1 / _FAR)
_expint_smooth = fitted(lambda s, x: s.expi(x) - np.log(x), 0, _FAR)
_expint_scaled = fitted(lambda s, u: s.expi(1 / u) * np.exp(-1 / u) / u, 1 / 700, 1 / _FAR)


def _dawson(x: Array) -> Array:
    size = by_size(
        abs(x), _FAR, lambda x: x * _dawson_over_x(x), lambda x: _dawson_times_x(1 / x) / x
    )
    return jnp.where(x < 0, -size, size)


def _exponential_integral(x: Array) -> Array:
    return by_size(
        x,
        _FAR,
        lambda x: _expint_smooth(x) + jnp.log(x),
        lambda x: jnp.exp(x) * (_expint_scaled(1 / x) / x),
    )


def _fresnel(part: int) -> Body:
    return in_float64(lambda x: _from_scipy("fresnel")(x)[part])


def _spence_slope(x: Operand, y: Operand) -> Operand:
    one = raw.OnesLike(x)
    return raw.SelectV2(raw.Equal(x, one), -one, raw.Log(x) / (1 - x))


_erf, _erfc, _erfinv, _ndtri = (
    _half_in_float32(_from_scipy(name)) for name in ("erf", "erfc", "erfinv", "ndtri")
)
unary("Erf", _erf, FLOAT, lambda x, y: 2 / _ROOT_PI * raw.Exp(-x * x))
unary("Erfc", _erfc, FLOAT, lambda x, y: -2 / _ROOT_PI * raw.Exp(-x * x))
unary("Erfinv", _erfinv, FLOAT, lambda x, y: _ROOT_PI / 2 * raw.Exp(y * y))
unary("Ndtri", _ndtri, FLOAT, lambda x, y: math.sqrt(2 * math.pi) * raw.Exp(y * y / 2))
unary("Lgamma", _half_in_float32(_log_gamma), FLOAT, lambda x, y: raw.Digamma(x))
unary(
    "Digamma", in_float64(_digamma), FLOAT, lambda x, y: raw.Polygamma(raw.OnesLike(x), x), runs=XLA
)
unary("Dawsn", in_float64(_dawson), FLOAT, lambda x, y: 1 - 2 * x * y, runs=XLA)
unary("Expint", in_float64(_exponential_integral), FLOAT, lambda x, y: raw.Exp(x) / x, runs=XLA)
unary("FresnelSin", _fresnel(0), FLOAT, lambda x, y: raw.Sin(math.pi / 2 * x * x), runs=XLA)
unary("FresnelCos", _fresnel(1), FLOAT, lambda x, y: raw.Cos(math.pi / 2 * x * x), runs=XLA)
unary("Spence", in_float64(_from_scipy("spence")), FLOAT, _spence_slope, runs=XLA)


def _lower_gamma(a: Array, x: Array) -> Array:
    value = jnp.where(a == np.inf, 0, lax.igamma(a, x))
    return jnp.where(x == 0, 0, jnp.where((a > 0) & (x > 0), value, np.nan))


def _upper_gamma(a: Array, x: Array) -> Array:
    value = jnp.where(a == np.inf, 1, lax.igammac(a, x))
    return jnp.where((a > 0) & (x >= 0), value, np.nan)


def _lower_gamma_by_shape(a: Array, x: Array) -> Array:
    value = jnp.where((a == np.inf) | (x == np.inf), 0, lax.igamma_grad_a(a, x))
    return jnp.where(x == 0, 0, jnp.where((a > 0) & (x > 0), value, np.nan))


def _sample_by_shape(a: Array, x: Array) -> Array:
    """How a gamma variate moves with the shape, while its quantile stays fixed."""
    slope = _lower_gamma_by_shape(a, x)
    density = jnp.exp((a - 1) * jnp.log(x) - x - lax.lgamma(a))
    return jnp.where(slope == 0, 0, -slope / density)


def _zeta(x: Array, q: Array) -> Array:
    return jnp.where((x > 1) & ((q == np.inf) | ((x == np.inf) & (q > 1))), 0, lax.zeta(x, q))


def _polygamma(a: Array, x: Array) -> Array:
    return lax.polygamma(lax.stop_gradient(a), x)


def _gamma_density(a: Operand, x: Operand) -> Operand:
    return raw.Exp(raw.Xlogy(a - 1, x) - x - raw.Lgamma(a))


def _declare_binary(name: str, inputs: str, body: Body, *partials: Array, **options: Array) -> None:
    kernel = in_float64(_broadcasting(body))
    binary(name, kernel, options.pop("T", _WIDE), *partials, inputs=inputs, runs=XLA, **options)


_declare_binary(
    "Igamma",
    "a: T, x: T",
    _lower_gamma,
    lambda grad, a, x, z: grad * raw.IgammaGradA(a, x),
    lambda grad, a, x, z: grad * _gamma_density(a, x),
    T=FLOAT,
)
_declare_binary(
    "Igammac",
    "a: T, x: T",
    _upper_gamma,
    lambda grad, a, x, z: -grad * raw.IgammaGradA(a, x),
    lambda grad, a, x, z: -grad * _gamma_density(a, x),
    T=FLOAT,
)
_declare_binary("IgammaGradA", "a: T, x: T", _lower_gamma_by_shape)
_declare_binary("RandomGammaGrad", "alpha: T, sample: T", _sample_by_shape, output="output: T")
_hurwitz_zeta: Body = with_tangents(
    _zeta, None, lambda t, x, q, z: t * (-x * _hurwitz_zeta(x + 1, q))
)
_declare_binary(
    "Zeta", "x: T, q: T", _hurwitz_zeta, None, lambda grad, x, q, z: grad * -x * raw.Zeta(x + 1, q)
)
_declare_binary(
    "Polygamma",
    "a: T, x: T",
    _polygamma,
    None,
    lambda grad, a, x, z: grad * raw.Polygamma(a + 1, x),
)


@op("Betainc(a: T, b: T, x: T) -> z: T", T=_WIDE)
def incomplete_beta(a: Array, b: Array, x: Array) -> Array:
    shapes = {operand.shape for operand in (a, b, x) if operand.ndim}
    require(len(shapes) <= 1, "a, b and x must have one shape, or be scalars")
    value = in_float64(_broadcasting(lax.betainc))(lax.stop_gradient(a), lax.stop_gradient(b), x)
    # With a zero parameter all the mass is at one end, even where x is that end.
    is_point_mass = ((a == 0) | (b == 0)) & ~jnp.isnan(value)
    return jnp.where(is_point_mass, a == 0, value)


def _beta_density(a: Operand, b: Operand, x: Operand) -> Operand:
    log_beta = raw.Lgamma(a) + raw.Lgamma(b) - raw.Lgamma(a + b)
    return raw.Exp(raw.Xlog1py(b - 1, -x) + raw.Xlogy(a - 1, x) - log_beta)


broadcast_gradient("Betainc", None, None, lambda grad, a, b, x, z: grad * _beta_density(a, b, x))
