"""Operators that are defined by tensors."""

from typing import Any

import numpy as np

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import broadcast_shape, size_of
from jtf.api.linalg import products, solvers, structure
from jtf.api.linalg.operators.base import Structured, Triangular, with_common_batch
from jtf.api.math import elementwise
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.conversion import static_value
from jtf.runtime.tensor import TensorLike


def _with_rank(x: TensorLike, at_least: int) -> Operand:
    x = operand(x)
    x.shape.with_rank_at_least(at_least)
    return x


def _square(vector_shape: TensorShape) -> TensorShape:
    return vector_shape + vector_shape[-1:]


class LinearOperatorFullMatrix(Structured):
    def __init__(self, matrix: TensorLike, *hints: Any, **named: Any) -> None:
        self.matrix = _with_rank(matrix, 2)
        super().__init__(self.matrix.dtype, *hints, **named)

    def _shape(self) -> TensorShape:
        return self.matrix.shape

    def _to_dense(self) -> Operand:
        return raw.Identity(self.matrix)


class LinearOperatorLowerTriangular(Triangular):
    """Ignores what lies above the diagonal of `tril`."""

    def __init__(self, tril: TensorLike, *hints: Any, **named: Any) -> None:
        self.tril = _with_rank(tril, 2)
        super().__init__(self.tril.dtype, *hints, **named)

    def _shape(self) -> TensorShape:
        return self.tril.shape

    def _to_dense(self) -> Operand:
        return structure.band_part(self.tril, -1, 0)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return solvers.triangular_solve(self.tril, rhs, adjoint=adjoint)


class _Diagonal(Triangular):
    def _column(self, adjoint: bool) -> Operand:
        return (elementwise.conj(self.diag_part()) if adjoint else self.diag_part())[..., None]

    def _shape_tensor(self) -> Operand:
        shape = raw.Shape(self.diag_part())
        return raw.ConcatV2([shape, shape[-1:]], 0)

    def _to_dense(self) -> Operand:
        return structure.diag(self.diag_part())

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return self._column(adjoint) * x

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return rhs / self._column(adjoint)

    def _eigvals(self) -> Operand:
        return self.diag_part()


class LinearOperatorDiag(_Diagonal):
    def __init__(self, diag: TensorLike, *hints: Any, **named: Any) -> None:
        self.diag = _with_rank(diag, 1)
        super().__init__(self.diag.dtype, *hints, **named)
        self._assume(is_self_adjoint=None if self.dtype.is_complex else True)

    def _shape(self) -> TensorShape:
        return _square(self.diag.shape)

    def _diag_part(self) -> Operand:
        return raw.Identity(self.diag)


def _static_size(size: TensorLike) -> Any:
    if not operand(size).dtype.is_integer:
        raise TypeError(f"A size must be an integer, not {size!r}.")
    return static_value(size)


class LinearOperatorScaledIdentity(_Diagonal):
    """Sizes are always checked, whatever `assert_proper_shapes` says."""

    def __init__(
        self,
        num_rows: TensorLike,
        multiplier: TensorLike,
        *hints: Any,
        assert_proper_shapes: bool = False,
        **named: Any,
    ) -> None:
        self.multiplier, self._rows = operand(multiplier), num_rows
        self._static_rows = TensorShape([_static_size(num_rows)])
        super().__init__(self.multiplier.dtype, *hints, **named)
        self._assume(is_self_adjoint=None if self.dtype.is_complex else True)

    def _shape(self) -> TensorShape:
        return self.multiplier.shape + _square(self._static_rows)

    def _diag_part(self) -> Operand:
        return self.multiplier[..., None] * raw.Fill([self._rows], np.ones((), self.dtype.numpy))


def _batch_of(value: int, batch_shape: TensorLike, dtype: Any) -> Operand:
    shape = operand([] if batch_shape is None else batch_shape, dt.int32)
    return raw.Fill(shape, np.array(value, dt.as_dtype(dtype or dt.float32).numpy))


class LinearOperatorIdentity(LinearOperatorScaledIdentity):
    def __init__(
        self,
        num_rows: TensorLike,
        batch_shape: TensorLike = None,
        dtype: Any = None,
        *hints: Any,
        **named: Any,
    ) -> None:
        super().__init__(num_rows, _batch_of(1, batch_shape, dtype), *hints, **named)
        self._assume(is_non_singular=True, is_self_adjoint=True, is_positive_definite=True)


class LinearOperatorZeros(Triangular):
    def __init__(
        self,
        num_rows: TensorLike,
        num_columns: TensorLike = None,
        batch_shape: TensorLike = None,
        dtype: Any = None,
        *hints: Any,
        assert_proper_shapes: bool = False,
        **named: Any,
    ) -> None:
        self._zeros = _batch_of(0, batch_shape, dtype)
        self._sizes = [num_rows, num_rows if num_columns is None else num_columns]
        self._static_sizes = TensorShape([_static_size(size) for size in self._sizes])
        super().__init__(self._zeros.dtype, *hints, **named)
        self._assume(is_non_singular=False, is_positive_definite=False)
        self._assume(is_self_adjoint=self.is_square)

    def _shape(self) -> TensorShape:
        return self._zeros.shape + self._static_sizes

    def _filled(self, batch: Operand, sizes: list[Any]) -> Operand:
        return raw.Fill(raw.ConcatV2([batch, sizes], 0), np.zeros((), self.dtype.numpy))

    def _to_dense(self) -> Operand:
        return self._filled(raw.Shape(self._zeros), self._sizes)

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        batch = raw.BroadcastArgs(raw.Shape(self._zeros), raw.Shape(x)[:-2])
        return self._filled(batch, [self._sizes[adjoint], size_of(x, -1)])


class LinearOperatorHouseholder(Structured):
    """The reflection in the hyperplane at right angles to a vector."""

    def __init__(self, reflection_axis: TensorLike, *hints: Any, **named: Any) -> None:
        self.reflection_axis = _with_rank(reflection_axis, 1)
        super().__init__(self.reflection_axis.dtype, *hints, **named)
        self._assume(is_non_singular=True, is_self_adjoint=True, is_positive_definite=False)

    def _shape(self) -> TensorShape:
        return _square(self.reflection_axis.shape)

    def _shape_tensor(self) -> Operand:
        return LinearOperatorDiag(self.reflection_axis).shape_tensor()

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        axis = self.reflection_axis[..., None]
        length = products.matmul(axis, axis, adjoint_a=True)
        return x - 2 * axis * products.matmul(axis, x, adjoint_a=True) / length

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return self._times(rhs, adjoint)


class LinearOperatorPermutation(Structured):
    """Row `i` of a product is row `perm[i]` of the argument."""

    def __init__(
        self, perm: TensorLike, dtype: Any = dt.float32, *hints: Any, **named: Any
    ) -> None:
        self.perm = _with_rank(perm, 1)
        if not self.perm.dtype.is_integer:
            raise TypeError(f"`perm` must hold integers, not {self.perm.dtype.name}.")
        known = static_value(self.perm)
        if known is not None and (np.sort(known) != np.arange(known.shape[-1])).any():
            raise ValueError(f"`perm` must hold each index once, but is {known}.")
        super().__init__(dtype, *hints, **named)

    def _shape(self) -> TensorShape:
        return _square(self.perm.shape)

    def _to_dense(self) -> Operand:
        return raw.Cast(raw.OneHot(self.perm, size_of(self.perm, -1), 1, 0), DstT=self.dtype)

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        order = raw.TopKV2(-self.perm, size_of(self.perm, -1))[1] if adjoint else self.perm
        order, x = with_common_batch([order[..., None], x])
        return raw.GatherV2(x, order[..., 0], -2, batch_dims=len(x.shape) - 2)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return self._times(rhs, not adjoint)


class LinearOperatorToeplitz(Structured):
    """Constant along each diagonal. The first element of `row` is ignored."""

    def __init__(self, col: TensorLike, row: TensorLike, *hints: Any, **named: Any) -> None:
        self.col, self.row = _with_rank(col, 1), _with_rank(row, 1)
        self.col.shape[-1:].assert_is_compatible_with(self.row.shape[-1:])
        super().__init__(self.col.dtype, *hints, **named)

    def _shape(self) -> TensorShape:
        return _square(broadcast_shape(self.col.shape, self.row.shape))

    def _to_dense(self) -> Operand:
        col, row = with_common_batch([self.col, self.row], rank=1)
        size = size_of(col, -1)
        steps = raw.Range(0, size, 1)
        diagonals = raw.ConcatV2([row[..., :0:-1], col], -1)
        return raw.GatherV2(diagonals, steps[:, None] - steps + size - 1, -1)


class LinearOperatorTridiag(Structured):
    def __init__(
        self, diagonals: Any, diagonals_format: str = "compact", *hints: Any, **named: Any
    ) -> None:
        self.diagonals, self.diagonals_format = diagonals, diagonals_format
        super().__init__(self._bands().dtype, *hints, **named)

    def _bands(self, adjoint: bool = False) -> Operand:
        bands = solvers.compact_diagonals(self.diagonals, self.diagonals_format)
        if not adjoint:
            return bands
        rolled = [raw.Roll(bands[..., 2 - row, :], row - 1, -1) for row in range(3)]
        return elementwise.conj(raw.Pack(rolled, axis=-2))

    def _shape(self) -> TensorShape:
        return _square(self._diag_part().shape)

    def _diag_part(self) -> Operand:
        return self._bands()[..., 1, :]

    def _to_dense(self) -> Operand:
        bands = self._bands()
        if bands.shape[-1] == 1:
            return bands[..., 1:2, :]
        size = size_of(bands, -1)
        return structure.diag(bands, k=(-1, 1), num_rows=size, num_cols=size, align="LEFT_RIGHT")

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return solvers.tridiagonal_matmul(*with_common_batch([self._bands(adjoint), x]))

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return solvers.tridiagonal_solve(*with_common_batch([self._bands(adjoint), rhs]))
