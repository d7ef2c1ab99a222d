"""Diagonals and bands of matrices."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from jtf.ops.array.padding import pad
from jtf.ops.backprop import for_first
from jtf.ops.common import require_scalar, zeros
from jtf.ops.declare import (
    ANY,
    COMPLEX,
    FLOAT,
    INDEX,
    STRUCTURAL,
    Applied,
    Array,
    Gradients,
    Operand,
    check,
    dt,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.portable import take

Align = Literal["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"]
_MAIN = np.array(0, np.int32)
_INFERRED = np.array(-1, np.int32)


class Band(NamedTuple):
    """Some diagonals of a matrix, packed one to a row from the highest to the lowest."""

    lower: int
    upper: int
    rows: int
    cols: int
    align: str

    @property
    def width(self) -> int:
        return min(self.rows + min(self.upper, 0), self.cols - max(self.lower, 0))

    @property
    def packed_shape(self) -> tuple[int, ...]:
        count = self.upper - self.lower + 1
        return (count, self.width) if count > 1 else (self.width,)

    def length(self, diagonal: Array) -> Array:
        return xp.minimum(self.rows + xp.minimum(diagonal, 0), self.cols - xp.maximum(diagonal, 0))

    def indent(self, diagonal: Array) -> Array:
        """Where in its row a diagonal starts."""
        above, below = (side == "LEFT" for side in self.align.split("_"))
        is_left = ((diagonal >= 0) & above) | ((diagonal <= 0) & below)
        return xp.where(is_left, 0, self.width - self.length(diagonal))

    def unpacked(self, packed: Array, background: Array) -> Array:
        row, col = xp.arange(self.rows)[:, None], xp.arange(self.cols)
        diagonal = col - row
        batch = packed.shape[: -len(self.packed_shape)]
        if self.lower == self.upper or self.width == 0:
            skipped = max(self.lower, 0) if self.width else 0
            margins = [(0, 0)] * len(batch) + [(skipped, self.cols - skipped - self.width)]
            values = pad(packed.reshape(*batch, self.width), np.array(margins))[..., None, :]
        else:
            place = (self.upper - diagonal) * self.width + self.indent(diagonal)
            flat = packed.reshape(*batch, math.prod(self.packed_shape))
            values = take(flat, place + xp.minimum(row, col), len(batch))
        return xp.where((self.lower <= diagonal) & (diagonal <= self.upper), values, background)


def _limits(k: np.ndarray) -> tuple[int, int]:
    require(k.ndim <= 1 and k.size in (1, 2), "k must be a scalar or a vector of one or two")
    lower, upper = int(k.flat[0]), int(k.flat[-1])
    require(lower <= upper, f"the lower diagonal {lower} is above the upper one, {upper}")
    return lower, upper


def _band_of(x: Array, k: np.ndarray, align: str) -> Band:
    require(x.ndim >= 2, f"the input must be at least a matrix, but has shape {list(x.shape)}")
    rows, cols = x.shape[-2:]
    for limit in (limits := _limits(k)):
        require(
            -rows < limit < cols or limit == 0, f"a {rows}x{cols} matrix has no diagonal {limit}"
        )
    return Band(*limits, rows, cols, align)


def matrix_diag(
    packed: Array,
    k: np.ndarray = _MAIN,
    num_rows: np.ndarray = _INFERRED,
    num_cols: np.ndarray = _INFERRED,
    padding: Array = None,
    *,
    align: Align = "RIGHT_LEFT",
) -> Array:
    padding = zeros((), packed.dtype) if padding is None else padding
    for name, value in {"num_rows": num_rows, "num_cols": num_cols, "padding": padding}.items():
        require_scalar(value, name)
    require(packed.ndim > 0, "diagonal must be at least 1-dim")
    lower, upper = _limits(k)
    fewest = packed.shape[-1] - min(upper, 0), packed.shape[-1] + max(lower, 0)
    given = int(num_rows), int(num_cols)
    rows, cols = (least if size == -1 else size for size, least in zip(given, fewest))
    if given == (-1, -1):
        rows = cols = max(fewest)
    band = Band(lower, upper, rows, cols, align)
    require(
        packed.shape[-len(band.packed_shape) :] == band.packed_shape,
        f"shape {list(packed.shape)} is not diagonals {lower} to {upper} of a {rows}x{cols} matrix",
    )
    return band.unpacked(packed, held(padding))


def matrix_diag_part(
    x: Array, k: np.ndarray = _MAIN, padding: Array = None, *, align: Align = "RIGHT_LEFT"
) -> Array:
    band = _band_of(x, k, align)
    if padding is not None:
        require_scalar(padding, "padding_value")
    if band.lower == band.upper:
        return xp.diagonal(x, band.lower, -2, -1)
    diagonal = xp.arange(band.upper, band.lower - 1, -1)[:, None]
    step = xp.arange(band.width) - band.indent(diagonal)
    place = (step - xp.minimum(diagonal, 0)) * band.cols + step + xp.maximum(diagonal, 0)
    values = take(x.reshape(*x.shape[:-2], band.rows * band.cols), place, x.ndim - 2)
    return xp.where((step >= 0) & (step < band.length(diagonal)), values, held(padding))


def matrix_set_diag(
    x: Array, packed: Array, k: np.ndarray = _MAIN, *, align: Align = "RIGHT_LEFT"
) -> Array:
    band = _band_of(x, k, align)
    expected = x.shape[:-2] + band.packed_shape
    require(packed.shape == expected, f"diagonal has shape {packed.shape}, not {expected}")
    return band.unpacked(packed, x)


_SIZES = "num_rows: static int32, num_cols: static int32"
_body: Any
for _body, _name, _first, _later, _output in [
    (matrix_diag, "MatrixDiag", "diagonal: T", f", {_SIZES}, padding_value: T", "output"),
    (matrix_diag_part, "MatrixDiagPart", "input: T", ", padding_value: T", "diagonal"),
    (matrix_set_diag, "MatrixSetDiag", "input: T, diagonal: T", "", "output"),
]:
    _banded, _left = f"{_first}, k: static int32{_later}", {"align": "LEFT_LEFT"}
    for _version, _inputs, _fixed in (
        ("", _first, _left),
        ("V2", _banded, _left),
        ("V3", _banded, {}),
    ):
        _spec = f"{_name}{_version}({_inputs}) -> {_output}: T"
        op(_spec, runs=STRUCTURAL, fixed=_fixed, T=ANY)(_body)


def _layout(applied: Applied, k_position: int) -> dict[str, Any]:
    k = applied.inputs[k_position] if len(applied.inputs) > k_position else _MAIN
    return {"k": k, "align": applied.attrs.get("align", "LEFT_LEFT")}


def _packed(grad: Operand, layout: dict[str, Any]) -> Operand:
    return raw.MatrixDiagPartV3(grad, padding_value=np.zeros((), grad.dtype.numpy), **layout)


@gradient("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag_gradient(applied: Applied, grad: Operand) -> Gradients:
    return for_first(applied, _packed(grad, _layout(applied, 1)))


@gradient("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part_gradient(applied: Applied, grad: Operand) -> Gradients:
    blank = raw.ZerosLike(applied.inputs[0])
    return for_first(applied, raw.MatrixSetDiagV3(blank, grad, **_layout(applied, 1)))


@gradient("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag_gradient(applied: Applied, grad: Operand) -> Gradients:
    layout = _layout(applied, 2)
    packed = _packed(grad, layout)
    return for_first(applied, raw.MatrixSetDiagV3(grad, raw.ZerosLike(packed), **layout), packed)


@op("MatrixBandPart(input: T, num_lower: known Tindex, num_upper: known Tindex) -> band: T",
    runs=STRUCTURAL, T=ANY, Tindex=INDEX.default(dt.int64))  # fmt: skip
def matrix_band_part(x: Array, below: Array, above: Array) -> Array:
    """A negative count keeps the whole triangle."""
    require(x.ndim >= 2, f"the input must be at least a matrix, but has shape {list(x.shape)}")
    rows, cols = x.shape[-2:]
    for name, count, size in ("num_lower", below, rows), ("num_upper", above, cols):
        require_scalar(count, name)
        check(count <= size, f"{name} must be negative or at most {size}, but is {{}}", count)
    diagonal = xp.arange(cols, dtype=np.int32) - xp.arange(rows, dtype=np.int32)[:, None]
    inside = ((below < 0) | (-diagonal <= below)) & ((above < 0) | (diagonal <= above))
    return xp.where(inside, x, zeros((), x.dtype))


@gradient("MatrixBandPart")
def matrix_band_part_gradient(applied: Applied, grad: Operand) -> Gradients:
    return raw.MatrixBandPart(grad, *applied.inputs[1:]), None, None


@op("Diag(diagonal: T) -> output: T", runs=STRUCTURAL, T=FLOAT | COMPLEX | INDEX)
def diag(x: Array) -> Array:
    require(x.ndim > 0, "the input must be at least rank 1")
    return matrix_diag(x.reshape(-1)).reshape(x.shape * 2)


@op("DiagPart(input: T) -> diagonal: T", runs=STRUCTURAL, T=FLOAT | COMPLEX | INDEX)
def diag_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    require(x.ndim > 0 and x.shape == half * 2, f"the halves of shape {list(x.shape)} must match")
    return xp.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)


@gradient("Diag", "DiagPart")
def diag_gradient(applied: Applied, grad: Operand) -> Gradients:
    return (raw.DiagPart(grad) if applied.op == "Diag" else raw.Diag(grad),)
