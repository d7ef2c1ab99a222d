"""Ops that split a vector of strings into a sparse matrix of tokens."""

from collections.abc import Iterable

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import HOST, Array, TensorShape, no_gradient, op
from jtf.ops.facts import VECTOR, Fact, expect_rank
from jtf.ops.ragged.partitions import sparse_rows
from jtf.ops.sparse.coordinates import Sparse
from jtf.ops.strings.common import lengths_of, scalar, strings

_SPARSE = "indices: int64, values: string, shape: int64"
_SINGLE_BYTES = strings(bytes([byte]) for byte in range(256))


def _split_shapes(texts: Fact, separator: Fact) -> tuple[TensorShape, ...]:
    expect_rank(texts, 1, "input")
    expect_rank(separator, 0, "the separator")
    return TensorShape([None, 2]), VECTOR, TensorShape([2])


def _from_rows(rows: Iterable[Iterable[bytes]]) -> Sparse:
    # Keeping a list for each row alive would make the garbage collector the main cost.
    tokens: list[bytes] = []
    lengths = []
    for row in rows:
        before = len(tokens)
        tokens += row
        lengths.append(len(tokens) - before)
    return sparse_rows(strings(tokens), np.array(lengths, np.int64))


@op(f"StringSplit(input: string, delimiter: string) -> {_SPARSE}", runs=HOST,
    infer_shapes=_split_shapes)  # fmt: skip
def split_at_any(texts: Array, delimiter: Array, *, skip_empty: bool = True) -> Sparse:
    """Splits at each of the delimiter's bytes, or with an empty one into single bytes."""
    require_rank(texts, 1, "input")
    flat, marks = texts.tolist(), scalar(delimiter, "delimiter")
    if not marks:
        return sparse_rows(_SINGLE_BYTES[np.frombuffer(b"".join(flat), np.uint8)], lengths_of(flat))
    mark = marks[:1]
    unify = bytes.maketrans(marks, mark * len(marks))
    rows = (text.translate(unify).split(mark) if text else () for text in flat)
    return _from_rows((filter(None, row) for row in rows) if skip_empty else rows)


def _split_at_spaces(text: bytes, limit: int) -> list[bytes]:
    """As `bytes.split`, except that a last allowed split leaves a remainder even if it is empty."""
    tokens = text.split(None, limit)
    return [*tokens, b""] if len(tokens) == limit else tokens


@op(f"StringSplitV2(input: string, sep: string) -> {_SPARSE}", runs=HOST,
    infer_shapes=_split_shapes)  # fmt: skip
def split(texts: Array, sep: Array, *, maxsplit: int = -1) -> Sparse:
    """Splits at the separator, or with an empty one at runs of white space."""
    require_rank(texts, 1, "input")
    flat, separator = texts.tolist(), scalar(sep, "sep")
    if maxsplit == 0:
        return sparse_rows(texts, np.ones(len(flat), np.int64))
    if separator or maxsplit < 0:
        return _from_rows(text.split(separator or None, maxsplit) for text in flat)
    return _from_rows(_split_at_spaces(text, maxsplit) for text in flat)


no_gradient("StringSplit")
