"""Builds a sparse or ragged feature from the several stored features that it is made of."""

from collections.abc import Mapping
from typing import Any

from jtf.api.io.features import RaggedFeature, SparseFeature
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.sparse_tensor import SparseTensor

Parsed = Mapping[str, Operand]

_CONSTRUCTORS: dict[type, Any] = {
    RaggedFeature.RowSplits: RaggedTensor.from_row_splits,
    RaggedFeature.RowLengths: RaggedTensor.from_row_lengths,
    RaggedFeature.RowStarts: RaggedTensor.from_row_starts,
    RaggedFeature.RowLimits: RaggedTensor.from_row_limits,
    RaggedFeature.ValueRowIds: RaggedTensor.from_value_rowids,
}


def index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


def sparse_feature(feature: SparseFeature, parsed: Parsed) -> SparseTensor:
    ids = [parsed[key] for key in index_keys(feature)]
    sizes = raw.Reshape(convert_to_tensor(feature.size, dt.int64), [len(ids)])
    inner = raw.Pack([part.values for part in ids], axis=1)
    indices = raw.ConcatV2([ids[0].indices[:, :-1], inner], 1)
    shape = raw.ConcatV2([ids[0].dense_shape[:-1], sizes], 0)
    values = parsed[feature.value_key].values
    if not feature.already_sorted:
        indices, values = raw.SparseReorder(indices, values, shape)
    return SparseTensor(indices, values, shape)


def _require_aligned(ours: Operand, theirs: Operand) -> None:
    raw.Assert(raw.All(raw.Equal(ours, theirs), 0), ["values and partitions are not aligned"])


def _uniform(values: Operand, length: int, feature: RaggedFeature) -> Operand:
    if isinstance(values, RaggedTensor):
        size = convert_to_tensor(length, feature.row_splits_dtype)
        return RaggedTensor.from_uniform_row_length(values, size, validate=feature.validate)
    return raw.Reshape(values, [-1, length, *values.shape[1:]])


def _divided(values: Operand, kind: type, cuts: Operand, feature: RaggedFeature) -> RaggedTensor:
    """Divides each row of `values` as the matching row of `cuts` says."""
    validate = feature.validate
    if values.ragged_rank > 1 and cuts.ragged_rank > 1:
        if validate:
            _require_aligned(values.row_splits, cuts.row_splits)
        return values.with_values(_divided(values.values, kind, cuts.values, feature))
    if kind is RaggedFeature.RowSplits:
        kind, cuts = RaggedFeature.RowLimits, cuts[:, 1:]
    flat, rows, count = cuts.values, cuts.value_rowids(), cuts.nrows()
    if kind is RaggedFeature.ValueRowIds:
        lengths = raw.Maximum(raw.UnsortedSegmentMax(flat + 1, rows, count), 0)
        flat += raw.GatherV2(raw.Cumsum(lengths, 0, exclusive=True), rows, 0)
        inner = RaggedTensor.from_value_rowids(values.values, flat, validate=validate)
        return RaggedTensor.from_row_lengths(inner, lengths, validate=validate)
    if kind is not RaggedFeature.RowLengths:
        flat += raw.GatherV2(values.row_splits, rows, 0)
    elif validate:
        _require_aligned(raw.UnsortedSegmentSum(flat, rows, count), values.row_lengths())
    return cuts.with_values(_CONSTRUCTORS[kind](values.values, flat, validate=validate))


def _in_uniform_rows(values: Operand, length: int, feature: RaggedFeature, depth: int) -> Operand:
    """Groups the values that lie under `depth` ragged dimensions."""
    if depth == 0:
        return _uniform(values, length, feature)
    if depth > 1:
        return values.with_values(_in_uniform_rows(values.values, length, feature, depth - 1))
    grouped = _uniform(values.values, length, feature)
    splits = values.row_splits // length
    return RaggedTensor.from_row_splits(grouped, splits, validate=feature.validate)


def ragged_feature(key: str, feature: RaggedFeature, parsed: Parsed) -> Operand:
    values = parsed[feature.value_key or key]
    depth = values.ragged_rank if isinstance(values, RaggedTensor) else 0
    for partition in reversed(feature.partitions):
        kind = type(partition)
        if kind is RaggedFeature.UniformRowLength:
            values = _in_uniform_rows(values, partition.length, feature, depth)
            continue
        cuts = raw.Cast(parsed[partition.key], DstT=feature.row_splits_dtype)
        if depth:
            values = _divided(values, kind, cuts, feature)
        else:
            values = _CONSTRUCTORS[kind](values, cuts, validate=feature.validate)
    return values
