"""Bessel functions of order 0 and 1.

Near zero each is a smooth part and a logarithmic singularity. Far out it is an exponential or a
wave, times a smooth function of 1/x.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.declare import FLOAT, XLA, Array, Operand, raw
from jtf.ops.derivatives import Body
from jtf.ops.math.fitting import by_size, fitted, in_float64
from jtf.ops.math.rows import Partial, unary

_WAVES_FROM, _DECAY_FROM = 8.0, 2.0

_j0_near = fitted(lambda s, x: s.j0(x), 0, _WAVES_FROM)
_j1_over_x = fitted(lambda s, x: s.j1(x) / x, 0, _WAVES_FROM)
_y0_smooth = fitted(lambda s, x: s.y0(x) - 2 / np.pi * np.log(x) * s.j0(x), 0, _WAVES_FROM)
_y1_smooth = fitted(lambda s, x: x * (s.y1(x) - 2 / np.pi * np.log(x) * s.j1(x)), 0, _WAVES_FROM)
_k0_smooth = fitted(lambda s, x: s.k0(x) + np.log(x) * s.i0(x), 0, _DECAY_FROM)
_k1_smooth = fitted(lambda s, x: x * (s.k1(x) - np.log(x) * s.i1(x)), 0, _DECAY_FROM)


def _hankel(order: int) -> Body:
    """J + iY, for large arguments."""
    envelope = fitted(lambda s, u: s.hankel1e(order, 1 / u) / np.sqrt(u), 0, 1 / _WAVES_FROM)
    return lambda x: envelope(1 / x) * lax.rsqrt(x) * lax.complex(jnp.cos(x), jnp.sin(x))


_h0, _h1 = _hankel(0), _hankel(1)


def _i0(x: Array) -> Array:
    return jnp.exp(abs(x)) * lax.bessel_i0e(x)


def _i1(x: Array) -> Array:
    return jnp.exp(abs(x)) * lax.bessel_i1e(x)


def _j0(x: Array) -> Array:
    return by_size(abs(x), _WAVES_FROM, _j0_near, lambda x: _h0(x).real)


def _j1(x: Array) -> Array:
    return x * by_size(abs(x), _WAVES_FROM, _j1_over_x, lambda x: _h1(x).real / x)


def _y0(x: Array) -> Array:
    def near(x: Array) -> Array:
        return _y0_smooth(x) + 2 / np.pi * jnp.log(x) * _j0_near(x)

    return jnp.where(x <= 0, -np.inf, by_size(x, _WAVES_FROM, near, lambda x: _h0(x).imag))


def _y1(x: Array) -> Array:
    def near(x: Array) -> Array:
        return _y1_smooth(x) / x + 2 / np.pi * jnp.log(x) * x * _j1_over_x(x)

    value = in_float64(lambda x: by_size(x, _WAVES_FROM, near, lambda x: _h1(x).imag))(x)
    # At zero, TensorFlow gives NaN in every type but float64.
    return jnp.where(x <= 0 if x.dtype == np.float64 else x < 0, -np.inf, value)


def _modified_second_kind(order: int, scaled: bool) -> Body:
    """K, or with `scaled` exp(x) K."""
    envelope = fitted(lambda s, u: s.kve(order, 1 / u) / np.sqrt(u), 0, 1 / _DECAY_FROM)

    def near(x: Array) -> Array:
        if order:
            value = _k1_smooth(x) / x + jnp.log(x) * _i1(x)
        else:
            value = _k0_smooth(x) - jnp.log(x) * _i0(x)
        return value * jnp.exp(x) if scaled else value

    def far(x: Array) -> Array:
        value = envelope(1 / x) * lax.rsqrt(x)
        return value if scaled else value * jnp.exp(-x)

    return lambda x: jnp.where(x <= 0, np.inf, by_size(x, _DECAY_FROM, near, far))


def _half_at_zero(slope: Partial) -> Partial:
    """The limit of a slope whose formula divides by x."""

    def patched(x: Operand, y: Operand) -> Operand:
        zero, half = (np.array(value, x.dtype.numpy) for value in (0, 0.5))
        return raw.SelectV2(raw.Equal(x, zero), half, slope(x, y))

    return patched


def _declare(kind: str, body: Body, derivative: Partial) -> None:
    unary(f"Bessel{kind}", body, FLOAT, derivative, runs=XLA)


_declare("I0", _i0, lambda x, y: raw.BesselI1(x))
_declare("I0e", lax.bessel_i0e, lambda x, y: raw.BesselI1e(x) - raw.Sign(x) * y)
_declare("I1", _i1, _half_at_zero(lambda x, y: raw.BesselI0(x) - y / x))
_declare(
    "I1e", lax.bessel_i1e, _half_at_zero(lambda x, y: raw.BesselI0e(x) - y * (raw.Sign(x) + 1 / x))
)
_declare("J0", in_float64(_j0), lambda x, y: -raw.BesselJ1(x))
_declare("J1", in_float64(_j1), _half_at_zero(lambda x, y: raw.BesselJ0(x) - y / x))
_declare("Y0", in_float64(_y0), lambda x, y: -raw.BesselY1(x))
_declare("Y1", _y1, lambda x, y: raw.BesselY0(x) - y / x)
_declare("K0", in_float64(_modified_second_kind(0, False)), lambda x, y: -raw.BesselK1(x))
_declare("K0e", in_float64(_modified_second_kind(0, True)), lambda x, y: y - raw.BesselK1e(x))
_declare("K1", in_float64(_modified_second_kind(1, False)), lambda x, y: -raw.BesselK0(x) - y / x)
_declare(
    "K1e",
    in_float64(_modified_second_kind(1, True)),
    lambda x, y: y * (1 - 1 / x) - raw.BesselK0e(x),
)
