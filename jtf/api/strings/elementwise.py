"""Functions that give one result for each element of a dense or ragged tensor."""

from collections.abc import Sequence
from typing import Any

from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def to_number(input: TensorLike, out_type: Any = dt.float32, name: Name = None) -> Operand:
    return raw.StringToNumber(input, out_type=out_type, name=name)


def lower(input: TensorLike, encoding: str = "", name: Name = None) -> Operand:
    """Changes only ASCII letters, unless the encoding is 'utf-8'."""
    return raw.StringLower(input, encoding=encoding, name=name)


def upper(input: TensorLike, encoding: str = "", name: Name = None) -> Operand:
    """Changes only ASCII letters, unless the encoding is 'utf-8'."""
    return raw.StringUpper(input, encoding=encoding, name=name)


def strip(input: TensorLike, name: Name = None) -> Operand:
    return raw.StringStrip(input, name=name)


def length(input: TensorLike, unit: str = "BYTE", name: Name = None) -> Operand:
    return raw.StringLength(input, unit=unit, name=name)


def substr(
    input: TensorLike, pos: TensorLike, len: TensorLike, unit: str = "BYTE", name: Name = None
) -> Operand:
    return raw.Substr(input, pos, len, unit=unit, name=name)


def regex_full_match(input: TensorLike, pattern: TensorLike, name: Name = None) -> Operand:
    """Whether each whole string matches a pattern in RE2's syntax."""
    apply = raw.StaticRegexFullMatch if isinstance(pattern, str | bytes) else raw.RegexFullMatch
    return apply(input, pattern=pattern, name=name)


def regex_replace(
    input: TensorLike,
    pattern: TensorLike,
    rewrite: TensorLike,
    replace_global: bool = True,
    name: Name = None,
) -> Operand:
    r"""Replaces matches of a pattern in RE2's syntax. `rewrite` names groups as \0 to \9."""
    is_static = isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes)
    apply = raw.StaticRegexReplace if is_static else raw.RegexReplace
    return apply(input, pattern, rewrite, replace_global=replace_global, name=name)


def to_hash_bucket(input: TensorLike, num_buckets: int, name: Name = None) -> Operand:
    return raw.StringToHashBucket(input, num_buckets=num_buckets, name=name)


def to_hash_bucket_fast(input: TensorLike, num_buckets: int, name: Name = None) -> Operand:
    return raw.StringToHashBucketFast(input, num_buckets=num_buckets, name=name)


def to_hash_bucket_strong(
    input: TensorLike, num_buckets: int, key: Sequence[int], name: Name = None
) -> Operand:
    """Buckets by a keyed hash, for input that an adversary may choose."""
    return raw.StringToHashBucketStrong(input, num_buckets=num_buckets, key=key, name=name)


def unicode_script(input: TensorLike, name: Name = None) -> Operand:
    """ICU's number for the script of each code point."""
    return raw.UnicodeScript(input, name=name)


def unicode_transcode(
    input: TensorLike,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: Name = None,
) -> Operand:
    options = errors, replacement_char, replace_control_characters
    return raw.UnicodeTranscode(input, input_encoding, output_encoding, *options, name=name)
