"""What the samplers share that give each output its own stretch of the stream."""

import math

import numpy as np

from jtf.ops.declare import Array, dt, require, xp
from jtf.ops.random.distributions import Shape, uniforms_of
from jtf.ops.random.philox import blocks


def require_suffix(shape: Shape, parameters: Shape) -> None:
    require(
        shape[max(len(shape) - len(parameters), 0) :] == parameters,
        f"the shape {list(shape)} must end with the parameters' shape {list(parameters)}",
    )


def spread(shape: Shape, *parameters: Array) -> list[Array]:
    """Each output's number in TensorFlow's order of sampling, then its parameters, all flat.

    That order takes every sample of one set of parameters before any of the next.
    """
    batch = np.broadcast_shapes(*(parameter.shape for parameter in parameters))
    require_suffix(shape, batch)
    samples, count = math.prod(shape[: len(shape) - len(batch)]), math.prod(batch)
    numbers = xp.arange(samples * count, dtype=np.int64).reshape(count, samples).T
    return [numbers.reshape(-1), *(xp.broadcast_to(p, shape).reshape(-1) for p in parameters)]


def uniform_pair(state: Array, position: Array) -> list[Array]:
    """A block's two doubles in the order that these samplers use them, which is backwards."""
    return uniforms_of(blocks(state, position), dt.float64)[::-1]
