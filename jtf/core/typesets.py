"""The sets of dtypes that a type attribute may take."""

from dataclasses import dataclass, replace
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.dtypes import DType


@dataclass(frozen=True)
class Types:
    """Declares a type attribute: what it allows, its default, and whether it is a list."""

    members: frozenset[DType]
    default_value: Any = None
    is_list: bool = False

    def default(self, value: DType | tuple[DType, ...]) -> "Types":
        return replace(self, default_value=value)

    def listed(self) -> "Types":
        return replace(self, is_list=True)

    def __or__(self, other: "Types") -> "Types":
        return Types(self.members | other.members)

    def __sub__(self, other: "Types") -> "Types":
        return Types(self.members - other.members)


def types(*members: DType | str) -> Types:
    return Types(frozenset(map(dt.as_dtype, members)))


ANY = types(*dt.EVERY_DTYPE)
BOOL = types(dt.bool_)
STRING = types(dt.string)
HANDLE = types(dt.resource, dt.variant)
HALF = types(dt.float16, dt.bfloat16)
FLOAT = HALF | types(dt.float32, dt.float64)
COMPLEX = types(dt.complex64, dt.complex128)
SIGNED = types(dt.int8, dt.int16, dt.int32, dt.int64)
UNSIGNED = types(dt.uint8, dt.uint16, dt.uint32, dt.uint64)
INTEGER = SIGNED | UNSIGNED
INDEX = types(dt.int32, dt.int64)
QUANTIZED = types(dt.qint8, dt.quint8, dt.qint16, dt.quint16, dt.qint32)
REAL = INTEGER | FLOAT
NUMERIC = REAL | COMPLEX | QUANTIZED
