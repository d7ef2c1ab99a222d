"""Writes the models in tests/fixtures/tensorflow with real TensorFlow. Needs the `oracle` extra.

Weights are small round numbers, so that tests can work out what each model should give.
"""

import collections
import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "tensorflow"
VOCABULARY = "vocabulary.txt"
EMBEDDING = np.arange(12, dtype=np.float32).reshape(6, 2)

v1 = tf.compat.v1
Extremes = collections.namedtuple("Extremes", ["low", "high"])


def vocabulary_table():
    whole_line, line_number = (
        tf.lookup.TextFileIndex.WHOLE_LINE,
        tf.lookup.TextFileIndex.LINE_NUMBER,
    )
    lines = tf.lookup.TextFileInitializer(VOCABULARY, tf.string, whole_line, tf.int64, line_number)
    return tf.lookup.StaticHashTable(lines, -1)


class Affine(tf.Module):
    def __init__(self):
        self.w = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="w")
        self.b = tf.Variable([0.5, -0.5], name="b")
        self.calls = tf.Variable(0, dtype=tf.int64, trainable=False, name="calls")
        self.extras = {"scales": [tf.Variable(2.0), tf.Variable(3.0)], "pair": (self.w, self.b)}
        self.offset = tf.constant([10.0, 20.0])

    @tf.function
    def __call__(self, x, training=False):
        y = x @ self.w + self.b
        return y * self.extras["scales"][0] if training else y

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def serve(self, x):
        return {"y": self(x), "shifted": self(x) + self.offset}

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64, "step")])
    def count(self, step=1):
        return self.calls.assign_add(step)

    @tf.function
    def extremes(self, pair, *, scale):
        both = tf.stack([pair["a"], pair["b"]]) * scale
        return Extremes(tf.reduce_min(both), tf.reduce_max(both)), None

    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def rounded(self, x):
        @tf.custom_gradient
        def floor(x):
            doubled = x * 2
            return tf.floor(x), lambda grad: grad * doubled

        return floor(x * self.extras["scales"][1])

    @tf.function(
        input_signature=[tf.SparseTensorSpec([None, 3]), tf.RaggedTensorSpec([None, None])]
    )
    def composites(self, sparse, ragged):
        return sparse.with_values(sparse.values * 2), ragged.with_values(ragged.values + 1)


def objects():
    model = Affine()
    for training in (False, True):
        model.__call__.get_concrete_function(tf.TensorSpec([None, 2]), training)
    for dtype in (tf.float32, tf.int32):
        spec = tf.TensorSpec([], dtype)
        model.extremes.get_concrete_function({"a": spec, "b": spec}, scale=2)
    signatures = {"serving_default": model.serve, "count": model.count, "rounded": model.rounded}
    tf.saved_model.save(model, "objects", signatures)


def tables():
    model = tf.Module()
    model.words = vocabulary_table()
    model.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    model.counts.insert(["red", "blue"], [7, 9])
    model.file = tf.saved_model.Asset(VOCABULARY)
    model.look_up = tf.function(
        lambda words: {"ids": model.words.lookup(words), "counts": model.counts.lookup(words)},
        input_signature=[tf.TensorSpec([None], tf.string, "words")],
    )
    model.read = tf.function(lambda: tf.io.read_file(model.file), input_signature=[])
    tf.saved_model.save(model, "tables", {"serving_default": model.look_up, "read": model.read})


def keras():
    tf_keras.utils.set_random_seed(0)
    layers = tf_keras.layers
    hidden = [layers.Dense(3, input_shape=[2]), layers.BatchNormalization(), layers.Dropout(0.5)]
    model = tf_keras.Sequential([*hidden, layers.Dense(1)])
    x = np.float32([[1, 2], [3, 5], [-1, 0]])
    model.compile("adam", "mse")
    model.fit(x, x[:, :1], epochs=2, verbose=0)
    model.save("keras")
    loaded = tf.saved_model.load("keras")
    with tf.GradientTape() as tape:
        y = loaded(x)
    expected = {
        "x": x.tolist(),
        "y": y.numpy().tolist(),
        "variables": [each.name for each in loaded.variables],
        "gradients": [g.numpy().tolist() for g in tape.gradient(y, loaded.trainable_variables)],
    }
    Path("keras.json").write_text(json.dumps(expected) + "\n")


def object_checkpoint():
    model = Affine()
    optimizer = tf_keras.optimizers.legacy.SGD(0.5, momentum=0.5)
    optimizer.apply_gradients([(tf.ones(2), model.b)])
    notes = tf.Variable([b"a\0b", b""])
    tf.train.Checkpoint(model=model, optimizer=optimizer, notes=notes).save(
        "object_checkpoint/ckpt"
    )


def lookup_graph():
    """`words` to `ids` through a table, and then to `vectors` in a partitioned variable."""
    words = v1.placeholder(tf.string, [None], "words")
    ids = tf.identity(vocabulary_table().lookup(words), "ids")

    def initial(shape, dtype, partition_info):
        return EMBEDDING[partition_info.var_offset[0] :][: shape[0]]

    halves = v1.fixed_size_partitioner(2)
    embedding = v1.get_variable(
        "embedding", [6, 2], initializer=initial, partitioner=halves, use_resource=False
    )
    with tf.device("/cpu:1"):
        scale = v1.get_variable("scale", initializer=2.0, use_resource=True)
    return words, tf.multiply(tf.gather(tf.convert_to_tensor(embedding), ids), scale, "vectors")


@contextlib.contextmanager
def new_session():
    config = v1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        yield session


def meta_graphs():
    for folder, version in (("meta_graph", 2), ("old_checkpoint", 1)):
        Path(folder).mkdir()
        with new_session() as session:
            lookup_graph()
            session.run(v1.global_variables_initializer())
            saver = v1.train.Saver(sharded=True, write_version=version, save_relative_paths=True)
            saver.save(session, f"{folder}/model", global_step=7)
        shutil.copy(VOCABULARY, folder)


def tf1_saved_model():
    signature = v1.saved_model.predict_signature_def
    builder = v1.saved_model.Builder("tf1")
    with new_session() as session:
        words, vectors = lookup_graph()
        sparse = v1.sparse_placeholder(tf.float32, name="sparse")
        ragged = v1.ragged.placeholder(tf.float32, 1, [], name="ragged")
        results = {"sparse": sparse.with_values(sparse.values * 2), "ragged": ragged + 1}
        signatures = {
            "serving_default": signature({"words": words}, {"vectors": vectors}),
            "composites": signature({"sparse": sparse, "ragged": ragged}, results),
        }
        session.run(v1.global_variables_initializer())
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=v1.tables_initializer()
        )
    with new_session():
        scale = {"scale": tf.identity(v1.get_variable("scale", [], use_resource=True))}
        signatures = {"scale": signature({"x": v1.placeholder(tf.float32)}, scale)}
        builder.add_meta_graph(["eval", "gpu"], signatures)
    builder.save()


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    # Relative paths keep this machine's out of the files.
    with contextlib.chdir(FOLDER):
        Path(VOCABULARY).write_text("red\ngreen\nblue\n")
        for write in (objects, tables, keras, object_checkpoint, meta_graphs, tf1_saved_model):
            write()
        Path(VOCABULARY).unlink()


if __name__ == "__main__":
    main()
