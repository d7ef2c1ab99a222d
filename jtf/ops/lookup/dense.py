"""The table whose buckets are part of its checkpoint, so that they must lie as TensorFlow's do."""

import math
from typing import Any

import numpy as np

from jtf.core.errors import InternalError
from jtf.core.packed import unpacked
from jtf.ops.declare import Array, DType, require
from jtf.ops.lookup.tables import Table
from jtf.ops.strings.hashing import MASK, murmur_hash


def _hash(key: Any) -> int:
    if not isinstance(key, tuple):
        return murmur_hash(key) if isinstance(key, bytes) else key & MASK
    mixed = 0
    for part in key:
        mixed ^= _hash(part) + 0x9E3779B97F4A7800 + (mixed << 10) + (mixed >> 4) & MASK
    return mixed


class DenseTable(Table):
    """Open addressing with quadratic probing. Two reserved keys mark empty and deleted buckets."""

    has_default_for_each_key = False

    def __init__(self, key_dtype: DType, value_dtype: DType, value_shape: tuple[int, ...]):
        super().__init__(key_dtype, value_dtype, value_shape)
        self._buckets: list[Any] = []

    def configure(self, empty: Array, deleted: Array, buckets: int, max_load: float) -> None:
        """Takes what only the op's inputs tell. Later calls change nothing."""
        if self._buckets:
            return
        require(0 < max_load < 1, f"max_load_factor must be between 0 and 1, not {max_load}")
        require(len(self.value_shape) <= 1, "values must be scalars or vectors")
        require(empty.ndim <= 1 and empty.size, "empty_key must be a scalar or a vector")
        require(empty.shape == deleted.shape, "empty_key and deleted_key must have the same shape")
        require((empty != deleted).any(), "empty_key and deleted_key must differ")
        _require_bucket_count(buckets)
        self.key_shape, self._max_load, self._reserved = empty.shape, max_load, (empty, deleted)
        (self._empty,), (self._deleted,) = self._listed(empty), self._listed(deleted)
        self._resize(buckets)

    def _resize(self, count: int) -> None:
        kept = sorted(self._slots, key=self._slots.__getitem__)
        values = self._values[sorted(self._slots.values())]
        self._clear(count)
        self._buckets = [self._empty] * count
        self._allocate(kept)
        self._values[list(self._slots.values())] = values

    def _require_usable(self, keys: Array) -> None:
        require(len(self._batch_shape(keys)) <= 1, "keys must be one key, or a vector of them")
        for name, reserved in zip(("empty_key", "deleted_key"), self._reserved):
            is_same = np.reshape(keys == reserved, (-1, reserved.size)).all(axis=1)
            require(not is_same.any(), f"the {name} cannot be used as a key")

    def _allocate(self, keys: list[Any]) -> None:
        buckets, unused, last = self._buckets, (self._empty, self._deleted), len(self._buckets) - 1
        for key in keys:
            place, probes = _hash(key) & last, 0
            while buckets[place] not in unused:
                probes += 1
                if probes > last:
                    raise InternalError.because("the table has no free bucket")
                place = place + probes & last
            buckets[place], self._slots[key] = key, place

    def _release(self, slots: list[int]) -> None:
        for slot in slots:
            self._buckets[slot] = self._deleted

    def find(self, keys: Array, default: Array) -> np.ndarray:
        self._require_usable(unpacked(keys))
        return super().find(keys, default)

    def insert(self, keys: Array, values: Array) -> None:
        self._require_usable(keys)
        needed, count = len(self) + len(self._value_rows(keys, values)), len(self._buckets)
        while needed > count * self._max_load:
            count *= 2
        if count > len(self._buckets):
            self._resize(count)
        super().insert(keys, values)

    def remove(self, keys: Array) -> None:
        self._require_usable(keys)
        super().remove(keys)

    def restore(self, keys: Array, values: Array) -> None:
        require(
            keys.shape[1:] == (math.prod(self.key_shape),)
            and values.shape == (len(keys), math.prod(self.value_shape)),
            "the keys and values must be the matrices that this kind of table exports",
        )
        _require_bucket_count(len(keys))
        self._buckets = self._listed(keys)
        self._slots = dict(zip(self._buckets, range(len(keys))))
        self._slots.pop(self._empty, None)
        self._slots.pop(self._deleted, None)
        self._values = values.reshape(len(keys), *self.value_shape).copy()
        self._keys_changed()

    def export(self) -> tuple[np.ndarray, np.ndarray]:
        """Every bucket, used or not, as a row of each of two matrices."""
        count = len(self._buckets)
        keys = np.array(self._buckets, self.key_dtype.numpy)
        return keys.reshape(count, -1), self._values.reshape(count, -1).copy()


def _require_bucket_count(count: int) -> None:
    require(count >= 4 and count.bit_count() == 1, f"{count} buckets is not a power of 2 from 4 up")
