"""Ops that move elements, and products and convolutions."""

import math
from collections.abc import Sequence
from typing import Any

from jax import lax

from jtf.core.context import Array, require
from jtf.xla.elementwise import ElementwiseOps
from jtf.xla.recording import Op, array_shape, checked_dimensions, deferred, require_one_type
from jtf.xla.shapes import Shape

Sizes = Sequence[int]
Padding = str | Sequence[tuple[int, int]]
"""`SAME`, `VALID`, or the amounts before and after each dimension."""


def checked_padding(padding: Padding) -> Any:
    if isinstance(padding, str):
        require(padding.upper() in ("SAME", "VALID"), f"{padding!r} is not SAME or VALID")
        return padding.upper()
    return tuple(map(tuple, padding))


class ArrayOps(ElementwiseOps):
    """Each lowering is traced again later, so it keeps copies of the lists that it was given."""

    def _moved(self, name: str, move: Any, operand: Op, *lists: Sizes | None) -> Op:
        copies = [None if each is None else tuple(each) for each in lists]
        return self._lowered(name, lambda x: move(x, *copies), operand)

    @deferred
    def broadcast(self, operand: Op, broadcast_sizes: Sizes) -> Op:
        """The new dimensions go on the left."""
        return self._moved("broadcast", lax.broadcast, operand, broadcast_sizes)

    @deferred
    def broadcast_in_dim(self, operand: Op, sizes: Sizes, broadcast_dimensions: Sizes) -> Op:
        return self._moved("broadcast", lax.broadcast_in_dim, operand, sizes, broadcast_dimensions)

    @deferred
    def reshape(self, operand: Op, first: Sizes, new_sizes: Sizes | None = None) -> Op:
        """`reshape(x, new_sizes)`, or `reshape(x, dimensions, new_sizes)` to transpose first."""
        order, sizes = (None, first) if new_sizes is None else (first, new_sizes)
        count = math.prod(array_shape(operand).dimensions)
        fits = math.prod(Shape(operand.shape.dtype, tuple(sizes)).dimensions) == count
        require(fits, f"{operand.shape} cannot take the sizes {list(sizes)}")
        return self._moved("reshape", lax.reshape, operand, sizes, order)

    @deferred
    def collapse(self, operand: Op, dimensions: Sizes) -> Op:
        """Joins consecutive dimensions into one."""
        joined, sizes = (
            checked_dimensions(dimensions, array_shape(operand)),
            operand.shape.dimensions,
        )
        if not joined:
            return operand
        start, stop = joined[0], joined[0] + len(joined)
        require(joined == tuple(range(start, stop)), f"{list(joined)} are not consecutive")
        return self.reshape(operand, [*sizes[:start], math.prod(sizes[start:stop]), *sizes[stop:]])

    @deferred
    def transpose(self, operand: Op, permutation: Sizes) -> Op:
        return self._moved("transpose", lax.transpose, operand, permutation)

    @deferred
    def rev(self, operand: Op, dimensions: Sizes) -> Op:
        dimensions = checked_dimensions(dimensions, array_shape(operand))
        return self._moved("rev", lax.rev, operand, dimensions)

    @deferred
    def pad(self, operand: Op, padding_value: Op, padding_config: Sequence[Sizes]) -> Op:
        """For each dimension, the amounts (low, high, interior). Negative ends cut elements off."""
        require_one_type(operand, padding_value)
        config: Any = tuple(map(tuple, padding_config))
        return self._lowered("pad", lambda x, v: lax.pad(x, v, config), operand, padding_value)

    @deferred
    def slice(
        self, operand: Op, start_indices: Sizes, limit_indices: Sizes, strides: Sizes | None = None
    ) -> Op:
        return self._moved("slice", lax.slice, operand, start_indices, limit_indices, strides)

    @deferred
    def slice_in_dim(
        self, operand: Op, start_index: int, limit_index: int, stride: int, dimno: int
    ) -> Op:
        checked_dimensions([dimno], shape := array_shape(operand))
        bounds = [(0, size, 1) for size in shape.dimensions]
        bounds[dimno] = start_index, limit_index, stride
        return self.slice(operand, *zip(*bounds))

    @deferred
    def dynamic_slice(self, operand: Op, start_indices: Op | Sequence[Op], sizes: Sizes) -> Op:
        """The start is a vector or a list of scalars. It is clamped so that the slice fits."""
        sizes = tuple(sizes)

        def lowering(x: Array, *start: Array) -> Array:
            return lax.dynamic_slice(x, _scalars(start), sizes, allow_negative_indices=False)

        return self._lowered("dynamic_slice", lowering, operand, *_listed(start_indices))

    @deferred
    def dynamic_update_slice(self, operand: Op, update: Op, start_indices: Op | Sequence[Op]) -> Op:
        def lowering(x: Array, new: Array, *start: Array) -> Array:
            return lax.dynamic_update_slice(x, new, _scalars(start), allow_negative_indices=False)

        require_one_type(operand, update)
        return self._lowered("update_slice", lowering, operand, update, *_listed(start_indices))

    @deferred
    def concat_in_dim(self, operands: Sequence[Op], dimension: int) -> Op:
        require(operands, "there is nothing to concatenate")
        require_one_type(*operands)
        checked_dimensions([dimension], operands[0].shape)
        return self._lowered("concatenate", lambda *xs: lax.concatenate(xs, dimension), *operands)

    @deferred
    def sort(self, operand: Op, dimension: int = -1) -> Op:
        """In increasing order, along the last dimension unless another is given."""
        return self._lowered("sort", lambda x: lax.sort(x, dimension), operand)

    @deferred
    def dot(self, lhs: Op, rhs: Op) -> Op:
        """The product of vectors or matrices."""
        ranks = array_shape(lhs).rank, array_shape(rhs).rank
        require({*ranks} <= {1, 2}, f"{lhs.shape} and {rhs.shape} must be vectors or matrices")
        return self.dot_general(lhs, rhs, (([ranks[0] - 1], [0]), ([], [])))

    @deferred
    def dot_general(self, lhs: Op, rhs: Op, dimension_numbers: Any) -> Op:
        """The numbers are ((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch))."""
        require_one_type(lhs, rhs)
        numbers: Any = tuple(tuple(map(tuple, pair)) for pair in dimension_numbers)
        return self._lowered("dot", lambda a, b: lax.dot_general(a, b, numbers), lhs, rhs)

    @deferred
    def conv_general_dilated(
        self,
        lhs: Op,
        rhs: Op,
        window_strides: Sizes,
        padding: Padding,
        lhs_dilation: Sizes = (),
        rhs_dilation: Sizes = (),
        dimension_numbers: Any = None,
        feature_group_count: int = 1,
    ) -> Op:
        """The layouts are ("NCHW", "OIHW", "NCHW"), for any rank, unless others are given."""
        require_one_type(lhs, rhs)
        dilations = tuple(lhs_dilation) or None, tuple(rhs_dilation) or None
        options = tuple(window_strides), checked_padding(padding), *dilations, dimension_numbers

        def lowering(x: Array, kernel: Array) -> Array:
            return lax.conv_general_dilated(x, kernel, *options, feature_group_count)

        return self._lowered("convolution", lowering, lhs, rhs)

    def conv_general(
        self, lhs: Op, rhs: Op, window_strides: Sizes, padding: Padding, dimension_numbers: Any
    ) -> Op:
        return self.conv_general_dilated(
            lhs, rhs, window_strides, padding, (), (), dimension_numbers
        )

    def conv(self, lhs: Op, rhs: Op, window_strides: Sizes, padding: Padding) -> Op:
        return self.conv_general_dilated(lhs, rhs, window_strides, padding)

    conv_with_general_padding, conv_with_general_dimensions = conv, conv_general


def _listed(start: Op | Sequence[Op]) -> Sequence[Op]:
    return [start] if isinstance(start, Op) else start


def _scalars(start: Sequence[Array]) -> list[Array]:
    return list(start[0] if len(start) == 1 and start[0].ndim == 1 else start)
