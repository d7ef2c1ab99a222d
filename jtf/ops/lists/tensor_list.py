"""An immutable list of tensors, as separate items or as the rows of one buffer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import numpy as np
from jax import lax

from jtf.core.context import NotCompilable
from jtf.core.variants import Variant
from jtf.ops.common import check_indices, zeros
from jtf.ops.control.optionals import zeros_like
from jtf.ops.declare import (
    Array,
    DType,
    TensorShape,
    check,
    context,
    dt,
    is_known,
    require,
    value_of,
    xp,
)

_STATIC = {"static": True}
Shape = tuple[int, ...]


def stack(items: Sequence[Any]) -> Array:
    if not isinstance(items[0], Variant):
        return items[0][None] if len(items) == 1 and is_known(items[0]) else xp.stack(items)
    stacked = np.empty(len(items), object)
    stacked[:] = items
    return stacked


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class TensorList(Variant):
    """Items may differ in shape or be unset (None). A buffer can take indices that are traced."""

    element_dtype: DType = field(metadata=_STATIC)
    element_shape: TensorShape = field(metadata=_STATIC)
    offset: int = field(metadata=_STATIC)
    """The length, or in a loop that changes it, how far it is from `base`."""
    items: tuple[Any, ...] | None = None
    buffer: Array | None = None
    base: Array | None = None
    max_size: int = field(default=-1, metadata=_STATIC)
    grows: bool = field(default=False, metadata=_STATIC)
    has_one_shape: bool = field(default=False, metadata=_STATIC)
    repeated: int | tuple[int, ...] | None = field(default=None, metadata=_STATIC)
    """What every item equals. A loop's gradient keeps sizes in lists, and needs them known."""
    padded: bool = field(default=False, metadata=_STATIC)
    """Whether items that were unset may have become zeros in a buffer."""

    @classmethod
    def of(cls, dtype: DType, shape: TensorShape, items: Sequence[Any], **fields: Any) -> Self:
        return cls(dtype, shape, len(items), tuple(items), **fields)

    def with_items(self, items: Sequence[Any]) -> Self:
        return replace(
            self, offset=len(items), items=tuple(items), buffer=None, base=None, repeated=None
        )

    def with_rows(self, rows: Array) -> Self:
        self.require_item(rows.shape[1:])
        return replace(self, offset=len(rows), items=None, buffer=rows, base=None, repeated=None)

    @property
    def length(self) -> Any:
        if self.base is None:
            return self.offset
        return self.base + self.offset if context().tracing else int(self.base) + self.offset

    @property
    def count(self) -> int:
        """The length, which must be known."""
        length = self.length
        return length if isinstance(length, int) else int(value_of(length))

    def rows(self) -> Array:
        assert self.buffer is not None
        return self.buffer if context().tracing else np.asarray(self.buffer)

    def unpacked(self) -> tuple[Any, ...]:
        if self.items is not None:
            return self.items
        rows = self.rows()
        return tuple(_row(rows, index, self.element_dtype) for index in range(self.count))

    def is_surely_set(self, index: int) -> bool:
        if self.padded or not 0 <= index < self.offset:
            return False
        return self.items is None or self.items[index] is not None

    def require_item(self, shape: Shape) -> None:
        if not self.element_shape.is_compatible_with(shape):
            problem = f"an item of shape {list(shape)} does not fit a list of {self.element_shape}"
            require(False, problem)
        if self.has_one_shape and (first := next(self._set_shapes(), shape)) != shape:
            require(False, f"an item of shape {list(shape)} does not go with one of {list(first)}")

    def _set_shapes(self) -> Iterator[Shape]:
        if self.buffer is not None:
            return iter([self.buffer.shape[1:]])
        return (item.shape for item in self.items or () if item is not None)

    def item_shapes(self) -> set[Shape]:
        return set(self._set_shapes())

    def filler(self, hint: TensorShape) -> Array:
        """What an unset item reads as: zeros, if their shape can be told."""
        shape = self.element_shape.merge_with(hint)
        for found in () if shape.is_fully_defined() else self.item_shapes():
            shape = shape.merge_with(found)
        require(
            shape.is_fully_defined(),
            f"an item was read before it was set, and its shape {shape} is not fully known",
            "write the item first, or give the list a full element_shape",
        )
        return zeros(tuple(shape), self.element_dtype.numpy)

    def filled(self, items: Sequence[Any], hint: TensorShape) -> list[Any]:
        filler = self.filler(hint) if any(item is None for item in items) else None
        return [filler if item is None else item for item in items]

    def stacked(self, hint: TensorShape, indices: Sequence[int] | None = None) -> Array:
        if self.buffer is not None:
            return self.rows()[slice(self.count) if indices is None else np.array(indices, int)]
        items = self.unpacked()
        items = tuple(self.filled(items if indices is None else [items[i] for i in indices], hint))
        if not items:
            return self.filler(hint)[None][:0]
        shapes = sorted({item.shape for item in items})
        if len(shapes) > 1:
            require(False, f"the items have different shapes: {shapes[:2]}")
        return stack(items)

    def _needs_buffer(self, index: Array) -> bool:
        return context().tracing and (self.buffer is not None or not is_known(index))

    def check_index(self, index: Array) -> None:
        if isinstance(length := self.length, int):
            check_indices(index, length, "list index")
        else:
            check((index >= 0) & (index < length), "list index {} is not in [0, {})", index, length)

    def get(self, index: Array, hint: TensorShape) -> Any:
        self.check_index(index)
        if self.repeated is not None:
            return np.array(self.repeated, self.element_dtype.numpy)
        if self._needs_buffer(index):
            shape = self._uniform_shape()
            rows = self.buffered(self.filler(hint).shape if shape is None else shape).buffer
            return lax.dynamic_index_in_dim(rows, index, 0, False, allow_negative_indices=False)
        if self.buffer is not None:
            return _row(self.rows(), int(index), self.element_dtype)
        return self.filled([self.unpacked()[int(index)]], hint)[0]

    def put(self, index: Array, item: Any, grow: bool = False) -> Self:
        self.require_item(item.shape)
        if grow and not (isinstance(self.length, int) and context().is_within(index, self.length)):
            self = self.resized(max(self.count, int(value_of(index)) + 1))
        self.check_index(index)
        if self._needs_buffer(index) and (not is_known(index) or self._fits(item)):
            return self._written(index, item)
        items, at = self.unpacked(), int(index)
        return self.with_items((*items[:at], item, *items[at + 1 :]))

    def _fits(self, item: Any) -> bool:
        return self.item_shapes() <= {item.shape}

    def _written(self, index: Array, item: Any, extra: int = 0) -> Self:
        packed = self.buffered(item.shape, extra)
        rows = lax.dynamic_update_index_in_dim(
            packed.buffer, item, index, 0, allow_negative_indices=False
        )
        return replace(packed, buffer=rows, repeated=None)

    def resized(self, size: int) -> Self:
        if size == self.count:
            return self
        return self.with_items((*self.unpacked()[:size], *[None] * (size - self.count)))

    @property
    def _is_empty(self) -> bool:
        return self.base is None and not self.offset

    def pushed(self, item: Any) -> Self:
        longer = self._appended(item)
        if context().tracing and self.element_dtype.is_integer and is_known(item) and item.ndim < 2:
            sizes = tuple(item.tolist()) if item.ndim else item.item()
            if self._is_empty or self.repeated == sizes:
                return replace(longer, repeated=sizes)
        return longer

    def _appended(self, item: Any) -> Self:
        self.require_item(item.shape)
        length = self.length
        if self.max_size >= 0:
            check(length < self.max_size, f"the list is full, at {self.max_size} items")
        if not isinstance(length, int):
            return replace(self._written(length, item), offset=self.offset + 1)
        if context().tracing and self.buffer is not None and self._fits(item):
            return replace(self._written(length, item, length + 1), offset=length + 1)
        return self.with_items((*self.unpacked(), item))

    def popped(self, hint: TensorShape) -> tuple[Self, Any]:
        length = self.length
        last = np.asarray(length - 1) if isinstance(length, int) else length - 1
        require(not is_known(last) or last >= 0, "the list is empty, so nothing can be popped")
        rest = None if self.items is None else self.items[:-1]
        return replace(self, offset=self.offset - 1, items=rest), self.get(last, hint)

    def _uniform_shape(self) -> Shape | None:
        """The shape of every item, if that is known and they can share a buffer."""
        shapes = self.item_shapes()
        if len(shapes) > 1 or self.element_dtype.numpy.hasobject:
            raise NotCompilable("a list holds strings, lists, or items of different shapes")
        if not shapes and self.element_shape.is_fully_defined():
            return tuple(self.element_shape)
        return next(iter(shapes), None)

    @property
    def capacity(self) -> int:
        return self.offset if self.buffer is None else self.buffer.shape[0]

    def buffered(self, shape: Shape, capacity: int = 0) -> Self:
        """An equal list with a buffer of at least `capacity` rows, and at least one."""
        if self._uniform_shape() not in (None, shape):
            raise NotCompilable("a list holds items of different shapes")
        rows = self.buffer
        if rows is None:
            is_blank = not self.item_shapes()
            dtype = self.element_dtype.numpy
            rows = zeros((0, *shape), dtype) if is_blank else self.stacked(TensorShape(shape))
        if missing := max(capacity, self.capacity, len(rows), 1) - len(rows):
            blank = zeros((missing, *shape), rows.dtype)
            rows = xp.concatenate([rows, blank]) if len(rows) else blank
        return replace(self, items=None, buffer=rows, padded=True)

    def packed(self) -> Self:
        return self.buffered(self._uniform_shape() or ()) if self.item_shapes() else self

    def common_form(self, other: Self) -> Self:
        if (self.offset, self.base is None) != (other.offset, other.base is None):
            raise NotCompilable("the length of a list depends on the data")
        shapes = {self._uniform_shape(), other._uniform_shape()} - {None}
        if len(shapes) > 1:
            raise NotCompilable("a list holds items of different shapes")
        if (shape := next(iter(shapes), None)) is None:
            return self
        rows = max(self.capacity, other.capacity, 1)
        buffer = jax.ShapeDtypeStruct((rows, *shape), self.element_dtype.numpy)
        repeated = self.repeated if self.repeated == other.repeated else None
        return replace(self, items=None, buffer=buffer, padded=True, repeated=repeated)

    def conformed(self, form: Self) -> Self:
        if form.buffer is None:
            return form
        rows, *shape = form.buffer.shape
        return replace(form, buffer=self.buffered(tuple(shape), rows).buffer, base=self.base)

    # A counted loop that changes a list's length carries only its buffer, with the length at 0.

    def with_room(self, after_one_trip: Self, growth: int) -> Self:
        """The buffer for a loop that adds `growth` items in all."""
        shape = after_one_trip._uniform_shape()
        if shape is None:
            raise NotCompilable("a loop changes the length of a list of unknown items")
        spare = max(after_one_trip.capacity - after_one_trip.offset, 0)
        rows = self.offset + growth + spare if self.base is None and growth > 0 else 0
        repeated = (after_one_trip if self._is_empty else self).repeated
        return replace(self.buffered(shape, rows), offset=0, base=None, repeated=repeated)

    def starting_at(self, length: Array) -> Self:
        return replace(self, base=length, offset=0)

    def grown_from(self, before: Self, growth: int) -> Self:
        if self.base is not before.base or self.offset != growth:
            raise NotCompilable("the length of a list depends on the data")
        return replace(self, base=None, offset=0)

    def sized_like(self, original: Self, growth: int) -> Self:
        if original.base is None and original.offset + growth < 0:
            raise NotCompilable("a loop pops more items than its list has")
        return replace(self, base=original.base, offset=original.offset + growth)

    def zeros_like(self) -> Self:
        if self.items is None:
            return replace(self, buffer=xp.zeros_like(self.rows()), repeated=None)
        return self.with_items([x if x is None else zeros_like(x) for x in self.items])

    def __add__(self, other: Self) -> Self:
        if context().tracing and (self.buffer is not None or other.buffer is not None):
            form = self.common_form(other)
            ours, theirs = self.conformed(form), other.conformed(form)
            return replace(ours, buffer=xp.add(ours.buffer, theirs.buffer), repeated=None)
        require(
            self.count == other.count, f"lists of {self.count} and {other.count} cannot be added"
        )
        pairs = zip(self.unpacked(), other.unpacked())
        return self.with_items([b if a is None else a if b is None else a + b for a, b in pairs])


def _row(rows: Array, index: int, dtype: DType) -> Any:
    is_variant = dtype is dt.variant and rows.ndim == 1
    return rows[index] if is_variant else rows[index, ...]
