"""Writing TFRecord files."""

import os
import weakref
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

from jtf.core.errors import FailedPreconditionError
from jtf.formats.compression import WINDOW_BITS
from jtf.formats.files import file_errors
from jtf.formats.records import framed
from jtf.ops.io.files import local_path

_TYPE_NAMES = {None: "", "": "", 0: "", 1: "ZLIB", 2: "GZIP", "ZLIB": "ZLIB", "GZIP": "GZIP"}


@dataclass
class TFRecordOptions:
    """How a file is compressed. `flush_mode` and the buffer sizes never change its records."""

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if kind not in _TYPE_NAMES:
            raise ValueError(f"Not a valid compression_type: {kind!r}. Use 'GZIP', 'ZLIB' or ''.")
        return _TYPE_NAMES[kind]


def _deflater(options: TFRecordOptions) -> Any:
    if not (kind := options.get_compression_type_string(options)):
        return None
    given = {
        "level": options.compression_level,
        "method": options.compression_method,
        "wbits": options.window_bits or WINDOW_BITS[kind],
        "memLevel": options.mem_level or 9,
        "strategy": options.compression_strategy,
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    return zlib.compressobj(**settings)


def _finish(path: Path, file: BinaryIO, deflater: Any) -> None:
    with file_errors(path), file:
        if deflater:
            file.write(deflater.flush())


class TFRecordWriter:
    """Writes records to a file. `options` is a TFRecordOptions, or a compression type."""

    def __init__(self, path: str | bytes | os.PathLike[str], options: Any = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._path, self._deflater = Path(local_path(path)), _deflater(options)
        with file_errors(self._path):
            self._file = self._path.open("wb")
        self._finish = weakref.finalize(self, _finish, self._path, self._file, self._deflater)

    def _require_open(self) -> None:
        if self._file.closed:
            raise FailedPreconditionError.because(f"the writer of {self._path} is closed")

    def write(self, record: bytes | str) -> None:
        self._require_open()
        data = framed(record.encode() if isinstance(record, str) else bytes(memoryview(record)))
        with file_errors(self._path):
            self._file.write(self._deflater.compress(data) if self._deflater else data)

    def flush(self) -> None:
        self._require_open()
        with file_errors(self._path):
            if self._deflater:
                self._file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH))
            self._file.flush()

    def close(self) -> None:
        self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()
