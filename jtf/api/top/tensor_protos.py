"""TensorProto messages, to and from arrays."""

from typing import Any

import numpy as np

from jtf import proto
from jtf.formats.tensors import decode_tensor, encode_tensor
from jtf.runtime.conversion import constant
from jtf.runtime.state import changed


def make_tensor_proto(values: Any, dtype: Any = None, shape: Any = None) -> Any:
    if isinstance(values, proto.TensorProto):
        return values
    with changed(graph=None):
        tensor = constant(values, dtype, shape)
    return encode_tensor(np.asarray(tensor), tensor.dtype)


def make_ndarray(tensor: Any) -> np.ndarray:
    return np.array(decode_tensor(tensor))


__all__ = ["make_ndarray", "make_tensor_proto"]
