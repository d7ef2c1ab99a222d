"""Splitting packed strings into packed tokens."""

import math
from typing import Any

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array
from jtf.ops.ragged.partitions import sparse_rows
from jtf.ops.sparse.coordinates import Sparse
from jtf.ops.strings.packed.common import compute


def _tokens(rows: Any, skip_empty: bool = False) -> tuple[PackedStrings, np.ndarray]:
    """The strings in an Arrow array of lists, and the length of each list."""
    tokens, splits = PackedStrings(rows.values), rows.offsets.to_numpy().astype(np.int64)
    if skip_empty and len(empty := np.flatnonzero(tokens.lengths() == 0)):
        tokens = PackedStrings.from_buffers(tokens.data, np.delete(tokens.splits, empty))
        splits -= empty.searchsorted(splits)
    return tokens, splits[1:] - splits[:-1]


@shortcut("StringSplit", longest=math.inf)
def split_at_any(texts: PackedStrings, delimiter: Array, *, skip_empty: bool) -> Sparse:
    suits(texts.ndim == 1 and delimiter.ndim == 0)
    if not (marks := delimiter.item()):
        singles = PackedStrings.from_buffers(texts.data, np.arange(len(texts.data) + 1))
        return sparse_rows(singles, texts.lengths())
    # An empty string has no tokens at all.
    suits(skip_empty or texts.lengths().all())
    if len(marks) > 1:
        unify = bytes.maketrans(marks, marks[:1] * len(marks))
        texts = PackedStrings.from_buffers(texts.data.tobytes().translate(unify), texts.splits)
    rows = compute("split_pattern", texts.arrow, pattern=marks[:1])
    return sparse_rows(*_tokens(rows, skip_empty))


@shortcut("StringSplitV2", longest=math.inf)
def split(texts: PackedStrings, sep: Array, *, maxsplit: int) -> Sparse:
    suits(texts.ndim == 1 and sep.ndim == 0 and maxsplit)
    if separator := sep.item():
        limit = None if maxsplit < 0 else maxsplit
        rows = compute("split_pattern", texts.arrow, pattern=separator, max_splits=limit)
        return sparse_rows(*_tokens(rows))
    suits(maxsplit < 0)
    return sparse_rows(*_tokens(compute("ascii_split_whitespace", texts.text), skip_empty=True))
