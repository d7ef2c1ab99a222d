"""Trains the model in jtf/demo with real TensorFlow. Needs the `oracle` extra."""

import shutil

import numpy as np
import tensorflow as tf

from jtf.demo import MODEL
from jtf.demo.drawings import SIZE, draw_digits

EXAMPLES, BATCH, STEPS = 12_000, 64, 900


class DigitReader(tf.Module):
    def __init__(self):
        shapes = {"conv1": (3, 3, 1, 12), "conv2": (3, 3, 12, 24), "dense": (4 * 4 * 24, 10)}
        self.kernels, self.biases = {}, {}
        for name, shape in shapes.items():
            start = tf.random.normal(shape, stddev=np.sqrt(2 / np.prod(shape[:-1])))
            self.kernels[name] = tf.Variable(start, name=f"{name}/kernel")
            self.biases[name] = tf.Variable(tf.zeros(shape[-1]), name=f"{name}/bias")

    @tf.function(input_signature=[tf.TensorSpec([None, SIZE, SIZE], tf.float32, "images")])
    def __call__(self, images):
        x = images[..., None]
        for name in ("conv1", "conv2"):
            x = tf.nn.bias_add(tf.nn.conv2d(x, self.kernels[name], 1, "SAME"), self.biases[name])
            x = tf.nn.max_pool2d(tf.nn.relu(x), 2, 2, "VALID")
        x = tf.reshape(x, [-1, self.kernels["dense"].shape[0]])
        return tf.nn.bias_add(x @ self.kernels["dense"], self.biases["dense"])

    @tf.function(input_signature=[tf.TensorSpec([None, SIZE, SIZE], tf.float32, "images")])
    def serve(self, images):
        logits = self(images)
        return {"digit": tf.argmax(logits, axis=1), "probabilities": tf.nn.softmax(logits)}


def main():
    tf.random.set_seed(0)
    model, optimizer = DigitReader(), tf.keras.optimizers.Adam(3e-3)

    @tf.function
    def step(images, digits):
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(digits, model(images))
            loss = tf.reduce_mean(losses)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))

    images, digits = draw_digits(EXAMPLES, seed=0)
    for rows in np.random.default_rng(0).integers(EXAMPLES, size=(STEPS, BATCH)):
        step(images[rows], digits[rows])
    images, digits = draw_digits(1000, seed=1)
    right = np.sum(model.serve(images)["digit"].numpy() == digits)
    print(f"{right} of {len(digits)} unseen drawings are read correctly")
    shutil.rmtree(MODEL, ignore_errors=True)
    tf.saved_model.save(model, MODEL, signatures=model.serve)


if __name__ == "__main__":
    main()
