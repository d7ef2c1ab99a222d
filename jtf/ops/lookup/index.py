"""Finds many keys at once, with no Python work for each."""

import numpy as np

from jtf.core.packed import PackedStrings
from jtf.ops.strings.packed.common import compute

ABSENT = -1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class IntegerIndex:
    """A fixed map from distinct keys to slots: open addressing, probed an array at a time."""

    def __init__(self, keys: np.ndarray, slots: np.ndarray) -> None:
        self._bits = (4 * len(keys) + 1).bit_length()
        self._keys = np.zeros(1 << self._bits, np.int64)
        self._slots = np.full(1 << self._bits, ABSENT, np.intp)
        places = self._first_places(keys)
        while len(keys):
            is_free = self._slots[places] == ABSENT
            self._slots[places[is_free]] = slots[is_free]
            has_won = self._slots[places] == slots
            self._keys[places[has_won]] = keys[has_won]
            keys, slots, places = keys[~has_won], slots[~has_won], self._next(places[~has_won])

    def _first_places(self, keys: np.ndarray) -> np.ndarray:
        return (keys.astype(np.uint64) * _GOLDEN_RATIO >> 64 - self._bits).view(np.int64)

    def _next(self, places: np.ndarray) -> np.ndarray:
        return places + 1 & len(self._slots) - 1

    def find(self, keys: np.ndarray) -> np.ndarray:
        places = self._first_places(keys)
        slots = self._slots[places]
        pending = np.flatnonzero((slots != ABSENT) & (self._keys[places] != keys))
        places = places[pending]
        while len(pending):
            places = self._next(places)
            slots[pending] = found = self._slots[places]
            goes_on = (found != ABSENT) & (self._keys[places] != keys[pending])
            pending, places = pending[goes_on], places[goes_on]
        return slots


class StringIndex:
    """A fixed map from distinct strings to slots. Each search hashes them all again."""

    def __init__(self, keys: np.ndarray, slots: np.ndarray) -> None:
        self._keys, self._slots = PackedStrings(keys), np.append(slots, ABSENT)

    def find(self, keys: PackedStrings) -> np.ndarray:
        places = compute("index_in", keys.arrow, value_set=self._keys.arrow)
        return self._slots.take(places.fill_null(ABSENT).to_numpy())
