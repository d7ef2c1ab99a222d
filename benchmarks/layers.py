"""Times single layers and their gradients, as a `function` in jtf and in TensorFlow.

python -m benchmarks.layers [PATTERN]
"""

import importlib
import re
import sys

import numpy as np

from benchmarks.engines import milliseconds

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def ids(limit, *shape):
    return rng.integers(limit, size=shape, dtype=np.int32)


def convolution(x, w, stride=1, **options):
    return (
        lambda tf, x, w: tf.nn.convolution(x, w, stride, "SAME", **options),
        normal(*x),
        normal(*w),
    )


def depthwise(size, stride=1, **options):
    def layer(tf, x, w):
        return tf.nn.depthwise_conv2d(x, w, [1, stride, stride, 1], "SAME", **options)

    return layer, IMAGES, normal(size, size, 64, 1)


def resize(method, size):
    return lambda tf, x: tf.image.resize(x, [size, size], method), IMAGES


IMAGES, ROWS, SIGNALS = normal(8, 56, 56, 64), normal(100_000, 32), normal(16, 16_000)
LAYERS = {
    "conv1d": convolution((16, 1000, 64), (5, 64, 128)),
    "conv1d dilated": convolution((16, 1000, 64), (3, 64, 64), dilations=4),
    "conv1d raw audio": convolution((16, 16_000, 1), (64, 1, 32), 4),
    "conv2d 5x5": convolution((8, 56, 56, 24), (5, 5, 24, 48)),
    "conv2d strided": convolution((8, 56, 56, 64), (3, 3, 64, 128), 2),
    "conv2d dilated": convolution((8, 32, 32, 96), (3, 3, 96, 96), dilations=2),
    "conv2d narrow": convolution((8, 128, 128, 8), (3, 3, 8, 8)),
    "conv2d stem": convolution((8, 128, 128, 3), (7, 7, 3, 32), 2),
    "conv2d patches": convolution((8, 224, 224, 3), (16, 16, 3, 192), 16),
    "conv2d grouped": convolution((8, 28, 28, 128), (3, 3, 8, 128)),
    "conv3d": convolution((2, 16, 32, 32, 16), (3, 3, 3, 16, 32)),
    "depthwise 7x7": depthwise(7),
    "depthwise strided": depthwise(3, 2),
    "transposed": (
        lambda tf, x, w: tf.nn.conv2d_transpose(x, w, [8, 112, 112, 32], 2),
        IMAGES,
        normal(4, 4, 32, 64),
    ),
    "max pool": (lambda tf, x: tf.nn.max_pool2d(x, 3, 2, "SAME"), IMAGES),
    "max pool wide": (lambda tf, x: tf.nn.max_pool2d(x, 9, 1, "SAME"), IMAGES[:2]),
    "average pool": (lambda tf, x: tf.nn.avg_pool2d(x, 3, 1, "SAME"), IMAGES),
    "average pool wide": (lambda tf, x: tf.nn.avg_pool2d(x, 7, 7, "VALID"), IMAGES),
    "resize bilinear": resize("bilinear", 112),
    "resize nearest": resize("nearest", 112),
    "resize bicubic": resize("bicubic", 80),
    "depth to space": (lambda tf, x: tf.nn.depth_to_space(x, 2), IMAGES),
    "channels first": (lambda tf, x: tf.transpose(x, [0, 3, 1, 2]), IMAGES),
    "batch norm": (
        lambda tf, x, s: tf.raw_ops.FusedBatchNormV3(x=x, scale=s, offset=s, mean=[], variance=[])[
            0
        ],
        IMAGES,
        normal(64),
    ),
    "local response": (lambda tf, x: tf.nn.local_response_normalization(x, 2), IMAGES),
    "softmax": (lambda tf, x: tf.nn.softmax(x), normal(256, 10_000)),
    "attention": (
        lambda tf, q: tf.nn.softmax(tf.matmul(q, q, transpose_b=True) / 8) @ q,
        normal(4, 8, 256, 64),
    ),
    "one-row product": (lambda tf, x, w: x @ w, normal(1, 1024), normal(1024, 4096)),
    "transposed product": (
        lambda tf, x, w: tf.matmul(x, w, transpose_b=True),
        normal(4, 512),
        normal(20_000, 512),
    ),
    "gather": (lambda tf, x, i: tf.gather(x, i), ROWS, ids(100_000, 512, 50)),
    "gather_nd": (lambda tf, x, i: tf.gather_nd(x, i), IMAGES, ids(8, 20_000, 3)),
    "segment sum": (
        lambda tf, x, i: tf.math.unsorted_segment_sum(x, i, 5000),
        ROWS,
        ids(5000, 100_000),
    ),
    "segment max": (
        lambda tf, x, i: tf.math.unsorted_segment_max(x, i, 5000),
        ROWS,
        ids(5000, 100_000),
    ),
    "top_k": (lambda tf, x: tf.math.top_k(x, 10).values, normal(64, 30_000)),
    "sort": (lambda tf, x: tf.sort(x), normal(64, 2000)),
    "argmax": (lambda tf, x: tf.argmax(x, 1), normal(256, 10_000)),
    "cumsum": (lambda tf, x: tf.cumsum(x, 1), normal(256, 4000)),
    "stft": (lambda tf, x: tf.abs(tf.signal.stft(x, 400, 160)), SIGNALS),
    "fft2d": (lambda tf, x: tf.abs(tf.signal.rfft2d(x)), normal(8, 256, 256)),
}


def layer_milliseconds(tf, layer, arrays, with_gradient):
    def gradients(*inputs):
        floats = [x for x in inputs if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(floats)
            y = layer(tf, *inputs)
        return [tf.convert_to_tensor(each) for each in tape.gradient(y, floats, y)]

    function = tf.function(
        gradients if with_gradient else lambda *x: layer(tf, *x), autograph=False
    )
    inputs = [tf.constant(array) for array in arrays]
    function(*inputs)
    return milliseconds(lambda inputs: function(*inputs), inputs, seconds=0.1)


def main(pattern=""):
    engines = [importlib.import_module(name) for name in ("jtf", "tensorflow")]
    print(f"{'ms':20}{'jtf':>8}{'TensorFlow':>11}{'with the gradient':>28}")
    for name, (layer, *arrays) in LAYERS.items():
        if re.search(pattern, name):
            line = f"{name:20}"
            for with_gradient in [False] if name == "argmax" else [False, True]:
                ours, theirs = (
                    layer_milliseconds(e, layer, arrays, with_gradient) for e in engines
                )
                line += f"{ours:8.2f}{theirs:11.2f}{theirs / ours:7.2f}x"
            print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
