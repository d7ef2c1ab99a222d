"""Times one SGD step of several small networks, as a `function` in jtf and in TensorFlow.

python -m benchmarks.training [NAME ...]
"""

import importlib
import itertools
import sys

import numpy as np

from benchmarks.engines import milliseconds
from benchmarks.layers import normal, rng


def weights(tf, *shapes):
    return [tf.Variable(normal(*shape) / float(np.prod(shape[:-1])) ** 0.5) for shape in shapes]


def perceptron(tf):
    layers = weights(tf, (784, 512), (512, 512), (512, 10))

    def logits(x):
        for w in layers[:-1]:
            x = tf.nn.dropout(tf.nn.relu(x @ w), 0.1)
        return x @ layers[-1]

    return logits, layers, normal(256, 784)


def convolutional(tf, size=32, widths=(3, 32, 64, 128), rows=64, norm=lambda x: x):
    filters = weights(tf, *((3, 3, a, b) for a, b in itertools.pairwise(widths)))
    (last,) = weights(tf, (widths[-1], 10))

    def logits(x):
        for w in filters:
            x = tf.nn.max_pool2d(tf.nn.relu(norm(tf.nn.conv2d(x, w, 1, "SAME"))), 2, 2, "VALID")
        return tf.reduce_mean(x, [1, 2]) @ last

    return logits, [*filters, last], normal(rows, size, size, widths[0])


def narrow(tf):
    return convolutional(tf, 24, (1, 16, 24), rows=200)


def batch_norm(tf):
    def norm(x):
        return tf.nn.batch_normalization(x, *tf.nn.moments(x, [0, 1, 2]), None, None, 1e-3)

    return convolutional(tf, norm=norm)


def attention(tf):
    every = weights(tf, (5000, 64), *[(64, 64)] * 3, (64, 256), (256, 64), (64, 10))
    table, query, key, value, up, down, last = every

    def logits(ids):
        x = tf.gather(table, ids)
        x += tf.nn.softmax(tf.matmul(x @ query, x @ key, transpose_b=True) / 8) @ (x @ value)
        return tf.reduce_mean(x + tf.nn.gelu(x @ up) @ down, 1) @ last

    return logits, every, rng.integers(5000, size=(64, 96))


NETWORKS = {
    each.__name__: each for each in (perceptron, convolutional, narrow, batch_norm, attention)
}


def step_milliseconds(tf, network):
    logits, variables, x = network(tf)
    x, labels = tf.constant(x), tf.constant(rng.integers(10, size=len(x)))

    @tf.function
    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits(x)))
        for variable, gradient in zip(variables, tape.gradient(loss, variables)):
            variable.assign_sub(0.01 * tf.convert_to_tensor(gradient))
        return loss

    step(x, labels)
    return milliseconds(lambda batch: step(*batch).numpy(), (x, labels))


def main():
    engines = [importlib.import_module(name) for name in ("jtf", "tensorflow")]
    print(f"{'ms':16}{'jtf':>9}{'TensorFlow':>12}")
    for name in sys.argv[1:] or NETWORKS:
        ours, theirs = (step_milliseconds(tf, NETWORKS[name]) for tf in engines)
        print(f"{name:16}{ours:9.2f}{theirs:12.2f}{theirs / ours:8.2f}x")


if __name__ == "__main__":
    main()
