"""Factorisations, and the determinants, ranks and pseudo-inverses that follow from them."""

from typing import Any

import numpy as np

from jtf.api._shared.operands import COMPLEX_OF, operand
from jtf.api._shared.sizes import size_of
from jtf.api._shared.wrapping import Name
from jtf.api.linalg.products import matmul
from jtf.api.linalg.structure import diag, diag_part
from jtf.api.math import elementwise
from jtf.api.math.reductions import reduce_max, reduce_sum
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def cholesky(input: TensorLike, name: Name = None) -> Operand:
    return raw.Cholesky(input, name=name)


def lu(input: TensorLike, output_idx_type: Any = dt.int32, name: Name = None) -> Any:
    """Both triangular factors in one matrix, and the order of the rows."""
    return raw.Lu(input, output_idx_type=output_idx_type, name=name)


def qr(input: TensorLike, full_matrices: bool = False, name: Name = None) -> Any:
    return raw.Qr(input, full_matrices=full_matrices, name=name)


def svd(
    tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: Name = None
) -> Any:
    """`s, u, v` such that the input is `u @ diag(s) @ adjoint(v)`, or only `s`."""
    s, u, v = raw.Svd(tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name)
    return (elementwise.real(s), u, v) if compute_uv else elementwise.real(s)


def eigh(tensor: TensorLike, name: Name = None) -> tuple[Operand, Operand]:
    """The ascending eigenvalues and the eigenvectors of the Hermitian matrix below the diagonal."""
    values, vectors = raw.SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def eigvalsh(tensor: TensorLike, name: Name = None) -> Operand:
    return raw.SelfAdjointEigV2(tensor, compute_v=False, name=name)[0]


def _eig(tensor: TensorLike, compute_v: bool, name: Name) -> tuple[Operand, Operand]:
    x = operand(tensor)
    whole = COMPLEX_OF.get(x.dtype.real_dtype)
    if whole is None:
        raise ValueError(f"`tensor` must be float32, float64 or complex, not {x.dtype.name}.")
    values, vectors = raw.Eig(x, Tout=whole, compute_v=compute_v, name=name)
    return values, vectors


def eig(tensor: TensorLike, name: Name = None) -> tuple[Operand, Operand]:
    """Complex eigenvalues, in no fixed order, and unit eigenvectors as columns."""
    return _eig(tensor, True, name)


def eigvals(tensor: TensorLike, name: Name = None) -> Operand:
    return _eig(tensor, False, name)[0]


def eigh_tridiagonal(
    alpha: TensorLike,
    beta: TensorLike,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Any = None,
    tol: float | None = None,
    name: Name = None,
) -> Any:
    """Eigenvalues of the Hermitian matrix with diagonal `alpha` and superdiagonal `beta`.

    `select` keeps all ("a"), those in an inclusive range of indices ("i"), or those in a
    half-open interval ("v"). They are computed densely to full precision, which meets any `tol`.
    """
    if select not in ("a", "i", "v"):
        raise ValueError(f"`select` must be 'a', 'i' or 'v', not {select!r}.")
    if select != "a" and (select_range is None or select_range[0] > select_range[1]):
        raise ValueError(f"`select_range` must be a first and a last, not {select_range}.")
    alpha = operand(alpha)
    beta = operand(beta, alpha.dtype)
    values, vectors = eigh(diag(alpha) + diag(elementwise.conj(beta), k=-1), name)
    values = elementwise.real(values)
    if select == "i":
        chosen = slice(select_range[0], select_range[1] + 1)
    elif select == "v":
        chosen = slice(*(reduce_sum(raw.Cast(values <= v, DstT=dt.int32)) for v in select_range))
    else:
        chosen = slice(None)
    return values[chosen] if eigvals_only else (values[chosen], vectors[:, chosen])


def det(input: TensorLike, name: Name = None) -> Operand:
    return raw.MatrixDeterminant(input, name=name)


def slogdet(input: TensorLike, name: Name = None) -> Any:
    """The determinant's sign, and the logarithm of its absolute value."""
    return raw.LogMatrixDeterminant(input, name=name)


def logdet(matrix: TensorLike, name: Name = None) -> Operand:
    """The logarithm of the determinant of a positive definite matrix."""
    logs = raw.Log(elementwise.real(diag_part(cholesky(matrix))))
    return raw.Mul(raw.Sum(logs, -1), 2, name=name)


def _real_matrix(a: TensorLike) -> Operand:
    a = operand(a, dt.float32)
    if not a.dtype.is_floating:
        raise TypeError(f"`a` must have a floating dtype, not {a.dtype.name}.")
    a.shape.with_rank_at_least(2)
    return a


def _rounding_error(a: Operand) -> Operand:
    longest = raw.Cast(raw.Maximum(size_of(a, -2), size_of(a, -1)), DstT=a.dtype)
    return longest * float(np.finfo(a.dtype.numpy).eps)


def matrix_rank(
    a: TensorLike, tol: TensorLike = None, validate_args: bool = False, name: Name = None
) -> Operand:
    """The number of singular values above `tol`. Shapes are always validated."""
    a = _real_matrix(a)
    values = svd(a, compute_uv=False)
    if tol is None:
        tol = _rounding_error(a) * reduce_max(values, -1, True)
    return raw.Sum(raw.Cast(values > tol, DstT=dt.int32), -1, name=name)


def pinv(
    a: TensorLike, rcond: TensorLike = None, validate_args: bool = False, name: Name = None
) -> Operand:
    """The pseudo-inverse, which ignores singular values below `rcond` times the largest."""
    a = _real_matrix(operand(a))
    values, u, v = svd(a)
    cutoff = reduce_max(values, -1) * (10 * _rounding_error(a) if rcond is None else rcond)
    divisors = raw.SelectV2(values > cutoff[..., None], values, np.inf)
    return matmul(v / divisors[..., None, :], u, adjoint_b=True, name=name)
