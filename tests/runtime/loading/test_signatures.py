"""`jtf.load` on SavedModels, and calling their signatures."""

import gc
import json
import shutil
import tracemalloc

import jax
import numpy as np
import pytest

import jtf
from jtf import errors, proto
from tests.model_files import EMBEDDING, FIXTURES, copy_of

X = np.float32([[1, 0], [1, 1]])
Y = [[1.5, 1.5], [4.5, 5.5]]
WORDS = ["blue", "red", "pink"]


@pytest.fixture(scope="module")
def serve():
    return jtf.load(FIXTURES / "objects").signatures["serving_default"]


def test_takes_every_kind_of_value_on_first_and_later_calls(serve):
    for x in 2 * [X, X.astype(np.float64), X.astype(int), X.tolist(), jtf.constant(X)]:
        for results in (serve(x=x), serve(x)):
            np.testing.assert_array_equal(results["y"].numpy(), np.float32(Y), strict=True)
    assert serve(jax.numpy.asarray(X))["shifted"].numpy()[0].tolist() == [11.5, 21.5]


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {"z": X}, r"no input named 'z'\n  remedy: call serving_default\(x: float32\[\?, 2\]"),
        ((), {}, "no value was given for input 'x'"),
        ((X, X), {}, "2 values were passed by position"),
        ((X,), {"x": X}, "given twice"),
        ((), {"x": X, "z": X}, "no input named 'z'"),
        ((X[0],), {}, r"must be float32\[\?, 2\]: it is float32\[2\]"),
        ((np.array([["a", "b"]]),), {}, "it is string"),
        ((X.astype(np.complex64),), {}, "it is complex64"),
        ((None,), {}, "must be float32"),
    ],
)
def test_names_a_wrong_input_even_when_warm(serve, args, kwargs, message):
    serve(X)
    with pytest.raises(errors.InvalidArgumentError, match=message):
        serve(*args, **kwargs)


def test_neither_tensors_nor_fractions_are_cast(serve):
    with pytest.raises(errors.InvalidArgumentError, match="it is float64"):
        serve(jtf.constant(X, jtf.float64))
    count = jtf.load(FIXTURES / "objects").signatures["count"]
    for step in (np.float32(1.5), 1.5, np.uint64(2**63)):
        with pytest.raises(errors.InvalidArgumentError, match="must be int64"):
            count(step)


def test_points_to_the_bridge_inside_jax(serve):
    with pytest.raises(errors.InvalidArgumentError, match="to_jax"):
        jax.jit(serve)(X)


def test_state_lasts_between_calls_and_belongs_to_one_load():
    first, second = (jtf.load(FIXTURES / "objects").signatures["count"] for _ in range(2))
    assert [int(f(step=2**40)["output_0"]) for f in (first, first, second)] == [2**40, 2**41, 2**40]


def test_an_input_may_have_a_default(tmp_path):
    file = copy_of("objects", tmp_path) / "saved_model.pb"
    saved = proto.SavedModel.FromString(file.read_bytes())
    step = proto.TensorProto(dtype=proto.DT_INT64, int64_val=[5])
    saved.meta_graphs[0].signature_def["count"].defaults["step"].CopyFrom(step)
    file.write_bytes(saved.SerializeToString())
    assert int(jtf.load(file).signatures["count"]()["output_0"]) == 5


def test_describes_itself():
    model = jtf.load(FIXTURES / "objects")
    assert list(model.signatures) == ["count", "rounded", "serving_default"]
    line = "serving_default(x: float32[?, 2]) -> {shifted: float32[?, 2], y: float32[?, 2]}"
    assert line in repr(model)
    assert "x: float32[?, 2]" in model._repr_html_()
    with pytest.raises(KeyError, match="rounded"):
        model.signatures["other"]


def test_keras_export():
    expected = json.loads((FIXTURES / "keras.json").read_text())
    (y,) = jtf.load(FIXTURES / "keras")(expected["x"]).values()
    np.testing.assert_allclose(y, expected["y"], rtol=1e-5)


def test_tables_and_assets_from_an_archive_with_an_awkward_name(tmp_path):
    archive = shutil.make_archive(tmp_path / "mon modèle [1]", "gztar", FIXTURES / "tables")
    signatures = dict(jtf.load(archive).signatures)
    gc.collect()
    results = signatures["serving_default"](WORDS)
    assert results["ids"].numpy().tolist() == [2, 0, -1]
    assert results["counts"].numpy().tolist() == [9, 7, 0]
    assert signatures["read"]()["output_0"].numpy() == b"red\ngreen\nblue\n"


def test_tf1_saved_model(tmp_path):
    folder = shutil.copytree(FIXTURES / "tf1", tmp_path / "mon modèle [1]")
    vectors = jtf.load(folder)(words=WORDS[:2])["vectors"]
    np.testing.assert_array_equal(vectors, 2 * EMBEDDING[[2, 0]], strict=True)
    assert float(jtf.load(folder, tags=["gpu", "eval"])(0.0)["scale"]) == 2
    assert jtf.load(folder, outputs=["ids"])(["green"])["ids"].numpy().tolist() == [1]


def test_sparse_and_ragged_inputs_and_outputs():
    signature = jtf.load(FIXTURES / "tf1").signatures["composites"]
    sparse = jtf.SparseTensor([[0, 1]], [3.0], [2, 2])
    results = signature(sparse=sparse, ragged=jtf.ragged.constant([[1.0, 2.0], []]))
    assert jtf.sparse.to_dense(results["sparse"]).numpy().tolist() == [[0, 6], [0, 0]]
    assert results["ragged"].to_list() == [[2, 3], []]
    with pytest.raises(errors.InvalidArgumentError, match="must be ragged float32"):
        signature(sparse=sparse, ragged=X)
    with pytest.raises(errors.InvalidArgumentError, match="pass each input by name"):
        signature(sparse, sparse)


def test_names_a_missing_variables_folder(tmp_path):
    shutil.rmtree(copy_of("objects", tmp_path) / "variables")
    with pytest.raises(errors.NotFoundError, match="`variables` folder"):
        jtf.load(tmp_path / "objects")


def test_an_asset_may_not_lie_outside(tmp_path):
    file = copy_of("tables", tmp_path) / "saved_model.pb"
    saved = proto.SavedModel.FromString(file.read_bytes())
    saved.meta_graphs[0].asset_file_def[0].filename = "../../secret"
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(errors.PermissionDeniedError, match="outside its folder"):
        jtf.load(file)


@pytest.mark.parametrize("load", [jtf.load, jtf.saved_model.load])
@pytest.mark.parametrize(
    "damage",
    [
        lambda meta: setattr(meta.asset_file_def[0], "filename", "\0"),
        lambda meta: meta.graph_def.library.ClearField("function"),
        lambda meta: [f.ClearField("ret") for f in meta.graph_def.library.function],
    ],
)
def test_malformed_messages(tmp_path, load, damage):
    file = copy_of("tables", tmp_path) / "saved_model.pb"
    saved = proto.SavedModel.FromString(file.read_bytes())
    damage(saved.meta_graphs[0])
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(errors.OpError):
        load(file)


def test_weights_are_read_without_copies(tmp_path):
    weights = np.ones(8 << 20, np.float32)
    jtf.saved_model.save(jtf.train.Checkpoint(w=jtf.Variable(weights, name="w")), tmp_path)
    tracemalloc.start()
    try:
        model = jtf.load(tmp_path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.1 * weights.nbytes
    np.testing.assert_array_equal(model.variables["w"], weights)


def test_loading_compiles_nothing(caplog):
    with jax.log_compiles():
        for name in ("keras", "tables", "tf1"):
            jtf.load(FIXTURES / name)
    assert "Compiling" not in caplog.text
