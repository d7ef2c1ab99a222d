"""Reductions over segments."""

from collections.abc import Callable

from jtf.api._shared.operands import operand
from jtf.api._shared.sizes import rank_of
from jtf.api._shared.wrapping import Name, named
from jtf.api.math.elementwise import truediv
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def _sorted(reduction: str) -> Callable[..., Operand]:
    @named(f"segment_{reduction.lower()}")
    def reduce(data: TensorLike, segment_ids: TensorLike, name: Name = None) -> Operand:
        """Reduces the rows that share an id. The ids must be sorted."""
        return getattr(raw, f"Segment{reduction}")(data, segment_ids, name=name)

    return reduce


def _unsorted(reduction: str) -> Callable[..., Operand]:
    @named(f"unsorted_segment_{reduction.lower()}")
    def reduce(
        data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: Name = None
    ) -> Operand:
        """Reduces the slices that share an id. Those with a negative id are dropped."""
        op = getattr(raw, f"UnsortedSegment{reduction}")
        return op(data, segment_ids, num_segments, name=name)

    return reduce


segment_sum = _sorted("Sum")
segment_prod = _sorted("Prod")
segment_mean = _sorted("Mean")
segment_max = _sorted("Max")
segment_min = _sorted("Min")
unsorted_segment_sum = _unsorted("Sum")
unsorted_segment_prod = _unsorted("Prod")
unsorted_segment_max = _unsorted("Max")
unsorted_segment_min = _unsorted("Min")


def _sums_and_sizes(
    data: TensorLike, ids: TensorLike, count: TensorLike
) -> tuple[Operand, Operand]:
    data, ids = operand(data), operand(ids)
    sums = raw.UnsortedSegmentSum(data, ids, count)
    sizes = raw.UnsortedSegmentSum(raw.Cast(raw.OnesLike(ids), DstT=data.dtype), ids, count)
    shape = raw.ConcatV2([raw.Shape(sizes), raw.Fill([rank_of(sums) - 1], 1)], 0)
    return sums, raw.Maximum(raw.Reshape(sizes, shape), 1)


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: Name = None
) -> Operand:
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return truediv(sums, sizes, name)


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: Name = None
) -> Operand:
    """Each segment's sum, divided by the square root of its size."""
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return truediv(sums, raw.Sqrt(sizes), name)
