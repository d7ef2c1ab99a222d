"""A model with everything that a SavedModel can hold, and checks that any loader must pass.

`python -m tests.saved_examples` writes it to tests/fixtures/jtf/VERSION, for later versions.
"""

import tempfile
from pathlib import Path

import numpy as np

import jtf

FOLDER = Path(__file__).parent / "fixtures" / "jtf"
X = np.float32([[1, 0], [1, 1]])
RECORDS = [b"first", b"", b"\0\xff"]


class Everything(jtf.Module):
    def __init__(self, asset):
        tf = jtf
        self.w = tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="w")
        self.extras = {"biases": [tf.Variable(0.5)], "total": tf.Variable(0, trainable=False)}
        colours = tf.lookup.KeyValueTensorInitializer(["red", "blue"], [1, 2])
        self.colours = tf.lookup.StaticHashTable(colours, -1)
        self.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
        self.counts.insert(["red"], [7])
        self.file = tf.saved_model.Asset(asset)
        for training in (False, True):
            self.__call__.get_concrete_function(tf.TensorSpec([None, 2]), training)

    @jtf.function
    def __call__(self, x, training=False):
        y = x @ self.w + self.extras["biases"][0]
        return 2 * y if training else y

    @jtf.function(input_signature=[jtf.TensorSpec([None, 2])])
    def serve(self, x):
        return {"y": self(x)}

    @jtf.function(input_signature=[jtf.TensorSpec([None, 2]), jtf.TensorSpec([])])
    def train(self, x, rate):
        with jtf.GradientTape() as tape:
            loss = jtf.reduce_sum(jtf.square(self(x)))
        self.w.assign_sub(rate * tape.gradient(loss, self.w))
        return loss, self.w.read_value()

    @jtf.function(input_signature=[jtf.TensorSpec([], jtf.int32)])
    def add_evens(self, limit):
        total = self.extras["total"]
        before = total.read_value()
        for i in jtf.range(limit):
            if i % 2 == 0:
                total.assign_add(i)
        return before, total.read_value()

    @jtf.function(input_signature=[jtf.TensorSpec([None], jtf.string)])
    def look_up(self, words):
        return self.colours.lookup(words), self.counts.lookup(words), jtf.io.read_file(self.file)

    @jtf.function(input_signature=[jtf.TensorSpec([None])])
    def rounded(self, x):
        @jtf.custom_gradient
        def floor(x):
            doubled = 2 * x
            return jtf.floor(x), lambda grad: grad * doubled

        return floor(3 * x)

    @jtf.function(
        input_signature=[jtf.SparseTensorSpec([None]), jtf.RaggedTensorSpec([None, None])]
    )
    def composites(self, sparse, ragged):
        return sparse.with_values(2 * sparse.values), ragged + 1


def save_everything(folder):
    with tempfile.TemporaryDirectory() as elsewhere:
        (asset := Path(elsewhere, "note.txt")).write_text("hello")
        model = Everything(asset)
        names = ("train", "look_up", "composites")
        signatures = {"serving_default": model.serve} | {n: getattr(model, n) for n in names}
        jtf.saved_model.save(model, folder / "model", signatures)
        jtf.train.Checkpoint(model=model).save(folder / "checkpoints" / "ckpt")
    save_other_files(folder)


def save_other_files(folder):
    """A manager's checkpoints, a TF1 Saver's, and records."""
    root = jtf.train.Checkpoint(step=jtf.Variable(0))
    manager = jtf.train.CheckpointManager(root, folder / "managed", max_to_keep=2)
    for _ in range(3):
        root.step.assign_add(10)
        manager.save()
    v1 = jtf.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        jtf.multiply(v1.placeholder("float32", name="x"), v1.Variable(3.0, name="w"), name="y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver(save_relative_paths=True).save(session, str(folder / "saver" / "model"))
    for compression in ("", "GZIP"):
        with jtf.io.TFRecordWriter(str(folder / f"records{compression}"), compression) as writer:
            for record in RECORDS:
                writer.write(record)


def plain(tf, nest):
    return tf.nest.map_structure(lambda tensor: np.asarray(tensor).tolist(), nest)


def check_objects(tf, folder):
    model = tf.saved_model.load(str(folder / "model"))
    assert plain(tf, model(X, training=True)) == [[3, 5], [9, 13]]
    assert plain(tf, model.signatures["serving_default"](x=X)) == {"y": [[1.5, 2.5], [4.5, 6.5]]}
    assert plain(tf, [model.add_evens(5), model.add_evens(3)]) == [(0, 6), (6, 8)]
    assert plain(tf, model.look_up(["blue", "red"])) == ([2, 1], [0, 7], b"hello")
    sparse, ragged = model.composites(
        tf.SparseTensor([[1]], [3.0], [2]), tf.ragged.constant([[1.0], []])
    )
    assert (plain(tf, sparse.values), ragged.to_list()) == ([6], [[2], []])
    x = tf.constant([0.5, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        rounded, y = model.rounded(x), model(X)
    assert plain(tf, tape.gradient(rounded, x)) == [9, 36]
    assert plain(tf, tape.gradient(y, model.w)) == [[2, 2], [1, 1]]
    # The loss is the sum of y squared, and its gradient is 2 * X.T @ y = [[12, 18], [9, 13]].
    assert plain(tf, model.train(X, 0.5)) == (71, [[-5, -7], [-1.5, -2.5]])
    checkpoint = tf.train.Checkpoint(model=model)
    checkpoint.restore(tf.train.latest_checkpoint(str(folder / "checkpoints"))).assert_consumed()
    assert plain(tf, [model.w, model.extras["total"]]) == [[[1, 2], [3, 4]], 0]


def check_other_files(tf, folder):
    root = tf.train.Checkpoint(step=tf.Variable(0))
    manager = tf.train.CheckpointManager(root, str(folder / "managed"), max_to_keep=2)
    manager.restore_or_initialize()
    assert (int(root.step), Path(manager.latest_checkpoint).name) == (30, "ckpt-3")
    v1 = tf.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        prefix = tf.train.latest_checkpoint(str(folder / "saver"))
        v1.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        assert session.run("y:0", {"x:0": 2}) == 6
    for compression in ("", "GZIP"):
        records = tf.data.TFRecordDataset(str(folder / f"records{compression}"), compression)
        assert list(records.as_numpy_iterator()) == RECORDS


def check_signatures(call):
    """`call(signature, **inputs)` runs the graph as a server would, and gives plain values."""
    assert call("train", x=X, rate=np.float32(0.5))["output_0"] == 71
    assert call("serving_default", x=X[:1]) == {"y": [[-4.5, -6.5]]}
    found = call("look_up", words=[b"red"])
    assert found == {"output_0": [1], "output_1": [7], "output_2": b"hello"}


if __name__ == "__main__":
    (FOLDER / jtf.__version__).mkdir()  # A version's files are never written again.
    save_everything(FOLDER / jtf.__version__)
