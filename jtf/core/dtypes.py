"""Element types, with TensorFlow's names and wire numbers."""

import builtins
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

_BY_KEY: dict[Any, "DType"] = {}
_REF_OFFSET = 100


class DType:
    """An element type. There is one instance of each, so `is` compares them."""

    def __init__(self, name: str, number: int, storage: Any, kind: str) -> None:
        self.name = name
        self.as_datatype_enum = number
        self.numpy: np.dtype[Any] = np.dtype(storage)
        self.is_floating = kind == "float"
        self.is_complex = kind == "complex"
        self.is_integer = kind == "int"
        self.is_quantized = kind == "quantized"
        self.is_bool = kind == "bool"
        self.is_numeric = kind in ("float", "complex", "int", "quantized")
        self.is_unsigned = self.is_integer and name.startswith("u")
        self.is_numpy_compatible = kind != "handle"
        _BY_KEY[name] = _BY_KEY[number] = _BY_KEY[number + _REF_OFFSET] = self
        # Quantized and handle types borrow a storage type whose owner is defined before them.
        _BY_KEY.setdefault(self.numpy, self)

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.numpy.hasobject else self.numpy.type

    @property
    def base_dtype(self) -> "DType":
        return self

    @property
    def real_dtype(self) -> "DType":
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        if not self.is_numeric or self.is_complex:
            raise TypeError(f"{self.name} has no smallest or largest value")
        return (ml_dtypes.finfo if self.is_floating else ml_dtypes.iinfo)(self.numpy)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType) or other is None:
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


float32 = DType("float32", 1, np.float32, "float")
float64 = DType("float64", 2, np.float64, "float")
int32 = DType("int32", 3, np.int32, "int")
uint8 = DType("uint8", 4, np.uint8, "int")
int16 = DType("int16", 5, np.int16, "int")
int8 = DType("int8", 6, np.int8, "int")
string = DType("string", 7, object, "string")
complex64 = DType("complex64", 8, np.complex64, "complex")
int64 = DType("int64", 9, np.int64, "int")
bool_ = DType("bool", 10, np.bool_, "bool")
bfloat16 = DType("bfloat16", 14, ml_dtypes.bfloat16, "float")
uint16 = DType("uint16", 17, np.uint16, "int")
complex128 = DType("complex128", 18, np.complex128, "complex")
float16 = DType("float16", 19, np.float16, "float")
uint32 = DType("uint32", 22, np.uint32, "int")
uint64 = DType("uint64", 23, np.uint64, "int")
float8_e5m2 = DType("float8_e5m2", 24, ml_dtypes.float8_e5m2, "float")
float8_e4m3fn = DType("float8_e4m3fn", 25, ml_dtypes.float8_e4m3fn, "float")
float8_e4m3fnuz = DType("float8_e4m3fnuz", 26, ml_dtypes.float8_e4m3fnuz, "float")
float8_e4m3b11fnuz = DType("float8_e4m3b11fnuz", 27, ml_dtypes.float8_e4m3b11fnuz, "float")
float8_e5m2fnuz = DType("float8_e5m2fnuz", 28, ml_dtypes.float8_e5m2fnuz, "float")
int4 = DType("int4", 29, ml_dtypes.int4, "int")
uint4 = DType("uint4", 30, ml_dtypes.uint4, "int")
int2 = DType("int2", 31, ml_dtypes.int2, "int")
uint2 = DType("uint2", 32, ml_dtypes.uint2, "int")
qint8 = DType("qint8", 11, np.int8, "quantized")
quint8 = DType("quint8", 12, np.uint8, "quantized")
qint32 = DType("qint32", 13, np.int32, "quantized")
qint16 = DType("qint16", 15, np.int16, "quantized")
quint16 = DType("quint16", 16, np.uint16, "quantized")
resource = DType("resource", 20, object, "handle")
variant = DType("variant", 21, object, "handle")

EVERY_DTYPE = tuple(dict.fromkeys(_BY_KEY.values()))
_BY_KEY.update({"half": float16, "float": float32, "double": float64, float: float32})


def as_dtype(type_value: Any) -> DType:
    """The DType for a name, a wire number, or a NumPy or Python type."""
    if isinstance(type_value, DType):
        return type_value
    try:
        if found := _BY_KEY.get(type_value):
            return found
        if type_value is not None:
            described = np.dtype(type_value)
            return string if described.kind in "SUT" else _BY_KEY[described.newbyteorder("=")]
    except (TypeError, KeyError, ValueError):
        pass
    raise TypeError(f"Cannot convert {type_value!r} to a TensorFlow DType.")


def blank(dtype: DType, shape: Sequence[int] = ()) -> np.ndarray:
    """Zeros, or empty strings."""
    return np.full(shape, b"" if dtype is string else 0, dtype.numpy)
