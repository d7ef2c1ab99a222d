"""Sparse tensors packed as three strings (each a TensorProto) or three variants."""

import itertools
from typing import Any

import numpy as np

from jtf.formats.tensors import encode_tensor
from jtf.formats.wire import varint
from jtf.ops.common import shape_from
from jtf.ops.declare import ANY, HOST, Array, DType, TensorShape, dt, op, require, types
from jtf.ops.parsing.binary import parse_tensor
from jtf.ops.sparse import coordinates as coo

_PACKED = types(dt.string, dt.variant).default(dt.string)
_COMPONENTS = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"


def _packed(component: Array, dtype: DType, out_type: DType) -> Any:
    if out_type is dt.variant:
        return component
    if dtype is not dt.string:
        return encode_tensor(component, dtype).SerializeToString()
    # Unlike SerializeTensor, these ops pack strings as their lengths followed by their bytes.
    message = encode_tensor(component, dtype)
    message.tensor_content = b"".join([*map(varint, map(len, component)), *component])
    message.ClearField("string_val")
    return message.SerializeToString()


def _packed_rows(items: Array, splits: Array, dtype: DType) -> Array:
    """Each run of numbers as a TensorProto. The content is its last field, so runs of one length
    begin alike."""
    content, width = items.tobytes(), items[:1].nbytes
    lengths = (splits[1:] - splits[:-1]).tolist()
    heads = {}
    for length in set(lengths):
        message = _packed(items[:length], dtype, dt.string)
        heads[length] = message[: len(message) - length * width]
    bounds = itertools.pairwise((splits * width).tolist())
    rows = [heads[length] + content[i:j] for length, (i, j) in zip(lengths, bounds)]
    return np.fromiter(rows, object, len(rows))


def _unpacked(item: Any, dtype: DType) -> Array:
    if isinstance(item, bytes):
        return parse_tensor(np.array(item, object), out_type=dtype)
    require(
        isinstance(item, np.ndarray) and item.dtype == dtype.numpy,
        f"a variant does not hold the {dtype.name} component of a sparse tensor",
    )
    return item


def _pack_all(tensors: list[coo.Sparse], dtype: DType, out_type: DType) -> Array:
    items = (
        _packed(component, component_type, out_type)
        for tensor in tensors
        for component, component_type in zip(tensor, (dt.int64, dtype, dt.int64))
    )
    return np.fromiter(items, object, 3 * len(tensors)).reshape(-1, 3)


@op(
    f"SerializeSparse({_COMPONENTS.format('T')}) -> serialized_sparse: out_type",
    runs=HOST,
    infer_shapes=lambda *_: TensorShape([3]),
    T=ANY,
    out_type=_PACKED,
)
def serialize(indices: Array, values: Array, shape: Array, *, T: DType, out_type: DType) -> Array:
    coo.require_sparse(indices, values, shape)
    return _pack_all([(indices, values, shape)], T, out_type)[0]


@op(
    f"SerializeManySparse({_COMPONENTS.format('T')}) -> serialized_sparse: out_type",
    runs=HOST,
    infer_shapes=lambda *_: TensorShape([None, 3]),
    T=ANY,
    out_type=_PACKED,
)
def serialize_rows(
    indices: Array, values: Array, sizes: Array, *, T: DType, out_type: DType
) -> Array:
    coo.require_sparse(indices, values, sizes)
    shape = shape_from(sizes)
    require(len(shape) > 1, f"a batch needs rank 2 or more, but has shape {list(shape)}")
    coo.check_bounds(indices, shape)
    coo.check_ascending(coo.order_keys(indices))
    splits = indices[:, 0].searchsorted(np.arange(shape[0] + 1))
    if out_type is dt.string and not values.dtype.hasobject:
        packed = np.empty((shape[0], 3), object)
        packed[:, 0] = _packed_rows(indices[:, 1:], splits, dt.int64)
        packed[:, 1] = _packed_rows(values, splits, T)
        packed[:, 2] = np.array(_packed(sizes[1:], dt.int64, out_type), object)
        return packed
    bounds = itertools.pairwise(splits.tolist())
    return _pack_all([(indices[i:j, 1:], values[i:j], sizes[1:]) for i, j in bounds], T, out_type)


@op(
    f"DeserializeSparse(serialized_sparse: Tserialized) -> {_COMPONENTS.format('dtype')}",
    runs=HOST,
    infer_shapes=lambda _: coo.sparse_shapes(None),
    dtype=ANY,
    Tserialized=_PACKED,
)
@op(
    f"DeserializeManySparse(serialized_sparse: string) -> {_COMPONENTS.format('dtype')}",
    runs=HOST,
    infer_shapes=lambda _: coo.sparse_shapes(None),
    dtype=ANY,
)
def deserialize(packed: Array, *, dtype: DType) -> coo.Sparse:
    """Stacks the tensors along new leading axes, each as large as the largest."""
    require(
        packed.shape[-1:] == (3,) and packed.size,
        f"serialized sparse tensors must have shape [..., 3] and exist, not {list(packed.shape)}",
    )
    indices, values, shapes = (
        [_unpacked(item, component_type) for item in column]
        for column, component_type in zip(packed.reshape(-1, 3).T, (dt.int64, dtype, dt.int64))
    )
    for tensor in zip(indices, values, shapes):
        coo.require_sparse(*tensor)
    require(len(set(map(len, shapes))) == 1, "the serialized sparse tensors differ in rank")
    batch = packed.shape[:-1]
    owners = np.arange(len(values)).repeat(list(map(len, values)))
    stacked = np.concatenate([coo.unravel(owners, batch), np.concatenate(indices)], axis=1)
    return stacked, np.concatenate(values), np.array([*batch, *np.max(shapes, axis=0)], np.int64)
