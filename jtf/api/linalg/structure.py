"""Diagonals, bands and transposes."""

import numpy as np

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import rank_of
from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def band_part(
    input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: Name = None
) -> Operand:
    """Zeroes what lies outside a band. A negative count keeps that whole triangle."""
    return raw.MatrixBandPart(input, num_lower, num_upper, name=name)


def _padding_for(x: Operand, padding_value: TensorLike) -> TensorLike:
    if not isinstance(padding_value, int):
        return padding_value
    return b"" if x.dtype is dt.string else np.array(padding_value).astype(x.dtype.numpy)


def diag(
    diagonal: TensorLike,
    name: Name = "diag",
    k: TensorLike = 0,
    num_rows: TensorLike = -1,
    num_cols: TensorLike = -1,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Operand:
    """Matrices with the given diagonal `k`, or with the diagonals from `k[0]` to `k[1]`."""
    x = operand(diagonal)
    padding = _padding_for(x, padding_value)
    return raw.MatrixDiagV3(x, k, num_rows, num_cols, padding, align=align, name=name)


def diag_part(
    input: TensorLike,
    name: Name = "diag_part",
    k: TensorLike = 0,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Operand:
    x = operand(input)
    return raw.MatrixDiagPartV3(x, k, _padding_for(x, padding_value), align=align, name=name)


def set_diag(
    input: TensorLike,
    diagonal: TensorLike,
    name: Name = "set_diag",
    k: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Operand:
    return raw.MatrixSetDiagV3(input, diagonal, k, align=align, name=name)


def tensor_diag(diagonal: TensorLike, name: Name = None) -> Operand:
    return raw.Diag(diagonal, name=name)


def tensor_diag_part(input: TensorLike, name: Name = None) -> Operand:
    return raw.DiagPart(input, name=name)


def trace(x: TensorLike, name: Name = None) -> Operand:
    return raw.Sum(diag_part(x), -1, name=name)


def matrix_transpose(
    a: TensorLike, name: Name = "matrix_transpose", conjugate: bool = False
) -> Operand:
    """Swaps the last two axes."""
    a = operand(a)
    a.shape.with_rank_at_least(2)
    rank = rank_of(a)
    if isinstance(rank, int):
        order = [*range(rank - 2), rank - 1, rank - 2]
    else:
        order = raw.ConcatV2([raw.Range(0, rank - 2, 1), [rank - 1, rank - 2]], 0)
    transpose = raw.ConjugateTranspose if conjugate and a.dtype.is_complex else raw.Transpose
    return transpose(a, order, name=name)


def adjoint(matrix: TensorLike, name: Name = None) -> Operand:
    return matrix_transpose(matrix, name, conjugate=True)


def identity_like(matrix: Operand) -> Operand:
    return set_diag(raw.ZerosLike(matrix), raw.OnesLike(diag_part(matrix)))
