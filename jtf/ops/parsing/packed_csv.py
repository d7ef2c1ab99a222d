"""The shortcut of DecodeCSV: finds every field of every record at once."""

import math
from collections.abc import Sequence

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array, DType, dt
from jtf.ops.parsing.csv import require_options
from jtf.ops.strings.packed.common import compute, has_byte, spans, take
from jtf.ops.strings.packed.numbers import to_number

_QUOTE = ord('"')
_FEWEST_RECORDS = 500


def _quotes(records: PackedStrings, delimiter: int) -> np.ndarray:
    """The positions of quotes, which must enclose whole fields and be doubled inside them."""
    data, places = records.data, np.flatnonzero(records.data == _QUOTE)
    if len(places):
        suits(delimiter != _QUOTE and not (places.searchsorted(records.splits) & 1).any())
        is_edge = np.zeros(len(data) + 1, bool)
        is_edge[records.splits] = True
        opens, closes = places[::2], places[1::2]
        for edges, outside in (opens, opens - 1), (closes + 1, closes + 1):
            beside = data.take(outside, mode="clip")
            suits((is_edge[edges] | (beside == delimiter) | (beside == _QUOTE)).all())
    return places


def _delimiters(records: PackedStrings, delimiter: int, quotes: Array) -> np.ndarray:
    """The positions of the delimiters, with a row for each record. All must have equally many."""
    places = np.flatnonzero(records.data == delimiter)
    if len(quotes):
        places = places[quotes.searchsorted(places) & 1 == 0]
    suits(len(places) % records.size == 0)
    rows = places.reshape(records.size, len(places) // records.size)
    suits((rows[:, :1] >= records.splits[:-1, None]).all())
    suits((rows[:, -1:] < records.splits[1:, None]).all())
    return rows


def _unquoted(data: Array, starts: Array, stops: Array) -> PackedStrings:
    is_quoted = (stops > starts) & (data.take(starts, mode="clip") == _QUOTE)
    texts = spans(data, starts + is_quoted, stops - is_quoted)
    if not has_byte(texts, b'"'):
        return texts
    return PackedStrings(compute("replace_substring", texts.arrow, pattern='""', replacement='"'))


def _parsed(texts: PackedStrings, dtype: DType, default: Array, missing: bytes) -> Array:
    is_given = texts.lengths() > 0
    if missing:
        is_given &= compute("not_equal", texts.arrow, missing).to_numpy(zero_copy_only=False)
    if is_given.all():
        return texts if dtype is dt.string else to_number(texts, out_type=dtype)
    suits(default.size)
    if dtype is dt.string:
        return PackedStrings(compute("if_else", is_given, texts.arrow, default.item()))
    values = default.ravel().repeat(texts.size)
    if len(rows := np.flatnonzero(is_given)):
        values[rows] = to_number(take(texts, rows), out_type=dtype)
    return values


@shortcut("DecodeCSV", longest=math.inf)
def decode_csv(
    records: PackedStrings,
    defaults: Sequence[Array],
    *,
    OUT_TYPE: Sequence[DType],
    field_delim: bytes,
    use_quote_delim: bool,
    na_value: bytes,
    select_cols: Sequence[int],
) -> list[Array]:
    require_options(defaults, field_delim, select_cols)
    suits(records.size >= _FEWEST_RECORDS and records.lengths().all())
    suits(not has_byte(records, b"\n") and not has_byte(records, b"\r"))
    quotes = _quotes(records, ord(field_delim)) if use_quote_delim else ()
    marks = _delimiters(records, ord(field_delim), quotes)
    last = marks.shape[1]
    suits(select_cols[-1] <= last if select_cols else len(defaults) == last + 1)
    columns = []
    for column, dtype, default in zip(select_cols or range(last + 1), OUT_TYPE, defaults):
        starts = marks[:, column - 1] + 1 if column else records.splits[:-1]
        stops = marks[:, column] if column < last else records.splits[1:]
        texts = (_unquoted if len(quotes) else spans)(records.data, starts, stops)
        columns.append(_parsed(texts, dtype, default, na_value).reshape(records.shape))
    return columns
