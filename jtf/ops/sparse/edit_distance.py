"""The edit distance between sequences along the last axis of two sparse tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.ops.common import shape_from
from jtf.ops.declare import ANY, HOST, Array, TensorShape, check, no_gradient, op, require
from jtf.ops.facts import known_shape
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.sparse import coordinates as coo

_SMALL_TABLE = 1 << 16
_MANY_PAIRS = 64


def _sequences(indices: Array, values: Array, shape: list[int]) -> tuple[Array, Callable[..., Any]]:
    """Each sequence's length, and a function that gives chosen ones as the columns of a matrix."""
    coo.check_bounds(indices, shape)
    owners = coo.offsets(indices, shape)
    check(owners[1:] >= owners[:-1], "the sequences are out of order", remedy=coo.REORDER_REMEDY)
    lengths = np.bincount(owners, minlength=math.prod(shape))
    starts = splits_of(lengths)

    def as_columns(chosen: Array) -> Array:
        steps = np.arange(lengths[chosen].max())
        return values.take(starts[chosen] + steps[:, None], mode="clip")

    return lengths, as_columns


def _levenshtein(a: Array, a_lengths: Array, b: Array, b_lengths: Array) -> Array:
    """The distance between each column of `a` and that of `b`, one table row for all at a time."""
    count = len(a_lengths)
    # Each entry is stored less its column number, which makes insertions a running minimum.
    table = np.zeros((len(b) + 1, count), np.min_scalar_type(-max(len(a), len(b)) - 2))
    ends, found = b_lengths * count + np.arange(count), np.empty((len(a), count), table.dtype)
    # `accumulate` is not vectorised. For many pairs, doubling steps take less time.
    shifts = [2**n for n in range(len(b).bit_length())] if count >= _MANY_PAIRS else []
    spans = [(table[shift:], table[:-shift]) for shift in shifts]
    later, earlier = table[1:], table[:-1]
    for step, items in enumerate(a):
        np.minimum(later + 1, earlier - (items == b), out=later)
        table[0] = step + 1
        for after, before in spans:
            after[...] = np.minimum(after, before)
        if not spans:
            np.minimum.accumulate(table, out=table)
        table.take(ends, out=found[step], mode="clip")
    return found[a_lengths - 1, np.arange(count)] + b_lengths


def _distance_shape(*facts: Any) -> TensorShape:
    ours, theirs = known_shape(facts[2])[:-1], known_shape(facts[5])[:-1]
    if ours.is_fully_defined() and theirs.is_fully_defined():
        return TensorShape(map(max, ours, theirs))
    return TensorShape(ours.rank and [None] * ours.rank)


@op(
    "EditDistance(hypothesis_indices: int64, hypothesis_values: T, hypothesis_shape: int64,"
    " truth_indices: int64, truth_values: T, truth_shape: int64) -> output: float32",
    runs=HOST,
    infer_shapes=_distance_shape,
    T=ANY,
)
def edit_distance(*inputs: Array, normalize: bool = True) -> Array:
    """Levenshtein distances, divided by the length of the truth if normalised."""
    hypothesis, truth = inputs[:3], inputs[3:]
    coo.require_sparse(*hypothesis)
    coo.require_sparse(*truth)
    require(len(hypothesis[2]) == len(truth[2]) >= 2, "both tensors need one rank, of 2 or more")
    shape = list(map(max, shape_from(hypothesis[2]), shape_from(truth[2])))[:-1]
    require(math.prod(shape), f"there are no sequences in the shape {shape}")
    a_lengths, a_columns = _sequences(hypothesis[0], hypothesis[1], shape)
    b_lengths, b_columns = _sequences(truth[0], truth[1], shape)
    distances = np.maximum(a_lengths, b_lengths).astype(np.float32)
    # Pairs of about the same length share a table, so that one long pair does not slow them all.
    negligible = math.isqrt(_SMALL_TABLE // len(distances))
    bit_lengths = np.frexp(np.maximum(distances, negligible))[1] * (a_lengths * b_lengths > 0)
    for bits in np.unique(bit_lengths[bit_lengths > 0]):
        pairs = np.flatnonzero(bit_lengths == bits)
        distances[pairs] = _levenshtein(
            a_columns(pairs), a_lengths[pairs], b_columns(pairs), b_lengths[pairs]
        )
    if normalize:
        with np.errstate(divide="ignore"):
            np.divide(distances, b_lengths.astype(np.float32), out=distances, where=distances > 0)
    return distances.reshape(shape)


no_gradient("EditDistance")
