"""Linear systems, inverses and determinants."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.backprop import conj, unbroadcast
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    COMPLEX,
    INDEX,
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
    types,
)
from jtf.ops.linalg.matrices import (
    MATRIX,
    WIDE_REAL,
    broadcast_batches,
    diagonal_of,
    identity_like,
    on_matrices,
    product,
    require_equal_batches,
    require_equations,
    require_square,
    solve_triangular,
)
from jtf.ops.math import products


def _factor_invertible(matrix: Array) -> tuple[Array, Array]:
    """L and U in one matrix, and the order of its rows."""
    factors, _, order = lax.linalg.lu(matrix)
    pivots = diagonal_of(factors)
    check(
        (pivots != 0) & ~jnp.isnan(pivots[..., :1]),
        "Input matrix is not invertible.",
        remedy="regularise the matrix, or use a least-squares solver",
    )
    return factors, order


@op("Lu(input: T) -> lu: T, p: output_idx_type", T=MATRIX, output_idx_type=INDEX.default(dt.int32))
@on_matrices
def lu(matrix: Array, *, output_idx_type: DType) -> tuple[Array, Array]:
    require_square(matrix)
    factors, order = _factor_invertible(matrix)
    return factors, order.astype(output_idx_type.numpy)


@op("MatrixSolve(matrix: T, rhs: T) -> output: T", T=MATRIX)
@op("BatchMatrixSolve(matrix: T, rhs: T) -> output: T", T=WIDE_REAL)
@on_matrices
def solve(matrix: Array, rhs: Array, *, adjoint: bool = False) -> Array:
    require_square(matrix)
    require_equal_batches(matrix, rhs)
    require_equations(matrix.shape[-2], rhs)
    if not rhs.size:
        return rhs
    factors, order = _factor_invertible(products.adjoint(matrix) if adjoint else matrix)
    permuted = jnp.take_along_axis(rhs, order[..., None], -2)
    forward = solve_triangular(factors, permuted, lower=True, unit_diagonal=True)
    return solve_triangular(factors, forward, lower=False)


@op("MatrixInverse(input: T) -> output: T", T=MATRIX)
@op("BatchMatrixInverse(input: T) -> output: T", T=WIDE_REAL)
@on_matrices
def inverse(matrix: Array, *, adjoint: bool = False) -> Array:
    return solve(matrix, identity_like(matrix), adjoint=adjoint)


@op("MatrixTriangularSolve(matrix: T, rhs: T) -> output: T", T=MATRIX | types(dt.bfloat16))
@op("BatchMatrixTriangularSolve(matrix: T, rhs: T) -> output: T", T=WIDE_REAL)
@on_matrices
def triangular_solve(
    matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False
) -> Array:
    require_square(matrix)
    require_equations(matrix.shape[-2], rhs)
    matrix, rhs = broadcast_batches(matrix, rhs)
    return solve_triangular(matrix, rhs, lower, adjoint)


@on_matrices
def _least_squares(matrix: Array, rhs: Array, *, penalty: Array, fast: bool) -> Array:
    require_equal_batches(matrix, rhs)
    require_equations(matrix.shape[-2], rhs)
    (rows, columns), flipped = matrix.shape[-2:], products.adjoint(matrix)
    if not matrix.size or not rhs.size:
        return flipped @ rhs
    if not fast:
        cutoff = min(rows, columns) * float(jnp.finfo(matrix.dtype).eps)
        return jnp.linalg.pinv(matrix, rtol=cutoff) @ rhs
    is_tall = rows >= columns
    gram = flipped @ matrix if is_tall else matrix @ flipped
    root = jnp.linalg.cholesky(gram + penalty.astype(gram.dtype) * identity_like(gram))
    check(
        ~jnp.isnan(diagonal_of(root)) | ~jnp.isfinite(gram).all((-2, -1))[..., None],
        "Input matrix was rank deficient or ill-conditioned.",
        remedy="set fast=False, or raise l2_regularizer",
    )
    forward = solve_triangular(root, flipped @ rhs if is_tall else rhs, lower=True)
    solution = solve_triangular(root, forward, lower=True, transposed=True)
    return solution if is_tall else flipped @ solution


@op("MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64) -> output: T", T=MATRIX)
@op("BatchMatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64) -> output: T", T=WIDE_REAL)
def least_squares(matrix: Array, rhs: Array, penalty: Array, *, fast: bool = True) -> Array:
    """`fast` solves the normal equations. Otherwise there is no penalty, and any rank will do."""
    require_rank(penalty, 0, "l2_regularizer")
    check(penalty >= 0, "l2_regularizer must be >= 0, but is {}", penalty)
    return _least_squares(matrix, rhs, penalty=lax.stop_gradient(penalty), fast=fast)


@op("LogMatrixDeterminant(input: T) -> sign: T, log_abs_determinant: T", T=MATRIX)
@on_matrices
def log_determinant(matrix: Array) -> tuple[Array, Array]:
    require_square(matrix)
    factors, swaps, _ = lax.linalg.lu(matrix)
    pivots, odd = diagonal_of(factors), (swaps != np.arange(matrix.shape[-1])).sum(-1) % 2 == 1
    # LAPACK skips a zero multiplier, where elimination would make NaN of zero times infinity.
    skipped = jnp.tril((factors == 0) & ~jnp.isfinite(factors.swapaxes(-1, -2)), -1).any(-1)
    pivots = jnp.where(skipped, np.nan, pivots)
    sign = jnp.sign(pivots).prod(-1)
    return jnp.where(odd, -sign, sign), jnp.log(abs(pivots)).sum(-1).astype(matrix.dtype)


@op("MatrixDeterminant(input: T) -> output: T", T=MATRIX)
@op("BatchMatrixDeterminant(input: T) -> output: T", T=WIDE_REAL | COMPLEX)
@on_matrices
def determinant(matrix: Array) -> Array:
    sign, log_size = log_determinant(matrix)
    return sign * jnp.exp(log_size.real)


@gradient("MatrixDeterminant", "LogMatrixDeterminant")
def determinant_gradient(applied: Applied, *grads: Operand) -> Gradients:
    scale = grads[1] if len(grads) == 2 else grads[0] * conj(applied.outputs[0])
    last = np.int32(-1)
    scale = raw.ExpandDims(raw.ExpandDims(scale, last), last)
    return [scale * raw.MatrixInverse(applied.inputs[0], adjoint=True)]


@gradient("MatrixInverse")
def inverse_gradient(applied: Applied, grad: Operand) -> Gradients:
    (y,), flipped = applied.outputs, applied.attrs["adjoint"]
    inner = product(grad, y, adj_x=flipped, adj_y=not flipped)
    return [-product(y, inner, adj_x=not flipped)]


@gradient("MatrixSolve", "MatrixTriangularSolve")
def solve_gradient(applied: Applied, grad: Operand) -> Gradients:
    (matrix, rhs), (x,), flipped = applied.inputs, applied.outputs, applied.attrs["adjoint"]
    if applied.op == "MatrixSolve":
        for_rhs, band = raw.MatrixSolve(matrix, grad, adjoint=not flipped), None
    else:
        lower = applied.attrs["lower"]
        for_rhs = raw.MatrixTriangularSolve(matrix, grad, lower=lower, adjoint=not flipped)
        band = (-1, 0) if lower else (0, -1)
    for_matrix = -product(x, for_rhs, adj_y=True) if flipped else -product(for_rhs, x, adj_y=True)
    if band:
        for_matrix = raw.MatrixBandPart(for_matrix, *band)
    return [unbroadcast(for_matrix, matrix), unbroadcast(for_rhs, rhs)]
