"""XLA's element types, and its shapes: an array of fixed size, or a tuple of shapes."""

import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax

from jtf.core import dtypes as dt
from jtf.core.context import require
from jtf.core.dtypes import DType

PRED, C64, C128 = dt.bool_, dt.complex64, dt.complex128
S8, S16, S32, S64 = dt.int8, dt.int16, dt.int32, dt.int64
U8, U16, U32, U64 = dt.uint8, dt.uint16, dt.uint32, dt.uint64
F16, BF16, F32, F64 = dt.float16, dt.bfloat16, dt.float32, dt.float64

TYPE_NAMES = {
    PRED: "pred", S8: "s8", S16: "s16", S32: "s32", S64: "s64", U8: "u8", U16: "u16", U32: "u32",
    U64: "u64", F16: "f16", BF16: "bf16", F32: "f32", F64: "f64", C64: "c64", C128: "c128",
}  # fmt: skip
_TYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}
_ARRAY = re.compile(r"(\w+)\[((?:\d+(?:,\d+)*)?)\]")


def element_type(value: Any) -> DType:
    """From XLA's name, such as `f32`, or from a dtype of jtf or NumPy."""
    dtype = _TYPES[value] if isinstance(value, str) and value in _TYPES else dt.as_dtype(value)
    require(dtype in TYPE_NAMES, f"XLA has no element type {dtype.name}")
    return dtype


@dataclass(frozen=True)
class Shape:
    """An array has a `dtype` and `dimensions`. A tuple has no dtype, and `elements`."""

    dtype: Any
    dimensions: tuple[int, ...] = ()
    elements: tuple["Shape", ...] = ()

    def __post_init__(self) -> None:
        sizes = tuple(map(operator.index, self.dimensions))
        require(min(sizes, default=0) >= 0, f"the sizes {list(sizes)} include a negative one")
        object.__setattr__(self, "dimensions", sizes)
        object.__setattr__(self, "dtype", None if self.dtype is None else element_type(self.dtype))

    @classmethod
    def of(cls, value: Any) -> "Shape":
        """From text such as `(f32[2,3], pred[])`, an array, or a tuple of any of these."""
        if isinstance(value, Shape):
            return value
        if isinstance(value, str):
            return _parsed(value.replace(" ", ""))
        if isinstance(value, tuple):
            return cls(None, (), tuple(map(cls.of, value)))
        require(hasattr(value, "shape"), f"{value!r} is not a shape", "write it like 'f32[2,3]'")
        return value.shape if isinstance(value.shape, Shape) else cls(value.dtype, value.shape)

    @property
    def is_tuple(self) -> bool:
        return self.dtype is None

    @property
    def rank(self) -> int:
        return len(self.dimensions)

    @property
    def leaves(self) -> list["Shape"]:
        """The arrays in it, depth first."""
        return [leaf for each in self.elements for leaf in each.leaves] if self.is_tuple else [self]

    def packed(self, leaves: Iterable[Any]) -> Any:
        """One item for each leaf, in Python tuples nested as this shape is."""
        remaining: Iterator[Any] = iter(leaves)
        if self.is_tuple:
            return tuple([each.packed(remaining) for each in self.elements])
        return next(remaining)

    def described(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(self.dimensions, self.dtype.numpy)

    def __repr__(self) -> str:
        if self.is_tuple:
            return f"({', '.join(map(str, self.elements))})"
        return f"{TYPE_NAMES[self.dtype]}[{','.join(map(str, self.dimensions))}]"


def _parsed(text: str) -> Shape:
    if match := _ARRAY.fullmatch(text):
        require(match[1] in _TYPES, f"XLA has no element type {match[1]}")
        return Shape(match[1], tuple(int(size) for size in match[2].split(",") if size))
    require(text[:1] + text[-1:] == "()", f"{text!r} is not a shape", "write it like 'f32[2,3]'")
    parts, depth = [""], 0
    for character in text[1:-1]:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return Shape.of(() if parts == [""] else tuple(parts))
