"""`saved_model.load` on files that TensorFlow wrote."""

import json

import numpy as np
import pytest

import jtf as tf
from jtf import proto
from tests.model_files import EMBEDDING, FIXTURES, copy_of

X = np.float32([[1, 0], [1, 1]])
Y = np.float32([[1.5, 1.5], [4.5, 5.5]])


@pytest.fixture
def model():
    return tf.saved_model.load(FIXTURES / "objects")


def test_attributes_lists_and_dicts(model):
    assert (model.w.name, model.w.trainable, model.calls.trainable) == ("w:0", True, False)
    assert [float(scale) for scale in model.extras["scales"]] == [2, 3]
    assert model.extras["pair"][1] is model.b


def test_chooses_the_trace_that_fits(model):
    np.testing.assert_array_equal(model(X), Y, strict=True)
    np.testing.assert_array_equal(model(X.tolist(), training=True), 2 * Y)
    for dtype in (tf.float32, tf.int32):
        pair = {"a": tf.constant(5, dtype), "b": tf.constant(1, dtype)}
        extremes, nothing = model.extremes(pair, scale=2)
        assert (int(extremes.low), int(extremes.high), nothing) == (2, 10, None)
        assert extremes.low.dtype is dtype
    with pytest.raises(ValueError, match="Could not find matching concrete function"):
        model.extremes(pair, scale=3)


def test_functions_and_signatures_share_the_variables(model):
    model.b.assign([0, 0])
    serve = model.signatures["serving_default"]
    assert serve(x=X)["shifted"].numpy()[0].tolist() == [11, 22]
    assert serve(tf.constant(X))["y"].numpy()[0].tolist() == [1, 2]
    assert serve.structured_input_signature == ((), {"x": tf.TensorSpec([None, 2], name="x")})
    assert [int(model.count()), int(model.count(5)), int(model.calls)] == [1, 6, 6]


def test_composite_arguments(model):
    sparse = tf.SparseTensor([[0, 1]], [3.0], [1, 3])
    doubled, raised = model.composites(sparse, tf.ragged.constant([[1.0], []]))
    assert (doubled.values.numpy().tolist(), raised.to_list()) == ([6], [[2], []])


def test_fine_tuning_inside_a_traced_function(model):
    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(model(x))
        model.w.assign_sub(tape.gradient(total, model.w))

    step(X)
    assert model.w.numpy().tolist() == [[-1, 0], [2, 3]]


@pytest.mark.parametrize("load", [tf.load, tf.saved_model.load])
def test_saved_custom_gradient(load):
    """floor(3x), whose custom gradient for its argument is 2 * 3x."""
    rounded, x = load(FIXTURES / "objects").signatures["rounded"], tf.constant([0.5, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = rounded(x=x)["output_0"]
    assert y.numpy().tolist() == [1, 6]
    assert tape.gradient(y, x).numpy().tolist() == [9, 36]


def test_a_custom_gradient_that_was_not_saved_is_not_guessed(tmp_path):
    file = copy_of("objects", tmp_path) / "saved_model.pb"
    saved = proto.SavedModel.FromString(file.read_bytes())
    saved.meta_graphs[0].graph_def.library.ClearField("registered_gradients")
    file.write_bytes(saved.SerializeToString())
    model, x = tf.saved_model.load(file), tf.Variable([0.5])
    with tf.GradientTape() as tape:
        y = model.rounded(x)
    with pytest.raises(LookupError, match="custom gradient"):
        tape.gradient(y, x)


def test_keras_export():
    expected = json.loads((FIXTURES / "keras.json").read_text())
    model = tf.saved_model.load(FIXTURES / "keras")
    assert [variable.name for variable in model.variables] == expected["variables"]
    with tf.GradientTape() as tape:
        y = model(np.float32(expected["x"]))
    np.testing.assert_allclose(y, expected["y"], rtol=1e-5)
    for ours, theirs in zip(tape.gradient(y, model.trainable_variables), expected["gradients"]):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    moving_mean = model.variables[4].numpy()
    model(np.float32(expected["x"]), training=True)
    assert not np.array_equal(model.variables[4], moving_mean)


def test_tables_and_assets():
    model = tf.saved_model.load(FIXTURES / "tables")
    found = model.look_up(["blue", "pink"])
    assert [found[key].numpy().tolist() for key in ("ids", "counts")] == [[2, -1], [9, 0]]
    assert model.file.asset_path.numpy() == bytes(FIXTURES / "tables/assets/vocabulary.txt")
    assert model.read().numpy() == b"red\ngreen\nblue\n"


def test_tf1_saved_model():
    model = tf.saved_model.load(FIXTURES / "tf1", tags=tf.saved_model.SERVING)
    names = [variable.name for variable in model.trainable_variables]
    assert names == ["embedding/part_0:0", "embedding/part_1:0", "scale:0"]
    model.variables[2].assign(1)
    np.testing.assert_array_equal(model.prune("ids:0", "vectors:0")([4]), EMBEDDING[[4]])


def test_load_exposes_variables_by_name():
    model = tf.load(FIXTURES / "objects")
    assert sorted(model.variables) == ["Variable", "Variable_1", "b", "calls", "w"]
    with tf.GradientTape() as tape:
        y = model(X)["y"]
    assert tape.gradient(y, model.variables["b"]).numpy().tolist() == [2, 2]
    model.variables["b"].assign([0, 0])
    assert model(X)["y"].numpy()[0].tolist() == [1, 2]
