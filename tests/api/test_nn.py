import numpy as np
import pytest

import jtf
from tests.harness import f32, i32, i64, normal, program

LINE, IMAGE, VOLUME = normal(2, 7, 3), normal(2, 7, 6, 3), normal(1, 4, 5, 4, 3)
W1, W2, W3 = normal(3, 3, 3), normal(3, 2, 3, 3), normal(2, 2, 2, 3, 3)
ONES = [1, 1, 1, 1]


@program(traced=True)
def test_activations(tf):
    x, nn = tf.constant(LINE), tf.nn
    plain = [nn.relu, nn.relu6, nn.elu, nn.selu, nn.crelu, nn.gelu, nn.silu, nn.softmax, nn.l2_loss]
    return [
        [function(x) for function in plain],
        [nn.gelu(x, True), nn.swish(x, 0.5), nn.leaky_relu([-2, 3], 0.1), nn.bias_add(x, x[0, 0])],
        [nn.softmax(x, 0), nn.log_softmax(x, -2), nn.bias_add(x, x[0, :, 0], "NCW")],
        nn.depth_to_space(nn.space_to_depth(IMAGE[:, :6], 2), 2),
    ]


@program
def test_dropout(tf):
    tf.random.set_seed(5)
    return [
        tf.nn.dropout(LINE, 0.0),
        tf.nn.dropout(LINE, 0.3),
        tf.nn.dropout(LINE, tf.constant(0.5), noise_shape=[None, 1, 3], seed=2),
        tf.nn.experimental.stateless_dropout(LINE, 0.4, [1, 2]),
    ]


@program(traced=True)
def test_convolutions(tf):
    nn, image = tf.nn, tf.constant(IMAGE)
    return [
        nn.conv1d(LINE, W1, 2, "SAME"),
        nn.conv1d(image, W1, 1, "VALID", dilations=2),
        nn.conv2d(image, W2, [2, 1], [[0, 0], [1, 2], [0, 1], [0, 0]]),
        nn.conv2d(tf.constant(VOLUME), W2, 1, "VALID"),
        nn.conv3d(tf.constant(VOLUME), W3, [1, 1, 2, 1, 1], "SAME"),
        nn.convolution(LINE, W1, padding="SAME", dilations=[3]),
        nn.atrous_conv2d(image, W2, 2, "SAME"),
        nn.conv1d_transpose(LINE, W1, [2, 14, 3], 2),
        nn.conv2d_transpose(image, W2, [2, 13, 12, 3], 2),
        nn.conv_transpose(VOLUME, W3, [1, 5, 6, 5, 3], 1, "VALID"),
        nn.atrous_conv2d_transpose(image, W2, [2, 7, 6, 3], 2, "SAME"),
        nn.depthwise_conv2d(image, W2, ONES, "SAME", dilations=[2, 3]),
        nn.separable_conv2d(image, W2, normal(1, 1, 9, 2), [1, 2, 2, 1], "VALID"),
        nn.depthwise_conv2d_backprop_input(IMAGE.shape, W2[..., :1], image, ONES, "SAME"),
        nn.depthwise_conv2d_backprop_filter(image, [2, 2, 3, 1], image, ONES, "SAME"),
        nn.erosion2d(image, W2[..., 0], ONES, "SAME", "NHWC", [1, 2, 1, 1]),
        nn.with_space_to_batch(
            image, [2, 3], "SAME", lambda x, _, padding: nn.conv2d(x, W2, 1, padding), [3, 2]
        ),
    ]


@program(traced=True)
def test_pooling(tf):
    nn = tf.nn
    tf.random.set_seed(1)
    return [
        nn.max_pool(LINE, 2, 2, "SAME"),
        nn.max_pool1d(LINE, 3, 1, [[0, 0], [1, 2], [0, 0]]),
        nn.avg_pool(IMAGE, [3, 2], 2, "SAME"),
        nn.avg_pool3d(VOLUME, 2, 2, "VALID"),
        nn.pool(IMAGE, [2, 2], "MAX", dilations=[2, 3]),
        nn.pool(LINE, [3], "AVG", [2], "SAME"),
        tf.extract_volume_patches(VOLUME, [1, 2, 1, 2, 1], [1, 2, 3, 2, 1], "VALID"),
        nn.max_pool_with_argmax(IMAGE, 2, 2, "VALID"),
        nn.fractional_avg_pool(IMAGE, [1, 1.4, 1.7, 1], seed=4),
    ]


@program(traced=True)
def test_moments(tf):
    nn, x = tf.nn, tf.constant(LINE)
    mean, variance = nn.moments(x, [0, 1])
    return [
        nn.moments(np.float16(LINE), [-1], keepdims=True),
        nn.weighted_moments(x, [1], abs(LINE[:1, :, :1])),
        nn.normalize_moments(*nn.sufficient_statistics(x, [0, 1], shift=0.5)),
        nn.batch_normalization(x, mean, variance, None, W1[0, 0], 1e-3),
        nn.batch_norm_with_global_normalization(x, mean, variance, W1[0, 1], W1[0, 0], 0.1, False),
        nn.lrn(IMAGE, 1, alpha=0.5),
    ]


@program(traced=True)
def test_losses(tf):
    nn, x, labels = tf.nn, tf.constant(LINE.round()), abs(normal(2, 7, 3))
    with tf.GradientTape() as tape:
        tape.watch(x)
        sigmoid = nn.sigmoid_cross_entropy_with_logits(labels, x)
    return [
        [sigmoid, tape.gradient(sigmoid, x)],
        nn.softmax_cross_entropy_with_logits(labels, x, axis=1),
        nn.sparse_softmax_cross_entropy_with_logits(LINE.argmax(2), x),
        nn.weighted_cross_entropy_with_logits(labels, x, 2.5),
        nn.log_poisson_loss(labels, x, compute_full_loss=True),
        nn.compute_average_loss(x[0], labels[0, :, 0]),
        nn.compute_average_loss(x[0, 0], global_batch_size=8),
        nn.scale_regularization_loss(x),
        nn.isotonic_regression(LINE[0], decreasing=False, axis=0),
    ]


@program(traced=True)
def test_ctc(tf):
    nn, logits, lengths = tf.nn, tf.constant(normal(6, 3, 4)), i32([6, 5, 4])
    labels = i32([[1, 1, 3], [2, 0, 0], [3, 2, 0]])
    sparse = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0]], [0, 3, 2, 2], [3, 2])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = nn.ctc_loss(labels, logits, i32([3, 0, 2]), lengths)
    return [
        [loss, tape.gradient(loss, logits)],
        nn.ctc_loss(sparse, tf.transpose(logits, [1, 0, 2]), None, lengths, False, blank_index=1),
        nn.ctc_greedy_decoder(logits, lengths),
        nn.ctc_beam_search_decoder(logits, lengths, 5, 2),
        nn.collapse_repeated(labels, i64([3, 3, 1])),
        nn.ctc_unique_labels(labels),
    ]


@program(traced=True)
def test_embeddings(tf):
    nn, table = tf.nn, tf.constant(normal(5, 3))
    indices = [[0, 0], [0, 2], [2, 0], [2, 1]]
    ids = tf.SparseTensor(indices, i64([4, 1, 1, 3]), [4, 3])
    weights = tf.SparseTensor(indices, f32([2, 0.5, -1, 3]), [4, 3])
    deep = tf.SparseTensor(
        [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 1]], i64([4, -1, 1, 3]), [2, 2, 2]
    )
    deep_weights = tf.SparseTensor(deep.indices, weights.values, deep.dense_shape)
    return [
        nn.embedding_lookup(table, [[4, 0], [1, 1]], max_norm=1.0),
        nn.embedding_lookup([table[:3], table[3:]], [4, 0, 2, 3]),
        nn.embedding_lookup(table, tf.ragged.constant([[1], [], [2, 0]])),
        [
            nn.embedding_lookup_sparse(table, ids, w, how)
            for w in (None, weights)
            for how in (None, "sum", "sqrtn")
        ],
        nn.embedding_lookup_sparse(table, tf.ragged.constant([[1, 4], [2]]), None),
        nn.safe_embedding_lookup_sparse(table, deep, deep_weights),
        nn.safe_embedding_lookup_sparse(table, deep, combiner="sum", default_id=2),
    ]


@program
def test_sampled_losses(tf):
    tf.random.set_seed(3)
    model = tf.constant(normal(8, 3)), tf.constant(normal(8))
    examples = tf.constant(i64([[1, 0], [5, 2]])), tf.constant(normal(2, 3))
    return [
        tf.nn.nce_loss(*model, *examples, 4, 8, num_true=2),
        tf.nn.sampled_softmax_loss(*model, *examples, 4, 8, num_true=2, seed=1),
    ]


@program
def test_unknown_dimensions(tf):
    w = normal(3, 9, 2)

    def model(x):
        y = tf.nn.depthwise_conv2d(x, W2, ONES, "SAME", dilations=[2, 2])
        y = tf.nn.pool(tf.nn.conv1d(y, w, 1, "SAME"), [2, 2], "AVG", dilations=[2, 2])
        return tf.nn.softmax_cross_entropy_with_logits(y, y), tf.nn.moments(y, [0, 1])

    spec = tf.TensorSpec([None, None, None, 3])
    return tf.function(model, input_signature=[spec], autograph=False)(IMAGE)


@pytest.mark.parametrize(
    "call",
    [
        lambda nn: nn.dropout(LINE, 1.0),
        lambda nn: nn.conv2d(IMAGE, W2, [1, 2, 3], "SAME"),
        lambda nn: nn.convolution(IMAGE, W2, strides=2, dilations=2),
        lambda nn: nn.max_pool2d(IMAGE, 0, 1, "SAME"),
        lambda nn: nn.sigmoid_cross_entropy_with_logits(LINE[0], LINE),
        lambda nn: nn.sparse_softmax_cross_entropy_with_logits([0, 1], LINE),
    ],
)
def test_bad_arguments_raise_value_error(call):
    with pytest.raises(ValueError):
        call(jtf.nn)
