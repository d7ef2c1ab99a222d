"""Ops that parse Examples into dense, sparse and ragged tensors."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.core.packed import takes_packed
from jtf.ops.declare import (
    HOST,
    INDEX,
    Array,
    DType,
    TensorShape,
    check,
    dt,
    no_gradient,
    op,
    require,
    types,
)
from jtf.ops.facts import VECTOR, Fact
from jtf.ops.parsing import features
from jtf.ops.parsing.features import Column, Serialised
from jtf.ops.ragged.partitions import row_indices, splits_of
from jtf.ops.sparse.coordinates import column_indices
from jtf.ops.strings.common import items, scalar

FEATURE_TYPES = types(dt.float32, dt.int64, dt.string).listed()

Groups = tuple[list[Any], ...]
"""An op's outputs, each of which is a list."""


class Wanted(NamedTuple):
    """The features to parse, as lists that go together."""

    sparse_keys: Sequence[bytes]
    sparse_types: Sequence[DType]
    dense_keys: Sequence[bytes]
    dense_types: Sequence[DType]
    dense_shapes: Sequence[TensorShape]
    ragged_keys: Sequence[bytes] = ()
    ragged_types: Sequence[DType] = ()
    split_types: Sequence[DType] = ()

    def select(
        self, records: Array, section: str, skips_empty: bool = False
    ) -> Mapping[bytes, Serialised]:
        require(records.ndim <= 1, "serialized must be a scalar or a vector")
        require(
            len(self.sparse_keys) == len(self.sparse_types)
            and len(self.dense_keys) == len(self.dense_types) == len(self.dense_shapes)
            and len(self.ragged_keys) == len(self.ragged_types) == len(self.split_types),
            "the numbers of keys, dtypes and shapes differ",
        )
        keys = [*self.sparse_keys, *self.dense_keys, *self.ragged_keys]
        require(len(set(keys)) == len(keys), "a feature is asked for twice")
        skipping = (self.dense_keys if records.ndim else keys) if skips_empty else ()
        return features.select(records, keys, section, skipping)


def transposed(rows: Sequence[Sequence[Any]], width: int) -> Groups:
    return tuple([row[at] for row in rows] for at in range(width))


def require_names(names: Array, records: Array) -> None:
    require(names.ndim <= 1, "names must be a scalar or a vector")
    require(not names.size or names.shape == records.shape, "each record needs one name, or none")


def sparse(indices: Array, values: Array, shape: Sequence[int], is_batch: bool) -> tuple[Any, ...]:
    first = 0 if is_batch else 1
    return indices[:, first:], values, np.array(shape[first:], np.int64)


def padded(column: Column, filler: Any) -> np.ndarray:
    """The rows as a matrix that is as wide as the longest."""
    values, lengths = column
    shape = (len(lengths), lengths.max(initial=0))
    if len(values) == math.prod(shape):
        return values.reshape(shape)
    matrix = np.empty(shape, values.dtype)
    matrix.fill(filler)
    matrix[np.arange(shape[1]) < lengths[:, None]] = values
    return matrix


def require_lengths(lengths: Array, size: int, key: bytes) -> None:
    if (lengths == size).all():
        return
    check(
        lengths == size,
        lambda found: f"feature {key!r} has {found} values, but its shape needs {size}",
        lengths,
        remedy="correct the shape, or parse the feature with a variable length",
    )


def _variable_length(column: Column, key: bytes, shape: TensorShape, padding: Array) -> Array:
    require(padding.size == 1, f"the padding value of feature {key!r} must be a single value")
    stride = math.prod(shape[1:])
    require(
        stride and not (column.lengths % stride).any(),
        f"the number of values of feature {key!r} is not a multiple of {stride}",
    )
    matrix = padded(column, padding.item())
    return matrix.reshape(len(matrix), matrix.shape[1] // stride, *shape[1:])


def _dense(
    found: Serialised,
    key: bytes,
    dtype: DType,
    shape: TensorShape,
    default: Array,
) -> Array:
    require(shape[1:].is_fully_defined(), f"only the first size of feature {key!r} may be unknown")
    if not shape.is_fully_defined():
        return _variable_length(features.column(found, key, dtype), key, shape, default)
    dims = shape.as_list()
    require(
        not default.size or list(default.shape) == dims,
        f"the default of feature {key!r} has shape {list(default.shape)}, not {dims}",
    )
    values, lengths = features.column(found, key, dtype)
    is_present = features.presence(found)
    given = lengths if is_present is None else lengths[is_present]
    require_lengths(given, math.prod(dims), key)
    values = values.reshape(len(given), *dims)
    if is_present is None:
        return values
    require(
        default.size,
        f"feature {key!r} ({dtype.name}) is required but could not be found",
        "give it a default value",
    )
    filled = np.broadcast_to(default, (len(lengths), *dims)).copy()
    filled[is_present] = values
    return filled


def parse_features(
    records: Array, wanted: Wanted, defaults: Sequence[Array], *, empty_is_absent: bool = True
) -> Groups:
    """The outputs of ParseExampleV2. A Feature with no list at all may count as absent."""
    found = wanted.select(records, "features", empty_is_absent)
    sparse_parts, dense_values, ragged_parts = [], [], []
    for key, dtype in zip(wanted.sparse_keys, wanted.sparse_types):
        values, lengths = features.column(found[key], key, dtype)
        if 0 < values.size == len(lengths) == np.count_nonzero(lengths):
            indices, longest = column_indices(len(lengths)), 1
        else:
            indices, longest = row_indices(lengths), lengths.max(initial=0)
        sparse_parts.append(sparse(indices, values, (len(lengths), longest), records.ndim == 1))
    dense = zip(wanted.dense_keys, wanted.dense_types, wanted.dense_shapes, defaults)
    for key, dtype, dense_shape, default in dense:
        values = _dense(found[key], key, dtype, dense_shape, default)
        dense_values.append(values.reshape(records.shape + values.shape[1:]))
    for key, dtype, split_type in zip(wanted.ragged_keys, wanted.ragged_types, wanted.split_types):
        values, lengths = features.column(found[key], key, dtype)
        ragged_parts.append((values, splits_of(lengths, split_type.numpy)))
    return *transposed(sparse_parts, 3), dense_values, *transposed(ragged_parts, 2)


def sparse_shapes(records: Fact, count: int, inner_rank: int) -> Groups:
    require(records.shape.rank in (None, 0, 1), "serialized must be a scalar or a vector")
    rank = None if records.shape.rank is None else records.shape.rank + inner_rank
    return [TensorShape([None, rank])] * count, [VECTOR] * count, [TensorShape([rank])] * count


def splits_shape(records: Fact) -> TensorShape:
    count = records.shape.num_elements() if records.shape.rank else None
    return TensorShape([None if count is None else count + 1])


def feature_shapes(
    records: Fact, sparse_count: int, shapes: Sequence[TensorShape], ragged_count: int = 0
) -> Groups:
    return (
        *sparse_shapes(records, sparse_count, 1),
        [records.shape + shape for shape in shapes],
        [VECTOR] * ragged_count,
        [splits_shape(records)] * ragged_count,
    )


def _example_shapes(
    records: Fact,
    *_: Any,
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
) -> Groups:
    return feature_shapes(records, len(sparse_types), dense_shapes)[:4]


def _example_v2_shapes(
    records: Fact,
    *_: Any,
    num_sparse: int,
    dense_shapes: Sequence[TensorShape],
    ragged_value_types: Sequence[DType],
) -> Groups:
    return feature_shapes(records, num_sparse, dense_shapes, len(ragged_value_types))


def _require_count(num_sparse: int, sparse_types: Sequence[DType]) -> None:
    require(num_sparse == len(sparse_types), "num_sparse must be the number of sparse_types")


def scalars(keys: Sequence[Array]) -> list[bytes]:
    return [scalar(key, "a key") for key in keys]


@op("""ParseExampleV2(
        serialized: string, names: string, sparse_keys: string, dense_keys: string,
        ragged_keys: string, dense_defaults: Tdense
    ) -> sparse_indices: num_sparse*int64, sparse_values: sparse_types,
        sparse_shapes: num_sparse*int64, dense_values: Tdense, ragged_values: ragged_value_types,
        ragged_row_splits: ragged_split_types""",
    runs=HOST, Tdense=FEATURE_TYPES, sparse_types=FEATURE_TYPES, ragged_value_types=FEATURE_TYPES,
    ragged_split_types=INDEX.listed(), infer_shapes=_example_v2_shapes)  # fmt: skip
def parse_example_v2(
    records: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    defaults: Sequence[Array],
    *,
    Tdense: Sequence[DType],
    num_sparse: int,
    sparse_types: Sequence[DType],
    ragged_value_types: Sequence[DType],
    ragged_split_types: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
) -> Groups:
    require_names(names, records)
    _require_count(num_sparse, sparse_types)
    wanted = Wanted(
        items(sparse_keys), sparse_types, items(dense_keys), Tdense, dense_shapes,
        items(ragged_keys), ragged_value_types, ragged_split_types,
    )  # fmt: skip
    *outputs, splits = parse_features(records, wanted, defaults)
    # One record has no rows to split.
    return *outputs, splits if records.ndim else [each[:0] for each in splits]


@op("""ParseExample(
        serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string,
        dense_defaults: Tdense
    ) -> sparse_indices: Nsparse*int64, sparse_values: sparse_types, sparse_shapes: Nsparse*int64,
        dense_values: Tdense""",
    runs=HOST, Tdense=FEATURE_TYPES, sparse_types=FEATURE_TYPES,
    infer_shapes=_example_shapes)  # fmt: skip
def parse_example(
    records: Array,
    names: Array,
    sparse_keys: Sequence[Array],
    dense_keys: Sequence[Array],
    defaults: Sequence[Array],
    *,
    sparse_types: Sequence[DType],
    Tdense: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
) -> Groups:
    require(records.ndim == 1, f"serialized must be a vector, but has shape {list(records.shape)}")
    require_names(names, records)
    wanted = Wanted(scalars(sparse_keys), sparse_types, scalars(dense_keys), Tdense, dense_shapes)
    return parse_features(records, wanted, defaults)[:4]


@op("""ParseSingleExample(serialized: string, dense_defaults: Tdense)
    -> sparse_indices: num_sparse*int64, sparse_values: sparse_types,
        sparse_shapes: num_sparse*int64, dense_values: Tdense""",
    runs=HOST, Tdense=FEATURE_TYPES, sparse_types=FEATURE_TYPES,
    infer_shapes=_example_shapes)  # fmt: skip
def parse_single_example(
    record: Array,
    defaults: Sequence[Array],
    *,
    num_sparse: int,
    sparse_keys: Sequence[bytes],
    dense_keys: Sequence[bytes],
    sparse_types: Sequence[DType],
    Tdense: Sequence[DType],
    dense_shapes: Sequence[TensorShape],
) -> Groups:
    require(record.ndim == 0, f"serialized must be a scalar, but has shape {list(record.shape)}")
    _require_count(num_sparse, sparse_types)
    wanted = Wanted(sparse_keys, sparse_types, dense_keys, Tdense, dense_shapes)
    return parse_features(record, wanted, defaults)[:4]


takes_packed("ParseExample", "ParseExampleV2")
no_gradient("ParseExample", "ParseExampleV2", "ParseSingleExample")
