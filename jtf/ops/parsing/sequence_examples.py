"""Ops that parse SequenceExamples: a context of features, and lists of features."""

import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from jtf.core.packed import takes_packed
from jtf.ops.declare import HOST, INDEX, Array, DType, TensorShape, dt, no_gradient, op, require
from jtf.ops.facts import VECTOR, Fact
from jtf.ops.parsing import features
from jtf.ops.parsing.examples import (
    FEATURE_TYPES,
    Groups,
    Wanted,
    feature_shapes,
    padded,
    parse_features,
    require_lengths,
    require_names,
    scalars,
    sparse,
    sparse_shapes,
    splits_shape,
    transposed,
)
from jtf.ops.parsing.features import Column
from jtf.ops.ragged.partitions import row_indices, splits_of
from jtf.ops.strings.common import items

_TYPES = FEATURE_TYPES.default(())
_SPLITS = INDEX.listed().default(())
_SHARED: dict[str, Any] = {
    "runs": HOST,
    "Ncontext_sparse": 0,
    "Nfeature_list_sparse": 0,
    "Nfeature_list_dense": 0,
    "Tcontext_dense": _TYPES,
    "context_sparse_types": _TYPES,
    "feature_list_dense_types": _TYPES,
    "feature_list_sparse_types": _TYPES,
}
_CONTEXT = """context_sparse_indices: Ncontext_sparse*int64,
    context_sparse_values: context_sparse_types, context_sparse_shapes: Ncontext_sparse*int64,
    context_dense_values: Tcontext_dense"""
_LISTS = """feature_list_sparse_indices: Nfeature_list_sparse*int64,
    feature_list_sparse_values: feature_list_sparse_types,
    feature_list_sparse_shapes: Nfeature_list_sparse*int64,
    feature_list_dense_values: feature_list_dense_types"""
_LENGTHS = "feature_list_dense_lengths: Nfeature_list_dense*int64"


def _parse_lists(records: Array, wanted: Wanted, may_be_missing: Container[bytes]) -> Groups:
    """Sparse indices, values and shapes; dense values and lengths; ragged values and splits."""
    found = wanted.select(records, "feature_lists")

    def read(key: bytes, dtype: DType) -> tuple[Array, Array, Array]:
        steps, counts = features.steps(found[key])
        return *features.column(steps, key, dtype), counts

    sparse_parts, dense_parts, ragged_parts = [], [], []
    for key, dtype in zip(wanted.sparse_keys, wanted.sparse_types):
        values, lengths, counts = read(key, dtype)
        places = row_indices(counts).repeat(lengths, axis=0)
        indices = np.column_stack([places, row_indices(lengths)[:, 1]])
        sizes = len(counts), counts.max(initial=0), lengths.max(initial=0)
        sparse_parts.append(sparse(indices, values, sizes, records.ndim == 1))
    for key, dtype, shape in zip(wanted.dense_keys, wanted.dense_types, wanted.dense_shapes):
        require(shape.is_fully_defined(), f"the shape of feature list {key!r} must be known")
        require(
            key in may_be_missing or features.presence(found[key]) is None,
            f"feature list {key!r} is required but could not be found",
            "pass allow_missing=True to treat it as empty",
        )
        values, lengths, counts = read(key, dtype)
        require_lengths(lengths, math.prod(shape), key)
        matrix = padded(Column(values, counts * math.prod(shape)), b"" if dtype is dt.string else 0)
        dense = matrix.reshape(*records.shape, counts.max(initial=0), *shape)
        dense_parts.append((dense, counts.reshape(records.shape)))
    for key, dtype, split_type in zip(wanted.ragged_keys, wanted.ragged_types, wanted.split_types):
        values, lengths, counts = read(key, dtype)
        splits = [splits_of(sizes, split_type.numpy) for sizes in (counts, lengths)]
        ragged_parts.append((values, *splits))
    return *transposed(sparse_parts, 3), *transposed(dense_parts, 2), *transposed(ragged_parts, 3)


def _parse_context(records: Array, wanted: Wanted, defaults: Sequence[Array]) -> Groups:
    require(all(map(TensorShape.is_fully_defined, wanted.dense_shapes)), "shapes must be known")
    return parse_features(records, wanted, defaults, empty_is_absent=False)


def _shapes(
    records: Fact,
    *_: Any,
    Ncontext_sparse: int,
    context_dense_shapes: Sequence[TensorShape],
    Nfeature_list_sparse: int,
    feature_list_dense_shapes: Sequence[TensorShape],
) -> Groups:
    return (
        *feature_shapes(records, Ncontext_sparse, context_dense_shapes)[:4],
        *sparse_shapes(records, Nfeature_list_sparse, 2),
        [records.shape + VECTOR + shape for shape in feature_list_dense_shapes],
        [records.shape] * len(feature_list_dense_shapes),
    )


def _single_shapes(
    record: Fact,
    *_: Any,
    Ncontext_sparse: int,
    context_dense_shapes: Sequence[TensorShape],
    Nfeature_list_sparse: int,
    feature_list_dense_shapes: Sequence[TensorShape],
) -> Groups:
    return (
        *feature_shapes(record, Ncontext_sparse, context_dense_shapes)[:4],
        *sparse_shapes(record, Nfeature_list_sparse, 2),
        [VECTOR + shape for shape in feature_list_dense_shapes],
    )


def _v2_shapes(
    records: Fact,
    *_: Any,
    Ncontext_sparse: int,
    context_dense_shapes: Sequence[TensorShape],
    context_ragged_value_types: Sequence[DType],
    Nfeature_list_sparse: int,
    feature_list_dense_shapes: Sequence[TensorShape],
    feature_list_ragged_value_types: Sequence[DType],
) -> Groups:
    in_context, in_lists = len(context_ragged_value_types), len(feature_list_ragged_value_types)
    return (
        *feature_shapes(records, Ncontext_sparse, context_dense_shapes, in_context),
        *sparse_shapes(records, Nfeature_list_sparse, 2),
        [records.shape + VECTOR + shape for shape in feature_list_dense_shapes],
        [records.shape] * len(feature_list_dense_shapes),
        [VECTOR] * in_lists,
        [splits_shape(records)] * in_lists,
        [VECTOR] * in_lists,
    )


@op(f"""ParseSequenceExampleV2(
        serialized: string, debug_name: string, context_sparse_keys: string,
        context_dense_keys: string, context_ragged_keys: string, feature_list_sparse_keys: string,
        feature_list_dense_keys: string, feature_list_ragged_keys: string,
        feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: Tcontext_dense
    ) -> {_CONTEXT}, context_ragged_values: context_ragged_value_types,
        context_ragged_row_splits: context_ragged_split_types, {_LISTS}, {_LENGTHS},
        feature_list_ragged_values: feature_list_ragged_value_types,
        feature_list_ragged_outer_splits: feature_list_ragged_split_types,
        feature_list_ragged_inner_splits: feature_list_ragged_split_types""",
    context_ragged_value_types=_TYPES, context_ragged_split_types=_SPLITS,
    feature_list_ragged_value_types=_TYPES, feature_list_ragged_split_types=_SPLITS,
    infer_shapes=_v2_shapes, **_SHARED)  # fmt: skip
def parse_sequence_example_v2(
    records: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    list_sparse_keys: Array,
    list_dense_keys: Array,
    list_ragged_keys: Array,
    may_be_missing: Array,
    defaults: Sequence[Array],
    *,
    Tcontext_dense: Sequence[DType],
    context_sparse_types: Sequence[DType],
    context_ragged_value_types: Sequence[DType],
    context_ragged_split_types: Sequence[DType],
    context_dense_shapes: Sequence[TensorShape] = (),
    feature_list_dense_types: Sequence[DType],
    feature_list_sparse_types: Sequence[DType],
    feature_list_ragged_value_types: Sequence[DType],
    feature_list_ragged_split_types: Sequence[DType],
    feature_list_dense_shapes: Sequence[TensorShape] = (),
) -> Groups:
    require_names(names, records)
    require(may_be_missing.size == list_dense_keys.size, "each dense feature list needs one flag")
    context = Wanted(
        items(sparse_keys), context_sparse_types,
        items(dense_keys), Tcontext_dense, context_dense_shapes,
        items(ragged_keys), context_ragged_value_types, context_ragged_split_types,
    )  # fmt: skip
    lists = Wanted(
        items(list_sparse_keys), feature_list_sparse_types,
        items(list_dense_keys), feature_list_dense_types, feature_list_dense_shapes,
        items(list_ragged_keys), feature_list_ragged_value_types, feature_list_ragged_split_types,
    )  # fmt: skip
    optional = items(list_dense_keys.ravel()[may_be_missing.ravel()])
    return _parse_context(records, context, defaults) + _parse_lists(records, lists, optional)


@op(f"""ParseSequenceExample(
        serialized: string, debug_name: string, context_dense_defaults: Tcontext_dense
    ) -> {_CONTEXT}, {_LISTS}, {_LENGTHS}""",
    Ncontext_dense=0, infer_shapes=_shapes, **_SHARED)  # fmt: skip
def parse_sequence_example(
    records: Array,
    names: Array,
    defaults: Sequence[Array],
    *,
    feature_list_dense_missing_assumed_empty: Sequence[bytes],
    context_sparse_keys: Sequence[bytes],
    context_dense_keys: Sequence[bytes],
    feature_list_sparse_keys: Sequence[bytes],
    feature_list_dense_keys: Sequence[bytes],
    context_sparse_types: Sequence[DType],
    Tcontext_dense: Sequence[DType],
    feature_list_dense_types: Sequence[DType],
    context_dense_shapes: Sequence[TensorShape] = (),
    feature_list_sparse_types: Sequence[DType],
    feature_list_dense_shapes: Sequence[TensorShape] = (),
) -> Groups:
    require_names(names, records)
    context = Wanted(
        context_sparse_keys, context_sparse_types,
        context_dense_keys, Tcontext_dense, context_dense_shapes,
    )  # fmt: skip
    lists = Wanted(
        feature_list_sparse_keys, feature_list_sparse_types,
        feature_list_dense_keys, feature_list_dense_types, feature_list_dense_shapes,
    )  # fmt: skip
    parsed = _parse_lists(records, lists, feature_list_dense_missing_assumed_empty)
    return _parse_context(records, context, defaults)[:4] + parsed[:5]


@op(f"""ParseSingleSequenceExample(
        serialized: string, feature_list_dense_missing_assumed_empty: string,
        context_sparse_keys: Ncontext_sparse*string, context_dense_keys: Ncontext_dense*string,
        feature_list_sparse_keys: Nfeature_list_sparse*string,
        feature_list_dense_keys: Nfeature_list_dense*string,
        context_dense_defaults: Tcontext_dense, debug_name: string
    ) -> {_CONTEXT}, {_LISTS}""",
    Ncontext_dense=0, infer_shapes=_single_shapes, **_SHARED)  # fmt: skip
def parse_single_sequence_example(
    record: Array,
    may_be_missing: Array,
    sparse_keys: Sequence[Array],
    dense_keys: Sequence[Array],
    list_sparse_keys: Sequence[Array],
    list_dense_keys: Sequence[Array],
    defaults: Sequence[Array],
    name: Array,
    *,
    context_sparse_types: Sequence[DType],
    Tcontext_dense: Sequence[DType],
    feature_list_dense_types: Sequence[DType],
    context_dense_shapes: Sequence[TensorShape] = (),
    feature_list_sparse_types: Sequence[DType],
    feature_list_dense_shapes: Sequence[TensorShape] = (),
) -> Groups:
    require(record.ndim == 0, f"serialized must be a scalar, but has shape {list(record.shape)}")
    require_names(name, record)
    context = Wanted(
        scalars(sparse_keys), context_sparse_types,
        scalars(dense_keys), Tcontext_dense, context_dense_shapes,
    )  # fmt: skip
    lists = Wanted(
        scalars(list_sparse_keys), feature_list_sparse_types,
        scalars(list_dense_keys), feature_list_dense_types, feature_list_dense_shapes,
    )  # fmt: skip
    parsed = _parse_lists(record, lists, items(may_be_missing))
    return _parse_context(record, context, defaults)[:4] + parsed[:4]


takes_packed("ParseSequenceExample", "ParseSequenceExampleV2")
no_gradient("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
