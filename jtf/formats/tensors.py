"""Dtypes, shapes and tensors, to and from their protobuf messages."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, ResourceExhaustedError, UnimplementedError
from jtf.core.memory import aligned_empty
from jtf.core.shapes import UNKNOWN_SHAPE, TensorShape
from jtf.formats.wire import damaged, read_varints

MAX_TENSOR_BYTES = 256 << 30
MAX_CONSTANT_BYTES = 2 << 30
MAX_FILLED_BYTES = 4 << 30
MAX_RANK = 64

_WORTH_ALIGNING_BYTES = 1 << 14

# The field that lists a dtype's values, and the type of one item. The rest use `int_val`.
_FIELDS: dict[DType, tuple[str, Any]] = {
    dt.float32: ("float_val", np.float32),
    dt.float64: ("double_val", np.float64),
    dt.complex64: ("scomplex_val", np.float32),
    dt.complex128: ("dcomplex_val", np.float64),
    dt.float16: ("half_val", np.int32),
    dt.bfloat16: ("half_val", np.int32),
    dt.int64: ("int64_val", np.int64),
    dt.uint32: ("uint32_val", np.uint32),
    dt.uint64: ("uint64_val", np.uint64),
    dt.bool_: ("bool_val", np.bool_),
    dt.string: ("string_val", object),
}


class Allowance:
    """How much some constants may together take beyond the values that their file holds.

    A constant can have any size and list one value, so the size of the file is no bound.
    """

    def __init__(self, limit: int = MAX_FILLED_BYTES) -> None:
        self._limit, self._used = limit, 0

    def spend(self, size: int) -> None:
        if self._used + size > self._limit:
            raise ResourceExhaustedError.because(
                f"constants that repeat a value take more than the limit of {self._limit:,} bytes",
                "if the file is not damaged, export it with tf.fill in their place",
            )
        self._used += size


def allocated(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    try:
        return (aligned_empty if size and not dtype.hasobject else np.empty)(shape, dtype)
    except MemoryError:
        raise ResourceExhaustedError.because(
            f"a stored tensor of {size:,} bytes does not fit in memory"
        ) from None


def decode_dtype(number: int) -> DType:
    """The dtype with this wire number. A reference type gives the type that it refers to."""
    try:
        return dt.as_dtype(number)
    except TypeError:
        name = proto.DataType.Name(number) if number in proto.DataType.values() else number
        raise UnimplementedError.because(f"jtf has no dtype {name}") from None


def decode_shape(shape: Any) -> TensorShape:
    if shape.unknown_rank:
        return UNKNOWN_SHAPE
    return TensorShape([None if dim.size < 0 else dim.size for dim in shape.dim])


def encode_shape(shape: TensorShape | Sequence[int]) -> Any:
    dims = TensorShape(shape).dims
    if dims is None:
        return proto.TensorShapeProto(unknown_rank=True)
    return proto.TensorShapeProto(dim=[{"size": -1 if size is None else size} for size in dims])


def stored_shape(shape: Any, dtype: DType, limit: int = MAX_TENSOR_BYTES) -> tuple[int, ...]:
    """The shape of a tensor in a file, once it is known to be one that can be allocated."""
    sizes = tuple(dim.size for dim in shape.dim)
    if shape.unknown_rank or len(sizes) > MAX_RANK or any(size < 0 for size in sizes):
        shown = f"of rank {len(sizes)}" if len(sizes) > MAX_RANK else decode_shape(shape)
        raise InvalidArgumentError.because(
            f"a stored tensor has the impossible shape {shown}",
            "export the file again",
        )
    # NumPy also refuses an empty array whose other sizes overflow.
    overflows = math.prod(filter(None, sizes)) * dtype.size > np.iinfo(np.int64).max
    if overflows or math.prod(sizes) * dtype.size > limit:
        raise ResourceExhaustedError.because(
            f"a stored {dtype.name} tensor of shape {list(sizes)} is over the limit of "
            f"{limit >> 30} GiB",
            "if the file is not damaged, export the model with smaller tensors",
        )
    return sizes


def require_storable(dtype: DType) -> None:
    if not dtype.is_numpy_compatible:
        raise UnimplementedError.because(f"jtf cannot read or write a stored {dtype.name} tensor")


def decode_tensor(tensor: Any, allowance: Allowance | None = None) -> np.ndarray:
    """The value of a TensorProto. Do not write to it: it may share the message's bytes."""
    dtype = decode_dtype(tensor.dtype)
    require_storable(dtype)
    shape = stored_shape(tensor.tensor_shape, dtype, MAX_CONSTANT_BYTES)
    count = math.prod(shape)
    if content := tensor.tensor_content:
        return _packed_values(content, dtype, count).reshape(shape)
    values = listed_values(tensor, dtype)
    if len(values) >= count:
        return values[:count].reshape(shape)
    if allowance:
        allowance.spend((count - len(values)) * dtype.size)
    # A short list goes on with its last value, and an empty one with zeros.
    filler = values[-1] if len(values) else b"" if dtype is dt.string else 0
    filled = allocated((count,), dtype.numpy)
    filled[: len(values)] = values
    filled[len(values) :].fill(filler)
    return filled.reshape(shape)


def listed_values(tensor: Any, dtype: DType) -> np.ndarray:
    """The values in the field of a TensorProto that belongs to `dtype`, as a vector."""
    if dtype.is_floating and dtype.size == 1:
        return np.frombuffer(tensor.float8_val, dtype.numpy)
    field, item_type = _FIELDS.get(dtype, ("int_val", np.int32))
    items = getattr(tensor, field)
    values = np.fromiter(items, item_type, len(items))
    if dtype.is_complex:
        return values[: len(values) // 2 * 2].view(dtype.numpy)
    if field == "half_val":
        return values.astype(np.uint16).view(dtype.numpy)
    return values.astype(dtype.numpy, copy=False)


def list_values(tensor: Any, array: np.ndarray, dtype: DType) -> None:
    """The inverse of `listed_values`."""
    if dtype.is_floating and dtype.size == 1:
        tensor.float8_val = array.tobytes()
        return
    field, item_type = _FIELDS.get(dtype, ("int_val", np.int32))
    values = np.ascontiguousarray(array).reshape(-1)
    if dtype.is_complex or field == "half_val":
        values = values.view(item_type if dtype.is_complex else np.uint16)
    getattr(tensor, field).extend(values.tolist())


def _packed_values(content: bytes, dtype: DType, count: int) -> np.ndarray:
    if dtype is dt.string:
        lengths, start = read_varints(content, 0, count)
        return split_strings(content[start:], lengths)
    if len(content) != count * dtype.size:
        raise InvalidArgumentError.because(
            f"a stored tensor of {count} {dtype.name} values holds {len(content)} bytes",
            "export the file again",
        )
    values = np.frombuffer(content, dtype.numpy)
    if len(content) < _WORTH_ALIGNING_BYTES:
        return values
    aligned = allocated(values.shape, values.dtype)
    aligned[:] = values
    return aligned


def split_strings(joined: bytes, lengths: Sequence[int]) -> np.ndarray:
    if sum(lengths) != len(joined):
        raise damaged("the lengths of some stored strings do not add up")
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return np.fromiter((joined[start:stop] for start, stop in bounds), object, len(lengths))


def encode_tensor(array: np.ndarray, dtype: DType | None = None) -> Any:
    """A TensorProto. `dtype` is needed only where the array's own does not tell, as for qint8."""
    dtype = dtype or dt.as_dtype(array.dtype)
    require_storable(dtype)
    tensor = proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=encode_shape(array.shape))
    if dtype is dt.string:
        tensor.string_val.extend(array.flat)
    else:
        try:
            tensor.tensor_content = array.astype(dtype.numpy, casting="equiv", copy=False).tobytes()
        except MemoryError:
            raise ResourceExhaustedError.because(
                f"there is not enough memory to store a tensor of {array.nbytes:,} bytes"
            ) from None
    return tensor
