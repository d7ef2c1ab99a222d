"""Datasets of the rows in CSV files."""

import os
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.data.arguments import path_names
from jtf.data.blocks import Block
from jtf.data.dataset import Dataset
from jtf.data.readers import FileDataset
from jtf.data.stages import AUTOTUNE
from jtf.formats.compression import require_known
from jtf.formats.delimited import Row, read_rows
from jtf.ops.parsing.csv import parse_column
from jtf.ops.strings.numbers import parse_numbers
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.specs import TensorSpec

_TYPES = (dt.int32, dt.int64, dt.float32, dt.float64, dt.string)
"""Those that a column may have, from the narrowest."""


class _Layout(NamedTuple):
    header: bool
    delimiter: bytes
    quotes: bool
    missing: bytes
    selected: Sequence[int] = ()
    excluded: Sequence[int] = ()

    def require_valid(self, compression: bytes, defaults: Sequence[np.ndarray]) -> None:
        require_known(compression.decode())
        chosen = self.selected or self.excluded
        for is_valid, problem in (
            (defaults, "record_defaults must describe at least one column"),
            (len(self.delimiter) == 1, f"field_delim must be one byte, not {self.delimiter!r}"),
            (all(x.size <= 1 >= x.ndim for x in defaults), "a default is one value, or empty"),
            (not (self.selected and self.excluded), "give select_cols or exclude_cols, not both"),
            (len(self.selected) in (0, len(defaults)), "each of select_cols needs one default"),
            (all(a < b for a, b in pairwise([-1, *chosen])), "the column indices must increase"),
        ):
            if not is_valid:
                raise InvalidArgumentError.because(problem)

    def rows(self, path: Path, compression: bytes) -> Iterator[list[Row]]:
        return filter(None, read_rows(path, compression.decode(), self.delimiter, self.quotes))

    def blocks(
        self, path: Path, compression: bytes, defaults: Sequence[np.ndarray]
    ) -> Iterator[Block | OpError]:
        groups = self.rows(path, compression)
        if self.header:
            if not (first := next(groups, [])) or first[0].problem:
                problem = first[0].problem if first else "the file is empty"
                raise InvalidArgumentError.because(f"{path}, line 1: no header, since {problem}")
            groups = chain([first[1:]], groups)
        for rows in filter(None, groups):
            yield from self._salvaged(path, rows, defaults)

    def _salvaged(self, path: Path, rows: list[Row], defaults: Any) -> Iterator[Block | OpError]:
        """The rows that parse, with an error in place of each that does not."""
        try:
            yield self._parsed(rows, defaults)
            return
        except InvalidArgumentError as error:
            if len(rows) == 1:
                yield error.because(f"{path}, line {rows[0].line}: {error.cause}", error.remedy)
                return
        yield from self._salvaged(path, rows[: len(rows) // 2], defaults)
        yield from self._salvaged(path, rows[len(rows) // 2 :], defaults)

    def _parsed(self, rows: list[Row], defaults: Sequence[np.ndarray]) -> Block:
        _, table, problems = zip(*rows)
        if any(problems):
            raise InvalidArgumentError.because(max(problems))
        every = range(len(defaults) + len(self.excluded))
        wanted = self.selected or [at for at in every if at not in self.excluded][: len(defaults)]
        for width in set(map(len, table)):
            surplus = not self.selected and width - sum(at < width for at in self.excluded)
            if width <= wanted[-1] or surplus > len(defaults):
                found = "the line is blank" if table[0] == [b""] else f"it has {width}"
                needed = wanted[-1] + 1 if self.selected else len(every)
                raise InvalidArgumentError.because(f"a record needs {needed} fields, but {found}")
        columns = [
            parse_column([row[at] for row in table], at, dt.as_dtype(x.dtype), x, self.missing)
            for at, x in zip(wanted, defaults)
        ]
        return Block(len(rows), columns)


def _default(value: Any) -> Any:
    """A bare dtype stands for a column that is required."""
    if isinstance(value, dt.DType):
        value = dt.blank(value, [0])
    if (tensor := convert_to_tensor(value)).dtype not in _TYPES:
        raise TypeError(f"A CSV column cannot have the dtype {tensor.dtype.name}.")
    return tensor


class CsvDataset(FileDataset):
    """A tuple of scalars for each row. A bad row raises an error that gives its file and line."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        defaults = [*map(_default, record_defaults)]
        chosen = ([] if x is None else [*map(int, x)] for x in (select_cols, exclude_cols))
        delimiter, missing = os.fsencode(field_delim), os.fsencode(na_value)
        layout = _Layout(bool(header), delimiter, bool(use_quote_delim), missing, *chosen)
        specs = tuple(TensorSpec([], default.dtype) for default in defaults)
        super().__init__(filenames, compression_type, None, layout.blocks, specs,
                         layout.require_valid, defaults=defaults)  # fmt: skip


def _fields(path: Path, rows: Iterable[Row]) -> Iterator[tuple[str, list[bytes]]]:
    for row in rows:
        if row.problem:
            raise ValueError(f"{path}, line {row.line}: {row.problem}")
        yield f"{path}, line {row.line}", row.fields


def _narrowest_type(texts: list[bytes]) -> dt.DType:
    for dtype in _TYPES[:-1] if texts else ():
        try:
            values = parse_numbers(texts, dtype)
        except InvalidArgumentError:
            continue
        if (values < np.inf).all():
            return dtype
    return dt.string


def _inferred_defaults(
    rows: Iterable[tuple[str, list[bytes]]], width: int, selected: Sequence[int], missing: bytes
) -> list[np.ndarray]:
    table = []
    for place, fields in rows:
        if len(fields) != width:
            raise ValueError(
                f"{place}: the row has {len(fields)} fields, but there are {width} columns"
            )
        table.append(fields)
    columns = ([row[at] for row in table if row[at] not in (b"", missing)] for at in selected)
    return [dt.blank(_narrowest_type(texts), [1]) for texts in columns]


def _selected(names: Sequence[str], wanted: Sequence[Any] | None) -> list[int]:
    if wanted is None:
        return list(range(len(names)))
    for each in wanted:
        if each not in (range(len(names)) if isinstance(each, int) else names):
            raise ValueError(f"The column {each!r} of select_columns is not among {list(names)}.")
    indices = sorted({each if isinstance(each, int) else names.index(each) for each in wanted})
    if len(indices) < len(wanted):
        raise ValueError(f"select_columns names a column twice: {wanted}")
    return indices


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of a dict of columns, or with `label_name` of that and the labels."""
    patterns = raw.Reshape(path_names(file_pattern), [-1])
    files = [name for pattern in patterns for name in raw.MatchingFiles(pattern).numpy()]
    if not files:
        raise ValueError(f"No files match {file_pattern!r}.")
    layout = _Layout(header, field_delim.encode(), use_quote_delim, na_value.encode(encoding))

    def rows_in(name: bytes) -> Iterator[tuple[str, list[bytes]]]:
        path, compression = Path(os.fsdecode(name)), (compression_type or "").encode()
        return _fields(path, chain.from_iterable(layout.rows(path, compression)))

    if column_names is None:
        if not header:
            raise ValueError("Give column_names, or files that have a header.")
        headers = [next(rows_in(name), ("", []))[1] for name in files]
        for name, found in zip(files, headers):
            if not found or found != headers[0]:
                raise ValueError(f"{os.fsdecode(name)}, line 1: the header is missing or differs.")
        column_names = [field.decode(encoding) for field in headers[0]]
    if len(set(column_names)) < len(column_names):
        raise ValueError(f"The column names are not all different: {column_names}")
    selected = _selected(column_names, select_columns)
    if column_defaults is None:
        rows = chain.from_iterable(islice(rows_in(name), int(header), None) for name in files)
        sample = islice(rows, num_rows_for_inference)
        column_defaults = _inferred_defaults(sample, len(column_names), selected, layout.missing)
    names = [column_names[at] for at in selected]
    if len(column_defaults) != len(names):
        raise ValueError(f"There are {len(names)} columns, but {len(column_defaults)} defaults.")
    if label_name is not None and label_name not in names:
        raise ValueError(f"label_name {label_name!r} is not one of the columns {names}.")

    def read(name: Any) -> Dataset:
        columns = None if select_columns is None else selected
        dataset = CsvDataset(name, column_defaults, compression_type, None, header, field_delim,
                             use_quote_delim, na_value, columns)  # fmt: skip
        return dataset.ignore_errors() if ignore_errors else dataset

    def named(*columns: Any) -> Any:
        features = OrderedDict(zip(names, columns))
        return features if label_name is None else (features, features.pop(label_name))

    dataset = Dataset.from_tensor_slices(files)
    dataset = dataset.shuffle(len(files), shuffle_seed) if shuffle else dataset
    dataset = dataset.interleave(read, num_parallel_reads or 1)
    dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else dataset
    dataset = dataset if num_epochs == 1 else dataset.repeat(num_epochs)
    dataset = dataset.batch(batch_size, drop_remainder=num_epochs is None).map(named)
    return dataset.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)
