"""Each tuned lowering against the plain one."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import jtf as tf
from jtf.compile.settings import exact_jax
from jtf.ops.cpu import convolution_gradients, pooling
from jtf.ops.nn import convolver, pooler
from jtf.ops.nn.windows import Geometry
from tests.harness import assert_same, normal


def geometry(stride=1, pad=(1, 1), dilation=1, groups=1, rank=2):
    return Geometry((stride,) * rank, (dilation,) * rank, (pad,) * rank, groups)


CONVOLUTIONS = {
    "pointwise": ((2, 5, 6, 8), (1, 1, 8, 4), geometry(pad=(0, 0))),
    "strided pointwise": ((2, 6, 7, 8), (1, 1, 8, 4), geometry(2, (0, 0))),
    "small map": ((2, 7, 7, 8), (3, 3, 8, 4), geometry()),
    "large map": ((1, 20, 21, 8), (3, 3, 8, 4), geometry()),
    "large map, dilated": ((1, 20, 21, 8), (2, 3, 8, 4), geometry(1, (2, 0), 2)),
    "strided": ((2, 9, 10, 5), (3, 4, 5, 4), geometry(2, (0, 1))),
    "strided past the padding": ((1, 11, 9, 5), (5, 3, 5, 4), geometry(3, (2, 2))),
    "more padding than window": ((1, 5, 5, 5), (2, 2, 5, 4), geometry(1, (3, 2))),
    "dilated": ((2, 9, 9, 5), (3, 3, 5, 4), geometry(1, (2, 1), 2)),
    "few channels": ((2, 9, 9, 3), (3, 3, 3, 16), geometry(2)),
    "widening": ((2, 6, 7, 16), (3, 2, 16, 20), geometry(1, (0, 2))),
    "widening, dilated": ((1, 8, 7, 16), (2, 3, 16, 16), geometry(1, (3, 1), 2)),
    "depthwise": ((2, 8, 9, 6), (3, 3, 1, 6), geometry(groups=6)),
    "depthwise multiplied": ((2, 8, 9, 3), (3, 2, 1, 6), geometry(2, (0, 1), groups=3)),
    "grouped": ((2, 6, 7, 6), (3, 3, 2, 9), geometry(groups=3)),
    "square groups": ((2, 6, 7, 12), (3, 2, 4, 12), geometry(2, (1, 0), groups=3)),
    "growing": ((1, 15, 16, 5), (2, 2, 5, 20), geometry(1, (1, 2))),
    "wide groups": ((2, 6, 7, 32), (3, 2, 16, 6), geometry(2, groups=2)),
    "depthwise, wide": ((2, 9, 11, 16), (4, 5, 1, 16), geometry(1, (2, 2), groups=16)),
    "depthwise, runs": ((2, 4, 80, 3), (2, 3, 1, 3), geometry(2, (1, 1), groups=3)),
    "depthwise, runs and a rest": ((1, 5, 69, 2), (2, 3, 1, 4), geometry(1, (1, 1), 2, groups=2)),
    "depthwise, wider than a run": ((1, 1, 52, 2), (1, 19, 1, 2), geometry(1, (0, 0), groups=2)),
    "square groups, runs": ((1, 3, 40, 6), (3, 3, 3, 6), geometry(groups=2)),
    "depthwise volume": ((2, 4, 5, 9, 3), (2, 2, 3, 1, 3), geometry(2, groups=3, rank=3)),
    "depthwise, gaps": ((2, 11, 12, 4), (2, 5, 1, 4), geometry(3, (1, 0), groups=4)),
    "odd channels": ((1, 30, 31, 3), (5, 5, 3, 24), geometry(2, (1, 2))),
    "dilated volume": ((2, 7, 6, 5, 3), (3, 1, 2, 3, 4), geometry(1, (2, 1), 2, rank=3)),
    "volume": ((1, 5, 6, 7, 5), (2, 3, 3, 5, 4), geometry(2, rank=3)),
}


def random_window(rng, rank, dilates):
    """An input's spatial sizes, a window that fits, and how it moves."""
    window = rng.choice([1, 2, 3, 3, 5], rank)
    strides, dilations = np.ones((2, rank), int)
    if rng.random() < 0.5:
        (dilations if dilates and rng.random() < 0.4 else strides)[:] = rng.integers(1, 4, rank)
    padding = tuple(tuple(rng.integers(0, width, 2).tolist()) for width in window)
    sizes = (window - 1) * dilations + rng.integers(1, 22 if rank == 2 else 5, rank)
    moves = Geometry(tuple(strides.tolist()), tuple(dilations.tolist()), padding)
    return sizes.tolist(), tuple(window.tolist()), moves


def random_convolution(seed):
    rng = np.random.default_rng(seed)
    sizes, window, moves = random_window(rng, rng.choice([2, 2, 2, 3]), dilates=True)
    groups, channels = rng.choice([1, 1, 2, 5]).item(), rng.choice([1, 3, 4, 8, 16, 17]).item()
    filters = rng.choice([channels, channels, 2, 16, 24]).item() * groups
    return (
        (2, *sizes, channels * groups),
        (*window, channels, filters),
        replace(moves, groups=groups),
    )


SEEDS = range(12)
CONVOLUTIONS |= {f"random {seed}": random_convolution(seed) for seed in SEEDS}


def results(function, *args):
    with exact_jax():
        return list(map(np.asarray, jax.jit(function)(*args)))


@pytest.mark.parametrize(("x_shape", "w_shape", "moves"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_convolution(x_shape, w_shape, moves):
    x, w = normal(*x_shape), normal(*w_shape)
    dy = normal(*moves.output_shape(x_shape, w_shape[:-2], w_shape[-1]))

    def with_(way):
        return lambda x, w, dy: [
            way.forward(x, w, moves),
            way.input_gradient(dy, w, x_shape, moves),
            way.filter_gradient(x, dy, w_shape, moves),
        ]

    assert_same(
        results(with_(convolution_gradients.TUNED), x, w, dy),
        results(with_(convolver.PLAIN), x, w, dy),
    )


@pytest.mark.parametrize("spoiler", [0, np.inf, np.nan])
@pytest.mark.parametrize(("size", "padding"), [(27, "SAME"), (27, "VALID"), (13, "SAME")])
def test_winograd_is_accurate_and_keeps_infinities_in_place(size, padding, spoiler):
    x, w = normal(1, size, size + 1, 32), normal(3, 3, 32, 40)
    x[0, 0, 0, 3] += spoiler  # No tile has a corner inside it.
    moves = geometry(pad=(1, 1) if padding == "SAME" else (0, 0))
    (want,) = results(lambda x, w: [convolver.PLAIN.forward(x, w, moves)], x, w)
    assert_same(tf.nn.conv2d(x, w, 1, padding).numpy(), want)


@pytest.mark.parametrize(
    ("window", "moves"),
    [
        ((2, 2), geometry(2, (0, 0))),
        ((3, 3), geometry(2)),
        *(random_window(np.random.default_rng(seed), 2, dilates=False)[1:] for seed in SEEDS),
        ((2, 1), geometry(3, (0, 0))),
        ((5, 6), geometry(1, (2, 3))),
        ((7, 4), geometry(3, (3, 1))),
        ((2, 2, 2), geometry(2, (0, 0), rank=3)),
    ],
)
def test_pooling_with_ties_and_nan(window, moves):
    x = np.round(normal(2, *(7,) * len(window), 5))
    x.flat[::11], x[0, :4, :4, ..., 0] = np.nan, -np.inf
    dy = normal(*moves.output_shape(x.shape, window, 5))

    def with_(way):
        return lambda x, dy: [
            way.max(x, window, moves),
            way.sum(x, window, moves),
            way.max_gradient(x, dy, window, moves),
            way.sum_gradient(dy, x.shape, window, moves),
        ]

    assert_same(results(with_(pooling.TUNED), x, dy), results(with_(pooler.PLAIN), x, dy))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_joins_of_many_and_rolls(axis):
    parts = [normal(3, 5) + number for number in range(19)]
    shifts = 0, 1, -1, 3, 7

    def join(xp, concatenate, parts):
        rolled = [xp.roll(parts[0], shift, axis) for shift in shifts]
        return [concatenate(parts, axis), xp.stack(parts, axis), *rolled]

    got = tf.function(lambda parts: join(tf, tf.concat, parts))(list(map(tf.constant, parts)))
    assert_same([each.numpy() for each in got], join(np, np.concatenate, parts))


@pytest.mark.parametrize("axis", [0, 1])
def test_extremes_of_long_rows_with_ties_and_nan(axis):
    x = np.round(normal(90, 130))
    x.flat[::7], x[5], x[:, 9] = np.nan, np.inf, -np.inf
    got = tf.function(lambda x: [tf.argmax(x, axis), tf.argmin(x, axis)])(x)
    limit = np.finfo(x.dtype).max
    want = [np.fmax(x, -limit).argmax(axis), np.fmin(x, limit).argmin(axis)]
    assert_same([each.numpy() for each in got], want)


@pytest.mark.parametrize("k", [3, 40, 90])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.float64])
def test_ranking_keeps_ties_in_order(dtype, k):
    x = np.round(normal(2, 3, 90) * 3).astype(dtype)
    limits = np.iinfo(dtype) if dtype is np.int32 else np.finfo(dtype)
    x[..., 5], x[..., 50], x[..., 7], x[..., 8] = limits.min, limits.max, -0.0, 0.0
    values, positions = tf.function(lambda x: tf.math.top_k(x, k))(x)
    want = np.argsort(-x.astype(np.float64), kind="stable")[..., :k].astype(np.int32)
    assert_same([values.numpy(), positions.numpy()], [np.take_along_axis(x, want, -1), want])


@pytest.mark.parametrize("spoiler", [0, np.inf])
@pytest.mark.parametrize(
    ("w_shape", "stride", "pad"),
    [((3, 39, 8, 8), 1, (19, 19)), ((1, 100, 1, 1), 2, (0, 0)), ((2, 7, 5, 3), 3, (1, 4))],
)
def test_long_narrow_filters_keep_infinities_in_place(w_shape, stride, pad, spoiler):
    x, w = normal(2, 5, 301, w_shape[2]), normal(*w_shape)
    x[1, 0, 150, 0] += spoiler
    moves = Geometry((stride, stride), (1, 1), ((0, 1), pad))
    (want,) = results(lambda x, w: [convolver.PLAIN.forward(x, w, moves)], x, w)
    got = tf.nn.conv2d(x, w, stride, [[0, 0], [0, 1], list(pad), [0, 0]])
    assert_same(got.numpy(), want)
