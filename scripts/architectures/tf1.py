"""Graphs built as TensorFlow 1 built them, with reference variables and Switch and Merge."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from scripts.architectures.cases import (
    WORDS,
    Case,
    Feed,
    architecture,
    floats,
    saved_model,
    texts,
    tokens,
)
from scripts.architectures.cases import v1 as tf


@contextmanager
def old_graph() -> Iterator[Any]:
    tf.disable_control_flow_v2()
    with tf.Session(graph=tf.Graph()) as session, tf.variable_scope("", use_resource=False):
        tf.set_random_seed(0)
        yield session
    tf.enable_control_flow_v2()


def frozen(folder: Path, session: Any, outputs: Any, feed: Feed) -> Case:
    outputs = [tf.identity(y) for y in outputs]
    session.run(tf.global_variables_initializer())
    names = [y.op.name for y in outputs]
    graph = tf.graph_util.convert_variables_to_constants(session, session.graph_def, names)
    (folder / "frozen.pb").write_bytes(graph.SerializeToString())
    return {"kind": "graph_def", "path": "frozen.pb", "outputs": [y.name for y in outputs]}, feed


def trained(folder: Path, session: Any, loss: Any, optimizer: Any, feed: Feed) -> Case:
    """One step, which gives the loss and the variables after it."""
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
    with tf.control_dependencies([step]):
        outputs = [tf.identity(loss), *(v.read_value() for v in tf.global_variables())]
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, str(folder / "model"), write_state=False)
    case = {"kind": "meta_graph", "path": "model.meta", "checkpoint": "model", "stateful": True}
    return {**case, "outputs": [y.name for y in outputs]}, feed


def embedded() -> tuple[Any, Any, Callable[[int], dict[str, Any]]]:
    ids = tf.placeholder(tf.int32, [None, None], "ids")
    x = tf.nn.embedding_lookup(tf.get_variable("embedding", [12, 3]), ids)
    return x, tf.count_nonzero(ids, 1, dtype=tf.int32), lambda n: {"ids:0": tokens(n, 3 + n)}


@architecture
def tf1_dynamic_rnn(folder: Path) -> Case:
    with old_graph() as session:
        x, lengths, feed = embedded()
        cells = tf.nn.rnn_cell
        forward = cells.MultiRNNCell([cells.LSTMCell(3, True, 1.0, num_proj=2), cells.GRUCell(2)])
        found = tf.nn.bidirectional_dynamic_rnn(
            forward, cells.BasicRNNCell(2), x, lengths, dtype=x.dtype
        )
        return frozen(folder, session, tf.nest.flatten(found), feed)


@architecture
def tf1_rnn_training(folder: Path) -> Case:
    with old_graph() as session:
        x, lengths, feed = embedded()
        y, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(3), x, lengths, dtype=x.dtype)
        loss = tf.losses.mean_squared_error(x[:, 1:], y[:, :-1])
        return trained(folder, session, loss, tf.train.MomentumOptimizer(1.0, 0.9), feed)


@architecture
def tf1_cnn_training(folder: Path) -> Case:
    with old_graph() as session:
        x = tf.placeholder(tf.float32, [None, 6, 6, 1], "image")
        labels = tf.placeholder(tf.int64, [None], "labels")
        training = tf.placeholder_with_default(True, [])
        x = tf.layers.conv2d(x, 3, 3, use_bias=False)
        x = tf.nn.relu(tf.layers.batch_normalization(x, training=training))
        x = tf.layers.dropout(tf.layers.max_pooling2d(x, 2, 2), seed=1, training=training)
        loss = tf.losses.sparse_softmax_cross_entropy(
            labels, tf.layers.dense(tf.layers.flatten(x), 4)
        )
        rate = tf.train.exponential_decay(0.1, tf.train.get_or_create_global_step(), 10, 0.5)

        def feed(n: int) -> dict[str, Any]:
            return {"image:0": floats(n, 6, 6, 1), "labels:0": np.random.randint(0, 4, n)}

        return trained(folder, session, loss, tf.train.AdamOptimizer(rate, epsilon=0.01), feed)


@architecture
def tf1_wide_and_deep(folder: Path) -> Case:
    columns = tf.feature_column
    (folder / "words.txt").write_text("\n".join(WORDS), encoding="utf-8")

    def example() -> bytes:
        message = tf.train.Example()
        message.features.feature["words"].bytes_list.value.extend(texts(np.random.randint(1, 4)))
        message.features.feature["size"].float_list.value.extend(floats(1))
        return message.SerializeToString()

    with old_graph() as session:
        words = columns.categorical_column_with_vocabulary_file("words", str(folder / "words.txt"))
        size = columns.numeric_column("size", default_value=0.0)
        wide = [words, columns.crossed_column([words, columns.bucketized_column(size, [0])], 5)]
        deep = [size, columns.embedding_column(words, 3, max_norm=0.5)]
        examples = tf.placeholder(tf.string, [None])
        features = tf.parse_example(examples, columns.make_parse_example_spec(wide + deep))
        with tf.variable_scope("deep", partitioner=tf.fixed_size_partitioner(2)):
            logits = tf.layers.dense(columns.input_layer(features, deep), 3)
        logits += columns.linear_model(features, wide, 3)
        session.run([v.assign(floats(*v.shape)) for v in tf.global_variables()])
        outputs = {"scores": tf.nn.softmax(logits), "classes": tf.as_string(tf.argmax(logits, 1))}
        tf.saved_model.simple_save(
            session, str(folder / "model"), {"examples": examples}, outputs, tf.tables_initializer()
        )
    return saved_model(lambda n: {"examples": np.array([example() for _ in range(n)], object)})
