"""Operators that are laid out as blocks."""

from typing import Any

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name
from jtf.api.linalg.operators.base import HINTS, LinearOperator, flipped, with_common_batch
from jtf.api.linalg.operators.derived import Combination, action
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import first_tensor


class _Blocks(Combination):
    """An argument may be a list with a tensor for each block, and then so is the result."""

    def _size(self, sizes: list[Any], axis: int) -> Any:
        return sum(sizes)

    def _apply_to_blocks(
        self, pieces: list[Operand], adjoint: bool, solving: bool
    ) -> list[Operand]:
        raise NotImplementedError

    def _apply(self, x: Operand, adjoint: bool, solving: bool) -> Operand:
        sizes = [block.shape_tensor()[-2 if adjoint else -1] for block in self._factors()]
        pieces = raw.SplitV(x, sizes, -2, num_split=len(sizes))
        return raw.ConcatV2(with_common_batch(self._apply_to_blocks(pieces, adjoint, solving)), -2)

    def _is_blockwise(self, x: Any, rank: int) -> bool:
        if not isinstance(x, list | tuple) or len(x) != len(self.operators):
            return False
        pieces = [operand(piece) for piece in x]
        has_tensors = first_tensor(x) is not None or hasattr(x[0], "shape")
        return has_tensors and all(piece.shape.rank not in range(rank) for piece in pieces)

    def _blockwise(self, x: Any, adjoint: bool, adjoint_arg: bool, solving: bool) -> list[Operand]:
        pieces = [flipped(self._operand(piece), adjoint_arg) for piece in x]
        return self._apply_to_blocks(pieces, adjoint, solving)

    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: Name = "matmul"
    ) -> Any:
        if self._is_blockwise(x, 2):
            return self._blockwise(x, adjoint, adjoint_arg, solving=False)
        return super().matmul(x, adjoint, adjoint_arg)

    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: Name = "solve"
    ) -> Any:
        if self._is_blockwise(rhs, 2):
            return self._blockwise(rhs, adjoint, adjoint_arg, solving=True)
        return super().solve(rhs, adjoint, adjoint_arg)

    def matvec(self, x: Any, adjoint: bool = False, name: Name = "matvec") -> Any:
        if self._is_blockwise(x, 1):
            return [y[..., 0] for y in self.matmul([piece[..., None] for piece in x], adjoint)]
        return super().matvec(x, adjoint)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: Name = "solve") -> Any:
        if self._is_blockwise(rhs, 1):
            return [y[..., 0] for y in self.solve([piece[..., None] for piece in rhs], adjoint)]
        return super().solvevec(rhs, adjoint)

    def _eigvals(self) -> Operand:
        return raw.ConcatV2(with_common_batch([b.eigvals() for b in self._factors()], rank=1), -1)


class LinearOperatorBlockDiag(_Blocks):
    inherited = HINTS[:3]

    def _apply_to_blocks(
        self, pieces: list[Operand], adjoint: bool, solving: bool
    ) -> list[Operand]:
        return [action(block, solving)(x, adjoint) for block, x in zip(self.operators, pieces)]


class LinearOperatorBlockLowerTriangular(_Blocks):
    """`operators` is a list of rows, each ending with its block on the diagonal."""

    def _parts(self) -> list[LinearOperator]:
        if [len(row) for row in self.operators] != list(range(1, len(self.operators) + 1)):
            raise ValueError("Row `i` of `operators` must hold `i + 1` blocks.")
        return [block for row in self.operators for block in row]

    def _factors(self) -> list[LinearOperator]:
        return [row[-1] for row in self.operators]

    def _apply_to_blocks(
        self, pieces: list[Operand], adjoint: bool, solving: bool
    ) -> list[Operand]:
        order = range(len(pieces))[:: -1 if adjoint else 1]
        results: dict[int, Operand] = {}
        for i in order:
            known = results if solving else dict(enumerate(pieces))
            blocks = {j: self.operators[max(i, j)][min(i, j)] for j in results}
            others = sum(block.matmul(known[j], adjoint) for j, block in blocks.items())
            if solving:
                results[i] = self.operators[i][i].solve(pieces[i] - others, adjoint)
            else:
                results[i] = self.operators[i][i].matmul(pieces[i], adjoint) + others
        return [results[i] for i in sorted(results)]
