"""A value on the host with an XLA shape, and its two forms as text."""

import math
from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np

from jtf.core.context import require
from jtf.xla.shapes import Shape, element_type

_PYTHON_TYPES = {"i": np.int32, "f": np.float32, "c": np.complex64}


def as_array(value: Any, dtype: Any = None) -> np.ndarray:
    """A copy. An array keeps its dtype, and Python's numbers become s32, f32 or c64."""
    array = np.array(value)
    require(array.dtype.kind not in "OSU", f"{value!r} is not an array of numbers")
    if dtype is not None:
        wanted = element_type(dtype).numpy
    elif hasattr(value, "dtype") or _holds_arrays(value):
        return array
    else:
        wanted = np.dtype(_PYTHON_TYPES.get(array.dtype.kind, array.dtype))
    require(array.dtype.kind != "c" or wanted.kind == "c", f"{wanted} cannot hold complex numbers")
    with np.errstate(all="ignore"):
        converted = array.astype(wanted)
    is_exact = wanted.kind not in "biu" or np.array_equal(converted, array)
    require(is_exact, f"{wanted} cannot hold the values {array}", "give a wider element type")
    return converted


def _holds_arrays(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return hasattr(value, "dtype")


class Literal:
    """An array, or from a Python tuple a tuple of literals.

    `str` gives the text that XLA printed in 2017, and `repr` the text that it prints today.
    """

    def __init__(self, value: Any, dtype: Any = None) -> None:
        value = value.numpy() if isinstance(value, Literal) else value
        self._value: Any
        if isinstance(value, tuple):
            self._value = tuple(Literal(each, dtype) for each in value)
        else:
            self._value = as_array(value, dtype)
            self._value.flags.writeable = False
        self.shape = Shape.of(self._value)

    def numpy(self) -> Any:
        """An array, or nested tuples of them."""
        if self.shape.is_tuple:
            return tuple(each.numpy() for each in self._value)
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.shape.is_tuple:
            raise TypeError(f"The tuple {self.shape} is not an array. Index it first.")
        return np.array(self._value, dtype, copy=copy)

    def __getitem__(self, index: Any) -> "Literal":
        return Literal(self._value[index])

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Literal):
            return NotImplemented
        if self.shape != other.shape or self.shape.is_tuple:
            return self.shape == other.shape and self._value == other._value
        return np.array_equal(self._value, other._value)

    def __str__(self) -> str:
        if self.shape.is_tuple:
            return f"{self.shape} (\n{_lines(map(str, self._value))}\n)"
        prefix = f"{self.shape} " if self.shape.rank > 1 else ""
        return prefix + _old_text(self._value)

    def __repr__(self) -> str:
        if self.shape.is_tuple:
            return f"(\n{_lines(map(repr, self._value))}\n)"
        return f"{self.shape} {_new_text(self._value, self.shape.rank)}"


def _lines(items: Iterable[str]) -> str:
    return ",\n".join(items)


def _number(x: Any) -> str:
    if x.dtype.kind == "c":
        return f"({_number(x.real)}, {_number(x.imag)})"
    if x.dtype.kind in "biu":
        return str(int(x))
    # The digits that the type always holds, or else enough to tell any two values apart.
    limits = ml_dtypes.finfo(x.dtype)
    short = f"{float(x):.{int(limits.nmant * math.log10(2))}g}"
    with np.errstate(over="ignore"):
        is_exact = x.dtype.type(float(short)) == x
    return (
        short if is_exact else f"{float(x):.{math.ceil((limits.nmant + 1) * math.log10(2)) + 1}g}"
    )


def _scalar(x: np.ndarray) -> str:
    return str(x).lower() if x.dtype == bool else _number(x[()])


def _old_row(row: np.ndarray) -> str:
    return ("" if row.dtype == bool else ", ").join(map(_number, row))


def _old_text(x: np.ndarray) -> str:
    if x.ndim < 2:
        return f"{{{_old_row(x)}}}" if x.ndim else _scalar(x)
    if x.ndim == 2:
        return _block("{", [f"  {{ {_old_row(row)} }}" for row in x], "}")
    if x.ndim == 3:
        planes = [",\n ".join(f" {{ {_old_row(row)} }}" for row in plane) for plane in x]
        return _block("{", [f"{{{plane} }}" for plane in planes], "}")
    return _block("{", _old_slices(x, 0), "}")


def _old_slices(x: np.ndarray, axis: int) -> list[str]:
    indent = "  " * (axis + 1)
    if x.ndim == 2:
        return [f"{indent}{{{_old_row(row)}}}" for row in x]
    return [
        _block(f"{indent}{{  /*i{axis}={index}*/", _old_slices(part, axis + 1), f"{indent}}}")
        for index, part in enumerate(x)
    ]


def _block(opening: str, items: list[str], closing: str) -> str:
    return "\n".join([opening, *([_lines(items)] if items else []), closing])


def _new_text(x: np.ndarray, rank: int, label: str = "") -> str:
    if not rank:
        return _scalar(x)
    if x.ndim == 1:
        space = " " if rank > 1 and len(x) > 1 else ""
        return f"{'  ' if rank > 1 else ''}{{{space}{', '.join(map(_number, x))}{space}}}"
    parts = (
        _new_text(part, rank, f" /*i{rank - x.ndim}={index}*/" if rank > 3 else "")
        for index, part in enumerate(x)
    )
    return f"{{{label}\n{_lines(parts)}\n}}"
