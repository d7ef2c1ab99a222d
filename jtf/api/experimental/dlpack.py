"""Exchanging tensors with other libraries without copies: `tf.experimental.dlpack`."""

from typing import Any

import jax
import numpy as np

from jtf.core.dtypes import as_dtype
from jtf.runtime.tensor import EagerTensor

_HOST = (1, 0)


class _HostCapsule:
    """A bare capsule, as the object that `from_dlpack` functions now expect."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _HOST


def to_dlpack(tf_tensor: EagerTensor) -> Any:
    return tf_tensor.__dlpack__()


def from_dlpack(dlcapsule: Any) -> EagerTensor:
    """Takes a capsule for host memory, or any object with `__dlpack__`. The memory is shared."""
    source = dlcapsule if hasattr(dlcapsule, "__dlpack__") else _HostCapsule(dlcapsule)
    if source.__dlpack_device__()[0] == _HOST[0]:
        array = np.from_dlpack(source)
    else:
        with jax.enable_x64(True):
            array = jax.dlpack.from_dlpack(source)
    return EagerTensor(array, as_dtype(array.dtype))


__all__ = ["from_dlpack", "to_dlpack"]
