"""Models exported by Keras 3."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from scripts.architectures.cases import (
    WORDS,
    Case,
    Feed,
    architecture,
    disturb,
    floats,
    saved_model,
    texts,
    tokens,
)


def exported(folder: Path, inputs: Any, outputs: Any, feed: Feed) -> Case:
    model = keras.Model(inputs, outputs)
    disturb(model.weights)
    model.export(folder / "model", verbose=False)
    return saved_model(feed)


@architecture
def keras3_efficientnet(folder: Path) -> Case:
    image = keras.Input((11, 13, 3), dtype="uint8", name="image")
    x = layers.Rescaling(1 / 255)(layers.Resizing(12, 12)(ops.cast(image, "float32")))
    x = layers.Normalization(mean=[0.4, 0.5, 0.6], variance=[0.1, 0.2, 0.3])(x)
    x = layers.Conv2D(4, 3, 2, use_bias=False)(layers.ZeroPadding2D(((0, 1), (0, 1)))(x))
    stem = layers.ReLU(6)(layers.BatchNormalization()(x))
    x = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, activation="swish")(stem)
    gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
    x = layers.Conv2D(4, 1)(x * layers.Conv2D(8, 1, activation="hard_sigmoid")(gate))
    x = layers.SeparableConv2D(4, 3, dilation_rate=2, padding="same")(x + stem)
    x = layers.Flatten()(layers.AveragePooling2D(3, 2, "same")(x))
    y = layers.Dense(5, "softmax")(layers.Dropout(0.5)(x))
    pixels = lambda n: {"image": np.random.randint(0, 256, (n, 11, 13, 3), np.uint8)}  # noqa: E731
    return exported(folder, image, y, pixels)


@architecture
def keras3_unet(folder: Path) -> Case:
    image = keras.Input((None, None, 2), name="image")
    skip = layers.GroupNormalization(2)(layers.Conv2D(4, 3, padding="same")(image))
    x = layers.Conv2D(4, 3, padding="same", groups=2)(layers.MaxPooling2D()(skip))
    x = layers.PReLU("ones", shared_axes=[1, 2])(x)
    ups = [
        layers.Conv2DTranspose(2, 3, 2, "same", activation="mish")(x),
        layers.UpSampling2D()(x),
        layers.UpSampling2D(interpolation="bilinear")(x),
    ]
    y = layers.Conv2D(3, 1)(layers.Cropping2D(1)(layers.concatenate([*ups, skip])))
    outputs = [y, ops.argmax(y, -1)]
    return exported(folder, image, outputs, lambda n: {"image": floats(n, 4 + 2 * n, 8, 2)})


@architecture
def keras3_vision_transformer(folder: Path) -> Case:
    image = keras.Input((8, 8, 1), name="image")
    x = layers.Dense(8)(layers.Reshape((4, 16))(ops.image.extract_patches(image, 4)))
    normal = layers.LayerNormalization()(ops.roll(x, 1, 1))
    x = x + layers.MultiHeadAttention(2, 4)(normal, normal)
    x = x + layers.EinsumDense("abc,cd->abd", (4, 8), "gelu", bias_axes="d")(x)
    y = layers.UnitNormalization()(x[:, 0])
    return exported(folder, image, [y, *ops.top_k(y, 2)], lambda n: {"image": floats(n, 8, 8, 1)})


@architecture
def keras3_causal_transformer(folder: Path) -> Case:
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.RMSNormalization()(layers.Embedding(12, 8, mask_zero=True)(ids))
    x = layers.add([x, layers.GroupQueryAttention(4, 2, 1)(x, x, use_causal_mask=True)])
    y = ops.log_softmax(layers.Dense(12)(x))
    return exported(folder, ids, y, lambda n: {"ids": tokens(n, 3 + n)})


@architecture
def keras3_masked_rnns(folder: Path) -> Case:
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Embedding(12, 4, mask_zero=True)(ids)
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    outputs = [layers.GRU(3)(x), layers.GlobalAveragePooling1D()(x)]
    return exported(folder, ids, outputs, lambda n: {"ids": tokens(n, 3 + n)})


@architecture
def keras3_video(folder: Path) -> Case:
    clip = keras.Input((3, 6, 6, 1), name="clip")
    x = layers.MaxPooling3D((1, 2, 2))(layers.Conv3D(2, 3, padding="same", activation="elu")(clip))
    x = layers.ConvLSTM2D(2, 2, padding="same", return_sequences=True)(x)
    y = layers.SimpleRNN(2, go_backwards=True)(layers.TimeDistributed(layers.Flatten())(x))
    return exported(folder, clip, y, lambda n: {"clip": floats(n, 3, 6, 6, 1)})


@architecture
def keras3_mel_audio(folder: Path) -> Case:
    wave = keras.Input((200,), name="wave")
    x = layers.MelSpectrogram(64, 32, sampling_rate=8000, num_mel_bins=6)(wave)
    x = layers.Conv1D(4, 2, padding="causal", dilation_rate=2)(layers.Permute((2, 1))(x))
    y = layers.GlobalMaxPooling1D()(layers.Attention()([x / 50, x / 50]))
    return exported(folder, wave, y, lambda n: {"wave": floats(n, 200)})


@architecture
def keras3_text_classifier(folder: Path) -> Case:
    text = keras.Input((1,), dtype="string", name="text")
    ids = layers.TextVectorization(vocabulary=WORDS, output_sequence_length=5)(text)
    x = layers.GlobalMaxPooling1D()(layers.Conv1D(3, 2)(layers.Embedding(12, 4)(ids)))
    pairs = layers.TextVectorization(20, ngrams=2, output_mode="tf_idf")
    pairs.adapt(tf.constant(texts(6, most_words=4)))
    y = layers.Dense(1, "sigmoid")(layers.concatenate([x, pairs(ops.squeeze(text, 1))]))
    return exported(folder, text, y, lambda n: {"text": texts(n, 1, most_words=7)})


@architecture
def keras3_tabular(folder: Path) -> Case:
    kinds = {"word": "string", "code": "int64", "size": "float32"}
    inputs = {name: keras.Input((1,), dtype=dtype, name=name) for name, dtype in kinds.items()}
    word, code, size = inputs.values()
    features = [
        layers.StringLookup(vocabulary=WORDS, num_oov_indices=2, output_mode="one_hot")(word),
        layers.IntegerLookup(vocabulary=[3, 1, 4], output_mode="multi_hot")(code),
        layers.CategoryEncoding(5, "count")(layers.Hashing(5, salt=7)(word)),
        layers.HashedCrossing(6, output_mode="one_hot")((word, code)),
        layers.Discretization([-1.0, 0.0, 1.0], output_mode="one_hot")(size),
    ]
    y = layers.Dense(2)(layers.concatenate([ops.cast(x, "float32") for x in features]))

    def feed(n: int) -> dict[str, Any]:
        return {"word": texts(n, 1), "code": np.random.randint(0, 6, (n, 1)), "size": floats(n, 1)}

    return exported(folder, inputs, y, feed)
