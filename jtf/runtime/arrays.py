"""Python and NumPy values as arrays, by TensorFlow's dtype rules."""

from operator import countOf
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.dtypes import DType, as_dtype
from jtf.core.memory import aligned_empty

_FEWEST_ALIGNED = 1 << 14
_INT32 = np.iinfo(np.int32)


def to_array(value: Any, dtype: DType | None = None) -> tuple[np.ndarray, DType]:
    """A new array and its dtype. NumPy values are cast freely, Python floats never to ints."""
    if hasattr(value, "__array__") and not isinstance(value, str | bytes):
        return _from_numpy(np.asarray(value), dtype)
    return _from_python(value, dtype)


def _from_numpy(array: np.ndarray, dtype: DType | None) -> tuple[np.ndarray, DType]:
    if array.dtype.names:  # TensorFlow spells a quantized value as a record with one field.
        (field,) = array.dtype.names
        return _from_numpy(array[field], dtype or as_dtype(field))
    found = as_dtype(array.dtype)
    if found is dt.string:
        return _from_python(array.astype(object, copy=False), dtype or dt.string)
    dtype = dtype or found
    if dtype.numpy.hasobject and array.size:
        raise _mismatch(array, dtype)
    if array.size < _FEWEST_ALIGNED or dtype.numpy.hasobject:
        return array.astype(dtype.numpy, order="C"), dtype
    copy = aligned_empty(array.shape, dtype.numpy)
    np.copyto(copy, array, "unsafe")
    return copy, dtype


def _from_python(value: Any, dtype: DType | None) -> tuple[np.ndarray, DType]:
    first = _first_leaf(value)
    if isinstance(first, str | bytes):
        if dtype not in (None, dt.string):
            raise _mismatch(value, dtype)
        return _strings(value), dt.string
    try:
        array = np.array(value.tolist() if isinstance(value, np.ndarray) else value)
    except ValueError:
        raise ValueError("Can't convert non-rectangular Python sequence to Tensor.") from None
    if not array.size:
        dtype = dtype or dt.float32
        return np.empty(np.shape(value), dtype.numpy), dtype
    if array.dtype.kind in "SU":
        raise ValueError("Can't convert Python sequence with mixed types to Tensor.")
    if array.dtype.kind == "f" and type(first) is int and array.max() >= 2**63:
        # NumPy makes floats of ints when only some of them need uint64.
        exact = np.array(value, object)
        if all(type(item) is int for item in exact.flat):
            array = exact.astype(np.uint64) if dtype is dt.uint64 and array.min() >= 0 else exact
    if array.dtype.hasobject:
        if not all(isinstance(item, int | float) for item in array.flat):
            raise ValueError(
                f"Attempt to convert a value ({_brief(value)}) with an unsupported type "
                f"({type(first)}) to a Tensor."
            )
        if dtype is None or not dtype.is_floating:
            raise ValueError("Can't convert Python sequence with out-of-range integer to Tensor.")
        array = array.astype(np.float64)
    found = as_dtype(array.dtype)
    if dtype is None:
        dtype = _default_dtype(array, found, first)
    elif not _holds(dtype, found):
        raise _mismatch(value, dtype)
    with np.errstate(over="ignore"):
        return array.astype(dtype.numpy, copy=False), dtype


def _first_leaf(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value.flat[0] if isinstance(value, np.ndarray) and value.size else value


def _default_dtype(array: np.ndarray, found: DType, first: Any) -> DType:
    if isinstance(getattr(first, "dtype", None), DType):
        return found
    if found.is_integer:
        return dt.int32 if _fits_int32(array) else found
    if found.is_floating:
        return as_dtype(first.dtype) if isinstance(first, np.floating) else dt.float32
    return dt.complex128 if found.is_complex else found


def _fits_int32(array: np.ndarray) -> bool:
    values = array.ravel().tolist() if array.size < 16 else (array.min(), array.max())
    return bool(min(values) >= _INT32.min and max(values) <= _INT32.max)


def _holds(wanted: DType, found: DType) -> bool:
    if found.is_bool:
        return wanted.is_bool or wanted.is_numeric
    if found.is_integer:
        return wanted.is_numeric
    return wanted.is_complex or (wanted.is_floating and found.is_floating)


def are_bytes(items: np.ndarray) -> bool:
    """Whether an array of objects is a string tensor as it stands."""
    return countOf(map(type, items.ravel().tolist()), bytes) == items.size


def _strings(value: Any) -> np.ndarray:
    items = np.array(value, object, order="C")
    if are_bytes(items):
        return items
    flat = items.ravel().tolist()
    encode = str.encode if countOf(map(type, flat), str) == len(flat) else _as_bytes
    return np.fromiter(map(encode, flat), object, len(flat)).reshape(items.shape)


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return bytes(item)
    problem = "non-rectangular" if isinstance(item, list | tuple | np.ndarray) else "mixed"
    raise ValueError(f"Can't convert {problem} Python sequence to Tensor.")


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 100 else f"{text[:97]}..."


def _mismatch(value: Any, dtype: DType | None) -> TypeError:
    return TypeError(f"Cannot convert {_brief(value)} to a Tensor of dtype {dtype and dtype.name}")
