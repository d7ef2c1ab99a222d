"""Records of delimited text."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core.errors import InvalidArgumentError
from jtf.ops.declare import HOST, INDEX, Array, DType, TensorShape, dt, op, require, types
from jtf.ops.facts import Fact
from jtf.ops.strings.common import items, strings
from jtf.ops.strings.numbers import parse_numbers


def _field_pattern(delimiter: bytes, quotes: bool) -> re.Pattern[bytes]:
    """Matches a field and what ends it. Line breaks may come before a field, but not in it."""
    mark = re.escape(delimiter)
    quoted = rb'"((?:[^"]|"")*+)"' if quotes else rb"(?!)()"
    plain = rb"([^%s\r\n%s]*+)" % (mark, b'"' if quotes else b"")
    return re.compile(rb"[\r\n]*+(?:%s|%s)(?:%s|\Z)" % (quoted, plain, mark))


def _fields(record: bytes, pattern: re.Pattern[bytes], delimiter: bytes, most: int) -> list[bytes]:
    fields: list[bytes] = []
    at, end = 0, len(record.rstrip(b"\r\n"))
    while at < end and len(fields) != most:
        if not (match := pattern.match(record, at)):
            raise InvalidArgumentError.because(
                f"field {len(fields)} of record {record[:80]!r} has a stray quote or line break",
                "put such a field in quotes, and double the quotes inside it",
            )
        fields.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
        at = match.end()
    return [*fields, b""] if record.endswith(delimiter) and len(fields) != most else fields


def _columns(
    records: list[bytes], count: int, selected: Sequence[int], delimiter: bytes, quotes: bool
) -> list[list[bytes]]:
    needed = selected[-1] + 1 if selected else count
    joined = delimiter.join(records)
    widths = set(map(bytes.count, records, itertools.repeat(delimiter)))
    is_plain = not any(mark in joined for mark in (b"\r", b"\n", *[b'"'] * quotes))
    width = widths.pop() + 1 if len(widths) == 1 else 0
    if is_plain and all(records) and (width >= needed if selected else width == needed):
        flat = joined.split(delimiter)
    else:
        pattern, flat, width = _field_pattern(delimiter, quotes), [], needed
        for number, record in enumerate(records):
            fields = _fields(record, pattern, delimiter, needed if selected else -1)
            require(
                len(fields) == needed, f"record {number} has {len(fields)} fields, not {needed}"
            )
            flat += fields
    return [flat[column::width] for column in selected or range(count)]


def parse_column(
    texts: list[bytes], number: int, dtype: DType, default: Array, missing: bytes
) -> Array:
    def parse(given: list[bytes]) -> np.ndarray:
        what = f"field {number}"
        return strings(given) if dtype is dt.string else parse_numbers(given, dtype, what)

    if all(texts) and not (missing and missing in texts):
        return parse(texts)
    is_given = [text not in (b"", missing) for text in texts]
    require(
        default.size,
        f"field {number} is required but missing"
        + (f" in record {is_given.index(False)}" if len(texts) > 1 else ""),
        "give the column a default",
    )
    values = default.ravel().repeat(len(texts))
    values[np.array(is_given)] = parse(list(itertools.compress(texts, is_given)))
    return values


def _csv_shapes(records: Fact, defaults: Sequence[Fact]) -> list[TensorShape]:
    for default in defaults:
        _require_default(default.shape.dims or ())
    return [records.shape] * len(defaults)


def _require_default(dims: Sequence[Any]) -> None:
    require(tuple(dims) in ((), (0,), (1,), (None,)), "a default is one value, or an empty vector")


@op("DecodeCSV(records: string, record_defaults: OUT_TYPE) -> output: OUT_TYPE", runs=HOST,
    OUT_TYPE=(INDEX | types(dt.float32, dt.float64, dt.string)).listed(),
    infer_shapes=_csv_shapes)  # fmt: skip
def decode_csv(
    records: Array,
    defaults: Sequence[Array],
    *,
    OUT_TYPE: Sequence[DType],
    field_delim: bytes = b",",
    use_quote_delim: bool = True,
    na_value: bytes = b"",
    select_cols: Sequence[int] = (),
) -> list[Array]:
    """One tensor for each column. A column whose default is empty is required."""
    require_options(defaults, field_delim, select_cols)
    columns = _columns(items(records), len(defaults), select_cols, field_delim, use_quote_delim)
    return [
        parse_column(texts, number, dtype, default, na_value).reshape(records.shape)
        for number, (texts, dtype, default) in enumerate(zip(columns, OUT_TYPE, defaults))
    ]


def require_options(
    defaults: Sequence[Array], field_delim: bytes, select_cols: Sequence[int]
) -> None:
    require(defaults, "record_defaults must list at least one column")
    require(len(field_delim) == 1, f"field_delim must be one byte, not {field_delim!r}")
    require(len(select_cols) in (0, len(defaults)), "each of select_cols needs one default")
    require(
        all(left < right for left, right in itertools.pairwise([-1, *select_cols])),
        "select_cols must increase and not be negative",
    )
    for default in defaults:
        _require_default(default.shape)
