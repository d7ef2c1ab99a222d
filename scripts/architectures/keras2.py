"""Models saved by Keras 2."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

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


def saved(folder: Path, inputs: Any, outputs: Any, feed: Feed) -> Case:
    model = keras.Model(inputs, outputs)
    disturb(model.weights)
    model.save(folder / "model")
    return saved_model(feed)


@architecture
def keras2_resnet(folder: Path) -> Case:
    image = keras.Input((10, 10, 3), name="image")
    x = layers.CenterCrop(8, 8)(keras.applications.resnet.preprocess_input(image)) / 100
    x = layers.LeakyReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(x)))
    x = layers.MaxPooling2D(3, 2, "same")(x)
    x = x + layers.DepthwiseConv2D(3, dilation_rate=2, padding="same")(x)
    x = layers.LocallyConnected2D(2, 3, implementation=3)(tf.nn.local_response_normalization(x))
    y = layers.Dense(3, "softmax")(
        layers.Flatten()(tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 2]), 2))
    )
    return saved(folder, image, y, lambda n: {"image": floats(n, 10, 10, 3) * 50 + 120})


@architecture
def keras2_attention_seq2seq(folder: Path) -> Case:
    source, target = (keras.Input((None,), dtype="int32", name=n) for n in ("source", "target"))
    embed = layers.Embedding(12, 4, mask_zero=True)
    memory, *state = layers.LSTM(4, return_sequences=True, return_state=True)(embed(source))
    x = layers.GRU(4, return_sequences=True)(embed(target), initial_state=state[0])
    y = layers.Dense(12)(layers.AdditiveAttention()([x, memory]))
    return saved(
        folder, [source, target], y, lambda n: {"source": tokens(n, 5), "target": tokens(n, 3)}
    )


@architecture
def keras2_ragged_text(folder: Path) -> Case:
    text = keras.Input((), dtype="string", name="text")
    x = layers.Embedding(12, 4)(layers.TextVectorization(vocabulary=WORDS, ragged=True)(text))
    x = layers.concatenate([tf.reduce_mean(x, 1), layers.SimpleRNN(3)(x)])
    label = layers.StringLookup(vocabulary=WORDS, invert=True)(tf.argmax(x, 1))
    return saved(folder, text, [x, label], lambda n: {"text": texts(n, most_words=5)})


@architecture
def keras2_feature_columns(folder: Path) -> Case:
    columns = tf.feature_column
    word = columns.categorical_column_with_vocabulary_list("word", WORDS, num_oov_buckets=2)
    size = columns.bucketized_column(columns.numeric_column("size"), [-1, 0, 1])
    code = columns.categorical_column_with_identity("code", 4, default_value=0)
    features = [
        size,
        columns.indicator_column(columns.crossed_column([word, size], 7)),
        columns.embedding_column(columns.categorical_column_with_hash_bucket("word", 9), 3),
        columns.embedding_column(columns.weighted_categorical_column(code, "size"), 2, "sqrtn"),
    ]
    kinds = {"word": "string", "code": "int64", "size": "float32"}
    inputs = {name: keras.Input((2,), dtype=dtype, name=name) for name, dtype in kinds.items()}
    inputs |= {name: keras.Input((1,), dtype=kinds[name], name=name) for name in ("code", "size")}

    def feed(n: int) -> dict[str, Any]:
        return {"word": texts(n, 2), "code": np.random.randint(-1, 6, (n, 1)), "size": floats(n, 1)}

    return saved(folder, inputs, layers.Dense(2)(layers.DenseFeatures(features)(inputs)), feed)


@architecture
def keras2_ctc_reader(folder: Path) -> Case:
    frames = keras.Input((6, 3), name="frames")
    x = layers.SeparableConv1D(4, 3, padding="same")(frames)
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True, reset_after=False))(x)

    def decode(odds: Any) -> Any:
        lengths = tf.fill(tf.shape(odds)[:1], 6)
        ways = [keras.backend.ctc_decode(odds, lengths, greedy, 4) for greedy in (True, False)]
        return [part for paths, scores in ways for part in (paths[0], scores)]

    outputs = layers.Lambda(decode)(layers.Dense(5, "softmax")(x * 8))
    return saved(folder, frames, outputs, lambda n: {"frames": floats(n, 6, 3)})
