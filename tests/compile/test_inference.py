"""Shapes while tracing, with unknown sizes."""

import pytest

import jtf as tf
from tests.harness import program


@program
def test_shapes_agree_with_tensorflow(tf):
    shapes = []

    @tf.function(input_signature=[tf.TensorSpec([None, None, 6]), tf.TensorSpec([], tf.int32)])
    def f(x, n):
        results = [
            x + tf.ones([5, 1]),
            x[:, :3],
            x[:1],
            x[n:],
            x[n],
            tf.concat([x, x], 2),
            tf.reshape(x, [tf.shape(x)[0], -1, 2]),
            tf.reduce_sum(x, n),
            tf.zeros([tf.shape(x)[2], n]),
            tf.range(n),
            tf.squeeze(x),
            tf.as_string(x)[..., 0],
            tf.nn.conv1d(x, tf.ones([3, 6, 4]), 2, "VALID"),
            tf.where(x > 0),
        ]
        shapes.extend(y.shape for y in results)

    f.get_concrete_function()
    # Reducing one unknown axis leaves a rank that TensorFlow does not work out.
    return shapes[:7] + shapes[8:]


@pytest.mark.parametrize("op", ["AddV2", "MatMul"])
def test_a_sure_mismatch_is_found_while_tracing(op):
    function = tf.function(lambda x, y: tf.matmul(x, y) if op == "MatMul" else x + y)
    with pytest.raises(ValueError, match="3"):
        function.get_concrete_function(tf.TensorSpec([2, 3]), tf.TensorSpec([4, 5]))
