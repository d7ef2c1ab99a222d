"""Limits on values and on norms."""

from collections.abc import Sequence

import numpy as np

from jtf.api._shared.operands import operand, values_of, with_values
from jtf.api._shared.wrapping import Name
from jtf.api.linalg.norms import global_norm, require_sequence
from jtf.api.math.reductions import reduce_sum
from jtf.api.top.math_casts import cast
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike

__all__ = ["clip_by_global_norm", "clip_by_norm", "clip_by_value"]


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: Name = None
) -> Operand:
    """The limits may broadcast to the tensor's shape, but not enlarge it."""
    x = values_of(t)
    clipped = raw.Maximum(raw.Minimum(x, clip_value_max), clip_value_min, name=name)
    x.shape.assert_is_compatible_with(clipped.shape)
    return with_values(t, clipped)


def _limit_for(clip_norm: TensorLike, x: Operand) -> tuple[Operand, Operand]:
    """Whether the limit is infinite, and a finite one to compute with."""
    limit = cast(operand(clip_norm, x.dtype), x.dtype)
    unlimited = raw.Equal(limit, np.inf)
    return unlimited, raw.SelectV2(unlimited, 1, limit)


def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: TensorLike = None, name: Name = None
) -> Operand:
    """Scales down, where the Euclidean norm over `axes` exceeds the limit."""
    x = values_of(t)
    unlimited, limit = _limit_for(clip_norm, x)
    limit, squares = raw.Maximum(limit, 0), reduce_sum(x * x, axes, True)
    # The square root has no finite gradient at zero.
    positive = squares > 0
    norm = raw.SelectV2(positive, raw.Sqrt(raw.SelectV2(positive, squares, 1)), squares)
    scaled = x * limit / raw.Maximum(norm, limit)
    x.shape.assert_is_compatible_with(scaled.shape)
    return with_values(t, raw.SelectV2(unlimited, x, scaled, name=name))


def clip_by_global_norm(
    t_list: Sequence[TensorLike],
    clip_norm: TensorLike,
    use_norm: TensorLike = None,
    name: Name = None,
) -> tuple[list[Operand], Operand]:
    """Scales all the tensors alike, and returns them with their norm from before.

    If that norm is not finite, they all become NaN.
    """
    require_sequence(t_list)
    norm = global_norm(t_list) if use_norm is None else operand(use_norm)
    unlimited, limit = _limit_for(clip_norm, norm)
    scale = raw.SelectV2(unlimited, 1, limit * raw.Minimum(1 / norm, 1 / limit))
    scale = raw.SelectV2(raw.IsFinite(norm), scale, np.nan)

    def scaled(t: TensorLike) -> Operand:
        x = values_of(t)
        return with_values(t, raw.Mul(x, cast(scale, x.dtype), name=name))

    return [None if t is None else scaled(t) for t in t_list], norm
