import os
import tempfile

import numpy as np
import pytest

import jtf
from tests.harness import program
from tests.model_files import EMBEDDING, FIXTURES


def module_with(tf, **attributes):
    module = tf.Module()
    for name, value in attributes.items():
        setattr(module, name, value)
    return module


def fails(check, error=AssertionError):
    try:
        check()
    except error:
        return True
    return False


@program
def test_keys_and_values(tf):
    shared = tf.Variable([1.0, 2.0])
    inner = module_with(tf, items=[tf.Variable(3), {"a.b/c": tf.Variable("text")}], again=shared)
    checkpoint = tf.train.Checkpoint(inner=inner, shared=shared)
    with tempfile.TemporaryDirectory() as folder:
        paths = [checkpoint.save(f"{folder}/new/ckpt") for _ in range(2)]
        return {
            "paths": [os.path.relpath(path, folder) for path in paths],
            "is latest": tf.train.latest_checkpoint(f"{folder}/new") == paths[1],
            "is none": tf.train.latest_checkpoint(folder) is None,
            "keys": str(tf.train.list_variables(f"{folder}/new")),
            "counter": tf.train.load_variable(paths[1], "save_counter/.ATTRIBUTES/VARIABLE_VALUE"),
        }


@program
def test_status_and_restoring_into_objects_that_come_later(tf):
    layers = [module_with(tf, w=tf.Variable(1.0)), module_with(tf, w=tf.Variable(2.0))]
    source = module_with(tf, layers=layers, named={"x": tf.Variable(3.0)}, b=tf.Variable(4.0))
    with tempfile.TemporaryDirectory() as folder:
        path = tf.train.Checkpoint(model=source).save(f"{folder}/ckpt")
        model = module_with(tf, layers=[])
        status = tf.train.Checkpoint(model=model).restore(path)
        early = [fails(status.assert_consumed), fails(status.assert_existing_objects_matched)]
        model.b = tf.Variable(0.0)
        model.layers.append(module_with(tf, w=tf.Variable(0.0)))
        model.layers.append(tf.Module())
        model.layers[1].w = tf.Variable(0.0)
        model.named = {}
        model.named["x"] = tf.Variable(0.0)
        complete = not fails(status.assert_consumed)
        model.extra = tf.Variable(9.0)
        unmatched = fails(status.assert_existing_objects_matched)
        return early, complete, unmatched, [variable.numpy() for variable in model.variables]


@program
def test_a_root_and_mistakes(tf):
    with tempfile.TemporaryDirectory() as folder:
        path = tf.train.Checkpoint(module_with(tf, v=tf.Variable([5]))).write(f"{folder}/c")
        target, restore = tf.Variable([0]), tf.train.Checkpoint(v=tf.Variable([0, 0])).read
        tf.train.Checkpoint(v=target).read(path).expect_partial()
        return (
            str(tf.train.list_variables(path)),
            target.numpy(),
            fails(lambda: restore(path), ValueError),
            fails(lambda: restore(f"{folder}/absent"), tf.errors.NotFoundError),
            fails(lambda: restore(None).assert_consumed()),
            fails(lambda: tf.train.Checkpoint(v=3), ValueError),
        )


@program
def test_manager(tf):
    step = tf.Variable(0)
    with tempfile.TemporaryDirectory() as folder:
        options = {"max_to_keep": 2, "step_counter": step, "checkpoint_interval": 2}
        manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), folder, **options)
        skipped = [manager.restore_or_initialize() is None]
        for _ in range(6):
            step.assign_add(1)
            skipped.append(manager.save() is None)
        manager = tf.train.CheckpointManager(tf.train.Checkpoint(step=step), folder, **options)
        restored = os.path.basename(manager.restore_or_initialize()), step.numpy()
        step.assign_add(1)
        manager.save(checkpoint_number=70, check_interval=False)
        kept = [os.path.basename(path) for path in manager.checkpoints]
        return skipped, restored, kept, sorted(os.listdir(folder))


@program
def test_example_messages(tf):
    feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[1, 2]))
    return tf.train.Example(features=tf.train.Features(feature={"a": feature})).SerializeToString()


def test_restores_what_tensorflow_wrote():
    model = module_with(jtf, b=jtf.Variable([0.0, 0.0]))
    checkpoint = jtf.train.Checkpoint(model=model, notes=jtf.Variable(["", ""]))
    status = checkpoint.restore(jtf.train.latest_checkpoint(FIXTURES / "object_checkpoint"))
    status.assert_existing_objects_matched()
    assert model.b.numpy().tolist() == [0, -1]
    assert checkpoint.notes.numpy().tolist() == [b"a\0b", b""]
    with pytest.raises(AssertionError, match="OPTIMIZER_SLOT"):
        status.assert_consumed()


def test_restores_from_a_saved_model():
    w = jtf.Variable(np.zeros((2, 2), np.float32))
    jtf.train.Checkpoint(w=w).restore(FIXTURES / "objects")
    assert w.numpy().tolist() == [[1, 2], [3, 4]]


def test_a_tf1_checkpoint_is_read_by_name():
    reader = jtf.train.load_checkpoint(FIXTURES / "meta_graph")
    assert reader.get_variable_to_dtype_map() == {"embedding": jtf.float32, "scale": jtf.float32}
    np.testing.assert_array_equal(reader.get_tensor("embedding"), EMBEDDING)
    with pytest.raises(jtf.errors.UnimplementedError, match="load_checkpoint"):
        jtf.train.Checkpoint().restore(FIXTURES / "meta_graph" / "model-7")


def test_iterates_over_new_checkpoints(tmp_path):
    checkpoint = jtf.train.Checkpoint()
    found = jtf.train.checkpoints_iterator(tmp_path, timeout=0)
    for _ in range(2):
        assert checkpoint.save(tmp_path / "ckpt") == next(found)
    assert not list(found)
