"""Random graphs of common ops give one answer however they run, and it is TensorFlow's.

Every tensor is a cube, and every step makes one cube from two. Steps that jump, such as
comparisons, are used only where arithmetic is exact, so that rounding cannot change a branch.
"""

import random

import numpy as np
import pytest

import jtf
from tests.harness import assert_same, plain

SMALL, LARGE = 3, 41  # The larger cube is past the sizes at which jtf and XLA change kernels.


def _rotated(tf, x, y, axis):
    head, tail = tf.split(x, [1, -1], axis)
    return tf.concat([tail, head], axis)


def _shuffle(tf, x):
    return tf.range(tf.shape(x)[0]) * 2 % tf.shape(x)[0]


def _repeated(tf, x, y, axis):
    step = lambda i, z: (i + 1, tf.transpose(z, [1, 2, 0]) - y)  # noqa: E731
    return tf.while_loop(lambda i, z: i < axis + 1, step, (0, x))[1]


MOVES = [
    lambda tf, x, y, axis: x + y,
    lambda tf, x, y, axis: x[:, :1] - y[..., -1, None],
    lambda tf, x, y, axis: tf.transpose(x, np.roll([0, 2, 1], axis)),
    lambda tf, x, y, axis: tf.reverse(x, [axis])[::-1],
    lambda tf, x, y, axis: tf.roll(x, -2, axis),
    lambda tf, x, y, axis: tf.pad(
        x[1:, :-1], [[0, 1], [1, 0], [0, 0]], ["CONSTANT", "REFLECT", "SYMMETRIC"][axis]
    ),
    lambda tf, x, y, axis: tf.gather(x, _shuffle(tf, x) // 2, axis=axis),
    lambda tf, x, y, axis: tf.reshape(tf.reshape(tf.stack([x, y], axis), [-1])[::2], tf.shape(x)),
    lambda tf, x, y, axis: tf.tile(x[:1], [tf.shape(x)[0], 1, 1]),
    lambda tf, x, y, axis: tf.tensor_scatter_nd_add(x, [[0], [2], [0]], y[:3]),
    lambda tf, x, y, axis: tf.math.unsorted_segment_sum(x, _shuffle(tf, x) // 2, tf.shape(x)[0]),
    lambda tf, x, y, axis: tf.linalg.band_part(x, axis - 1, 1),
    _rotated,
    _repeated,
]
JUMPS = [
    lambda tf, x, y, axis: tf.maximum(x, y),
    lambda tf, x, y, axis: tf.where(x < y, tf.abs(x), -y),
    lambda tf, x, y, axis: tf.sign(x) * y,
    lambda tf, x, y, axis: tf.cast(tf.equal(x, y), x.dtype) + x,
    lambda tf, x, y, axis: x - tf.reduce_max(y, axis, keepdims=True),
    lambda tf, x, y, axis: x + tf.reduce_min(y[1:]),
    lambda tf, x, y, axis: tf.clip_by_value(x, -2, 3),
    lambda tf, x, y, axis: tf.cumsum(tf.sign(x), axis, exclusive=True, reverse=True),
    lambda tf, x, y, axis: tf.cond(x[0, 0, 0] > y[1, 1, 1], lambda: x + 1, lambda: y - 1),
]
INTEGER = [
    lambda tf, x, y, axis: x * y,
    lambda tf, x, y, axis: x // (y % 5 - 7),
    lambda tf, x, y, axis: tf.truncatemod(x, y % 5 + 2),
    lambda tf, x, y, axis: tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(y, 2)),
    lambda tf, x, y, axis: tf.cast(tf.cast(x, tf.int8), x.dtype),
    lambda tf, x, y, axis: x + tf.reduce_sum(y, axis, keepdims=True),
    lambda tf, x, y, axis: x + tf.cast(tf.argmax(y, axis), x.dtype),
    lambda tf, x, y, axis: tf.sort(x % 100, axis),
    lambda tf, x, y, axis: x + tf.reduce_sum(tf.boolean_mask(x, y > 0)),
    lambda tf, x, y, axis: x @ y,
]
SMOOTH = [
    lambda tf, x, y, axis: tf.tanh(x) * y,
    lambda tf, x, y, axis: x / (1 + tf.square(y)),
    lambda tf, x, y, axis: tf.sigmoid(x) + tf.nn.softplus(y),
    lambda tf, x, y, axis: tf.nn.softmax(x, axis) + tf.nn.log_softmax(y),
    lambda tf, x, y, axis: tf.math.log1p(tf.exp(tf.sin(x))) * tf.math.rsqrt(y * y + 1),
    lambda tf, x, y, axis: x - tf.reduce_mean(y, axis, keepdims=True),
    lambda tf, x, y, axis: tf.math.erf(x) - tf.reduce_logsumexp(y, axis),
    lambda tf, x, y, axis: tf.matmul(tf.nn.softmax(x), y, transpose_b=bool(axis)),
    lambda tf, x, y, axis: tf.einsum("abc,dbc->adc", x, y) / 40,
    lambda tf, x, y, axis: tf.nn.conv2d(x[None], tf.nn.softmax(y[:2, None], 2), 1, "SAME")[0],
]
FAMILIES = {
    "int32": MOVES + JUMPS + INTEGER,
    "int64": MOVES + JUMPS + INTEGER,
    "float32": MOVES + JUMPS,
    "float64": MOVES + SMOOTH * 2,
}


class RandomGraph:
    def __init__(self, dtype, seed, size):
        choices, values = random.Random(f"{dtype}{seed}"), np.random.RandomState(seed)
        self.steps = [
            (choices.choice(FAMILIES[dtype]), choices.randrange(count), choices.randrange(3))
            for count in range(2, 10)
        ]
        self.is_smooth, shape = dtype == "float64", (2, size, size, size)
        inputs = values.standard_normal(shape) if self.is_smooth else values.randint(-9, 10, shape)
        self.inputs = inputs.astype(dtype)
        if dtype == "float32" and seed % 2:
            self.inputs[tuple(values.randint(0, shape, (3, 4)).T)] = np.nan, np.inf, -np.inf

    def results(self, tf, *inputs):
        """Every step's result, and where the graph is smooth the gradient of the last."""
        values = list(inputs)
        with tf.GradientTape() as tape:
            tape.watch(inputs if self.is_smooth else [])
            for step, other, axis in self.steps:
                values.append(step(tf, values[-1], values[other], axis))
            total = tf.sin(values[-1]) if self.is_smooth else None
        if self.is_smooth:
            values += tape.gradient(total, inputs, unconnected_gradients="zero")
        return values[2:]

    def eager(self, tf):
        return plain(self.results(tf, *map(tf.constant, self.inputs)))

    def folded(self, tf):
        function = tf.function(
            lambda: self.results(tf, *map(tf.constant, self.inputs)), autograph=False
        )
        return plain(function())

    def compiled(self, tf, specs=None):
        function = tf.function(lambda x, y: self.results(tf, x, y), specs, autograph=False)
        return plain(function(*map(tf.constant, self.inputs)))

    def with_unknown_sizes(self, tf):
        return self.compiled(tf, [tf.TensorSpec([None] * 3, self.inputs.dtype)] * 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dtype", FAMILIES)
def test_every_mode_gives_the_same(dtype, seed):
    graph = RandomGraph(dtype, seed, SMALL)
    want = graph.eager(jtf)
    for mode in (graph.folded, graph.compiled, graph.with_unknown_sizes):
        assert_same(mode(jtf), want, mode.__name__)


@pytest.mark.parametrize(("seed", "size"), [(3, SMALL), (4, SMALL), (5, LARGE)])
@pytest.mark.parametrize("dtype", FAMILIES)
def test_tensorflow_gives_the_same(dtype, seed, size):
    graph = RandomGraph(dtype, seed, size)
    want = graph.eager(pytest.importorskip("tensorflow"))
    for mode in (graph.eager, graph.compiled):
        assert_same(mode(jtf), want, mode.__name__)
