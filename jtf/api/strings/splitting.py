"""Functions that add a ragged dimension by taking strings apart, and the inverse of one."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.operands import dense_or_ragged
from jtf.api._shared.sizes import as_ragged_rows, known_rank
from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.tensor import TensorLike


def _flattened(texts: Operand) -> tuple[Operand, Callable[[Operand], Operand]]:
    """The strings as a vector, and what arranges a ragged row for each as the strings were."""
    if isinstance(texts, RaggedTensor):
        flat, restore = _flattened(texts.flat_values)
        return flat, lambda rows: texts.with_flat_values(restore(rows))
    if texts.shape.rank == 0:
        return raw.Reshape(texts, [1]), lambda rows: rows.values
    if texts.shape.rank in (1, None):
        return texts, lambda rows: rows
    return _flattened(RaggedTensor.from_tensor(texts))


def _from_sparse(indices: Operand, values: Operand, shape: Operand) -> RaggedTensor:
    return RaggedTensor.from_value_rowids(values, indices[:, 0], nrows=shape[0], validate=False)


def split(
    input: TensorLike, sep: TensorLike | None = None, maxsplit: int = -1, name: Name = None
) -> Operand:
    """Splits at `sep`, or by default at runs of white space."""
    flat, restore = _flattened(dense_or_ragged(input, dt.string))
    tokens = raw.StringSplitV2(flat, "" if sep is None else sep, maxsplit=maxsplit, name=name)
    return restore(_from_sparse(*tokens))


def bytes_split(input: TensorLike, name: Name = None) -> Operand:
    texts = dense_or_ragged(input, dt.string)
    known_rank(texts)
    flat, restore = _flattened(texts)
    return restore(_from_sparse(*raw.StringSplit(flat, "", skip_empty=False, name=name)))


def _decoded(apply: Any, input: TensorLike, *options: Any, name: Name) -> list[Operand]:
    texts = dense_or_ragged(input, dt.string)
    known_rank(texts)
    flat, restore = _flattened(texts)
    splits, *columns = apply(flat, *options, name=name)
    return [restore(RaggedTensor.from_row_splits(x, splits, validate=False)) for x in columns]


def unicode_decode(
    input: TensorLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: Name = None,
) -> Operand:
    """The code points of each string."""
    options = input_encoding, errors, replacement_char, replace_control_characters
    return _decoded(raw.UnicodeDecode, input, *options, name=name)[0]


def unicode_decode_with_offsets(
    input: TensorLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: Name = None,
) -> tuple[Operand, Operand]:
    """The code points of each string, and the byte at which each starts."""
    options = input_encoding, errors, replacement_char, replace_control_characters
    points, offsets = _decoded(raw.UnicodeDecodeWithOffsets, input, *options, name=name)
    return points, offsets


def unicode_encode(
    input: TensorLike,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: Name = None,
) -> Operand:
    """Makes a string from the code points along the last dimension."""
    points = dense_or_ragged(input, dt.int32)
    options = output_encoding, errors, replacement_char
    if known_rank(points) == 0:
        raise ValueError("The rank of the input must be at least 1.")
    if isinstance(points, RaggedTensor):
        if points.shape.rank > 2:
            return points.with_values(unicode_encode(points.values, *options, name))
        return raw.UnicodeEncode(points.values, points.row_splits, *options, name=name)
    flat, splits, outer = as_ragged_rows(points)
    texts = raw.Reshape(raw.UnicodeEncode(flat, splits, *options), outer)
    return raw.EnsureShape(texts, shape=points.shape[:-1], name=name)


def _characters(points: Operand, *options: Any) -> Operand:
    if isinstance(points, RaggedTensor):
        return points.with_flat_values(_characters(points.flat_values, *options))
    return unicode_encode(raw.ExpandDims(points, -1), *options)


def unicode_split(
    input: TensorLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: Name = None,
) -> Operand:
    """The characters of each string, in the same encoding."""
    options = input_encoding, errors, replacement_char
    return _characters(unicode_decode(input, *options), *options, name)


def unicode_split_with_offsets(
    input: TensorLike,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: Name = None,
) -> tuple[Operand, Operand]:
    options = input_encoding, errors, replacement_char
    points, offsets = unicode_decode_with_offsets(input, *options)
    return _characters(points, *options, name), offsets
