from tests.harness import normal, program

X = normal(4, 2)


@program(traced=True)
def test_every_function(tf):
    q, low, high = tf.quantization, [-1.0, -0.5], [0.5, 1.0]
    levels = q.quantize(
        tf.constant(X), low, high, tf.qint8, mode="SCALED", axis=-1, narrow_range=True
    )
    return [
        q.dequantize(*levels, mode="SCALED", axis=-1, narrow_range=True),
        q.quantize_and_dequantize(tf.constant(X), low, high, num_bits=3, axis=-1),
        q.quantize_and_dequantize_v2(X, -1.0, 1.0, num_bits=3, range_given=True),
        q.fake_quant_with_min_max_args(X, num_bits=4),
        q.fake_quant_with_min_max_args_gradient(X, X, -1, 1),
        q.fake_quant_with_min_max_vars(X, -1.0, 0.5),
        list(q.fake_quant_with_min_max_vars_gradient(X, X, -1.0, 0.5)),
        q.fake_quant_with_min_max_vars_per_channel(X, low, high, 3),
        list(q.fake_quant_with_min_max_vars_per_channel_gradient(X, X, low, high)),
    ]
