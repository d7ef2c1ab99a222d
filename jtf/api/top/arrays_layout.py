"""Joining, splitting, padding, repeating and reordering tensors."""

import numbers
from typing import Any

import numpy as np

from jtf.api._shared.operands import integer_tensor, operand, shape_vector
from jtf.api._shared.sizes import check_axis
from jtf.api.top.arrays_creation import sequence_mask
from jtf.api.top.arrays_shapes import identity, shape
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, first_tensor
from jtf.runtime.operators import Operators
from jtf.runtime.tensor import TensorLike


def concat(values: Any, axis: TensorLike, name: str = "concat") -> Operand:
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) == 1:
        return identity(values[0], name)
    return raw.ConcatV2(values, axis, name=name)


def stack(values: Any, axis: int = 0, name: str = "stack") -> Operand:
    is_plain = not isinstance(values, list | tuple) or first_tensor(values) is None
    if axis == 0 and is_plain:
        return convert_to_tensor(values, name=name)
    if isinstance(values, Operators):
        raise TypeError("Argument `values` must be a sequence of tensors, not one tensor.")
    if not len(values):
        raise ValueError("Argument `values` must hold at least one tensor.")
    rank = operand(values[0]).shape.rank
    check_axis(axis, None if rank is None else rank + 1)
    return raw.Pack(list(values), axis=axis, name=name)


def parallel_stack(values: list[TensorLike], name: str = "parallel_stack") -> Operand:
    return raw.Pack(values, name=name)


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str = "unstack"
) -> list[Operand]:
    value = convert_to_tensor(value)
    if num is None:
        check_axis(axis, value.shape.rank)
        if (num := value.shape[axis]) is None:
            raise ValueError(f"Cannot infer argument `num` from shape {value.shape}")
    return raw.Unpack(value, num=num, axis=axis, name=name)


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str = "split",
) -> list[Operand]:
    if isinstance(num_or_size_splits, numbers.Integral):
        return raw.Split(axis, value, num_split=num_or_size_splits, name=name)
    sizes = convert_to_tensor(num_or_size_splits)
    if sizes.shape.rank == 0:
        raise ValueError("Argument `num_or_size_splits` must be a Python int or a vector of sizes.")
    if num is None and (num := sizes.shape[0]) is None:
        raise ValueError(f"Cannot infer argument `num` from shape {sizes.shape}")
    return raw.SplitV(value, sizes, axis, num_split=num, name=name)


def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Operand:
    return raw.Tile(input, shape_vector(multiples), name=name)


def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None
) -> Operand:
    x, counts = convert_to_tensor(input), integer_tensor(repeats)
    if axis is None or x.shape.rank == 0:
        x, axis = raw.Reshape(x, [-1]), axis or 0
    if not isinstance(axis, int):
        raise TypeError(f"Argument `axis` must be an int, but is {axis!r}.")
    check_axis(axis, x.shape.rank)
    size = shape(x)[axis]
    if counts.shape.with_rank_at_most(1).num_elements() == 1:
        copies = raw.Tile(raw.Range(0, size, 1)[:, None], [1, raw.Reshape(counts, [])])
        sources = raw.Reshape(copies, [-1])
    else:
        if counts.shape.rank == 1:
            counts.shape.assert_is_compatible_with([x.shape[axis]])
        sources = raw.Where(sequence_mask(raw.BroadcastTo(counts, [size])))[:, 0]
    return raw.GatherV2(x, sources, axis, name=name or "Repeat")


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> Operand:
    mode = str(mode).upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return raw.MirrorPad(tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Argument `mode` must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}.")
    if np.isscalar(constant_values) and not constant_values:
        return raw.Pad(tensor, paddings, name=name)
    return raw.PadV2(tensor, paddings, constant_values, name=name)


def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Operand:
    return raw.ReverseV2(tensor, axis, name=name)


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Operand:
    return raw.ReverseSequence(
        input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name
    )


def roll(
    input: TensorLike, shift: TensorLike, axis: TensorLike, name: str | None = None
) -> Operand:
    return raw.Roll(input, shift, axis, name=name)


def space_to_batch(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Operand:
    return raw.SpaceToBatchND(input, block_shape, paddings, name=name)


space_to_batch_nd = space_to_batch


def batch_to_space(
    input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None
) -> Operand:
    block = [block_shape] * 2 if isinstance(block_shape, int) else block_shape
    return raw.BatchToSpaceND(input, block, crops, name=name)


def required_space_to_batch_paddings(
    input_shape: TensorLike,
    block_shape: TensorLike,
    base_paddings: TensorLike = None,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """The paddings that make the blocks fit, and the crops that undo what was added for that."""
    sizes, block = (convert_to_tensor(value, dt.int32) for value in (input_shape, block_shape))
    block.shape.with_rank(1).assert_is_fully_defined()
    sizes.shape.assert_is_compatible_with(block.shape)
    blank = np.zeros((block.shape[0], 2), np.int32)
    base = convert_to_tensor(blank if base_paddings is None else base_paddings, dt.int32)
    base.shape.assert_is_compatible_with(blank.shape)
    crops = raw.Pack([blank[:, 0], -(sizes + raw.Sum(base, 1)) % block], axis=1)
    return raw.AddV2(base, crops, name=name), crops


__all__ = [
    "batch_to_space", "concat", "pad", "parallel_stack", "repeat",
    "required_space_to_batch_paddings", "reverse", "reverse_sequence", "roll", "space_to_batch",
    "space_to_batch_nd", "split", "stack", "tile", "unstack",
]  # fmt: skip
