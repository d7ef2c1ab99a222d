import jax
import numpy as np
import pytest

import jtf
from tests.harness import f32, i32, i64, normal, program

X = normal(2, 3, 4)


def _error(action):
    with pytest.raises(Exception) as caught:
        action()
    return type(caught.value).__name__


@program(traced=True)
def test_shapes(tf):
    return [
        tf.shape(X),
        tf.shape(X, tf.int64),
        tf.shape(1.0),
        tf.shape_n([X, X[0]]),
        tf.size(X),
        tf.rank(X),
        tf.reshape(X, [tf.shape(X)[1], -1]),
        tf.reshape([7], []),
        tf.expand_dims([1, 2], -1),
        tf.squeeze(X[:1], 0),
        tf.squeeze([[1]]),
        tf.transpose(X),
        tf.transpose([[1j, 2]], conjugate=True),
        tf.broadcast_to(1, [2]),
        tf.broadcast_dynamic_shape([2, 1], [3]),
        tf.ensure_shape(X, [None, 3, 4]),
        tf.bitcast([1.0], tf.int32),
        tf.identity("a"),
        tf.identity_n([1, 2.0]),
        tf.stop_gradient(X),
    ]


@program(traced=True)
def test_creation(tf):
    return [
        tf.zeros([2, 0]),
        tf.zeros(3, tf.string),
        tf.ones((), tf.bool),
        tf.ones(tf.shape(X)[:2], "int64"),
        tf.zeros(tf.TensorShape([1, 2])),
        tf.zeros([tf.constant(2), 1]),
        tf.fill([2], "a"),
        tf.zeros_like([1, 2], tf.float16),
        tf.ones_like(X),
        tf.eye(2),
        tf.eye(2, 3, [2], tf.int32),
        tf.eye(tf.constant(3), 1),
        tf.eye(0),
        tf.range(4),
        tf.range(1, 2, 0.25),
        tf.range(tf.constant(3, tf.int64)),
        tf.range(3, dtype=tf.float64),
        tf.linspace(0.0, 1.0, 5),
        tf.linspace([0.0, 5.0], [[1.0], [2.0]], 3, axis=1),
        tf.linspace(0, 10, 4),
        tf.linspace([1.0, 2.0], 3.0, 3, axis=-1),
        tf.linspace(1.0, 2.0, 1),
        tf.linspace(1.0, 2.0, 0),
        tf.meshgrid([1, 2], [3, 4, 5], [6]),
        tf.meshgrid([1.0, 2.0], [3.0], indexing="ij"),
        tf.one_hot([0, 2, -1], 3),
        tf.one_hot([1], 2, "on", "off"),
        tf.one_hot([1, 0], 3, 5, axis=0),
        tf.one_hot(1, 2, dtype=tf.int64),
        tf.sequence_mask([[1, 3], [0, 2]]),
        tf.sequence_mask(i64([1]), 2, tf.float32),
    ]


@program(traced=True)
def test_layout(tf):
    return [
        tf.concat([X, X], -1),
        tf.concat([[1], tf.shape(X)], 0),
        tf.concat([X], 0),
        tf.stack([1, 2.5]),
        tf.stack([tf.constant(1), 2]),
        tf.stack([X, X], 2),
        tf.unstack(X, axis=1),
        tf.split(X, 2, 2),
        tf.split(X, [1, -1], axis=1),
        tf.tile([[1, 2]], [2, 2]),
        tf.repeat(X, 2),
        tf.repeat(X, [2, 0, 1], -2),
        tf.repeat("a", 3),
        tf.repeat([[1, 2]], [2], axis=1),
        tf.pad([[1]], [[1, 0], [0, 1]], constant_values=7),
        tf.pad(["a"], [[1, 0]]),
        tf.pad([1, 2, 3], [[2, 1]], "reflect"),
        tf.reverse(X, [1]),
        tf.reverse_sequence(X, [2, 3], 1, 0),
        tf.roll(X, 1, -1),
        tf.space_to_batch(X, [2], [[1, 0]]),
        tf.batch_to_space(normal(4, 1, 1, 1), 2, [[0, 0]] * 2),
        tf.required_space_to_batch_paddings([5, 4], [3, 2], [[1, 1], [0, 0]]),
    ]


@program(traced=True)
def test_indexing(tf):
    updates = [[0], [0]], [1, 5]
    return [
        tf.slice(X, [0, 1, 0], [1, -1, 2]),
        tf.strided_slice(X, [0, 2], [1, 0], [1, -1]),
        tf.gather(X, [1, 1]),
        tf.gather(X, 2, axis=-1),
        tf.gather(X, [[2], [0]], batch_dims=1),
        tf.gather_nd(X, [[1, 2]]),
        tf.gather_nd(X, i64([[[2, 1], [0, 0]], [[1, 3], [1, 1]]]), batch_dims=1),
        tf.gather_nd(X, np.ones((2, 3, 1), np.int32), 2),
        tf.boolean_mask(X, X > 0),
        tf.boolean_mask(X, [True, False, True], axis=1),
        tf.boolean_mask(X, X[0] > 0, 1),
        tf.where([True, False]),
        tf.where([True, False], 1, [2, 3]),
        tf.where(X > 0, X, 0.0),
        tf.scatter_nd(*updates, [2]),
        tf.tensor_scatter_nd_update([3, 4], [[1]], [9]),
        [
            getattr(tf, f"tensor_scatter_nd_{how}")([3, 4], *updates)
            for how in ("add", "sub", "min", "max")
        ],
        tf.unique([3, 1, 3]).idx,
        tf.unique_with_counts(["a", "a"]).count,
        tf.unravel_index(5, [2, 3]),
        tf.dynamic_partition([1, 2, 3], [1, 0, 1], 2),
        tf.dynamic_stitch([[1], [0]], [[5], [6]]),
    ]


@program
def test_unknown_dimensions(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, 3, None]), tf.TensorSpec([], tf.int32)])
    def run(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = [
                tf.repeat(x, n, axis=1),
                tf.gather(x, [2, 0], axis=1),
                tf.boolean_mask(x, x[:, :, 0] > 0),
                tf.concat([x, x[:, :1]], 1),
                tf.tile(x, [1, 2, 1]),
                tf.pad(x, [[0, 0], [1, 1], [0, 0]]),
                tf.transpose(x),
                x[:, n],
                tf.slice(x, [0, n, 0], [1, 1, 2]),
                tf.eye(n),
                tf.linspace(0.0, 1.0, n),
                tf.gather_nd(x, tf.ones([tf.shape(x)[0], 1], tf.int32), batch_dims=1),
            ]
            loss = tf.add_n([tf.reduce_sum(result**2) for result in results])
        return results, tf.convert_to_tensor(tape.gradient(loss, x))

    return run(X, 2)


@program
def test_static_shapes(tf):
    pairs = [([None, 1], [3, None]), ([None], [1]), ([2, 1], [5])]
    return [tf.broadcast_static_shape(*map(tf.TensorShape, pair)).as_list() for pair in pairs]


@program
def test_errors(tf):
    return [
        _error(action)
        for action in [
            lambda: tf.reshape(X, -1),
            lambda: tf.reshape(X, [5]),
            lambda: tf.stack([X, X], 4),
            lambda: tf.unstack(X, axis=3),
            lambda: tf.split(X, tf.constant(2)),
            lambda: tf.pad(X, [[0, 0]] * 3, "wrap"),
            lambda: tf.where([True], 1),
            lambda: tf.boolean_mask(X, [True] * 3),
            lambda: tf.one_hot([0], 2, 1, 0.5),
            lambda: tf.repeat(X, [1, 2], axis=1),
            lambda: tf.zeros([-1]),
            lambda: tf.linspace(0.0, 1.0, -1),
            lambda: tf.eye(1.5),
            lambda: tf.gather_nd(X, [[0]], batch_dims=2),
        ]
    ]


def test_stop_gradient_holds_under_jax():
    fn, params = jtf.to_jax(jtf.function(lambda x: x * jtf.stop_gradient(x)))
    assert jax.grad(lambda x: fn(params, x)[0])(f32(3)) == 3


def test_prevent_gradient_holds_under_jax():
    fn, params = jtf.to_jax(
        jtf.function(lambda x: jtf.raw_ops.PreventGradient(input=x, message="why"))
    )
    with pytest.raises(LookupError, match="why"):
        jax.grad(lambda x: fn(params, x)[0])(f32(3))


@pytest.mark.parametrize("op", ["SpaceToDepth", "DepthToSpace"])
def test_depth_layouts_agree(op):
    """TensorFlow has only NHWC on a CPU, and the other layouts are defined by it."""

    def vectorized(x):
        return np.moveaxis(x.reshape(*x.shape[:3], -1, 4), 3, 1)

    x, move = normal(1, 2, 4, 16), getattr(jtf.raw_ops, op)
    expected = move(input=x, block_size=2).numpy()
    for layout, change in ("NCHW", lambda x: np.moveaxis(x, 3, 1)), ("NCHW_VECT_C", vectorized):
        np.testing.assert_array_equal(
            move(input=change(x), block_size=2, data_format=layout), change(expected)
        )


def test_parallel_concat():
    joined = jtf.raw_ops.ParallelConcat(values=[i32([[1, 2]]), i32([[3, 4]])], shape=[2, 2])
    np.testing.assert_array_equal(joined, [[1, 2], [3, 4]])
