"""Functions that put strings together."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from jtf.api._shared.operands import dense_or_ragged
from jtf.api._shared.sizes import as_ragged_rows, known_rank
from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.operators import Operators
from jtf.runtime.ragged.reductions import along
from jtf.runtime.ragged_tensor import RaggedTensor, parts_of, tensor_of
from jtf.runtime.tensor import TensorLike


def join(inputs: Any, separator: str = "", name: Name = None) -> Operand:
    """Joins tensors of one shape element by element. Scalars go with every element."""
    return raw.StringJoin(list(inputs), separator=separator, name=name)


def _reduce_ragged(texts: Operand, axis: Any, keepdims: bool, separator: str) -> Operand:
    rank = known_rank(texts)
    given = np.arange(rank) if axis is None else static_value(convert_to_tensor(axis))
    if given is None or not np.all((given >= -rank) & (given < rank)):
        raise ValueError(f"The axis of a ragged tensor must be a constant in [{-rank}, {rank}).")
    axes = np.unique(given % rank).tolist()
    if axis is None:
        texts = reduce_join(texts.flat_values, separator=separator)
    else:
        join_dense = partial(raw.ReduceJoin, separator=separator)
        join_segments = partial(raw.UnsortedSegmentJoin, separator=separator)
        for each in reversed(axes):
            texts = tensor_of(along(parts_of(texts), each, join_dense, join_segments))
    for each in axes if keepdims else ():
        texts = raw.ExpandDims(texts, each)
    return texts


def reduce_join(
    inputs: TensorLike,
    axis: TensorLike | None = None,
    keepdims: bool = False,
    separator: str = "",
    name: Name = None,
) -> Operand:
    """Joins along each axis in turn; by default everything, in row-major order."""
    texts = dense_or_ragged(inputs, dt.string)
    if isinstance(texts, RaggedTensor):
        return _reduce_ragged(texts, axis, keepdims, separator)
    if axis is None:
        rank = texts.shape.rank
        axis = raw.Range(raw.Rank(texts) - 1, -1, -1) if rank is None else [*range(rank)][::-1]
    return raw.ReduceJoin(texts, axis, keep_dims=bool(keepdims), separator=separator, name=name)


def unsorted_segment_join(
    inputs: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    separator: str = "",
    name: Name = None,
) -> Operand:
    return raw.UnsortedSegmentJoin(inputs, segment_ids, num_segments, separator, name=name)


def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: Name = None
) -> Operand:
    """Puts a summary of each tensor in place of a placeholder."""
    tensors = [inputs] if isinstance(inputs, Operators) else list(inputs)
    if template.count(placeholder) != len(tensors):
        raise ValueError(
            f"The template has {template.count(placeholder)} placeholders, "
            f"but there are {len(tensors)} inputs."
        )
    return raw.StringFormat(tensors, template, placeholder, summarize, name=name)


def _padding(values: Any, width: int | None) -> dict[str, Any]:
    if width is not None and (width < 1 or values is None):
        raise ValueError("padding_width must be greater than 0, and needs pad_values.")
    if values is None:
        return {"left_pad": "", "right_pad": "", "pad_width": 0}
    left, right = values if isinstance(values, list | tuple) else (values, values)
    if not (isinstance(left, str | bytes) and isinstance(right, str | bytes)):
        raise TypeError("pad_values must be a string, a pair of strings, or None.")
    return {"left_pad": left, "right_pad": right, "pad_width": width or -1}


def ngrams(
    data: TensorLike,
    ngram_width: int | Sequence[int],
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: Name = None,
) -> Operand:
    """Joins each run of neighbours along the last dimension."""
    widths = list(ngram_width) if isinstance(ngram_width, Sequence) else [ngram_width]
    if any(width < 1 for width in widths):
        raise ValueError(f"Every ngram_width must be greater than 0, but got {ngram_width}.")
    attrs = _padding(pad_values, padding_width) | {"separator": separator, "ngram_widths": widths}
    attrs |= {"preserve_short_sequences": preserve_short_sequences, "name": name}

    def of(tokens: Operand) -> Operand:
        if not isinstance(tokens, RaggedTensor):
            if known_rank(tokens) == 0:
                raise ValueError("data must have rank at least 1.")
            flat, splits, outer = as_ragged_rows(tokens)
            found, _ = raw.StringNGrams(flat, splits, **attrs)
            found = raw.Reshape(found, raw.ConcatV2([outer, [-1]], 0))
            return raw.EnsureShape(found, shape=[*tokens.shape[:-1], None])
        if tokens.shape.rank != 2:
            return tokens.with_values(of(tokens.values))
        found, splits = raw.StringNGrams(tokens.values, tokens.row_splits, **attrs)
        return RaggedTensor.from_row_splits(found, splits, validate=False)

    return of(dense_or_ragged(data, dt.string))
