"""Cutting a signal into overlapping frames, and adding frames back together."""

from jtf.api._shared.sizes import larger, size_of
from jtf.api.signal.sizes import Size, as_size, padded_at_end, steps
from jtf.core.emit import Operand, raw
from jtf.core.errors import InvalidArgumentError
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def _as_step(frame_step: TensorLike) -> Size:
    if isinstance(step := as_size(frame_step, "frame_step"), int) and step == 0:
        raise InvalidArgumentError.because("frame_step must not be zero")
    return step


def frame(
    signal: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: TensorLike = -1,
    name: str | None = None,
) -> Operand:
    """Replaces `axis` by [frames, frame_length]. With `pad_end`, frames may run past the end."""
    signal = convert_to_tensor(signal)
    signal.shape.with_rank_at_least(1)
    length, step = as_size(frame_length, "frame_length"), _as_step(frame_step)
    axis = as_size(axis, "axis")
    samples = size_of(signal, axis)
    count = -(-samples // step) if pad_end else larger(1 + (samples - length) // step, 0)
    positions = steps(count)[:, None] * step + steps(length)
    if pad_end:
        # One sample of padding serves every position past the end.
        rank = raw.Rank(signal)
        is_axis = raw.Cast(steps(rank) == axis % rank, DstT=rank.dtype)
        padded = raw.PadV2(signal, is_axis[:, None] * [0, 1], pad_value)
        signal, positions = padded, raw.Minimum(positions, samples)
    return raw.GatherV2(signal, positions, axis, name=name)


def overlap_and_add(signal: TensorLike, frame_step: TensorLike, name: str | None = None) -> Operand:
    """Sums [..., frames, frame_length] into one signal, each frame `frame_step` after the last."""
    signal, step = convert_to_tensor(signal), _as_step(frame_step)
    signal.shape.with_rank_at_least(2)
    batch_shape, count, length = raw.Shape(signal)[:-2], size_of(signal, -2), size_of(signal, -1)
    batch, hops = raw.Prod(batch_shape, 0), -(-length // step)
    # Each frame is cut into pieces of one step, so that whole pieces are added and not samples.
    pieces = raw.Reshape(padded_at_end(signal, [hops * step - length]), [batch, count, hops, step])
    places, total = steps(count)[:, None] + steps(hops), count + hops - 1
    sums = raw.UnsortedSegmentSum(raw.Transpose(pieces, [1, 2, 0, 3]), places, total)
    flat = raw.Reshape(raw.Transpose(sums, [1, 0, 2]), [batch, total * step])
    samples = larger(length + step * (count - 1), 0)
    result = raw.Reshape(flat[:, :samples], raw.ConcatV2([batch_shape, [samples]], 0), name=name)
    result.set_shape(signal.shape[:-2].concatenate([samples if isinstance(samples, int) else None]))
    return result
