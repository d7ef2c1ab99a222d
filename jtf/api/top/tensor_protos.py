"""TensorProto messages, to and from arrays."""

from typing import Any

import numpy as np

from jtf import proto
from jtf.api._shared.operands import extended, require_shape
from jtf.formats.tensors import decode_tensor, encode_tensor, list_values
from jtf.runtime.conversion import constant
from jtf.runtime.state import changed


def make_tensor_proto(
    values: Any,
    dtype: Any = None,
    shape: Any = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> Any:
    if isinstance(values, proto.TensorProto):
        return values
    if verify_shape and allow_broadcast:
        raise ValueError("allow_broadcast and verify_shape are not both allowed.")
    if verify_shape:
        require_shape(values, shape)
    with changed(graph=None):
        tensor = constant(values if allow_broadcast else extended(values, shape), dtype, shape)
    message = encode_tensor(array := np.asarray(tensor), tensor.dtype)
    # Callers read a single number from the field of its type, such as `float_val`.
    if array.size == 1 and message.tensor_content:
        message.ClearField("tensor_content")
        list_values(message, array, tensor.dtype)
    return message


def make_ndarray(tensor: Any) -> np.ndarray:
    return np.array(decode_tensor(tensor))


__all__ = ["make_ndarray", "make_tensor_proto"]
