"""Bessel functions and special integrals: `tf.math.special`."""

from jtf.api._shared.wrapping import unary

bessel_i0 = unary("bessel_i0", "BesselI0")
bessel_i0e = unary("bessel_i0e", "BesselI0e")
bessel_i1 = unary("bessel_i1", "BesselI1")
bessel_i1e = unary("bessel_i1e", "BesselI1e")
bessel_j0 = unary("bessel_j0", "BesselJ0")
bessel_j1 = unary("bessel_j1", "BesselJ1")
bessel_k0 = unary("bessel_k0", "BesselK0")
bessel_k0e = unary("bessel_k0e", "BesselK0e")
bessel_k1 = unary("bessel_k1", "BesselK1")
bessel_k1e = unary("bessel_k1e", "BesselK1e")
bessel_y0 = unary("bessel_y0", "BesselY0")
bessel_y1 = unary("bessel_y1", "BesselY1")
dawsn = unary("dawsn", "Dawsn")
expint = unary("expint", "Expint")
fresnel_cos = unary("fresnel_cos", "FresnelCos")
fresnel_sin = unary("fresnel_sin", "FresnelSin")
spence = unary("spence", "Spence")

__all__ = [
    "bessel_i0", "bessel_i0e", "bessel_i1", "bessel_i1e", "bessel_j0", "bessel_j1", "bessel_k0",
    "bessel_k0e", "bessel_k1", "bessel_k1e", "bessel_y0", "bessel_y1", "dawsn", "expint",
    "fresnel_cos", "fresnel_sin", "spence",
]  # fmt: skip
