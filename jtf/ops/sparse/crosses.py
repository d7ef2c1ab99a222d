"""Feature crosses: every way to take one value from each input's row, joined or hashed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    HOST,
    INDEX,
    Array,
    DType,
    TensorShape,
    check,
    dt,
    op,
    require,
    types,
)
from jtf.ops.ragged.partitions import checked_lengths, ranges, row_ids, sparse_rows, splits_of
from jtf.ops.sparse import coordinates as coo
from jtf.ops.strings.hashing import MASK, fingerprints, strong_hashes

_FEATURE = types(dt.int64, dt.string)
_FEATURES = _FEATURE.listed()
_SEPARATOR = b"_X_"
# NumPy is quicker with an array than with a scalar.
_MIXER, _SHIFT = np.array(0xC6A4A7935BD1E995, np.uint64), np.array(47, np.uint64)


class _Column(NamedTuple):
    values: Array
    splits: Array


def _sparse_column(indices: Array, values: Array, shape: Array) -> _Column:
    coo.require_sparse(indices, values, shape)
    require(len(shape) == 2 and shape.item(0) >= 0, "a sparse input must be a matrix")
    rows, count = indices[:, 0], shape.item(0)
    if len(rows) == count and coo.fills_column(indices):
        return _Column(values, np.arange(count + 1))
    if len(rows) > 1:
        check(rows[1:] >= rows[:-1], "the rows are out of order", remedy=coo.REORDER_REMEDY)
    require(not len(rows) or rows.item(0) >= 0, "a row index is negative")
    return _Column(values, rows.searchsorted(np.arange(count + 1)))


def _dense_column(values: Array) -> _Column:
    require_rank(values, 2, "a dense input")
    return _Column(values.reshape(-1), np.arange(len(values) + 1) * values.shape[1])


def _ragged_column(values: Array, splits: Array) -> _Column:
    require_rank(values, 1, "ragged values")
    checked_lengths(splits, len(values))
    return _Column(values, splits.astype(np.int64))


def _columns(column_of: Callable[..., _Column], *lists: Sequence[Array]) -> list[_Column]:
    require(len(set(map(len, lists))) == 1, "the lists of components must be equally long")
    return list(map(column_of, *lists))


def _are_ones(counts: Array) -> bool:
    """The usual case, in which every feature has one value in each row."""
    return not np.count_nonzero(counts != 1)


def _crossed(columns: Sequence[_Column], features: Sequence[Array]) -> tuple[Array, list[Array]]:
    """How many crosses each row has, and each column's feature in every cross."""
    require(len({len(c.splits) for c in columns}) <= 1, "the inputs differ in their batch size")
    if not columns:
        return np.zeros(0, np.int64), []
    lengths = [column.splits[1:] - column.splits[:-1] for column in columns]
    counts = functools.reduce(np.multiply, lengths)
    if _are_ones(counts):
        return counts, [f[: len(counts)] for f in features]
    rows, remaining = row_ids(counts, 0), ranges(0, counts)
    chosen = []
    for column, length, feature in reversed(list(zip(columns, lengths, features))):
        remaining, place = np.divmod(remaining, length.take(rows))
        chosen.append(feature.take(column.splits.take(rows) + place))
    return counts, chosen[::-1]


def _joined(columns: Sequence[_Column], separator: bytes) -> tuple[Array, Array]:
    texts = [
        c.values if c.values.dtype.hasobject else c.values.astype(bytes).astype(object)
        for c in columns
    ]
    counts, chosen = _crossed(columns, texts)
    crosses = map(separator.join, zip(*(feature.tolist() for feature in chosen)))
    return counts, np.fromiter(crosses, object, counts.sum())


def _shift_mix(words: Array) -> Array:
    return words ^ (words >> _SHIFT)


def _chained(so_far: Array, hashes: Array) -> Array:
    """TensorFlow's FingerprintCat64."""
    mixed = (so_far ^ _MIXER ^ _shift_mix(hashes * _MIXER) * _MIXER) * _MIXER
    return _shift_mix(_shift_mix(mixed) * _MIXER)


def _hashes(values: Array) -> Array:
    """An integer stands for itself."""
    return fingerprints(values) if values.dtype.hasobject else values.astype(np.uint64)


def _buckets(hashes: Sequence[Array], bucket_count: int) -> Array:
    require(bucket_count >= 0, f"num_buckets may not be negative, but is {bucket_count}")
    combined = functools.reduce(_chained, hashes) if hashes else np.zeros(0, np.uint64)
    return (combined % np.uint64(bucket_count or dt.int64.max)).astype(np.int64)


def _cross(
    columns: Sequence[_Column], hashed: bool, bucket_count: int, key: int, dtype: DType
) -> tuple[Array, Array]:
    require(hashed == (dtype is dt.int64), "the output is int64 if it is hashed, or else string")
    if not hashed:
        return _joined(columns, _SEPARATOR)
    counts, chosen = _crossed(columns, [_hashes(column.values) for column in columns])
    return counts, _buckets(
        [np.array([key & MASK], np.uint64)[: len(chosen)], *chosen], bucket_count
    )


def _as_sparse(counts: Array, values: Array) -> coo.Sparse:
    if len(values) and _are_ones(counts):
        return coo.column_indices(len(values)), values, np.array([len(values), 1], np.int64)
    return sparse_rows(values, counts)


def _declare(name: str, more_inputs: str, value_type: str, **declared: Any) -> Any:
    return op(
        f"{name}(indices: N*int64, values: sparse_types, shapes: N*int64, dense_inputs: dense_types"
        f"{more_inputs})"
        f" -> output_indices: int64, output_values: {value_type}, output_shape: int64",
        runs=HOST,
        infer_shapes=lambda *_: coo.sparse_shapes(2),
        sparse_types=_FEATURES,
        dense_types=_FEATURES,
        **declared,
    )


def _sparse_then_dense(inputs: Sequence[Any]) -> list[_Column]:
    return _columns(_sparse_column, *inputs[:3]) + _columns(_dense_column, inputs[3])


@_declare("SparseCross", "", "out_type", out_type=_FEATURE, internal_type=_FEATURE)
def sparse_cross(
    *inputs: Any, hashed_output: bool, num_buckets: int, hash_key: int, out_type: DType
) -> coo.Sparse:
    columns = _sparse_then_dense(inputs)
    return _as_sparse(*_cross(columns, hashed_output, num_buckets, hash_key, out_type))


@_declare("SparseCrossV2", ", sep: string", "string")
def sparse_cross_with_separator(*inputs: Any) -> coo.Sparse:
    require_rank(inputs[4], 0, "sep")
    return _as_sparse(*_joined(_sparse_then_dense(inputs), inputs[4].item()))


@_declare("SparseCrossHashed", ", num_buckets: int64, strong_hash: bool, salt: int64", "int64")
def sparse_cross_hashed(*inputs: Any) -> coo.Sparse:
    bucket_count, is_strong, salt = inputs[4:]
    require(bucket_count.ndim == is_strong.ndim == 0, "num_buckets and strong_hash are scalars")
    require(salt.shape == (2,), f"salt must have two elements, but has shape {list(salt.shape)}")
    columns, features = _sparse_then_dense(inputs), []
    for position, (values, _) in enumerate(columns):
        if not values.dtype.hasobject and position < len(inputs[0]):
            # Only the low four bytes of a sparse integer are hashed.
            values = values.astype("<u4").view("V4").astype(object)
        if is_strong and not values.dtype.hasobject:
            raise UnimplementedError.because(
                "strong_hash is not defined for a dense int64 input", "convert it to strings"
            )
        features.append(strong_hashes(salt.tolist(), values) if is_strong else _hashes(values))
    counts, chosen = _crossed(columns, features)
    return _as_sparse(counts, _buckets(chosen, int(bucket_count)))


@op(
    "RaggedCross(ragged_values: ragged_values_types, ragged_row_splits: ragged_splits_types,"
    " sparse_indices: Nsparse*int64, sparse_values: sparse_values_types,"
    " sparse_shape: Nsparse*int64, dense_inputs: dense_types)"
    " -> output_values: out_values_type, output_row_splits: out_row_splits_type",
    runs=HOST,
    infer_shapes=lambda *_: (TensorShape([None]), TensorShape([None])),
    ragged_values_types=_FEATURES,
    ragged_splits_types=INDEX.listed(),
    sparse_values_types=_FEATURES,
    dense_types=_FEATURES,
    out_values_type=_FEATURE,
    out_row_splits_type=INDEX,
)
def ragged_cross(
    *inputs: Any,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
) -> tuple[Array, Array]:
    """`input_order` has a letter for each column: R for ragged, S for sparse and D for dense."""
    by_kind = {
        "R": _columns(_ragged_column, *inputs[:2]),
        "S": _columns(_sparse_column, *inputs[2:5]),
        "D": _columns(_dense_column, inputs[5]),
    }
    require(
        sorted(input_order) == sorted(kind for kind, found in by_kind.items() for _ in found),
        f"input_order {input_order!r} does not describe the inputs",
    )
    columns = [by_kind[kind].pop(0) for kind in input_order]
    counts, values = _cross(columns, hashed_output, num_buckets, hash_key, out_values_type)
    return values, splits_of(counts, out_row_splits_type.numpy)
