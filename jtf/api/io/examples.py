"""Parsing serialised Examples and SequenceExamples."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jtf.api._shared.wrapping import Name
from jtf.api.io.composites import index_keys, ragged_feature, sparse_feature
from jtf.api.io.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import Tensor, TensorLike

Features = Mapping[str, Any]
Tensors = dict[str, Operand]


class _Request:
    """The stored features that some descriptions need, grouped as the parsing ops take them."""

    def __init__(self, features: Features | None, *kinds: type) -> None:
        self.features = features or {}
        if not isinstance(self.features, Mapping):
            raise ValueError(f"The features must be a dict by key, not {type(features)}.")
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, FixedLenFeature | FixedLenSequenceFeature] = {}
        self.ragged: dict[str, tuple[DType, DType]] = {}
        for key, feature in sorted(self.features.items()):
            if not isinstance(feature, (VarLenFeature, RaggedFeature, *kinds)):
                raise ValueError(f"Unsupported {type(feature).__name__} for the key '{key}'.")
            self._add(key, feature)
        keys = [*self.sparse, *self.dense, *self.ragged]
        if len(set(keys)) < len(keys):
            raise ValueError(f"The dense, sparse and ragged keys must not intersect: {keys}")
        self.sparse_types = list(self.sparse.values())
        self.value_types = [dtype for dtype, _ in self.ragged.values()]
        self.split_types = [dtype for _, dtype in self.ragged.values()]

    def _add(self, key: str, feature: Any) -> None:
        if not feature.dtype:
            raise ValueError(f"Missing type for the feature '{key}'.")
        dtype = dt.as_dtype(feature.dtype)
        if isinstance(feature, VarLenFeature):
            _agree(self.sparse, key, dtype)
        elif isinstance(feature, SparseFeature):
            if not (feature.index_key and feature.value_key):
                raise ValueError(f"Missing index_key or value_key for the feature '{key}'.")
            for index_key in sorted(index_keys(feature)):
                _agree(self.sparse, index_key, dt.int64)
            _agree(self.sparse, feature.value_key, dtype)
        elif isinstance(feature, RaggedFeature):
            _agree(self.ragged, feature.value_key or key, (dtype, feature.row_splits_dtype))
            for partition in feature.partitions:
                if not isinstance(partition, RaggedFeature.UniformRowLength):
                    _agree(self.ragged, partition.key, (dt.int64, feature.row_splits_dtype))
        else:
            shape = TensorShape(feature.shape)
            if not shape.is_fully_defined():
                raise ValueError(f"The shape of the feature '{key}' must be known, not {shape}.")
            self.dense[key] = feature._replace(shape=shape, dtype=dtype)

    def keys(self) -> list[np.ndarray]:
        groups = self.sparse, self.dense, self.ragged
        return [np.array(list(group), object) for group in groups]

    def defaults(self) -> list[Operand]:
        return [_default(feature) for feature in self.dense.values()]

    def results(
        self, records: Operand, sparse: Sequence[Any], dense: Sequence[Any], ragged: Sequence[Any]
    ) -> Tensors:
        """The features that were described, from an op's outputs."""
        parsed: Tensors = dict(zip(self.dense, dense))
        parsed.update(zip(self.sparse, map(SparseTensor, *sparse)))
        if self.ragged and records.shape.rank is None:
            raise ValueError("serialized must have a known rank to parse ragged features.")
        for key, values, *nested_splits in zip(self.ragged, *ragged):
            for splits in reversed(nested_splits[0 if records.shape.rank else 1 :]):
                values = RaggedTensor.from_row_splits(values, splits, validate=False)
            parsed[key] = values
        results = {}
        for key, feature in sorted(self.features.items()):
            if isinstance(feature, SparseFeature):
                results[key] = sparse_feature(feature, parsed)
            elif isinstance(feature, RaggedFeature):
                results[key] = ragged_feature(key, feature, parsed)
            else:
                results[key] = parsed[key]
        return results


def _agree(group: dict[str, Any], key: str, types: Any) -> None:
    if group.setdefault(key, types) != types:
        raise ValueError(f"Conflicting types {group[key]} and {types} for the feature '{key}'.")


def _default(feature: FixedLenFeature | FixedLenSequenceFeature) -> Operand:
    """The value of a missing feature, which is empty if it is required, or a sequence's padding."""
    value, is_padding = feature.default_value, isinstance(feature, FixedLenSequenceFeature)
    if value is None:
        blank = "" if feature.dtype is dt.string else 0
        return convert_to_tensor(blank if is_padding else [], feature.dtype)
    if isinstance(value, Tensor) and not is_padding:
        return value
    shape = np.array([] if is_padding else feature.shape.as_list(), np.int32)
    return raw.Reshape(convert_to_tensor(value, feature.dtype), shape)


def _dense_shape(feature: FixedLenFeature | FixedLenSequenceFeature) -> TensorShape:
    if isinstance(feature, FixedLenFeature):
        return feature.shape
    if not feature.allow_missing:
        raise ValueError("In an Example, a FixedLenSequenceFeature needs allow_missing=True.")
    return TensorShape([None, *feature.shape])


def _one_record(serialized: TensorLike) -> Operand:
    record = convert_to_tensor(serialized, dt.string)
    if record.shape.rank:
        raise ValueError("Input serialized must be a scalar.")
    return record if record.shape.rank == 0 else raw.EnsureShape(record, shape=[])


def parse_example(
    serialized: TensorLike,
    features: Features,
    example_names: TensorLike | None = None,
    name: Name = None,
) -> Tensors:
    """Parses a vector of Examples, or one, into a tensor for each described feature."""
    if not features:
        raise ValueError("features must describe at least one feature.")
    request = _Request(features, SparseFeature, FixedLenFeature, FixedLenSequenceFeature)
    records = convert_to_tensor(serialized, dt.string)
    outputs = raw.ParseExampleV2(
        records,
        [] if example_names is None else example_names,
        *request.keys(),
        request.defaults(),
        num_sparse=len(request.sparse),
        sparse_types=request.sparse_types,
        ragged_value_types=request.value_types,
        ragged_split_types=request.split_types,
        dense_shapes=[_dense_shape(feature) for feature in request.dense.values()],
        name=name,
    )
    return request.results(records, outputs[:3], outputs[3], outputs[4:])


def parse_single_example(
    serialized: TensorLike,
    features: Features,
    example_names: TensorLike | None = None,
    name: Name = None,
) -> Tensors:
    return parse_example(_one_record(serialized), features, example_names, name)


def parse_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: TensorLike | None = None,
    name: Name = None,
) -> tuple[Tensors, Tensors, Tensors]:
    """The context features, the feature lists, and the lengths of the dense lists."""
    if not (context_features or sequence_features):
        raise ValueError("context_features or sequence_features must describe a feature.")
    context = _Request(context_features, FixedLenFeature)
    lists = _Request(sequence_features, FixedLenSequenceFeature)
    dense_lists: list[Any] = list(lists.dense.values())
    if any(feature.default_value is not None for feature in dense_lists):
        raise ValueError("A feature list cannot have a default_value.")
    records = convert_to_tensor(serialized, dt.string)
    outputs = raw.ParseSequenceExampleV2(
        records,
        [] if example_names is None else example_names,
        *context.keys(),
        *lists.keys(),
        np.array([feature.allow_missing for feature in dense_lists], bool),
        context.defaults(),
        Ncontext_sparse=len(context.sparse),
        context_sparse_types=context.sparse_types,
        context_ragged_value_types=context.value_types,
        context_ragged_split_types=context.split_types,
        context_dense_shapes=[feature.shape for feature in context.dense.values()],
        Nfeature_list_sparse=len(lists.sparse),
        Nfeature_list_dense=len(dense_lists),
        feature_list_sparse_types=lists.sparse_types,
        feature_list_ragged_value_types=lists.value_types,
        feature_list_ragged_split_types=lists.split_types,
        feature_list_dense_types=[feature.dtype for feature in dense_lists],
        feature_list_dense_shapes=[feature.shape for feature in dense_lists],
        name=name,
    )
    return (
        context.results(records, outputs[:3], outputs[3], outputs[4:6]),
        lists.results(records, outputs[6:9], outputs[9], outputs[11:]),
        dict(zip(lists.dense, outputs[10])),
    )


def parse_single_sequence_example(
    serialized: TensorLike,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: TensorLike | None = None,
    name: Name = None,
) -> tuple[Tensors, Tensors]:
    features = context_features, sequence_features
    return parse_sequence_example(_one_record(serialized), *features, example_name, name)[:2]
