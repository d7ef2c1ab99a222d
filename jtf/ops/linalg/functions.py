"""Square roots, logarithms and exponentials of matrices."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.declare import COMPLEX, Array, op
from jtf.ops.derivatives import Body, with_tangents
from jtf.ops.linalg.matrices import MATRIX, identity_like, on_matrices, require_square

_NEAR_IDENTITY = 0.25
_MOST_ROOTS = 64
_QUADRATURE_POINTS = 8


def _each_matrix(function: Body, matrices: Array) -> Array:
    require_square(matrices)
    if not matrices.size:
        return matrices
    return lax.map(function, matrices.reshape(-1, *matrices.shape[-2:])).reshape(matrices.shape)


def _principal_root(matrix: Array) -> Array:
    """A real matrix with a negative eigenvalue has no real root, and gives NaN."""
    from jax.scipy.linalg import sqrtm

    root = sqrtm(matrix)
    if matrix.dtype.kind == "c":
        return root
    is_real = abs(root.imag).max() <= np.sqrt(jnp.finfo(matrix.dtype).eps) * abs(root.real).max()
    return jnp.where(is_real, root.real, np.nan)


def _root_tangent(t: Array, matrix: Array, root: Array) -> Array:
    """Solves `root @ change + change @ root = t`."""
    identity = identity_like(root)
    system = jnp.kron(root, identity) + jnp.kron(identity, root.T)
    return jnp.linalg.solve(system, t.reshape(-1)).reshape(root.shape)


@op("MatrixSquareRoot(input: T) -> output: T", T=MATRIX)
@on_matrices
def square_root(matrices: Array) -> Array:
    return _each_matrix(with_tangents(_principal_root, _root_tangent), matrices)


def _principal_logarithm(matrix: Array) -> Array:
    """Takes roots until the matrix is I + X for a small X, then integrates X / (I + tX)."""
    identity = identity_like(matrix)

    def is_far(state: Array) -> Array:
        root, count = state
        return (abs(root - identity).sum(0).max() > _NEAR_IDENTITY) & (count < _MOST_ROOTS)

    root, count = lax.while_loop(is_far, lambda s: (_principal_root(s[0]), s[1] + 1), (matrix, 0))
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
    excess = root - identity
    terms = jnp.linalg.solve(identity + (nodes[:, None, None] + 1) / 2 * excess, excess[None])
    logarithm = (weights[:, None, None] / 2 * terms).sum(0) * 2.0**count
    return jnp.where(count < _MOST_ROOTS, logarithm, np.nan)


@op("MatrixLogarithm(input: T) -> output: T", T=COMPLEX)
@on_matrices
def logarithm(matrices: Array) -> Array:
    return _each_matrix(_principal_logarithm, matrices.astype(np.complex128)).astype(matrices.dtype)


@op("MatrixExponential(input: T) -> output: T", T=MATRIX)
@on_matrices
def exponential(matrices: Array) -> Array:
    from jax.scipy.linalg import expm

    return _each_matrix(lambda matrix: expm(matrix, max_squarings=_MOST_ROOTS), matrices)
