"""Tables that can change."""

from typing import Any

from jtf.api._shared.wrapping import Name
from jtf.api.lookup.tables import Table
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.state import changed, lasting_graph
from jtf.runtime.tensor import TensorLike

__all__ = ["DenseHashTable", "MutableHashTable"]


class _ChangingTable(Table):
    def __init__(
        self, key_dtype: Any, value_dtype: Any, default_value: TensorLike, checkpoint: bool
    ) -> None:
        self.key_dtype, self.value_dtype = dt.as_dtype(key_dtype), dt.as_dtype(value_dtype)
        self._default_value = convert_to_tensor(default_value, self.value_dtype)
        self._checkpoint = checkpoint

    def _find(self, keys: TensorLike, default: TensorLike, name: Name) -> Operand:
        keys = convert_to_tensor(keys, self.key_dtype)
        return raw.LookupTableFindV2(self.resource_handle, keys, default, name=name)

    def insert(self, keys: TensorLike, values: TensorLike, name: Name = None) -> None:
        """Adds the keys, or replaces their values."""
        pairs = convert_to_tensor(keys, self.key_dtype), convert_to_tensor(values, self.value_dtype)
        raw.LookupTableInsertV2(self.resource_handle, *pairs, name=name)

    def remove(self, keys: Operand, name: Name = None) -> None:
        """Drops the keys that the table has, and ignores the rest."""
        keys = self._as_keys(keys)
        raw.LookupTableRemoveV2(self.resource_handle, keys, name=name)


class MutableHashTable(_ChangingTable):
    """A table whose values are scalars or vectors, as its default is."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: TensorLike,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, checkpoint)
        dtypes, shape = (self.key_dtype, self.value_dtype), self._default_value.shape
        with changed(graph=lasting_graph()):
            if shape.rank == 0:
                handle = raw.MutableHashTableV2(*dtypes, name=name)
            else:
                handle = raw.MutableHashTableOfTensorsV2(*dtypes, value_shape=shape, name=name)
        self.resource_handle = handle

    def lookup(
        self, keys: TensorLike, dynamic_default_values: TensorLike | None = None, name: Name = None
    ) -> Operand:
        """A missing key gets the table's default, or one given here for all keys or for each."""
        default = self._default_value if dynamic_default_values is None else dynamic_default_values
        return self._find(keys, default, name)


class DenseHashTable(_ChangingTable):
    """A table whose keys may be vectors too. It reserves two keys, and exports every bucket."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: TensorLike,
        empty_key: TensorLike,
        deleted_key: TensorLike,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__(key_dtype, value_dtype, default_value, checkpoint)
        with changed(graph=lasting_graph()):
            self.resource_handle = raw.MutableDenseHashTableV2(
                convert_to_tensor(empty_key, self.key_dtype),
                convert_to_tensor(deleted_key, self.key_dtype),
                value_dtype=self.value_dtype,
                value_shape=self._default_value.shape,
                initial_num_buckets=initial_num_buckets,
                name=name,
            )

    def lookup(self, keys: TensorLike, name: Name = None) -> Operand:
        return self._find(keys, self._default_value, name)

    insert_or_assign = _ChangingTable.insert
    erase = _ChangingTable.remove
