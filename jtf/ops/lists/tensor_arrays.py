"""The TensorArray ops of TF1.

Every op that changes an array gives a new *flow* tensor, which the next op must take. So the array
itself travels on the flow edges, as a TensorList, and the handle is not needed.

Gradient graphs break that rule: they find arrays by handle, and add up flows as numbers. There each
op is replaced by a twin, which keeps the list in the handle. See `jtf.ops.lists.stored_arrays`.
"""

from collections.abc import Iterable
from functools import wraps
from typing import Any

import numpy as np

from jtf.core.resources import Resource
from jtf.ops.declare import (
    ANY,
    HOST,
    STRUCTURAL,
    UNKNOWN_SHAPE,
    Array,
    DType,
    Effect,
    TensorShape,
    is_known,
    op,
    require,
)
from jtf.ops.lists import list_ops
from jtf.ops.lists.list_ops import as_list, scalar
from jtf.ops.lists.stored_arrays import STORED, StoredArray, array_op
from jtf.ops.lists.tensor_list import TensorList

_HANDLE = Resource()
_READS: dict[str, Any] = {"runs": STRUCTURAL, "dtype": ANY}
_WRITES: dict[str, Any] = {"runs": STRUCTURAL, "T": ANY}


@op("TensorArrayV3(size: static int32) -> handle: resource, flow: float32", **_READS)
def tensor_array(
    size: np.ndarray,
    *,
    dtype: DType,
    element_shape: TensorShape = UNKNOWN_SHAPE,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
    tensor_array_name: str = "",
) -> tuple[Resource, TensorList]:
    """`clear_after_read` only frees memory early, which the compiler does by itself."""
    require(scalar(size, "size") >= 0, f"size is {size}, which is negative")
    rules = {"grows": dynamic_size, "has_one_shape": identical_element_shapes}
    return _HANDLE, TensorList.of(dtype, element_shape, (None,) * int(size), **rules)


@op(STORED + "TensorArrayV3(size: int32) -> handle: resource, flow: float32", runs=HOST,
    effects=Effect.READ, dtype=ANY)  # fmt: skip
@wraps(tensor_array)
def stored_tensor_array(size: np.ndarray, **attrs: Any) -> tuple[Resource, Array]:
    return StoredArray(tensor_array(size, **attrs)[1]), np.zeros((), np.float32)


@array_op("TensorArrayReadV3(handle: resource, index: known int32, flow_in: float32)"
          " -> value: dtype", **_READS)  # fmt: skip
def read(handle: Resource, index: Array, flow: Any, *, dtype: DType) -> Array:
    return as_list(flow, dtype).get(scalar(index, "index"), UNKNOWN_SHAPE)


def _require_unwritten(items: TensorList, indices: Iterable[int]) -> None:
    seen = set()
    for index in indices:
        require(
            index not in seen and not items.is_surely_set(index),
            f"Could not write to TensorArray index {index} because it has already been written to",
        )
        seen.add(index)


@array_op("TensorArrayWriteV3(handle: resource, index: known int32, value: known T,"
          " flow_in: float32) -> flow_out: float32", **_WRITES)  # fmt: skip
def write(handle: Resource, index: Array, value: Array, flow: Any, *, T: DType) -> TensorList:
    items = as_list(flow, T)
    _require_unwritten(items, [int(index)] if is_known(scalar(index, "index")) else [])
    return items.put(index, value, items.grows)


@array_op("TensorArrayGatherV3(handle: resource, indices: known int32, flow_in: float32)"
          " -> value: dtype", **_READS)  # fmt: skip
def gather(
    handle: Resource,
    indices: Array,
    flow: Any,
    *,
    dtype: DType,
    element_shape: TensorShape = UNKNOWN_SHAPE,
) -> Array:
    return list_ops.gathered(as_list(flow, dtype), indices, element_shape)


@array_op("TensorArrayScatterV3(handle: resource, indices: static int32, value: known T,"
          " flow_in: float32) -> flow_out: float32", **_WRITES)  # fmt: skip
def scatter(handle: Resource, indices: Array, value: Array, flow: Any, *, T: DType) -> TensorList:
    items = as_list(flow, T)
    if isinstance(handle, StoredArray) and handle.is_gradient:
        # An item that was gathered twice gets both gradients.
        rows, (indices, places) = value, np.unique(indices, return_inverse=True)
        value = np.zeros((len(indices), *rows.shape[1:]), rows.dtype)
        np.add.at(value, places, rows)
    _require_unwritten(items, indices.ravel().tolist())
    return list_ops.scattered(items, value, indices, items.grows)


@array_op("TensorArrayConcatV3(handle: resource, flow_in: float32) -> value: dtype, lengths: int64",
          **_READS)  # fmt: skip
def concat(
    handle: Resource, flow: Any, *, dtype: DType, element_shape_except0: TensorShape = UNKNOWN_SHAPE
) -> tuple[Array, np.ndarray]:
    return list_ops.joined(as_list(flow, dtype), TensorShape([None]) + element_shape_except0)


@array_op("TensorArraySplitV3(handle: resource, value: T, lengths: static int64, flow_in: float32)"
          " -> flow_out: float32", **_WRITES)  # fmt: skip
def split(handle: Resource, value: Array, lengths: Array, flow: Any, *, T: DType) -> TensorList:
    items, parts = as_list(flow, T), list_ops.split_rows(value, lengths)
    require(
        len(parts) == items.count or (items.grows and len(parts) > items.count),
        f"the array has {items.count} items, but there are {len(parts)} lengths",
    )
    _require_unwritten(items, range(len(parts)))
    return items.with_items(parts)


@array_op("TensorArraySizeV3(handle: resource, flow_in: float32) -> size: int32", runs=STRUCTURAL,
          shape_only=True, infer_shapes=lambda handle, flow: TensorShape([]))  # fmt: skip
def size(handle: Resource, flow: Any) -> Array:
    return list_ops.length(flow)


@op("TensorArrayCloseV3(handle: resource)", runs=STRUCTURAL)
def close(handle: Resource) -> None:
    """An array's memory is freed with its last use."""
