"""Tensors, and the kind that holds its value."""

import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import jax
import numpy as np

from jtf.core.dtypes import DType, string
from jtf.core.emit import raw
from jtf.core.errors import OpError
from jtf.core.packed import FEWEST_PACKED, PackedStrings
from jtf.core.shapes import TensorShape
from jtf.runtime.display import array_summary
from jtf.runtime.operators import Operators

TensorLike: TypeAlias = Any
"""Whatever `convert_to_tensor` accepts."""

LOCAL_TASK = "/job:localhost/replica:0/task:0"


class Tensor(Operators):
    """An immutable array with a dtype: eager if it has its value, symbolic while being traced."""

    __slots__ = ("__dict__", "__weakref__", "dtype")

    def known_value(self) -> Any:
        """The array or resource that this tensor is sure to hold, or None."""
        raise NotImplementedError

    def set_shape(self, shape: Any) -> None:
        if not self.shape.is_compatible_with(shape):
            raise ValueError(
                f"Tensor's shape {self.shape} is not compatible with supplied shape {shape}."
            )

    def __round__(self) -> Any:
        return self if self.dtype.is_integer else raw.Round(self)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        if self.shape.rank == 0:
            raise TypeError("Scalar tensor has no `len()`, and cannot be iterated over")
        return self.shape[0]


class EagerTensor(Tensor):
    """A tensor with its value: a NumPy or JAX array that nobody changes, or a handle's object."""

    __slots__ = ("array",)

    def __init__(self, array: Any, dtype: DType) -> None:
        self.array = array
        self.dtype = dtype

    @property
    def shape(self) -> TensorShape:
        shape = TensorShape.__new__(TensorShape)
        is_array = self.dtype.is_numpy_compatible or isinstance(self.array, np.ndarray)
        shape.dims = self.array.shape if is_array else ()
        return shape

    @property
    def device(self) -> str:
        if not isinstance(self.array, jax.Array):
            return getattr(self.array, "device_name", f"{LOCAL_TASK}/device:CPU:0")
        device = min(self.array.devices(), key=operator.attrgetter("id"))
        return f"{LOCAL_TASK}/device:{device.platform.upper()}:{device.id}"

    backing_device = device

    def packed(self) -> Any:
        """The value for an op's shortcut. Many strings are packed once, however often used."""
        if self.dtype is not string or self.array.size < FEWEST_PACKED:
            return self.array
        return vars(self).setdefault("_packed", PackedStrings(self.array))

    def known_value(self) -> Any:
        return np.asarray(self.array) if self.dtype.is_numpy_compatible else self.array

    def _host_array(self) -> np.ndarray:
        if not self.dtype.is_numpy_compatible:
            raise ValueError(f"A tensor of dtype {self.dtype.name} has no NumPy value.")
        return np.asarray(self.array)

    def numpy(self) -> Any:
        """A copy of the value: an array, or a scalar if the rank is 0."""
        array = self._host_array()
        return array.copy() if array.ndim else array[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        view = self._host_array().view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)

    def __jax_array__(self) -> jax.Array:
        return jax.numpy.asarray(self.array)

    def _exportable(self) -> Any:
        return self.array if isinstance(self.array, jax.Array) else self._host_array()

    def __dlpack__(self, **options: Any) -> Any:
        return self._exportable().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._exportable().__dlpack_device__()

    def __bool__(self) -> bool:
        return bool(self._host_array())

    def __int__(self) -> int:
        return int(self._host_array()[()])

    def __float__(self) -> float:
        return float(self._host_array()[()])

    def __complex__(self) -> complex:
        return complex(self._host_array()[()])

    def __index__(self) -> int:
        return operator.index(self._host_array()[()])

    def __copy__(self) -> "EagerTensor":
        return self

    def __deepcopy__(self, memo: Any) -> "EagerTensor":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return EagerTensor, (self._host_array(), self.dtype)

    def __format__(self, spec: str) -> str:
        return format(self.numpy(), spec) if self.dtype.is_numpy_compatible else repr(self)

    def text(self, show: Any) -> str:
        """The value as `show` (str or repr) writes it, starting a new line if it has several."""
        if not self.dtype.is_numpy_compatible:
            return f"<{type(self.array).__name__}>"
        value = self._host_array()[()]
        text = str(value) if np.ndim(value) == 0 else show(value)
        return f"\n{text}" if "\n" in text else text

    def __str__(self) -> str:
        return f"tf.Tensor({self.text(str)}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={self.text(repr)}>"

    def _repr_html_(self, name: str = "tf.Tensor") -> str | None:
        try:
            array = self._host_array()
        except (ValueError, OpError):  # A handle has no values to summarise.
            return None
        return array_summary(f"{name}: {self.dtype.name}{list(array.shape)}", array)


class TextTensor(EagerTensor):
    """Packed strings, which become Python objects only when `array` is read."""

    def __init__(self, packed: PackedStrings, dtype: DType) -> None:
        self._packed = packed
        self.dtype = dtype

    @property
    def array(self) -> np.ndarray:
        return self._packed.objects

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._packed.shape)

    @property
    def device(self) -> str:
        return f"{LOCAL_TASK}/device:CPU:0"

    def packed(self) -> PackedStrings:
        return self._packed


def eager_tensor(value: Any, dtype: DType) -> EagerTensor:
    return (TextTensor if type(value) is PackedStrings else EagerTensor)(value, dtype)
