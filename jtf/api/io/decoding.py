"""Whole files, and encodings of strings and tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

from jtf.api._shared.wrapping import Name
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def read_file(filename: TensorLike, name: Name = None) -> Operand:
    return raw.ReadFile(filename, name=name)


def write_file(filename: TensorLike, contents: TensorLike, name: Name = None) -> Any:
    """Replaces the file, and creates the folders that are missing."""
    return raw.WriteFile(filename, contents, name=name)


def matching_files(pattern: TensorLike, name: Name = None) -> Operand:
    """The sorted paths that fit any of the glob patterns."""
    return raw.MatchingFiles(pattern, name=name)


def encode_base64(input: TensorLike, pad: bool = False, name: Name = None) -> Operand:
    """Uses the web-safe alphabet, with - and _."""
    return raw.EncodeBase64(input, pad=pad, name=name)


def decode_base64(input: TensorLike, name: Name = None) -> Operand:
    return raw.DecodeBase64(input, name=name)


def decode_compressed(bytes: TensorLike, compression_type: str = "", name: Name = None) -> Operand:
    """Inflates ZLIB or GZIP strings, to at most 2 GiB a call."""
    return raw.DecodeCompressed(bytes, compression_type=compression_type, name=name)


def decode_raw(
    input_bytes: TensorLike,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: TensorLike | None = None,
    name: Name = None,
) -> Operand:
    """Reads each string as a vector of numbers, first cut or padded to `fixed_length` bytes."""
    attrs = {"out_type": out_type, "little_endian": little_endian, "name": name}
    if fixed_length is None:
        return raw.DecodeRaw(input_bytes, **attrs)
    return raw.DecodePaddedRaw(input_bytes, fixed_length, **attrs)


def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: Name = None,
) -> list[Operand]:
    """One tensor for each column, of its default's dtype. An empty default makes it required."""
    if select_cols is not None:
        if any(left >= right for left, right in itertools.pairwise([-1, *select_cols])):
            raise ValueError("select_cols must be strictly increasing, and not negative.")
        if len(select_cols) != len(record_defaults):
            raise ValueError("select_cols and record_defaults must have the same length.")
    options = field_delim, use_quote_delim, na_value, select_cols
    return raw.DecodeCSV(records, list(record_defaults), *options, name=name)


def decode_json_example(json_examples: TensorLike, name: Name = None) -> Operand:
    """Converts Examples from protobuf's JSON mapping to their binary form."""
    return raw.DecodeJSONExample(json_examples, name=name)


def serialize_tensor(tensor: TensorLike, name: Name = None) -> Operand:
    """The bytes of a TensorProto."""
    return raw.SerializeTensor(tensor, name=name)


def parse_tensor(serialized: TensorLike, out_type: Any, name: Name = None) -> Operand:
    return raw.ParseTensor(serialized, out_type=out_type, name=name)
