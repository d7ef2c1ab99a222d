"""Datasets of the records in files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.errors import DataLossError, InvalidArgumentError
from jtf.data.arguments import int64, path_names
from jtf.data.blocks import Block
from jtf.data.cursors.sources import Files
from jtf.data.dataset import Dataset, Name, staged
from jtf.formats.compression import chunks, require_known
from jtf.formats.files import file_errors
from jtf.formats.records import read_records
from jtf.ops.strings.common import strings
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.specs import TensorSpec

_STRING = TensorSpec([], dt.string)


def _block(records: list[bytes]) -> Block:
    return Block(len(records), [strings(records)])


def _file_names(filenames: Any) -> Dataset:
    if not isinstance(filenames, Dataset):
        if (names := path_names(filenames)).dtype is not dt.string:
            raise TypeError(f"filenames must be strings, but are {names.dtype.name}.")
        return Dataset.from_tensor_slices(raw.Reshape(names, [-1]))
    if not _STRING.is_compatible_with(filenames.element_spec):
        raise TypeError(f"filenames must be scalar strings, but are {filenames.element_spec}.")
    return filenames


def _require_compression(compression: bytes, **_: Any) -> None:
    require_known(compression.decode())


class FileDataset(Dataset):
    """`reader` takes a path, the compression type and the `options`, and yields blocks."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any,
        num_parallel_reads: Any,
        reader: Callable[..., Iterator[Any]],
        element_spec: Any = _STRING,
        check: Callable[..., None] = _require_compression,
        **options: Any,
    ) -> None:
        compression = convert_to_tensor("" if compression_type is None else compression_type)
        label = type(self).__name__

        def read(names: Dataset) -> Dataset:
            return staged(Files, label, element_spec, names, reader=reader, check=check,
                          compression=compression, **options)  # fmt: skip

        files = _file_names(filenames)
        if num_parallel_reads is None:
            records = read(files)
        else:
            records = files.interleave(lambda x: read(Dataset.from_tensors(x)), num_parallel_reads)
        super().__init__(records.handle, element_spec)


def _tf_records(path: Path, compression: bytes) -> Iterator[Block]:
    return map(_block, read_records(path, compression.decode()))


class TFRecordDataset(FileDataset):
    """The records of TFRecord files, with their checksums verified."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__(filenames, compression_type, num_parallel_reads, _tf_records)


def _lines(path: Path, compression: bytes) -> Iterator[Block]:
    unfinished: list[bytes] = []
    for chunk in chunks(path, compression.decode()):
        *lines, rest = chunk.replace(b"\r", b"").split(b"\n")
        if lines:
            lines[0], unfinished = b"".join([*unfinished, lines[0]]), []
            yield _block(lines)
        unfinished.append(rest)
    if last := b"".join(unfinished):
        yield _block([last])


class TextLineDataset(FileDataset):
    """The lines of text files. As in TensorFlow, carriage returns are dropped and a BOM is kept."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__(filenames, compression_type, num_parallel_reads, _lines)


def _require_layout(compression: bytes, size: int, header: int, footer: int) -> None:
    _require_compression(compression)
    if size < 1 or min(header, footer) < 0:
        raise InvalidArgumentError.because(
            "record_bytes must be positive, and header_bytes and footer_bytes not negative"
        )


def _fixed_records(
    path: Path, compression: bytes, size: int, header: int, footer: int
) -> Iterator[Block]:
    with file_errors(path):
        body = path.stat().st_size - header - footer
    if not compression and (body < 0 or body % size):
        raise InvalidArgumentError.because(
            f"without its header ({header} bytes) and footer ({footer} bytes), {path} has {body} "
            f"bytes, which is not a multiple of the record length ({size} bytes)"
        )
    data, offset = b"", 0
    for chunk in chunks(path, compression.decode()):
        data += chunk
        start = min(max(header - offset, 0), len(data))
        stop = start + max(len(data) - start - footer, 0) // size * size
        yield _block([data[at : at + size] for at in range(start, stop, size)])
        data, offset = data[stop:], offset + stop
    if len(data) != footer:
        raise DataLossError.because(f"{path}: truncated record at offset {offset} of its contents")


class FixedLengthRecordDataset(FileDataset):
    """Records of `record_bytes` each, between a header and a footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__(filenames, compression_type, num_parallel_reads, _fixed_records,
                         check=_require_layout, size=int64(record_bytes),
                         header=int64(header_bytes, 0), footer=int64(footer_bytes, 0))  # fmt: skip
