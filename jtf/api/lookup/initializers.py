"""Sources of the contents of a static table."""

import os
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.emit import raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import Tensor, TensorLike


class TextFileIndex:
    """What a key or value may be, besides a column of the file."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class KeyValueTensorInitializer:
    """Fills a table from a tensor of keys and one of values."""

    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        self._keys = convert_to_tensor(keys, key_dtype)
        self._values = convert_to_tensor(values, value_dtype)
        self.key_dtype, self.value_dtype = self._keys.dtype, self._values.dtype
        self._name = name

    def initialize(self, table: Any) -> None:
        raw.LookupTableImportV2(table.resource_handle, self._keys, self._values, name=self._name)


def _require_column(role: str, index: int, dtype: DType) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"{role}_index must be at least -2, not {index}.")
    if index == TextFileIndex.LINE_NUMBER and dtype is not dt.int64:
        raise ValueError(f"{role}_dtype must be int64 for line numbers, not {dtype.name}.")
    if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype is dt.string):
        raise ValueError(f"{role}_dtype must be integer or string for lines, not {dtype.name}.")


class TextFileInitializer:
    """Fills a table with an entry for each line of a file."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        if not isinstance(filename, Tensor) and not filename:
            raise ValueError("TextFileInitializer needs a filename.")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be greater than 0, not {vocab_size}.")
        self.key_dtype, self.value_dtype = dt.as_dtype(key_dtype), dt.as_dtype(value_dtype)
        _require_column("key", key_index, self.key_dtype)
        _require_column("value", value_index, self.value_dtype)
        self._filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self._attrs = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
            "name": name,
        }

    def initialize(self, table: Any) -> None:
        raw.InitializeTableFromTextFileV2(table.resource_handle, self._filename, **self._attrs)
