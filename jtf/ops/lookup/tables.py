"""The resources behind table ops. A table maps each key to a slot in an array of values."""

import math
import threading
from collections.abc import Hashable
from itertools import repeat
from typing import Any

import numpy as np

from jtf.core.errors import AbortedError, FailedPreconditionError, UnimplementedError
from jtf.core.packed import PackedStrings, unpacked
from jtf.core.resources import Resource
from jtf.ops.declare import Array, DType, check, dt, require
from jtf.ops.lookup.index import ABSENT, IntegerIndex, StringIndex

_FEWEST_FOR_INDEX = 256
_INDEX_COST_IN_LOOKUPS = 2


class Table(Resource):
    """A table that can change. Callers hold `lock`, and have checked the dtypes."""

    key_shape: tuple[int, ...] = ()
    has_default_for_each_key = True

    def __init__(self, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...] = ()):
        self.key_dtype, self.value_dtype, self.value_shape = key_dtype, value_dtype, value_shape
        self.lock = threading.RLock()
        self._clear(0)

    def __len__(self) -> int:
        return len(self._slots)

    def __bool__(self) -> bool:
        return True

    def _clear(self, capacity: int) -> None:
        self._slots: dict[Hashable, int] = {}
        self._free: list[int] = []
        self._values = self._blank_values(capacity)
        self._keys_changed()

    def _blank_values(self, count: int) -> np.ndarray:
        blank = b"" if self.value_dtype is dt.string else 0
        return np.full((count, *self.value_shape), blank, self.value_dtype.numpy)

    def _keys_changed(self) -> None:
        self._index: IntegerIndex | None = None
        self._strings: StringIndex | None = None
        self._lookups = 0

    def _batch_shape(self, keys: Array) -> tuple[int, ...]:
        rank = keys.ndim - len(self.key_shape)
        require(
            rank >= 0 and keys.shape[rank:] == self.key_shape,
            f"keys of shape {list(keys.shape)} do not end in the table's {list(self.key_shape)}",
        )
        return keys.shape[:rank]

    def _listed(self, keys: Array) -> list[Any]:
        width = math.prod(self.key_shape)
        if width == 1:
            return keys.ravel().tolist()
        return list(zip(*keys.reshape(-1, width).T.tolist()))

    def _value_rows(self, keys: Array, values: Array) -> np.ndarray:
        batch = self._batch_shape(keys)
        expected = batch + self.value_shape
        require(
            values.shape == expected,
            f"the values have shape {list(values.shape)}, but the keys need {list(expected)}",
        )
        return values.reshape(math.prod(batch), *self.value_shape)

    def _stored(self) -> tuple[np.ndarray, np.ndarray]:
        keys = np.fromiter(self._slots, self.key_dtype.numpy, len(self))
        return keys, np.fromiter(self._slots.values(), np.intp, len(self))

    def _find_slots(self, keys: Array) -> np.ndarray:
        is_integer = self.key_dtype.is_integer and math.prod(self.key_shape) == 1
        if is_integer and keys.size >= _FEWEST_FOR_INDEX:
            # The index is built once the look-ups since the last change would have paid for it.
            self._lookups += keys.size
            if not self._index and self._lookups >= _INDEX_COST_IN_LOOKUPS * len(self):
                self._index = IntegerIndex(*self._stored())
            if self._index:
                return self._index.find(keys.ravel())
        if isinstance(keys, PackedStrings) and not self.key_shape and keys.size >= len(self):
            self._strings = self._strings or StringIndex(*self._stored())
            return self._strings.find(keys)
        listed = self._listed(unpacked(keys))
        return np.fromiter(map(self._slots.get, listed, repeat(ABSENT)), np.intp, len(listed))

    def find(self, keys: Array, default: Array) -> np.ndarray:
        batch = self._batch_shape(keys)
        shape = batch + self.value_shape
        require(
            default.shape in (self.value_shape, shape),
            f"the default has shape {list(default.shape)}, "
            f"not {list(self.value_shape)} or {list(shape)}",
        )
        slots = self._find_slots(keys)
        if not len(self) or not slots.size:
            found = self._blank_values(len(slots))
        else:
            found = self._values.take(slots, axis=0)
        if default.shape != self.value_shape:
            default = default.reshape(found.shape)[: None if self.has_default_for_each_key else 1]
        np.copyto(found, default, where=(slots == ABSENT).reshape(-1, *[1] * len(self.value_shape)))
        return found.reshape(shape)

    def _allocate(self, keys: list[Any]) -> None:
        """Gives slots to new, distinct keys."""
        used = len(self) + len(self._free)
        reused = [self._free.pop() for _ in range(min(len(keys), len(self._free)))]
        end = used + len(keys) - len(reused)
        self._slots.update(zip(keys, [*reused, *range(used, end)]))
        if end > len(self._values):
            self._values = np.concatenate([self._values, self._blank_values(end)])

    def _release(self, slots: list[int]) -> None:
        self._free += slots

    def insert(self, keys: Array, values: Array) -> None:
        rows = self._value_rows(keys, values)
        last_rows = dict(zip(self._listed(keys), range(len(rows))))
        if new := [key for key in last_rows if key not in self._slots]:
            self._allocate(new)
            self._keys_changed()
        slots = np.fromiter(map(self._slots.get, last_rows), np.intp, len(last_rows))
        self._values[slots] = rows[np.fromiter(last_rows.values(), np.intp, len(last_rows))]

    def remove(self, keys: Array) -> None:
        self._batch_shape(keys)
        self._release([self._slots.pop(key) for key in self._listed(keys) if key in self._slots])
        self._keys_changed()

    def restore(self, keys: Array, values: Array) -> None:
        """Replaces the contents with what `export` gave."""
        self._value_rows(keys, values)
        self._clear(0)
        self.insert(keys, values)

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        keys, slots = self._stored()
        return keys, self._values[slots]


class StaticTable(Table):
    """A table that is filled once."""

    has_default_for_each_key = False
    is_initialized = False

    def find(self, keys: Array, default: Array) -> np.ndarray:
        if not self.is_initialized:
            raise FailedPreconditionError.because(
                "the table is not initialized", "run the table's initializer first"
            )
        return super().find(keys, default)

    def insert(self, keys: Array, values: Array) -> None:
        raise _unchangeable()

    def remove(self, keys: Array) -> None:
        raise _unchangeable()

    def restore(self, keys: Array, values: Array) -> None:
        """Fills the table. Doing so again changes nothing, and needs as many keys."""
        rows = self._value_rows(keys, values)
        require(keys.size, "a table cannot be initialized with no keys")
        if self.is_initialized:
            if keys.size != len(self):
                raise FailedPreconditionError.because(
                    "the table was already initialized with different data", "make a new table"
                )
            return
        listed = self._listed(keys)
        slots = dict(zip(listed, range(len(listed))))
        if len(slots) < len(listed):
            last = np.fromiter(map(slots.get, listed), np.intp, len(listed))
            check(
                (rows == rows[last]) | (last == np.arange(len(last))),
                "the key {} is given two different values",
                keys.ravel(),
                error=FailedPreconditionError,
                remedy="remove the repeated key",
            )
        self._slots, self._values, self.is_initialized = slots, rows, True

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_initialized:
            raise AbortedError.because(
                "the table is not initialized", "run the table's initializer first"
            )
        return super().export()


def _unchangeable() -> UnimplementedError:
    return UnimplementedError.because("a static table cannot change", "use a MutableHashTable")
