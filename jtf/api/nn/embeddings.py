"""Looking up rows of an embedding table, and combining the rows of each example."""

from typing import Any

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import known_rank, sizes_of
from jtf.api.nn.arguments import at_least_single
from jtf.api.top.arrays_indexing import gather
from jtf.api.top.math_casts import cast
from jtf.api.top.math_clipping import clip_by_norm
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import TensorLike

_SPARSE_SEGMENT_OPS = {"sum": "Sum", "mean": "Mean", "sqrtn": "SqrtN"}


def _table(params: Any) -> Operand:
    """One table. Shards hold consecutive rows, so they are joined."""
    if not isinstance(params, list | tuple):
        return operand(params)
    if not params:
        raise ValueError("params must have at least one shard.")
    return operand(params[0]) if len(params) == 1 else raw.ConcatV2(list(params), 0)


def embedding_lookup(
    params: Any, ids: Any, max_norm: TensorLike = None, name: str | None = None
) -> Operand:
    """The rows at `ids`, each scaled down to an L2 norm of at most `max_norm`."""
    if params is None:
        raise ValueError("params must be given.")
    if isinstance(ids, RaggedTensor):
        return ids.with_flat_values(embedding_lookup(params, ids.flat_values, max_norm, name))
    table = _table(params)
    rows = gather(table, ids, name=name)
    if max_norm is None:
        return rows
    return clip_by_norm(rows, max_norm, list(range(1 - known_rank(table, "params"), 0)))


def _as_column(weights: Operand, rows: Operand) -> Operand:
    return raw.Reshape(weights, [-1, *[1] * (known_rank(rows, "params") - 1)])


def _combined(
    params: Any, ids: Operand, examples: Operand, weights: Any, combiner: str | None, max_norm: Any
) -> Operand:
    combiner = combiner or "mean"
    if combiner not in _SPARSE_SEGMENT_OPS:
        raise ValueError(f"combiner must be 'mean', 'sqrtn' or 'sum', not {combiner!r}.")
    rows = embedding_lookup(params, ids, max_norm)
    if weights is None:
        combine = getattr(raw, f"SparseSegment{_SPARSE_SEGMENT_OPS[combiner]}")
        return combine(rows, raw.Range(0, sizes_of(rows)[0], 1), examples)
    precise = at_least_single(rows)
    weights = _as_column(cast(weights, precise.dtype), rows)
    total = raw.SegmentSum(precise * weights, examples)
    if combiner == "mean":
        total = raw.DivNoNan(total, raw.SegmentSum(weights, examples))
    elif combiner == "sqrtn":
        total = raw.DivNoNan(total, raw.Sqrt(raw.SegmentSum(raw.Square(weights), examples)))
    return cast(total, rows.dtype)


def _weight_values(ids: Any, weights: Any) -> Operand | None:
    if not isinstance(ids, SparseTensor | RaggedTensor):
        raise TypeError(f"The ids must be a SparseTensor or a RaggedTensor, not {type(ids)}.")
    if weights is None:
        return None
    if type(weights) is not type(ids):
        raise TypeError(f"The weights must be None or a {type(ids).__name__}, not {type(weights)}.")
    ids.values.shape.assert_is_compatible_with(weights.values.shape)
    return weights.values


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: TensorLike = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Operand:
    """For each row of ids, the weighted sum, mean or sqrtn of their embeddings."""
    weights = _weight_values(sp_ids, sp_weights)
    examples = sp_ids.value_rowids() if isinstance(sp_ids, RaggedTensor) else sp_ids.indices[:, 0]
    return _combined(params, sp_ids.values, examples, weights, combiner, max_norm)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    max_norm: TensorLike = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Operand:
    """Combines the last dimension of ids, without negative ids. An empty row gets `default_id`.

    Unless the combiner is "sum", ids whose weight is not positive are left out too.
    """
    weights = _weight_values(sparse_ids, sparse_weights)
    ids = sparse_ids.to_sparse() if isinstance(sparse_ids, RaggedTensor) else sparse_ids
    outer = ids.dense_shape[:-1]
    matrix = raw.Pack([raw.Prod(outer, 0), raw.Maximum(ids.dense_shape[-1], 1)])
    strides = raw.Cumprod(outer, 0, exclusive=True, reverse=True)
    examples = raw.Sum(ids.indices[:, :-1] * strides, 1)
    valid = ids.values >= 0
    if weights is not None and combiner != "sum":
        valid &= weights > 0
    kept = raw.Where(valid)
    places = raw.GatherNd(raw.Pack([examples, ids.indices[:, -1]], axis=1), kept)

    def filled(values: Operand, default: float) -> Any:
        filler = convert_to_tensor(default, values.dtype)
        return raw.SparseFillEmptyRows(places, raw.GatherNd(values, kept), matrix, filler)

    indices, values, is_empty, _ = filled(ids.values, default_id or 0)
    weights = None if weights is None else filled(weights, 1)[1]
    rows = _combined(embedding_weights, values, indices[:, 0], weights, combiner, max_norm)
    if default_id is None:
        rows = raw.SelectV2(_as_column(is_empty, rows), raw.ZerosLike(rows), rows)
    shape = raw.ConcatV2([cast(outer, dt.int32), shape_of(rows)[1:]], 0)
    return raw.Reshape(rows, shape, name=name)
