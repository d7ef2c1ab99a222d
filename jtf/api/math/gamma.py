"""The error, gamma and beta functions, and their relatives."""

import math

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name, unary
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike

digamma = unary("digamma", "Digamma")
erf = unary("erf", "Erf")
erfc = unary("erfc", "Erfc")
erfinv = unary("erfinv", "Erfinv")
lgamma = unary("lgamma", "Lgamma")
ndtri = unary("ndtri", "Ndtri")


def igamma(a: TensorLike, x: TensorLike, name: Name = None) -> Operand:
    return raw.Igamma(a, x, name=name)


def igammac(a: TensorLike, x: TensorLike, name: Name = None) -> Operand:
    return raw.Igammac(a, x, name=name)


def polygamma(a: TensorLike, x: TensorLike, name: Name = None) -> Operand:
    return raw.Polygamma(a, x, name=name)


def zeta(x: TensorLike, q: TensorLike, name: Name = None) -> Operand:
    return raw.Zeta(x, q, name=name)


def betainc(a: TensorLike, b: TensorLike, x: TensorLike, name: Name = None) -> Operand:
    return raw.Betainc(a, b, x, name=name)


def erfcinv(x: TensorLike, name: Name = None) -> Operand:
    return raw.Mul(raw.Ndtri(0.5 * operand(x)), -math.sqrt(0.5), name=name)


def lbeta(x: TensorLike, name: Name = None) -> Operand:
    """The logarithm of the multivariate beta function of the last axis."""
    x = operand(x)
    return raw.Sub(raw.Sum(raw.Lgamma(x), -1), raw.Lgamma(raw.Sum(x, -1)), name=name)
