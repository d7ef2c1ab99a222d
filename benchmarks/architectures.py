"""Exports networks with random weights: python -m benchmarks.architectures FOLDER

Each gets a SavedModel, and a `small.npz` and a `large.npz` batch for its one signature.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def densenet121():
    return keras.applications.DenseNet121(weights=None, classifier_activation=None), 8


def xception():
    options = {"weights": None, "input_shape": (160, 160, 3), "classifier_activation": None}
    return keras.applications.Xception(**options), 8


def unet():
    x = image = keras.Input((128, 128, 3))
    skips = []
    for width in (16, 32, 64):
        skips.append(layers.Conv2D(width, 3, padding="same", activation="relu")(x))
        x = layers.MaxPool2D()(skips[-1])
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 3, 2, padding="same")(x)
        x = layers.Concatenate()([x, skip])
        x = layers.Conv2D(skip.shape[-1], 3, padding="same", activation="relu")(x)
    return keras.Model(image, layers.Conv2D(2, 1)(x)), 8


def wavenet():
    wave = keras.Input((4000, 1))
    x = layers.Conv1D(48, 1)(wave)
    for layer in range(8):
        signal, gate = (
            layers.Conv1D(48, 2, dilation_rate=2**layer, padding="causal", activation=kind)(x)
            for kind in ("tanh", "sigmoid")
        )
        x = x + layers.Conv1D(48, 1)(signal * gate)
    return keras.Model(wave, layers.GlobalAveragePooling1D()(x)), 16


def vision_transformer():
    image = keras.Input((128, 128, 3))
    x = layers.Reshape((64, 192))(layers.Conv2D(192, 16, 16)(image))
    for _ in range(6):
        normed = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(3, 64)(normed, normed)
        x = x + layers.Dense(192)(layers.Dense(768, "gelu")(layers.LayerNormalization()(x)))
    return keras.Model(image, layers.Dense(100)(x[:, 0])), 16


def gru_tagger():
    features = keras.Input((60, 40))
    x = layers.Bidirectional(layers.GRU(96, return_sequences=True))(features)
    return keras.Model(features, layers.Dense(12, "softmax")(x)), 64


def export(build, folder):
    keras.utils.set_random_seed(1)
    model, large = build()
    archive = keras.export.ExportArchive()
    archive.track(model)
    spec = tf.TensorSpec(model.input_shape, name="x")
    archive.add_endpoint("serve", lambda x: {"y": model(x, training=False)}, [spec])
    archive.write_out(str(folder), verbose=False)
    for size, rows in (("small", 1), ("large", large)):
        batch = np.random.default_rng(rows).normal(size=(rows, *model.input_shape[1:]))
        np.savez(folder / f"{size}.npz", x=batch.astype(np.float32))


if __name__ == "__main__":
    for build in (densenet121, xception, unet, wavenet, vision_transformer, gru_tagger):
        export(build, Path(sys.argv[1], build.__name__))
