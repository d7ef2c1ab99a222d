"""The interface of linear operators, with dense algorithms as the defaults."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api import debugging
from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name
from jtf.api.linalg import decompositions, products, solvers, structure
from jtf.api.math import elementwise
from jtf.api.top.arrays_creation import eye
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

Hint = bool | None
"""What the caller promises about an operator. It is never checked; None promises nothing."""

HINTS = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")


def with_common_batch(tensors: Sequence[Operand], rank: int = 2) -> list[Operand]:
    """Broadcasts all but the last `rank` dimensions of the tensors against each other."""
    shapes = [raw.Shape(x) for x in tensors]
    batch = shapes[0][:-rank]
    for shape in shapes[1:]:
        batch = raw.BroadcastArgs(batch, shape[:-rank])
    return [
        raw.BroadcastTo(x, raw.ConcatV2([batch, s[-rank:]], 0)) for x, s in zip(tensors, shapes)
    ]


class LinearOperator:
    """A batch of matrices. A subclass defines `_shape` and `_matmul`, and whatever else it can
    compute faster than a dense matrix would. `name` arguments are accepted but name no ops.
    """

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any = None,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: Name = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        if is_positive_definite and is_non_singular is False:
            raise ValueError("A positive definite matrix is always non-singular.")
        self.is_non_singular = is_positive_definite or is_non_singular
        if (self.is_non_singular or is_self_adjoint) and is_square is False:
            raise ValueError("A non-singular or self-adjoint matrix is always square.")
        self._is_square = self.is_non_singular or is_self_adjoint or is_square
        self.is_self_adjoint, self.is_positive_definite = is_self_adjoint, is_positive_definite
        self.dtype, self.name = dt.as_dtype(dtype), name or type(self).__name__
        self.graph_parents, self.parameters = graph_parents or [], parameters

    def _shape(self) -> TensorShape:
        raise NotImplementedError("_shape is not implemented.")

    def _shape_tensor(self) -> Operand:
        return raw.Shape(self.to_dense())

    def _matmul(self, x: Operand, adjoint: bool = False, adjoint_arg: bool = False) -> Operand:
        return products.matmul(self.to_dense(), x, adjoint_a=adjoint, adjoint_b=adjoint_arg)

    def _solve(self, rhs: Operand, adjoint: bool = False, adjoint_arg: bool = False) -> Operand:
        matrix, rhs = with_common_batch([self.to_dense(), flipped(rhs, adjoint_arg)])
        return solvers.solve(matrix, rhs, adjoint)

    def _to_dense(self) -> Operand:
        size, batch = self.domain_dimension_tensor(), self.batch_shape_tensor()
        return self.matmul(eye(size, batch_shape=batch, dtype=self.dtype))

    def _diag_part(self) -> Operand:
        return structure.diag_part(self.to_dense())

    def _determinant(self) -> Operand:
        return decompositions.det(self.to_dense())

    def _log_abs_determinant(self) -> Operand:
        return decompositions.slogdet(self.to_dense())[1]

    def _eigvals(self) -> Operand:
        return decompositions.eigvalsh(self.to_dense())

    @property
    def is_square(self) -> Hint:
        sizes = self.range_dimension, self.domain_dimension
        return self._is_square if None in sizes else sizes[0] == sizes[1]

    @property
    def shape(self) -> TensorShape:
        return self._shape()

    @property
    def batch_shape(self) -> TensorShape:
        return self.shape[:-2]

    @property
    def tensor_rank(self) -> int | None:
        return self.shape.rank

    @property
    def domain_dimension(self) -> Any:
        return self.shape[-1]

    @property
    def range_dimension(self) -> Any:
        return self.shape[-2]

    def shape_tensor(self, name: Name = "shape_tensor") -> Operand:
        if self.shape.is_fully_defined():
            return convert_to_tensor(self.shape)
        return self._shape_tensor()

    def batch_shape_tensor(self, name: Name = "batch_shape_tensor") -> Operand:
        return self.shape_tensor()[:-2]

    def tensor_rank_tensor(self, name: Name = "tensor_rank_tensor") -> Operand:
        return raw.Size(self.shape_tensor())

    def domain_dimension_tensor(self, name: Name = "domain_dimension_tensor") -> Operand:
        return self.shape_tensor()[-1]

    def range_dimension_tensor(self, name: Name = "range_dimension_tensor") -> Operand:
        return self.shape_tensor()[-2]

    def _operand(self, x: TensorLike) -> Operand:
        """Python's numbers take the operator's dtype, and an array must have it."""
        x = operand(x, None if isinstance(x, np.ndarray) else self.dtype)
        if x.dtype is not self.dtype:
            raise TypeError(f"Expected an argument of dtype {self.dtype!r}, not {x.dtype!r}.")
        return x

    def _argument(self, x: TensorLike, size: int | None, adjoint_arg: bool) -> Operand:
        x = self._operand(x)
        TensorShape([size]).assert_is_compatible_with([x.shape[-1 if adjoint_arg else -2]])
        return x

    def _require_square(self, wanted: str) -> None:
        if self.is_square is False:
            raise NotImplementedError(f"An operator that is not square has no {wanted}.")

    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: Name = "matmul"
    ) -> Any:
        """The product with a tensor, or lazily with another operator."""
        if isinstance(x, LinearOperator):
            factors = [self.adjoint() if adjoint else self, x.adjoint() if adjoint_arg else x]
            return _derived().LinearOperatorComposition(factors)
        x = self._argument(x, self.shape[-2 if adjoint else -1], adjoint_arg)
        return self._matmul(x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    __matmul__ = matmul

    def matvec(self, x: TensorLike, adjoint: bool = False, name: Name = "matvec") -> Operand:
        return self.matmul(self._operand(x)[..., None], adjoint)[..., 0]

    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: Name = "solve"
    ) -> Any:
        self._require_square("solve")
        if self.is_non_singular is False:
            raise NotImplementedError("An operator that is expected to be singular has no solve.")
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg)
        rhs = self._argument(rhs, self.domain_dimension, adjoint_arg)
        return self._solve(rhs, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def solvevec(self, rhs: TensorLike, adjoint: bool = False, name: Name = "solve") -> Operand:
        return self.solve(self._operand(rhs)[..., None], adjoint)[..., 0]

    def adjoint(self, name: Name = "adjoint") -> "LinearOperator":
        return self if self.is_self_adjoint else _derived().LinearOperatorAdjoint(self)

    H = property(adjoint)

    def inverse(self, name: Name = "inverse") -> "LinearOperator":
        if self.is_square is False or self.is_non_singular is False:
            raise ValueError("Cannot invert an operator that is singular or not square.")
        return _derived().LinearOperatorInversion(self)

    def cholesky(self, name: Name = "cholesky") -> "LinearOperator":
        from jtf.api.linalg.operators.stored import LinearOperatorLowerTriangular

        if not (self.is_self_adjoint and self.is_positive_definite):
            raise ValueError("Only a self-adjoint, positive definite operator has this factor.")
        return LinearOperatorLowerTriangular(raw.Cholesky(self.to_dense()), is_non_singular=True)

    def to_dense(self, name: Name = "to_dense") -> Operand:
        return self._to_dense()

    def diag_part(self, name: Name = "diag_part") -> Operand:
        return self._diag_part()

    def trace(self, name: Name = "trace") -> Operand:
        return raw.Sum(self.diag_part(), -1)

    def add_to_tensor(self, x: TensorLike, name: Name = "add_to_tensor") -> Operand:
        return self.to_dense() + x

    def determinant(self, name: Name = "det") -> Operand:
        self._require_square("determinant")
        return self._determinant()

    def log_abs_determinant(self, name: Name = "log_abs_det") -> Operand:
        self._require_square("determinant")
        return self._log_abs_determinant()

    def eigvals(self, name: Name = "eigvals") -> Operand:
        if not self.is_self_adjoint:
            raise NotImplementedError("Only self-adjoint matrices are supported.")
        return self._eigvals()

    def cond(self, name: Name = "cond") -> Operand:
        """The ratio of the largest singular value to the smallest."""
        values = decompositions.svd(self.to_dense(), compute_uv=False)
        return values[..., 0] / values[..., -1]

    def assert_non_singular(self, name: Name = "assert_non_singular") -> Any:
        size = raw.Cast(raw.Max(self.shape_tensor()[-2:], 0), DstT=self.dtype.real_dtype)
        limit = 1 / (raw.Maximum(size, 100) * float(np.finfo(self.dtype.numpy).eps))
        return debugging.assert_less(self.cond(), limit, "Singular matrix up to precision epsilon")

    def assert_positive_definite(self, name: Name = "assert_positive_definite") -> Any:
        matrix = self.to_dense()
        values = elementwise.real(decompositions.eigvalsh(matrix + structure.adjoint(matrix)))
        return debugging.assert_positive(values, "Matrix was not positive definite")

    def assert_self_adjoint(self, name: Name = "assert_self_adjoint") -> Any:
        matrix = self.to_dense()
        return debugging.assert_equal(
            matrix, structure.adjoint(matrix), "Matrix was not self-adjoint"
        )

    def __tf_tensor__(self, dtype: Any = None, name: Name = None) -> Operand:
        return self.to_dense()


def flipped(x: Operand, adjoint: bool) -> Operand:
    return structure.adjoint(x) if adjoint else x


def _derived() -> Any:
    """The subclasses that the methods above return, whose module imports this one."""
    from jtf.api.linalg.operators import derived

    return derived


class Structured(LinearOperator):
    """The library's operators, which take the hints and `name` after their own arguments."""

    def __init__(self, dtype: Any, *hints: Hint | Name, **named: Any) -> None:
        super().__init__(dtype, None, *hints, **named)  # type: ignore[arg-type]

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return super()._matmul(x, adjoint)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return super()._solve(rhs, adjoint)

    def _matmul(self, x: Operand, adjoint: bool = False, adjoint_arg: bool = False) -> Operand:
        return self._times(flipped(x, adjoint_arg), adjoint)

    def _solve(self, rhs: Operand, adjoint: bool = False, adjoint_arg: bool = False) -> Operand:
        return self._divide(flipped(rhs, adjoint_arg), adjoint)

    def _assume(self, **known: Hint) -> None:
        """Fills in the hints that follow from the structure."""
        for hint, value in known.items():
            if getattr(self, hint) is None:
                setattr(self, hint, value)
            elif value is not None and getattr(self, hint) != value:
                raise ValueError(f"This {type(self).__name__} always has {hint}={value}.")


class Triangular(Structured):
    """An operator whose determinant is the product of its diagonal."""

    def _determinant(self) -> Operand:
        return raw.Prod(self.diag_part(), -1)

    def _log_abs_determinant(self) -> Operand:
        return log_abs_product(self.diag_part(), [-1])


def log_abs_product(x: Operand, axes: list[int]) -> Operand:
    return raw.Cast(raw.Sum(raw.Log(elementwise.abs(x)), axes), DstT=x.dtype)
