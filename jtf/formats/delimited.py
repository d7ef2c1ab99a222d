"""CSV files, as rows of fields with their line numbers."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from jtf.core.errors import InvalidArgumentError
from jtf.formats.compression import apparent_compression, chunks, wrong_compression


class Row(NamedTuple):
    line: int
    fields: list[bytes]
    problem: str = ""


def _contents(path: Path, compression: str) -> Iterator[bytes]:
    stream = chunks(path, compression)
    head = next(stream, b"")
    if not compression and apparent_compression(head) and not _is_text(head):
        raise wrong_compression(path, compression, apparent_compression(head))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidArgumentError.because(
            f"{path}, line 1: the file is UTF-16", "save it as UTF-8"
        )
    return chain([head.removeprefix(codecs.BOM_UTF8)], stream)


def _is_text(head: bytes) -> bool:
    """Two letters can look like a zlib header, but only text goes on without control bytes."""
    return not re.search(rb"[\x00-\x08\x0e-\x1a]", head)


class _Splitter:
    """A quoted field may hold delimiters, line breaks and doubled quotes."""

    def __init__(self, delimiter: bytes, quotes: bool) -> None:
        self.delimiter, self.quotes = delimiter, quotes
        self.line = 1
        mark = re.escape(delimiter)
        quoted, plain = rb'"(?:[^"]++|"")*+"', rb"[^%s\r\n]*+" % mark
        field = rb'(?:%s|(?!"))%s' % (quoted, plain)
        self._record = re.compile(rb"(%s(?:%s%s)*+)(?:\r\n|\n|\r)" % (field, mark, field))
        self._field = re.compile(rb"(%s)?(%s)%s" % (quoted, plain, mark))

    def rows(self, data: bytes) -> tuple[list[Row], bytes]:
        """The complete rows, and what is left. `data` ends with a line break."""
        if not (self.quotes and b'"' in data):
            lines = enumerate(data.splitlines(), self.line)
            rows = [Row(number, line.split(self.delimiter)) for number, line in lines]
            self.line += len(rows)
            return rows, b""
        rows, at = [], 0
        while match := self._record.match(data, at):
            rows.append(self._row(match[1]))
            self.line += len(match[0].splitlines())
            at = match.end()
        return rows, data[at:]

    def _row(self, record: bytes) -> Row:
        fields = []
        for number, (quoted, plain) in enumerate(self._field.findall(record + self.delimiter)):
            if quoted and plain:
                return Row(self.line, [], f"field {number} goes on after its closing quote")
            if b'"' in plain:
                return Row(self.line, [], f"field {number} has a quote, but is not in quotes")
            fields.append(quoted[1:-1].replace(b'""', b'"') if quoted else plain)
        return Row(self.line, fields)


def read_rows(path: Path, compression: str, delimiter: bytes, quotes: bool) -> Iterator[list[Row]]:
    """The rows, some at a time. A UTF-8 BOM is dropped, and lines may end in LF, CRLF or CR."""
    splitter, rest = _Splitter(delimiter, quotes), b""
    for chunk in _contents(path, compression):
        data = rest + chunk
        # A last CR may be half of a line break.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        rows, rest = splitter.rows(data[:end])
        rest += data[end:]
        yield rows
    if rest:
        rows, rest = splitter.rows(rest + b"\n")
        yield rows + [Row(splitter.line, [], "a quote is never closed")] * bool(rest)
