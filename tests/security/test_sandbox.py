"""A loaded model cannot reach files outside its folder, or Python, however it is called."""

import os
import pickle
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

import jtf as tf
from jtf import proto
from jtf.cli import main
from jtf.core import registry
from jtf.core.opdef import Effect
from jtf.distribute.code import encode, replica
from jtf.errors import NotFoundError, PermissionDeniedError, UnimplementedError
from jtf.formats.checkpoints.writer import Saved, write_checkpoint
from jtf.formats.models.messages import read_model
from jtf.runtime.calls import call_function
from tests.model_files import FIXTURES, constant, copy_of, node, placeholder, write_graph

raw, v1 = tf.raw_ops, tf.compat.v1
X, EMPTY = np.float32([1, 2]), proto.AttrValue()


def length(text):
    return tf.cast(tf.reduce_sum(tf.strings.length(text)), tf.float32)


def sample(name):
    drawn = tf.random.fixed_unigram_candidate_sampler([[0]], 1, 1, False, 2, vocab_file=name)
    return tf.reduce_sum(drawn[1])


def with_reading_gradient(x, name):
    return tf.custom_gradient(lambda x: (x + 0, lambda g: g * length(tf.io.read_file(name))))(x)


def attempts(folder):
    """For each op, a use of it on files in `folder`. The names are constants, so it could fold."""
    text, old, new = (str(folder / name) for name in ("private.txt", "private", "new"))
    named = {"tensor_names": ["v"], "data": [X]}

    def read():
        return length(tf.io.read_file(text))

    return {
        "ReadFile": lambda x: read(),
        "MatchingFiles": lambda x: length(tf.io.matching_files(f"{folder}/*")),
        "RestoreV2": lambda x: raw.RestoreV2(old, ["v"], [""], [tf.float32])[0],
        "Restore": lambda x: raw.Restore(old, "v", tf.float32),
        "RestoreSlice": lambda x: raw.RestoreSlice(old, "v", "2 0,2", tf.float32),
        "FixedUnigramCandidateSampler": lambda x: sample(text),
        "WriteFile": lambda x: tf.io.write_file(new, "x"),
        "PrintV2": lambda x: tf.print("x", output_stream=f"file://{new}"),
        "SaveV2": lambda x: raw.SaveV2(new, ["v"], [""], [x]),
        "Save": lambda x: raw.Save(filename=new, **named),
        "SaveSlices": lambda x: raw.SaveSlices(filename=new, shapes_and_slices=[""], **named),
        "MergeV2Checkpoints": lambda x: raw.MergeV2Checkpoints([old], new),
        "in_branch": lambda x: tf.cond(x[0] > 0, read, lambda: x[0]),
        "in_loop": lambda x: tf.while_loop(lambda y: y < 5, lambda y: [y + read()], [x[0]])[0],
        "in_map": lambda x: tf.data.map_defun(lambda y: y + read(), [x], [tf.float32], [[]])[0],
    }


NAMES = list(attempts(Path()))


def fill(outside):
    shutil.rmtree(outside, ignore_errors=True)
    write_checkpoint(outside / "private", [Saved("v", X)])
    (outside / "private.txt").write_text("a,1\nb,2\n")


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A SavedModel with a function and a signature for each attempt on the folder beside it."""
    root, module = tmp_path_factory.mktemp("sandbox"), tf.Module()

    def traced(attempt):
        def function(x):
            found = attempt(x)
            return {"y": x * found if tf.is_tensor(found) else x * x}

        return tf.function(function, input_signature=[tf.TensorSpec([2])], autograph=False)

    signatures = {name: traced(each) for name, each in attempts(root / "outside").items()}
    name = str(root / "outside" / "private.txt")
    signatures["in_gradient"] = traced(lambda x: with_reading_gradient(x, name))
    vars(module).update(signatures)
    tf.saved_model.save(module, root / "model", signatures)
    return root / "model"


@pytest.fixture
def outside(model):
    fill(folder := model.parent / "outside")
    return folder


def signature(model, name):
    return tf.load(model).signatures[name]


def under_tape(function):
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)["y"]
    return tape.gradient(y, x)


def through_jax(function, transform=lambda f: f):
    converted, params = tf.to_jax(function)
    return transform(lambda x: converted(params, x)[0]["y"].sum())(X)


def in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, X).result()


def in_dataset(function):
    return list(tf.data.Dataset.from_tensor_slices([X, X]).map(function, 2).batch(2).prefetch(1))


def in_session(model, name, load):
    with v1.Graph().as_default(), v1.Session() as session:
        described = load(session).signature_def[name]
        return session.run(described.outputs["y"].name, {described.inputs["x"].name: X})


def imported(model):
    meta_graph = read_model(model / "saved_model.pb").meta_graph
    tf.import_graph_def(meta_graph.graph_def, name="")
    return meta_graph


def saved_again(model, name):
    if not (copy := model.parent / "copy").exists():
        tf.saved_model.save(tf.saved_model.load(model), copy)
    return signature(copy, name)(X)


def beside_a_trusted_twin(model, name):
    """Neither merging equal nodes nor any cache may lend one model the rights of another."""
    trusted = tf.load(model, trusted=True).signatures["ReadFile"]
    trusted(X)
    other = signature(model, name)
    return tf.function(lambda x: (trusted(x), other(x)))(X)


WAYS = {
    "signature": lambda model, name: signature(model, name)(X),
    "object": lambda model, name: getattr(tf.saved_model.load(model), name)(X),
    "function": lambda model, name: tf.function(signature(model, name))(X),
    "folded": lambda model, name: tf.function(lambda: signature(model, name)(X))(),
    "tape": lambda model, name: under_tape(signature(model, name)),
    "traced tape": lambda model, name: tf.function(under_tape)(signature(model, name)),
    "thread": lambda model, name: in_thread(signature(model, name)),
    "dataset": lambda model, name: in_dataset(signature(model, name)),
    "explain": lambda model, name: tf.explain(signature(model, name), X),
    "session": lambda model, name: in_session(
        model, name, lambda session: v1.saved_model.load(session, ["serve"], model)
    ),
    "import": lambda model, name: in_session(model, name, lambda session: imported(model)),
    "saved again": saved_again,
    "twin": beside_a_trusted_twin,
}


@pytest.mark.parametrize("way", WAYS)
def test_no_way_in_reaches_other_files(model, outside, way):
    before = contents(outside)
    for name in NAMES:
        with pytest.raises(PermissionDeniedError):
            WAYS[way](model, name)
    assert contents(outside) == before


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit, jax.grad])
def test_nor_does_jax(model, outside, transform):
    before = contents(outside)
    for name in NAMES:
        with pytest.raises((PermissionDeniedError, UnimplementedError)):
            through_jax(signature(model, name), transform)
    assert contents(outside) == before


def test_nor_does_a_saved_gradient(model, outside):
    for function in (signature(model, "in_gradient"), tf.saved_model.load(model).in_gradient):
        with pytest.raises(PermissionDeniedError):
            under_tape(function)


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_nor_does_the_command(model, outside, command, capsys):
    before = contents(outside)
    for name in NAMES:
        assert main([command, str(model), "-s", name, "x=[1, 2]"]) == 1
        assert "PermissionDeniedError" in capsys.readouterr().err
    assert contents(outside) == before


@pytest.mark.parametrize("name", NAMES)
def test_each_attempt_works_once_trusted(model, outside, name):
    before = contents(outside)
    y = tf.load(model, trusted=True).signatures[name](X)["y"].numpy()
    assert contents(outside) != before or y.tolist() not in ([0, 0], [1, 2])


def test_every_op_with_outside_effects_is_accounted_for():
    """A new op that touches files needs `owns=file_access`, and an attempt above."""
    others = {"Print", "Timestamp", "PyFunc", "EagerPyFunc"}
    others |= {"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"}
    names = [name for name in registry.op_names() if not name.startswith("_")]
    assert {n for n in names if registry.definition(n).effects & Effect.IO} <= {*NAMES, *others}


@pytest.mark.parametrize("load", [tf.load, tf.saved_model.load])
@pytest.mark.parametrize(
    "file",
    [
        "assets",
        "assets/vocabulary.txt",
        "variables",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
        "saved_model.pb",
    ],
)
def test_no_part_of_a_model_may_be_a_link_out(tmp_path, load, file):
    folder = copy_of("tables", tmp_path)
    (folder / file).symlink_to((folder / file).rename(tmp_path / "moved"))
    with pytest.raises(PermissionDeniedError, match="trusted=True"):
        load(folder)
    assert tf.load(folder, trusted=True).signatures


@pytest.mark.parametrize("name", ["../../private.txt", "{}/private.txt"])
def test_an_initialiser_cannot_be_pointed_elsewhere(tmp_path, name):
    """Both as an asset, and as a constant that is not declared as one."""
    (tmp_path / "private.txt").write_text("a\nb\n")
    name, file = name.format(tmp_path), copy_of("tf1", tmp_path / "models") / "saved_model.pb"
    saved = proto.SavedModel.FromString(file.read_bytes())
    meta_graph = saved.meta_graphs[0]
    meta_graph.ClearField("asset_file_def")
    del meta_graph.collection_def["saved_model_assets"]
    for node_def in meta_graph.graph_def.node:
        if b"vocabulary.txt" in b"".join(node_def.attr.get("value", EMPTY).tensor.string_val):
            node_def.attr["value"].tensor.string_val[:] = [name.encode()]
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(PermissionDeniedError):
        tf.load(file)
    meta_graph.asset_file_def.add(filename=os.path.join("..", name))
    meta_graph.asset_file_def[0].tensor_info.name = meta_graph.graph_def.node[0].name
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(PermissionDeniedError):
        tf.load(file)


@pytest.fixture
def reader(tmp_path):
    """A lone graph that reads the file that it is given, beside a link to a file outside."""
    (folder := tmp_path / "model [1]").mkdir()
    (tmp_path / "private").write_text("private")
    (folder / "link").symlink_to(tmp_path / "private")
    nodes = placeholder("name", dtype="DT_STRING"), node("text", "ReadFile", "name", attrs="")
    return folder, tf.load(write_graph(folder, *nodes))


@pytest.mark.parametrize("name", ["loop/../link", "missing/../loop/../link", "\0", "x" * 5000])
def test_a_path_that_cannot_be_followed_uncovers_no_link(reader, name):
    folder, read = reader
    (folder / "loop").symlink_to("loop")
    with pytest.raises((PermissionDeniedError, NotFoundError)):
        read(name)


def test_a_pipe_is_not_waited_for(reader):
    folder, read = reader
    os.mkfifo(folder / "pipe")
    with pytest.raises(PermissionDeniedError, match="pipe"):
        read("pipe")


def test_a_model_cannot_read_hidden_files(reader):
    """Its folder may be a home folder, or that of a project."""
    folder, read = reader
    (folder / ".keys").mkdir()
    for name in (".env", ".keys/key", "words"):
        (folder / name).write_text("text")
    (folder / "alias").symlink_to(".env")
    assert read("words")["text:0"].numpy() == b"text"
    for name in (".env", ".keys/key", "alias"):
        with pytest.raises(PermissionDeniedError, match="hidden"):
            read(name)


def test_a_pattern_works_in_a_folder_whose_name_looks_like_one(reader):
    folder, _ = reader
    pattern = constant("pattern", "string_val: '*.pbtxt'", "DT_STRING")
    path = write_graph(folder, pattern, node("found", "MatchingFiles", "pattern", attrs=""))
    assert tf.load(path)()["found:0"].numpy().tolist() == [bytes(path)]


@pytest.mark.parametrize("op", ["TextLineDataset", "TFRecordDataset", "CacheDataset"])
def test_a_graph_has_no_datasets_of_files(tmp_path, op):
    name = constant("name", f"string_val: '{tmp_path}/private'", "DT_STRING")
    with pytest.raises(UnimplementedError, match=op):
        tf.load(write_graph(tmp_path, name, node("y", op, "name", attrs="")), outputs="y")()


@pytest.mark.parametrize("make", [tf.py_function, tf.numpy_function])
@pytest.mark.parametrize("trusted", [False, True])
def test_a_token_does_not_reach_the_function_that_has_it(tmp_path, make, trusted):
    calls = []
    with v1.Graph().as_default() as graph, v1.Session() as session:
        y = make(lambda x: calls.append(x) or x, [v1.placeholder(tf.float32, name="x")], tf.float32)
        session.run(y, {"x:0": X})
        path = v1.io.write_graph(graph, tmp_path, "graph.pb", as_text=False)
    with pytest.raises(PermissionDeniedError, match="Python"):
        tf.load(path, outputs=y.name, trusted=trusted)(X)
    assert len(calls) == 1


def test_an_object_has_no_hooks_for_a_notebook_to_call(tmp_path):
    module = tf.Module()
    shown = tf.function(lambda: {"text/html": tf.constant("<b>")}, input_signature=[])
    module._repr_mimebundle_ = module._ipython_display_ = module._other = shown
    tf.saved_model.save(module, tmp_path)
    assert {name for name in vars(tf.saved_model.load(tmp_path)) if name[0] == "_"} == {"_other"}


def test_an_imported_saver_touches_only_its_checkpoint(tmp_path):
    fill(folder := tmp_path / "run")
    (tmp_path / "private").write_text("private")
    (folder / "p.index").symlink_to(tmp_path / "private")
    before = contents(folder)
    for attempt in (
        lambda prefix: tf.io.write_file(prefix + "rivate.txt", "x"),
        lambda prefix: tf.io.write_file(prefix + "/../private.txt", "x"),
        lambda prefix: tf.io.write_file(prefix + ".index", "x"),
        lambda prefix: tf.io.read_file(prefix + ".index"),
        lambda prefix: raw.MergeV2Checkpoints([str(folder / "private")], prefix),
    ):
        with v1.Graph().as_default():
            prefix = v1.placeholder(tf.string, [])
            with tf.control_dependencies([attempt(prefix)]):
                done = tf.identity(prefix)
            names = {"filename_tensor_name": prefix.name, "save_tensor_name": done.name}
            saver_def = proto.SaverDef(restore_op_name=done.op.name, **names)
            meta_graph = v1.train.export_meta_graph(saver_def=saver_def)
        with v1.Graph().as_default(), v1.Session() as session, pytest.raises(PermissionDeniedError):
            v1.train.import_meta_graph(meta_graph).save(session, folder / "p")
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["meta_graph", "old_checkpoint"])
def test_tensorflow_s_sharded_savers_need_no_more(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with v1.Graph().as_default(), v1.Session() as session:
        saver = v1.train.import_meta_graph(FIXTURES / name / "model-7.meta")
        saver.restore(session, FIXTURES / name / "model-7")
        for _ in range(2):
            saver.restore(session, saver.save(session, "./run/copy", write_meta_graph=False))
        assert session.run("vectors:0", {"ids:0": [5]}).tolist() == [[20, 22]]


def test_a_manager_deletes_nothing_outside_its_folder(tmp_path):
    fill(tmp_path / "other")
    before = contents(tmp_path / "other")
    (tmp_path / "run").mkdir()
    listed = "all_model_checkpoint_paths: '../other/private' all_model_checkpoint_timestamps: 9"
    (tmp_path / "run" / "checkpoint").write_text(listed)
    tf.train.CheckpointManager(tf.train.Checkpoint(), tmp_path / "run", max_to_keep=1).save()
    assert contents(tmp_path / "other") == before


def test_a_worker_gives_a_model_no_more_than_it_has_here(model, outside):
    with v1.Graph().as_default():
        graph_def = imported(model).graph_def
    described = read_model(model / "saved_model.pb").meta_graph.signature_def["ReadFile"]
    names = described.inputs["x"].name, described.outputs["y"].name
    wrapped = v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=""), []).prune(*names)
    for function in (signature(model, "ReadFile").function, wrapped.function):
        sent = pickle.loads(pickle.dumps(encode(function, replica))).function({})
        with pytest.raises(PermissionDeniedError):
            call_function(sent, [tf.constant(X)])


def test_no_module_can_unpickle():
    """Only Dask does, for the messages of a cluster that the caller chose."""
    pattern = r"(import|from) +(\w*pickle|marshal|shelve|dill|joblib)\b|allow_pickle=True"
    sources = list(Path(tf.__path__[0]).rglob("*.py"))
    assert len(sources) > 100
    assert [path for path in sources if re.search(pattern, path.read_text("utf-8"))] == []
