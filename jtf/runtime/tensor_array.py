"""TensorArray, on the TensorList ops."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.errors import InvalidArgumentError, OutOfRangeError
from jtf.core.shapes import TensorShape
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import state
from jtf.runtime.tensor import TensorLike


def encoded_shape(shape: TensorShape) -> np.ndarray:
    """A shape as the TensorList ops take it, with -1 for what is unknown."""
    sizes = -1 if shape.dims is None else [-1 if size is None else size for size in shape.dims]
    return np.array(sizes, np.int32)


class TensorArray(CompositeTensor):
    """A list of tensors that a traced loop can fill. Each write returns the array to use next."""

    def __init__(
        self,
        dtype: Any,
        size: TensorLike = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Any = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None or (size is None) == (flow is None):
            raise ValueError("A TensorArray takes either a `size` or a `flow`, and no `handle`.")
        self.dtype = dt.as_dtype(dtype)
        self.dynamic_size = bool(dynamic_size)
        self.element_shape = TensorShape(element_shape)
        self._infer_shape = infer_shape
        self._clears = flow is None and clear_after_read in (None, True)
        self._cleared: set[int] = set()
        known = None if self.dynamic_size else static_value(size)
        self._size = None if known is None else int(known)
        self.flow = flow
        if flow is None:
            self.flow = raw.TensorListReserve(
                encoded_shape(self.element_shape), size, element_dtype=self.dtype, name=name
            )

    @property
    def type_spec(self) -> "TensorArraySpec":
        fields = self.element_shape, self.dtype, self.dynamic_size, self._infer_shape
        return TensorArraySpec(*fields, size=self._size)

    def _with(self, flow: Any) -> Self:
        """Eager arrays change in place, as TensorFlow's do."""
        array = self if state.graph is None else self.type_spec.from_components([flow])
        array.flow = flow
        return array  # type: ignore[return-value]

    def _element(self, value: TensorLike, leading: int = 0) -> Any:
        value = convert_to_tensor(value, dtype_hint=self.dtype)
        if value.dtype is not self.dtype:
            cause = f"TensorArray dtype is {self.dtype.name}, but the value is {value.dtype.name}"
            raise ValueError(cause) if state.graph else InvalidArgumentError.because(cause)
        shape = value.shape[leading:]
        if not shape.is_compatible_with(self.element_shape):
            raise ValueError(f"Inconsistent shapes: saw {shape} but expected {self.element_shape}")
        if self._infer_shape:
            self.element_shape = self.element_shape.merge_with(shape)
        return value

    def _check_index(self, index: TensorLike, may_grow: bool) -> None:
        if state.graph is None and not 0 <= int(index) < (np.inf if may_grow else int(self.size())):
            raise OutOfRangeError.because(
                f"index {int(index)} is outside a TensorArray of size {int(self.size())}"
            )

    def _shaped(self, tensor: Any, leading: Sequence[int | None]) -> Any:
        if state.graph is not None and self.element_shape.rank is not None:
            tensor.set_shape(TensorShape(leading) + self.element_shape)
        return tensor

    def size(self, name: str | None = None) -> Any:
        if self._size is not None:
            return convert_to_tensor(self._size, dt.int32)
        return raw.TensorListLength(self.flow, name=name)

    def read(self, index: TensorLike, name: str | None = None) -> Any:
        self._check_index(index, may_grow=False)
        if state.graph is None and self._clears:
            if int(index) in self._cleared:
                raise InvalidArgumentError.because(
                    f"Could not read index {int(index)} twice, because the first read cleared it",
                    "pass clear_after_read=False",
                )
            self._cleared.add(int(index))
        shape = encoded_shape(self.element_shape)
        item = raw.TensorListGetItem(
            self.flow, _int32(index), shape, element_dtype=self.dtype, name=name
        )
        return self._shaped(item, [])

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> Self:
        self._check_index(index, may_grow=self.dynamic_size)
        if state.graph is None:
            self._cleared.discard(int(index))
        flow = raw.TensorListSetItem(
            self.flow,
            _int32(index),
            self._element(value),
            resize_if_index_out_of_bounds=self.dynamic_size,
            name=name,
        )
        return self._with(flow)

    def stack(self, name: str | None = None) -> Any:
        shape, count = encoded_shape(self.element_shape), -1 if self._size is None else self._size
        if state.graph is None and not int(self.size()):
            dims = self.element_shape.dims if self.element_shape.is_fully_defined() else ()
            return convert_to_tensor(np.empty((0, *dims), self.dtype.numpy), self.dtype)  # type: ignore[misc]
        stacked = raw.TensorListStack(
            self.flow, shape, element_dtype=self.dtype, num_elements=count, name=name
        )
        return self._shaped(stacked, [self._size])

    def gather(self, indices: TensorLike, name: str | None = None) -> Any:
        indices, shape = _int32(indices), encoded_shape(self.element_shape)
        rows = raw.TensorListGather(self.flow, indices, shape, element_dtype=self.dtype, name=name)
        return self._shaped(rows, [indices.shape[0]])

    def concat(self, name: str | None = None) -> Any:
        shape = TensorShape([None]) + self.element_shape[1:]
        joined, _ = raw.TensorListConcatV2(
            self.flow,
            encoded_shape(self.element_shape),
            np.zeros(0, np.int64),
            element_dtype=self.dtype,
            name=name,
        )
        joined.set_shape(shape)
        return joined

    def _refilled(self, flow: Any, size: int | None) -> Self:
        array = self._with(flow)
        array._size, array._cleared = None if self.dynamic_size else size, set()
        return array

    def unstack(self, value: TensorLike, name: str | None = None) -> Self:
        value = self._element(value, leading=1)
        if state.graph is None and self._size is not None and len(value) > self._size:
            raise ValueError(f"Cannot unstack {len(value)} tensors into {self._size} places.")
        flow = raw.TensorListFromTensor(value, encoded_shape(value.shape[1:]), name=name)
        return self._refilled(flow, value.shape[0])

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> Self:
        value = self._element(value, leading=1)
        indices = _int32(indices)
        for index in indices.numpy().ravel() if state.graph is None else ():
            self._check_index(index, may_grow=self.dynamic_size)
            self._cleared.discard(int(index))
        flow = raw.TensorListScatterIntoExistingList(self.flow, value, indices, name=name)
        return self._with(flow)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> Self:
        value, lengths = convert_to_tensor(value, self.dtype), convert_to_tensor(lengths)
        if state.graph is None and self._size not in (None, len(lengths)):
            raise InvalidArgumentError.because(
                f"there are {len(lengths)} lengths for a TensorArray of size {self._size}"
            )
        shape = encoded_shape(TensorShape([None]) + value.shape[1:])
        flow = raw.TensorListSplit(value, shape, raw.Cast(lengths, DstT=dt.int64), name=name)
        return self._refilled(flow, lengths.shape[0])

    def identity(self) -> Self:
        return self._with(raw.Identity(self.flow))

    def close(self, name: str | None = None) -> None:
        """Nothing needs releasing."""

    def mark_used(self) -> None:
        """TensorFlow warns of a write whose result is dropped, unless this is called."""


def _int32(index: TensorLike) -> Any:
    index = convert_to_tensor(index, dtype_hint=dt.int32)
    return raw.Cast(index, DstT=dt.int32) if index.dtype is dt.int64 else index


class TensorArraySpec(TypeSpec):
    value_type = TensorArray

    def __init__(
        self,
        element_shape: Any = None,
        dtype: Any = dt.float32,
        dynamic_size: bool = False,
        infer_shape: bool = True,
        *,
        size: int | None = None,
    ) -> None:
        self.element_shape, self.dtype = TensorShape(element_shape), dt.as_dtype(dtype)
        self.dynamic_size, self.infer_shape, self._size = dynamic_size, infer_shape, size

    def fields(self) -> tuple[Any, ...]:
        return self.element_shape, self.dtype, self.dynamic_size, self.infer_shape

    @property
    def component_specs(self) -> Sequence[TensorSpec]:
        return [TensorSpec([], dt.variant)]

    def to_components(self, value: TensorArray) -> Sequence[Any]:
        return [value.flow]

    def from_components(self, components: Sequence[Any]) -> TensorArray:
        array = TensorArray(
            self.dtype,
            flow=components[0],
            dynamic_size=self.dynamic_size,
            infer_shape=self.infer_shape,
            element_shape=self.element_shape,
        )
        array._size = self._size
        return array
