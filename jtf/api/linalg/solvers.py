"""Solvers of linear systems."""

from typing import Any

import numpy as np

from jtf.api._shared.operands import operand, operands
from jtf.api._shared.sizes import size_of
from jtf.api._shared.wrapping import Name
from jtf.api.linalg.products import matmul
from jtf.api.linalg.structure import band_part, diag_part, identity_like, matrix_transpose
from jtf.api.math.elementwise import conj
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def inv(input: TensorLike, adjoint: bool = False, name: Name = None) -> Operand:
    return raw.MatrixInverse(input, adjoint=adjoint, name=name)


def solve(matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: Name = None) -> Operand:
    return raw.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def triangular_solve(
    matrix: TensorLike,
    rhs: TensorLike,
    lower: bool = True,
    adjoint: bool = False,
    name: Name = None,
) -> Operand:
    return raw.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def banded_triangular_solve(
    bands: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: Name = None
) -> Operand:
    """`bands` holds the diagonals from the highest down, aligned "LEFT_RIGHT"."""
    return raw.BandedTriangularSolve(bands, rhs, lower=lower, adjoint=adjoint, name=name)


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: Name = None) -> Operand:
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def lstsq(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: Name = None,
) -> Operand:
    """The least-squares solution, or the shortest one. `l2_regularizer` needs `fast`."""
    matrix, rhs = operands(matrix, rhs)
    penalty = operand(l2_regularizer, matrix.dtype)
    matrix.shape.with_rank_at_least(2)
    rows, columns = matrix.shape[-2], matrix.shape[-1]
    if not fast or rows is None or columns is None:
        return raw.MatrixSolveLs(matrix, rhs, raw.Cast(penalty, DstT=dt.float64), fast, name=name)
    is_tall = rows >= columns
    gram = matmul(matrix, matrix, adjoint_a=is_tall, adjoint_b=not is_tall)
    root = raw.Cholesky(gram + raw.Cast(penalty, DstT=gram.dtype) * identity_like(gram))
    if is_tall:
        return cholesky_solve(root, matmul(matrix, rhs, adjoint_a=True), name)
    return matmul(matrix, cholesky_solve(root, rhs), adjoint_a=True, name=name)


def _unpacked(lower_upper: TensorLike, perm: TensorLike) -> tuple[Operand, Operand, Operand]:
    """P, L and U, such that P times the factored matrix is L times U."""
    both = operand(lower_upper, dt.float32)
    one, zero = (np.array(value, both.dtype.numpy) for value in (1, 0))
    upper = band_part(both, 0, -1)
    return raw.OneHot(perm, size_of(both, -1), one, zero), both - upper + identity_like(both), upper


def lu_solve(
    lower_upper: TensorLike,
    perm: TensorLike,
    rhs: TensorLike,
    validate_args: bool = False,
    name: Name = None,
) -> Operand:
    """Solves a system, given what `lu` returned for it. Shapes are always validated."""
    permutation, lower, upper = _unpacked(lower_upper, perm)
    forward = triangular_solve(lower, matmul(permutation, rhs))
    return triangular_solve(upper, forward, lower=False, name=name)


def lu_matrix_inverse(
    lower_upper: TensorLike, perm: TensorLike, validate_args: bool = False, name: Name = None
) -> Operand:
    return lu_solve(lower_upper, perm, identity_like(operand(lower_upper, dt.float32)), name=name)


def lu_reconstruct(
    lower_upper: TensorLike, perm: TensorLike, validate_args: bool = False, name: Name = None
) -> Operand:
    permutation, lower, upper = _unpacked(lower_upper, perm)
    return matmul(permutation, matmul(lower, upper), transpose_a=True, name=name)


def compact_diagonals(diagonals: Any, diagonals_format: str) -> Operand:
    """The superdiagonal, diagonal and subdiagonal, as three rows of one length."""
    if diagonals_format == "compact":
        compact = operand(diagonals)
        compact.shape[-2:].assert_is_compatible_with([3, None])
        return compact
    if diagonals_format == "matrix":
        matrix = operand(diagonals)
        matrix.shape[-2:-1].assert_is_compatible_with(matrix.shape[-1:])
        if matrix.shape[-1] == 1:
            return raw.ConcatV2([matrix] * 3, -2)
        return diag_part(matrix, k=(-1, 1), align="LEFT_RIGHT")
    if diagonals_format != "sequence":
        raise ValueError(f"Unrecognized diagonals_format: {diagonals_format}")
    if not isinstance(diagonals, list | tuple) or len(diagonals) != 3:
        raise ValueError("Expected diagonals to be a sequence of length 3.")
    above, main, below = map(operand, diagonals)
    if size := main.shape[-1]:
        if above.shape[-1] == size - 1:
            above = raw.ConcatV2([above, raw.ZerosLike(main[..., :1])], -1)
        if below.shape[-1] == size - 1:
            below = raw.ConcatV2([raw.ZerosLike(main[..., :1]), below], -1)
    main.shape.merge_with(above.shape).merge_with(below.shape)
    return raw.Pack([above, main, below], axis=-2)


def tridiagonal_matmul(
    diagonals: Any, rhs: TensorLike, diagonals_format: str = "compact", name: Name = None
) -> Operand:
    compact = compact_diagonals(diagonals, diagonals_format)
    rows = [compact[..., row : row + 1, :] for row in range(3)]
    return raw.TridiagonalMatMul(*rows, rhs, name=name)


def tridiagonal_solve(
    diagonals: Any,
    rhs: TensorLike,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: Name = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Operand:
    """`rhs` holds matrices or vectors. A singular system gives NaN."""
    if perturb_singular and not partial_pivoting:
        raise ValueError("partial_pivoting must be True if perturb_singular is.")
    compact, rhs = operands(compact_diagonals(diagonals, diagonals_format), rhs)
    rhs = conj(rhs) if conjugate_rhs else rhs
    is_vector = rhs.shape.rank is not None and rhs.shape.rank + 1 == compact.shape.rank
    columns = rhs[..., None] if is_vector else matrix_transpose(rhs) if transpose_rhs else rhs
    columns.shape[:-1].assert_is_compatible_with(compact.shape[:-2] + compact.shape[-1:])
    solution = raw.TridiagonalSolve(compact, columns, partial_pivoting, perturb_singular, name=name)
    return solution[..., 0] if is_vector else solution
