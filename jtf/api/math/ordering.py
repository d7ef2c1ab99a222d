"""Functions of the order of elements."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.wrapping import Name, named
from jtf.api.math.reductions import reduce_all
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def argmax(
    input: TensorLike, axis: TensorLike = None, output_type: Any = dt.int64, name: Name = None
) -> Operand:
    """The first position of the largest value along an axis, by default the first."""
    return raw.ArgMax(input, 0 if axis is None else axis, output_type=output_type, name=name)


def argmin(
    input: TensorLike, axis: TensorLike = None, output_type: Any = dt.int64, name: Name = None
) -> Operand:
    """The first position of the smallest value along an axis, by default the first."""
    return raw.ArgMin(input, 0 if axis is None else axis, output_type=output_type, name=name)


def top_k(
    input: TensorLike,
    k: TensorLike = 1,
    sorted: bool = True,
    index_type: Any = dt.int32,
    name: Name = None,
) -> Any:
    """The `values` and `indices` of the largest elements along the last axis."""
    return raw.TopKV2(input, k, sorted=sorted, index_type=index_type, name=name)


def in_top_k(
    targets: TensorLike, predictions: TensorLike, k: TensorLike, name: Name = None
) -> Operand:
    return raw.InTopKV2(predictions, targets, k, name=name)


def _approximate(name: str, largest: bool) -> Callable[..., Any]:
    @named(name)
    def search(
        operand: TensorLike,
        k: int,
        reduction_dimension: int = -1,
        recall_target: float = 0.95,
        reduction_input_size_override: int = -1,
        aggregate_to_topk: bool = True,
        name: Name = None,
    ) -> Any:
        """The `values` and `indices` of the extreme elements. jtf finds them exactly."""
        return raw.ApproxTopK(
            operand,
            k=k,
            reduction_dimension=reduction_dimension,
            recall_target=recall_target,
            is_max_k=largest,
            reduction_input_size_override=reduction_input_size_override,
            aggregate_to_topk=aggregate_to_topk,
            name=name,
        )

    return search


approx_max_k = _approximate("approx_max_k", largest=True)
approx_min_k = _approximate("approx_min_k", largest=False)


def is_non_decreasing(x: TensorLike, name: Name = None) -> Operand:
    flat = raw.Reshape(x, [-1])
    return reduce_all(flat[:-1] <= flat[1:], name=name)


def is_strictly_increasing(x: TensorLike, name: Name = None) -> Operand:
    flat = raw.Reshape(x, [-1])
    return reduce_all(flat[:-1] < flat[1:], name=name)


def invert_permutation(x: TensorLike, name: Name = None) -> Operand:
    return raw.InvertPermutation(x, name=name)
