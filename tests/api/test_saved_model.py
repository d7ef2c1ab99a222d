"""Saving, and loading again in jtf and, where it is installed, in TensorFlow."""

import json
import os

import numpy as np
import pytest

import jtf
from tests.model_files import EMBEDDING, FIXTURES
from tests.saved_examples import (
    FOLDER,
    X,
    check_objects,
    check_other_files,
    check_signatures,
    plain,
    save_everything,
)


@pytest.fixture(params=["jtf", "tensorflow"])
def tf(request):
    return pytest.importorskip(request.param)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    save_everything(folder := tmp_path_factory.mktemp("saved"))
    return folder


def served(tf, folder):
    """Runs signatures through the model's graph, and not through its objects."""
    if tf is jtf:
        signatures = jtf.load(folder).signatures
        return lambda name, **inputs: plain(jtf, signatures[name](**inputs))
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        listed = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def

    def call(name, **inputs):
        fetches = {key: info.name for key, info in listed[name].outputs.items()}
        feeds = {listed[name].inputs[key].name: value for key, value in inputs.items()}
        return plain(tf, session.run(fetches, feeds))

    return call


def test_objects(tf, saved):
    check_objects(tf, saved)


def test_other_files(tf, saved):
    check_other_files(tf, saved)


def test_signatures(tf, saved):
    check_signatures(served(tf, saved / "model"))


@pytest.mark.parametrize("folder", sorted(FOLDER.iterdir()), ids=lambda folder: folder.name)
def test_files_from_released_versions_still_open(folder):
    check_objects(jtf, folder)
    check_other_files(jtf, folder)
    check_signatures(served(jtf, folder / "model"))


def test_loaded_objects_save_again(tf, saved, tmp_path):
    model = jtf.saved_model.load(saved / "model")
    jtf.saved_model.save(model, tmp_path / "model")
    jtf.train.Checkpoint(model=model).save(tmp_path / "checkpoints" / "ckpt")
    check_objects(tf, tmp_path)
    check_signatures(served(tf, tmp_path / "model"))


@pytest.mark.parametrize("load", [jtf.load, jtf.saved_model.load])
def test_a_tuned_keras_export(tf, tmp_path, load):
    expected, model = json.loads((FIXTURES / "keras.json").read_text()), load(FIXTURES / "keras")
    bias = model.variables["dense_1/bias" if load is jtf.load else -1]
    bias.assign_add([10])
    jtf.saved_model.save(model, tmp_path)
    y = tf.saved_model.load(str(tmp_path))(np.float32(expected["x"]))
    np.testing.assert_allclose(y, np.add(expected["y"], 10), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "named"),
    [("tf1", {}), ("meta_graph", {"inputs": {"words": "words"}, "outputs": "vectors"})],
)
def test_a_tuned_tf1_model(tf, tmp_path, name, named):
    model = jtf.load(FIXTURES / name, **named)
    model.variables["embedding/part_0"].assign_add(np.ones((3, 2)))
    jtf.saved_model.save(model, tmp_path)
    found = served(tf, tmp_path)("serving_default", words=[b"green"])
    assert found == {"vectors": (2 * (EMBEDDING[[1]] + 1)).tolist()}


def test_a_loaded_model_inside_a_new_one(tf, tmp_path):
    module = jtf.Module()
    module.base = jtf.load(FIXTURES / "objects")
    module.doubled = jtf.function(
        lambda x: 2 * module.base(x)["y"], input_signature=[jtf.TensorSpec([None, 2])]
    )
    jtf.saved_model.save(module, tmp_path)
    assert served(tf, tmp_path)("serving_default", x=X[:1]) == {"output_0": [[3, 3]]}


def test_every_kind_of_mutable_table(tf, tmp_path):
    module, tables = jtf.Module(), jtf.lookup.experimental
    module.tables = [
        tables.MutableHashTable(jtf.int64, jtf.float32, [0.0, 0.0]),
        tables.DenseHashTable(jtf.int64, jtf.float32, [0.0, 0.0], -1, -2, initial_num_buckets=8),
    ]
    for table in module.tables:
        table.insert([3], [[1.0, 2.0]])
    module.find = jtf.function(
        lambda keys: [table.lookup(keys) for table in module.tables],
        input_signature=[jtf.TensorSpec([None], jtf.int64)],
    )
    jtf.saved_model.save(module, tmp_path)
    assert plain(tf, tf.saved_model.load(str(tmp_path)).find([3, 4])) == [[[1, 2], [0, 0]]] * 2


def test_gradients_through_a_loop(tf, tmp_path):
    module, spec = jtf.Module(), [jtf.TensorSpec([], jtf.int32)]
    module.w = jtf.Variable(2.0)

    def power(n):
        y, steps = 1.0, 10
        for _ in jtf.range(n):
            y, steps = y * module.w, steps + 1
        return y

    def slope(n):
        with jtf.GradientTape() as tape:
            y = module.power(n)
        return tape.gradient(y, module.w)

    module.power, module.slope = (jtf.function(f, input_signature=spec) for f in (power, slope))
    jtf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    with tf.GradientTape() as tape:
        y = loaded.power(5)
    assert plain(tf, [y, tape.gradient(y, loaded.w), loaded.slope(5)]) == [32, 80, 80]


def test_refuses_what_tensorflow_could_not_run(tmp_path):
    module, spec = jtf.Module(), [jtf.TensorSpec([])]
    with pytest.raises(ValueError, match="input_signature"):
        jtf.saved_model.save(module, tmp_path, jtf.function(lambda x: x))
    with pytest.raises(ValueError, match="flat list or dict"):
        jtf.saved_model.save(module, tmp_path, jtf.function(lambda x: [[x]], input_signature=spec))
    module.f = jtf.function(lambda x: jtf.py_function(abs, [x], x.dtype), input_signature=spec)
    with pytest.raises(jtf.errors.UnimplementedError, match="runs Python"):
        jtf.saved_model.save(module, tmp_path)
    assert not any(tmp_path.iterdir())


def test_saving_again_keeps_other_files_and_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    for value in (1, 2):
        jtf.saved_model.save(jtf.train.Checkpoint(v=jtf.Variable(value)), ".")
    assert sorted(os.listdir()) == ["assets", "notes", "saved_model.pb", "variables"]
    assert int(jtf.saved_model.load(".").v) == 2
