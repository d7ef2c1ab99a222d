"""What only the TensorArray ops before V3 need. `array_op` declares the rest of them.

Their flows carry nothing, so the array is always in its handle, which is a pair of strings. The
oldest ops pass that pair by reference.
"""

from functools import wraps
from typing import Any

import numpy as np

from jtf.core.resources import VariableCell
from jtf.ops.declare import (
    ANY,
    HOST,
    UNKNOWN_SHAPE,
    Array,
    DType,
    Effect,
    TensorShape,
    dt,
    op,
    require,
)
from jtf.ops.lists import tensor_arrays
from jtf.ops.lists.stored_arrays import ArrayName, StoredArray, array_gradient, stored

_READS: dict[str, Any] = {"runs": HOST, "effects": Effect.READ}
_CREATES: dict[str, Any] = {"fixed": {"identical_element_shapes": False}, "dtype": ANY, **_READS}


def _handle(array: StoredArray, name: str) -> np.ndarray:
    label = ArrayName(name.encode(errors="surrogateescape"))
    label.array = array
    return np.array([b"_tensor_arrays", label], object)


def _reference(handle: np.ndarray) -> VariableCell:
    return VariableCell("TensorArray", dt.string, value=handle)


@op("TensorArrayV2(size: int32) -> handle: string", **_CREATES)
@wraps(tensor_arrays.tensor_array)
def array_v2(size: np.ndarray, **attrs: Any) -> np.ndarray:
    _, items = tensor_arrays.tensor_array(size, **attrs)
    return _handle(StoredArray(items), attrs["tensor_array_name"])


@op("TensorArray(size: int32) -> handle: ref string", **_CREATES)
@wraps(tensor_arrays.tensor_array)
def array_v1(size: np.ndarray, **attrs: Any) -> VariableCell:
    return _reference(array_v2(size, **attrs))


@op("TensorArrayGradV2(handle: string, flow_in: float32) -> grad_handle: string", **_READS)
def gradient_v2(handle: np.ndarray, flow: Array, *, source: str) -> np.ndarray:
    return _handle(array_gradient(handle, flow, source=source)[0], source)


@op("TensorArrayGrad(handle: string, flow_in: float32) -> grad_handle: ref string", **_READS)
def gradient_v1(handle: np.ndarray, flow: Array, *, source: str) -> VariableCell:
    return _reference(gradient_v2(handle, flow, source=source))


@op("TensorArrayPack(handle: ref string, flow_in: float32) -> value: dtype", dtype=ANY, **_READS)
def pack(
    handle: VariableCell, flow: Array, *, dtype: DType, element_shape: TensorShape = UNKNOWN_SHAPE
) -> Array:
    array = stored(handle)
    every = np.arange(array.items.count, dtype=np.int32)
    return tensor_arrays.gather(array, every, array.items, dtype=dtype, element_shape=element_shape)


@op("TensorArrayUnpack(handle: ref string, value: T, flow_in: float32) -> flow_out: float32",
    runs=HOST, effects=Effect.WRITE, T=ANY)  # fmt: skip
def unpack(handle: VariableCell, value: Array, flow: Array, *, T: DType) -> Array:
    array = stored(handle)
    require(
        value.ndim and len(value) >= array.items.count,
        f"a value of shape {list(value.shape)} does not fill {array.items.count} items",
    )
    array.change(tensor_arrays.scatter, np.arange(len(value), dtype=np.int32), value, T=T)
    return flow


@op("TensorArrayClose(handle: ref string)", runs=HOST)
@op("TensorArrayCloseV2(handle: string)", runs=HOST)
def close(handle: Any) -> None:
    """An array's memory is freed with the last use of its handle."""
    stored(handle)
