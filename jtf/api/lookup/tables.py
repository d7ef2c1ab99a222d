"""What every table has, and the tables that are filled once."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.state import changed, lasting_graph
from jtf.runtime.tensor import TensorLike


class Table:
    """A handle on a table, which lives as long as this object or a function that uses it."""

    key_dtype: DType
    value_dtype: DType
    resource_handle: Operand
    name: Name = None

    def size(self, name: Name = None) -> Operand:
        return raw.LookupTableSizeV2(self.resource_handle, name=name)

    def lookup(self, keys: Any) -> Operand:
        raise NotImplementedError

    def export(self, name: Name = None) -> tuple[Operand, Operand]:
        """All the keys and their values, in no promised order."""
        dtypes = self.key_dtype, self.value_dtype
        keys, values = raw.LookupTableExportV2(self.resource_handle, *dtypes, name=name)
        return keys, values

    def __getitem__(self, keys: Any) -> Operand:
        return self.lookup(keys)

    def _as_keys(self, keys: TensorLike) -> Operand:
        keys = operand(keys, self.key_dtype)
        if keys.dtype != self.key_dtype:
            raise TypeError(f"Dtype of `keys` must be {self.key_dtype}, but is {keys.dtype}.")
        return keys


def _over_values(function: Callable[[Operand], Operand], keys: Operand) -> Operand:
    if isinstance(keys, SparseTensor | RaggedTensor):
        return keys.with_values(_over_values(function, keys.values))
    return function(convert_to_tensor(keys))


class StaticHashTable(Table):
    """A table that its initializer fills once."""

    def __init__(
        self,
        initializer: Any,
        default_value: TensorLike,
        name: Name = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if not hasattr(initializer, "initialize"):
            raise TypeError(f"Expected an initializer from tf.lookup, not {type(initializer)}.")
        self._initializer = initializer
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        self.default_value.shape.assert_has_rank(0)
        with changed(graph=lasting_graph()):
            self.resource_handle = raw.HashTableV2(self.key_dtype, self.value_dtype, name=name)
        initializer.initialize(self)

    def lookup(self, keys: Any, name: Name = None) -> Operand:
        """The value of each key of a dense, sparse or ragged tensor, or else the default."""
        keys = self._as_keys(keys)
        handle, default = self.resource_handle, self.default_value
        return _over_values(lambda x: raw.LookupTableFindV2(handle, x, default, name=name), keys)


class StaticVocabularyTable(Table):
    """Numbers the words of a vocabulary, and hashes other words into buckets after those."""

    def __init__(
        self,
        initializer: Any,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: Name = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError("num_oov_buckets must be greater than 0; or use a StaticHashTable.")
        self._buckets, self._table, self.name = num_oov_buckets, None, name
        self.key_dtype, self.value_dtype, self.resource_handle = dt.string, dt.int64, None
        if initializer:
            stored = initializer.key_dtype
            self.key_dtype = dt.as_dtype(lookup_key_dtype or stored)
            if stored not in (dt.int64, dt.string) or initializer.value_dtype != dt.int64:
                raise TypeError("A vocabulary maps int64 or string keys to int64 values.")
            if not (self.key_dtype.is_integer if stored.is_integer else self.key_dtype is stored):
                raise TypeError(f"{self.key_dtype!r} keys do not fit a table of {stored!r} keys.")
            self._table = StaticHashTable(initializer, -1)
            self.resource_handle = self._table.resource_handle

    def size(self, name: Name = None) -> Operand:
        words = self._table.size() if self._table else convert_to_tensor(0, dt.int64)
        return raw.AddV2(words, self._buckets, name=name)

    def lookup(self, keys: Any, name: Name = None) -> Operand:
        keys = self._as_keys(keys)

        def number(words: Operand) -> Operand:
            texts = raw.AsString(words) if words.dtype.is_integer else words
            buckets = raw.StringToHashBucketFast(texts, num_buckets=self._buckets)
            if not self._table:
                return buckets
            ids = self._table[raw.Cast(words, DstT=dt.int64) if words.dtype.is_integer else words]
            return raw.SelectV2(ids != -1, ids, buckets + self._table.size(), name=name)

        return _over_values(number, keys)
