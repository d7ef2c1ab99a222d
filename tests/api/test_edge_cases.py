"""Arguments that a thin wrapper easily gets wrong: wide dtypes, NumPy scalars, ragged tensors."""

import numpy as np
import pytest

import jtf
from tests.harness import program

X = np.cos(np.arange(12)).reshape(3, 4)


@program
def test_numpy_arguments(tf):
    return [
        tf.linalg.pinv(X),
        tf.linalg.lu_matrix_inverse(X[:, :3], [0, 1, 2]),
        tf.add_n(X),
        tf.nn.conv2d(X.reshape(1, 2, 2, 3), np.ones((1, 1, 3, 1), np.float32), 1, "SAME"),
        tf.signal.fft(X.astype(complex)),
        tf.zeros([2**32 + 1, 0]).shape,
        tf.image.central_crop(np.ones((10, 10, 1)), np.float32(0.8)).shape,
        tf.random.Generator.from_seed(np.int64(1)).normal([2]),
    ]


@program
def test_results_do_not_follow_a_variable(tf):
    variable = tf.Variable(1.0)
    results = [tf.math.real(variable), tf.math.conj(variable), tf.get_static_value(variable)]
    variable.assign(2.0)
    return results


@program
def test_ragged_arguments(tf):
    rows = tf.ragged.constant([[1.0, -2.0], [], [3.0]])
    tf.debugging.assert_equal(rows, rows)
    activations = [getattr(tf.nn, name)(rows) for name in ("gelu", "leaky_relu", "silu")]
    loss = tf.nn.sigmoid_cross_entropy_with_logits(labels=rows, logits=rows)
    return [activations, loss, tf.nn.dropout(rows, 0.0)]


@program
def test_tensor_protos(tf):
    filled = tf.make_ndarray(tf.make_tensor_proto([1, 2], shape=[3]))
    single = tf.make_tensor_proto(1.5)
    return [filled, list(single.float_val), tf.make_ndarray(single)]


@program(raises=True)
def test_an_operator_does_not_narrow_an_array(tf):
    return tf.linalg.LinearOperatorIdentity(3).matmul(X)


@program(raises=True)
def test_an_eager_py_function_keeps_to_its_dtype(tf):
    return tf.py_function(lambda x: x, [tf.constant(1)], tf.float32)


@program
def test_moving_averages(tf):
    variable = tf.Variable([1.0, 2.0], name="w")
    averages = tf.train.ExponentialMovingAverage(0.9, num_updates=30)
    averages.apply([variable])
    variable.assign([5.0, 0.0])

    @tf.function
    def follow():
        averages.apply([variable])

    follow()
    return [averages.average(variable), averages.average_name(variable)]


def _table():
    return jtf.lookup.StaticHashTable(jtf.lookup.KeyValueTensorInitializer(["a"], [1]), -1)


def test_a_table_takes_plain_keys():
    assert _table().lookup(["a", "b"]).numpy().tolist() == [1, -1]


MISTAKES = {
    "not bool": lambda: jtf.range(True),
    "not int16": lambda: jtf.ragged.range(np.int16([2])),
    "at least one tensor": lambda: jtf.stack([], axis=1),
    "has no axis -1": lambda: jtf.sort(1),
    "has no axis 5": lambda: jtf.signal.frame(X, 2, 1, axis=5),
    "has no axis 0": lambda: jtf.nn.compute_average_loss(1.0),
    "`axis` = 5": lambda: jtf.tensordot(X, X, [[5], [0]]),
    "axis 3 is not": lambda: jtf.nn.softmax_cross_entropy_with_logits(X, X, axis=3),
    "frame_step must": lambda: jtf.signal.stft(X, 2, 0),
    "select_range": lambda: jtf.linalg.eigh_tridiagonal([1.0, 2.0], [1.0], select="i"),
    "floating point or complex": lambda: jtf.linalg.expm([[1]]),
    "SparseTensor": lambda: jtf.sparse.reduce_sum(X),
    "one or more": lambda: jtf.sparse.concat(0, []),
    "Expected an initializer": lambda: jtf.lookup.StaticHashTable({"a": 1}, -1),
    "Dtype of `keys`": lambda: _table().lookup([1.5]),
    "dict by key": lambda: jtf.io.parse_example([b""], [jtf.io.VarLenFeature(jtf.int64)]),
    "branch 0": lambda: jtf.case([(True, 1)]),
    "rank 1 or more": lambda: jtf.vectorized_map(jtf.abs, 1.0),
    "sequence of sizes": lambda: jtf.debugging.assert_shapes([(X, 3)]),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_names_its_cause(cause):
    with pytest.raises((TypeError, ValueError, jtf.errors.InvalidArgumentError), match=cause):
        MISTAKES[cause]()


@program
def test_slices_of_an_unknown_shape(tf):
    return [
        tf.TensorShape(None)[key].rank for key in (slice(2), slice(1, 4), slice(-1), slice(1, None))
    ]


def test_gelu_has_tensorflows_constants_in_float64():
    x = jtf.constant(np.array([1.3, -2.1]))
    recorded = (
        [1.1741593650821927, -0.037515286501529965],
        [1.1739290117001977, -0.0373309958767216],
    )
    for approximate, want in zip((False, True), recorded):
        np.testing.assert_allclose(jtf.nn.gelu(x, approximate), want, rtol=1e-13)
