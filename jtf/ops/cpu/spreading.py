"""The way back through a strided window: from each position to the inputs under its taps."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.taps import shifted
from jtf.ops.declare import Array
from jtf.ops.nn.windows import Geometry, Shape


def spread(
    share: Callable[..., Array],
    values: Sequence[Array],
    shape: Shape,
    window: Shape,
    geometry: Geometry,
) -> Array:
    """For each input, the sum of `share(tap, *values)` over the windows that lie on it.

    The input is seen in blocks the size of a stride, each of which lies under a few windows. `tap`
    is the number of the window's tap, in row-major order, or -1 where the window does not reach.
    """
    strides = np.array(geometry.strides)
    reach = -(-np.array(window) // strides)
    numbers = np.arange(math.prod(window)).reshape(window)
    numbers = np.pad(numbers, [(0, n) for n in reach * strides - window], constant_values=-1)
    batch, *counts, channels = values[0].shape
    blocks = counts + reach - 1
    moves = Geometry((1,) * len(window), geometry.dilations, tuple((n - 1, n - 1) for n in reach))
    by_block = (batch, *(size for count in blocks for size in (count, 1)), channels)
    under = [[x.reshape(by_block) for x in shifted(v, tuple(reach), moves)][::-1] for v in values]
    parts = []
    for steps, *each in zip(np.ndindex(*reach), *under):
        taps = numbers[*map(slice, steps * strides, (np.array(steps) + 1) * strides)]
        parts.append(share(taps.reshape(*(n for stride in strides for n in (1, stride)), 1), *each))
    covered = written_out(reduce(jnp.add, parts)).reshape(batch, *(blocks * strides), channels)
    lows = [0, *(low for low, _ in geometry.padding), 0]
    edges = [(-low, size + low - used, 0) for low, size, used in zip(lows, shape, covered.shape)]
    return lax.pad(covered, np.zeros((), covered.dtype), edges)
