"""Operators that are made of other operators."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import broadcast_shape, size_of
from jtf.api.linalg import products, solvers, structure
from jtf.api.linalg.operators.base import HINTS, Hint, LinearOperator, Structured, with_common_batch
from jtf.api.math import elementwise
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.tensor import TensorLike


class _Wrapper(Structured):
    def __init__(self, operator: LinearOperator, *hints: Any, **named: Any) -> None:
        self.operator = operator
        super().__init__(operator.dtype, *hints, **named)
        self._assume(**{hint: getattr(operator, hint) for hint in HINTS[:3]})

    def _shape(self) -> TensorShape:
        return self.operator.batch_shape + self.operator.shape[-2:][::-1]

    def _shape_tensor(self) -> Operand:
        shape = self.operator.shape_tensor()
        return raw.ConcatV2([shape[:-2], shape[-2:][::-1]], 0)


class LinearOperatorAdjoint(_Wrapper):
    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return self.operator.matmul(x, not adjoint)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return self.operator.solve(rhs, not adjoint)

    def _determinant(self) -> Operand:
        return elementwise.conj(self.operator.determinant())

    def _log_abs_determinant(self) -> Operand:
        return self.operator.log_abs_determinant()


class LinearOperatorInversion(_Wrapper):
    def __init__(self, operator: LinearOperator, *hints: Any, **named: Any) -> None:
        super().__init__(operator, *hints, **named)
        self._assume(is_non_singular=True)

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return self.operator.solve(x, adjoint)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return self.operator.matmul(rhs, adjoint)

    def _determinant(self) -> Operand:
        return 1 / self.operator.determinant()

    def _log_abs_determinant(self) -> Operand:
        return -self.operator.log_abs_determinant()

    def _eigvals(self) -> Operand:
        return 1 / self.operator.eigvals()


class Combination(Structured):
    """Made of several operators, whose batches broadcast."""

    inherited: tuple[str, ...] = HINTS[:1]
    """The hints that hold for the whole if they hold for each of the factors."""

    def __init__(self, operators: Iterable[Any], *hints: Any, **named: Any) -> None:
        self.operators = list(operators)
        if not self._parts():
            raise ValueError("Expected at least one operator.")
        if len({part.dtype for part in self._parts()}) > 1:
            raise TypeError("Expected all operators to have the same dtype.")
        super().__init__(self._parts()[0].dtype, *hints, **named)
        for hint in self.inherited:
            if all(getattr(factor, hint) for factor in self._factors()):
                self._assume(**{hint: True})
        self._shape()

    def _parts(self) -> list[LinearOperator]:
        return self.operators

    def _factors(self) -> list[LinearOperator]:
        """The parts whose determinants multiply to that of the whole."""
        return self.operators

    def _size(self, sizes: list[Any], axis: int) -> Any:
        """The length of one of the last two axes, from that of each of the factors."""
        raise NotImplementedError

    def _shape(self) -> TensorShape:
        lengths = {axis: [part.shape[axis] for part in self._factors()] for axis in (-2, -1)}
        sizes = [None if None in each else self._size(each, axis) for axis, each in lengths.items()]
        return broadcast_shape(*(part.batch_shape for part in self._parts())) + sizes

    def _shape_tensor(self) -> Operand:
        batch = self._parts()[0].batch_shape_tensor()
        for part in self._parts()[1:]:
            batch = raw.BroadcastArgs(batch, part.batch_shape_tensor())
        shapes = [part.shape_tensor() for part in self._factors()]
        sizes = [self._size([shape[axis] for shape in shapes], axis) for axis in (-2, -1)]
        return raw.ConcatV2([batch, sizes], 0)

    def _has_square_factors(self) -> bool:
        return all(factor.is_square for factor in self._factors())

    def _apply(self, x: Operand, adjoint: bool, solving: bool) -> Operand:
        raise NotImplementedError

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return self._apply(x, adjoint, solving=False)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        if self._has_square_factors():
            return self._apply(rhs, adjoint, solving=True)
        return super()._divide(rhs, adjoint)

    def _multiplicity(self, factor: LinearOperator) -> Any:
        return 1

    def _determinant(self) -> Operand:
        if not self._has_square_factors():
            return super()._determinant()
        return math.prod(part.determinant() ** self._multiplicity(part) for part in self._factors())

    def _log_abs_determinant(self) -> Operand:
        if not self._has_square_factors():
            return super()._log_abs_determinant()
        return sum(
            part.log_abs_determinant() * self._multiplicity(part) for part in self._factors()
        )


def action(operator: LinearOperator, solving: bool) -> Callable[..., Operand]:
    return operator.solve if solving else operator.matmul


class LinearOperatorComposition(Combination):
    """The product of operators, in the order given."""

    def _shape(self) -> TensorShape:
        for left, right in zip(self.operators, self.operators[1:]):
            left.shape[-1:].assert_is_compatible_with(right.shape[-2:-1])
        return super()._shape()

    def _size(self, sizes: list[Any], axis: int) -> Any:
        return sizes[0 if axis == -2 else -1]

    def _apply(self, x: Operand, adjoint: bool, solving: bool) -> Operand:
        for operator in self.operators[:: 1 if adjoint != solving else -1]:
            x = action(operator, solving)(x, adjoint)
        return x


class LinearOperatorKronecker(Combination):
    inherited = HINTS[:3]

    def _size(self, sizes: list[Any], axis: int) -> Any:
        return math.prod(sizes)

    def _apply(self, x: Operand, adjoint: bool, solving: bool) -> Operand:
        """Each factor acts on the leading index of the rows, which then moves to the back."""
        columns = size_of(x, -1)
        for operator in self.operators:
            x = _reshaped(x, operator.shape_tensor()[-2 if adjoint else -1], -1)
            x = structure.matrix_transpose(action(operator, solving)(x, adjoint))
        return structure.matrix_transpose(_reshaped(x, columns, -1))

    def _multiplicity(self, factor: LinearOperator) -> Any:
        others = self.domain_dimension_tensor() // factor.domain_dimension_tensor()
        return raw.Cast(others, DstT=self.dtype)

    def _eigvals(self) -> Operand:
        values = self.operators[0].eigvals()
        for operator in self.operators[1:]:
            outer = values[..., None] * operator.eigvals()[..., None, :]
            values = _reshaped(outer, 1, -1)[..., 0, :]
        return values


def _reshaped(matrices: Operand, rows: Any, columns: Any) -> Operand:
    return raw.Reshape(matrices, raw.ConcatV2([raw.Shape(matrices)[:-2], [rows, columns]], 0))


class LinearOperatorLowRankUpdate(Structured):
    """`base_operator + u @ diag(diag_update) @ adjoint(v)`, where `v` defaults to `u`."""

    def __init__(
        self,
        base_operator: LinearOperator,
        u: TensorLike,
        diag_update: TensorLike = None,
        v: TensorLike = None,
        is_diag_update_positive: Hint = None,
        *hints: Any,
        **named: Any,
    ) -> None:
        super().__init__(base_operator.dtype, *hints, **named)
        self.base_operator, self.u = base_operator, operand(u, self.dtype)
        self.v = self.u if v is None else operand(v, self.dtype)
        self.diag_update = None if diag_update is None else operand(diag_update, self.dtype)
        self.is_diag_update_positive = diag_update is None or is_diag_update_positive
        if base_operator.is_self_adjoint and v is None and not self.dtype.is_complex:
            self._assume(is_self_adjoint=True)
            if base_operator.is_positive_definite and self.is_diag_update_positive:
                self._assume(is_positive_definite=True, is_non_singular=True)

    def _sides(self, adjoint: bool = False) -> tuple[Operand, Operand]:
        """The update as `left @ adjoint(right)`."""
        scaled = self.u if self.diag_update is None else self.u * self.diag_update[..., None, :]
        return (self.v, scaled) if adjoint else (scaled, self.v)

    def _shape(self) -> TensorShape:
        batches = [self.base_operator.batch_shape, *(side.shape[:-2] for side in self._sides())]
        return broadcast_shape(*batches) + self.base_operator.shape[-2:]

    def _to_dense(self) -> Operand:
        return self.base_operator.add_to_tensor(products.matmul(*self._sides(), adjoint_b=True))

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        left, right = self._sides(adjoint)
        return self.base_operator.matmul(x, adjoint) + left @ products.matmul(
            right, x, adjoint_a=True
        )

    def _capacitance(self, adjoint: bool = False) -> tuple[Operand, Operand]:
        """The small matrix of Woodbury's identity, and the base's solution for the left side."""
        left, right = self._sides(adjoint)
        solved = self.base_operator.solve(left, adjoint)
        small = products.matmul(right, solved, adjoint_a=True)
        return small + structure.identity_like(small), solved

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        small, solved = self._capacitance(adjoint)
        first = self.base_operator.solve(rhs, adjoint)
        projected = products.matmul(self._sides(adjoint)[1], first, adjoint_a=True)
        return first - solved @ solvers.solve(*with_common_batch([small, projected]))

    def _determinant(self) -> Operand:
        return self.base_operator.determinant() * raw.MatrixDeterminant(self._capacitance()[0])

    def _log_abs_determinant(self) -> Operand:
        update = raw.LogMatrixDeterminant(self._capacitance()[0])[1]
        return self.base_operator.log_abs_determinant() + update
