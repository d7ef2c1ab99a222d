"""Cholesky, QR, singular value and eigenvalue decompositions.

Singular vectors and eigenvectors are unique only up to sign or phase, and `Eig` has no order. An
output that was not asked for is a scalar zero.
"""

import jax.numpy as jnp
from jax import lax

from jtf.ops.declare import (
    COMPLEX,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    check,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
)
from jtf.ops.derivatives import with_tangents
from jtf.ops.linalg.matrices import (
    MATRIX,
    WIDE,
    WIDE_REAL,
    adjoint_of,
    hermitian_from_lower,
    identity_like,
    lower_with_half_diagonal,
    on_matrices,
    product,
    require_square,
    solve_triangular,
)
from jtf.ops.math.products import adjoint

_REAL = WIDE_REAL | types(dt.float16)

# TensorFlow reads one triangle, yet shares the gradient between both.
_symmetrized = with_tangents(hermitian_from_lower, lambda t, x, y: (t + adjoint(t)) / 2)


@op("Cholesky(input: T) -> output: T", T=MATRIX)
@op("BatchCholesky(input: T) -> output: T", T=WIDE_REAL)
@on_matrices
def cholesky(matrix: Array) -> Array:
    """The factor of a matrix that is not positive definite is NaN."""
    require_square(matrix)
    return lax.linalg.cholesky(_symmetrized(matrix), symmetrize_input=False)


@op("CholeskyGrad(l: T, grad: T) -> output: T", T=_REAL)
@op("BatchCholeskyGrad(l: T, grad: T) -> output: T", T=WIDE_REAL)
@on_matrices
def cholesky_grad(root: Array, grad: Array) -> Array:
    require_square(root)
    require(root.shape == grad.shape, "l and grad must have the same shape")
    middle = hermitian_from_lower(adjoint(jnp.tril(root)) @ jnp.tril(grad)) / 2
    half_solved = solve_triangular(root, middle, lower=True, transposed=True)
    return solve_triangular(root, adjoint(half_solved), lower=True, transposed=True)


@gradient("Cholesky")
def cholesky_gradient(applied: Applied, grad: Operand) -> Gradients:
    (root,) = applied.outputs
    middle = lower_with_half_diagonal(product(root, grad, adj_x=True))
    half_solved = raw.MatrixTriangularSolve(root, middle + adjoint_of(middle), adjoint=True)
    return [0.5 * raw.MatrixTriangularSolve(root, adjoint_of(half_solved), adjoint=True)]


@op("Qr(input: T) -> q: T, r: T", T=MATRIX)
@on_matrices
def qr(matrix: Array, *, full_matrices: bool = False) -> tuple[Array, Array]:
    q, r = lax.linalg.qr(matrix, full_matrices=full_matrices)
    return q, r


@op("Svd(input: T) -> s: T, u: T, v: T", T=MATRIX)
@op("BatchSvd(input: T) -> s: T, u: T, v: T", T=WIDE)
@on_matrices
def svd(
    matrix: Array, *, compute_uv: bool = True, full_matrices: bool = False
) -> tuple[Array, Array, Array]:
    if not compute_uv:
        values = lax.linalg.svd(matrix, full_matrices=False, compute_uv=False)
        unused = jnp.zeros((), matrix.dtype)
        return values.astype(matrix.dtype), unused, unused
    is_square = matrix.shape[-1] == matrix.shape[-2]
    u, values, vh = lax.linalg.svd(matrix, full_matrices=full_matrices and not is_square)
    return values.astype(matrix.dtype), u, adjoint(vh)


def _check_converged(values: Array) -> None:
    check(
        ~jnp.isnan(values) | (values.shape[-1] == 1),
        "Eigen decomposition was not successful. The input might not be valid.",
        remedy="remove NaN and infinity from the matrix",
    )


@op("SelfAdjointEigV2(input: T) -> e: T, v: T", T=MATRIX)
@op("BatchSelfAdjointEigV2(input: T) -> e: T, v: T", T=WIDE_REAL)
@on_matrices
def eigh(matrix: Array, *, compute_v: bool = True) -> tuple[Array, Array]:
    require_square(matrix)
    vectors, values = lax.linalg.eigh(hermitian_from_lower(matrix), symmetrize_input=False)
    _check_converged(values)
    return values.astype(matrix.dtype), vectors if compute_v else jnp.zeros((), matrix.dtype)


@op("SelfAdjointEig(input: T) -> output: T", T=_REAL)
@op("BatchSelfAdjointEig(input: T) -> output: T", T=WIDE_REAL)
@on_matrices
def packed_eigh(matrix: Array) -> Array:
    """The eigenvalues as the first row, above the matrix of eigenvectors."""
    values, vectors = eigh(matrix)
    return jnp.concatenate([values[..., None, :], vectors], -2)


@gradient("SelfAdjointEigV2")
def eigh_gradient(applied: Applied, for_values: Operand, for_vectors: Operand) -> Gradients:
    middle = raw.MatrixDiag(for_values)
    if applied.attrs["compute_v"]:
        values, vectors = applied.outputs
        gaps = raw.ExpandDims(values, -2) - raw.ExpandDims(values, -1)
        middle += gaps / (gaps * gaps + 1e-20) * product(vectors, for_vectors, adj_x=True)
    else:
        _, vectors = raw.SelfAdjointEigV2(applied.inputs[0])
    whole = product(vectors, product(middle, vectors, adj_y=True))
    return [lower_with_half_diagonal(whole + adjoint_of(whole))]


def _eigenvectors_tangent(t: Array, values: Array, vectors: Array) -> Array:
    """Moves each unit vector at right angles to itself."""
    gaps = values[..., None, :] - values[..., None]
    mixing = jnp.linalg.solve(vectors, t @ vectors) * gaps.conj() / (abs(gaps) ** 2 + 1e-20)
    change = vectors @ mixing
    return change - vectors * (vectors.conj() * change).sum(-2, keepdims=True).real


@op("Eig(input: T) -> e: Tout, v: Tout", T=WIDE, Tout=COMPLEX)
@on_matrices
def eig(matrix: Array, *, Tout: DType, compute_v: bool = True) -> tuple[Array, Array]:
    require_square(matrix)
    require(Tout.real_dtype.numpy == matrix.real.dtype, f"Tout {Tout.name} does not fit the input")
    if not compute_v:
        values = jnp.linalg.eigvals(matrix)
        _check_converged(values)
        return values, jnp.zeros((), Tout.numpy)
    values, vectors = jnp.linalg.eig(lax.stop_gradient(matrix))
    _check_converged(values)
    operands = matrix.astype(Tout.numpy), values, vectors
    return _moving_values(*operands), _moving_vectors(*operands)


_moving_values = with_tangents(
    lambda matrix, values, vectors: values,
    lambda t, matrix, values, vectors, _: (
        jnp.linalg.solve(vectors, t @ vectors) * identity_like(vectors)
    ).sum(-1),
)
_moving_vectors = with_tangents(
    lambda matrix, values, vectors: vectors,
    lambda t, matrix, values, vectors, _: _eigenvectors_tangent(t, values, vectors),
)
