"""`jtf.load` on GraphDefs and MetaGraphs."""

import numpy as np
import pytest

import jtf
from jtf import errors, proto
from tests.model_files import (
    DIFFERENCE,
    EMBEDDING,
    FIXTURES,
    FLOAT,
    constant,
    copy_of,
    node,
    placeholder,
    write_graph,
)

WORDS = np.array([b"blue", b"red"], object)


def values(results):
    return {name: np.asarray(tensor).tolist() for name, tensor in results.items()}


def test_infers_inputs_and_outputs(tmp_path):
    summary = node("summary", "ScalarSummary", "gap", "squared")
    model = jtf.load(write_graph(tmp_path, *DIFFERENCE, placeholder("unused"), summary))
    assert list(model.default_signature.inputs) == ["a:0", "b:0"]
    assert values(model(5, 2)) == values(model(b=2, a=5)) == {"squared:0": 9}


def test_feeds_and_fetches_any_tensor(tmp_path):
    path = write_graph(tmp_path, *DIFFERENCE)
    assert values(jtf.load(path, inputs=["b", "a:0"], outputs="gap")(1, 4)) == {"gap": 3}
    model = jtf.load(path, inputs={"x": "gap:0"}, outputs={"y": "squared:0", "same": "gap:0"})
    assert values(model(x=3)) == {"y": 9, "same": 3}
    assert values(model.prune(outputs=["gap"])(7, 1)) == {"gap": 6}


def test_prunes_before_judging_ops(tmp_path):
    odd = node("first", "Frobnicate", "squared"), node("second", "Twiddle", "first")
    path = write_graph(tmp_path, *DIFFERENCE, *odd, node("after", "Neg", "second"))
    assert values(jtf.load(path, outputs=["squared"])(3, 1)) == {"squared": 4}
    assert values(jtf.load(path, inputs=["second"], outputs=["after"])(3)) == {"after": -3}
    with pytest.raises(errors.UnimplementedError, match=r"(?s)Frobnicate.*Twiddle"):
        jtf.load(path, outputs=["after"])(3, 1)


def test_an_empty_placeholder_shape_was_once_unknown(tmp_path):
    nodes = placeholder("x", shape=""), node("y", "Neg", "x")
    assert values(jtf.load(write_graph(tmp_path, *nodes, producer=21))([1, 2])) == {"y:0": [-1, -2]}
    with pytest.raises(errors.InvalidArgumentError, match=r"float32\[\]: it is float32\[2\]"):
        jtf.load(write_graph(tmp_path, *nodes, producer=22))([1, 2])


def test_ignores_stale_shapes_and_device_pins(tmp_path):
    stale = "attr { key: '_output_shapes' value { list { shape { dim { size: 9 } } } } }"
    pinned = node("y", "Neg", "x", attrs=f"{FLOAT} {stale} device: '/device:GPU:3'")
    assert values(jtf.load(write_graph(tmp_path, placeholder("x"), pinned))([1])) == {"y:0": [-1]}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"outputs": ["sqared"]}, errors.NotFoundError, "did you mean 'squared'"),
        ({"outputs": ["gap:1"]}, errors.InvalidArgumentError, "no output 1"),
        ({"inputs": ["a"]}, errors.InvalidArgumentError, "placeholder 'b'"),
        ({"inputs": ["a", "b", "a:0"]}, errors.InvalidArgumentError, "more than once"),
    ],
)
def test_wrong_tensor_names(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        jtf.load(write_graph(tmp_path, *DIFFERENCE), **options)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("y", "Neg", "z"), node("z", "Neg", "y")], "cycle"),
        ([node("y", "Neg", "nowhere")], "'nowhere' that it does not have"),
        ([placeholder("y"), placeholder("y")], "more than one node"),
        ([node("y", "AddN", attrs=FLOAT + "attr { key: 'N' value { i: 9999999999 } }")], "limit"),
        ([node("y", "AddN", attrs=FLOAT + "attr { key: 'N' value { s: 'x' } }")], "wrong kind"),
        ([placeholder("x"), node("y", "Neg", "x", attrs="")], "attribute 'T' is missing"),
    ],
)
def test_malformed_graphs(tmp_path, nodes, message):
    with pytest.raises(errors.InvalidArgumentError, match=message):
        jtf.load(write_graph(tmp_path, *nodes), outputs=["y"])


def test_a_long_chain_loads_and_runs_without_recursion(tmp_path):
    """Most links are identities, since XLA takes half a minute to compile 100,000 sums."""
    graph = proto.GraphDef()
    graph.node.add(name="n0", op="Placeholder", attr={"dtype": {"type": proto.DT_FLOAT}})
    for index in range(1, 100_001):
        op, others = ("Identity", []) if index % 40 else ("AddV2", ["n0"])
        added = graph.node.add(name=f"n{index}", op=op, input=[f"n{index - 1}", *others])
        added.attr["T"].type = proto.DT_FLOAT
    (tmp_path / "chain.pb").write_bytes(graph.SerializeToString())
    model = jtf.load(tmp_path / "chain.pb")
    assert len(model.default_signature.function.nodes) == 100_000
    assert values(model(2.0)) == {"n100000:0": 5002}


def test_names_a_missing_op_inside_a_tf1_conditional(tmp_path):
    nodes = placeholder("x"), placeholder("p", dtype="DT_BOOL"), node("s", "Switch", "x", "p")
    with pytest.raises(errors.UnimplementedError, match="Unknown"):
        jtf.load(write_graph(tmp_path, *nodes, node("y", "Unknown", "s:1")), outputs="y")(1.0, True)


@pytest.mark.parametrize("folder", ["meta_graph", "old_checkpoint"])
def test_restores_a_meta_graph_and_its_tables(folder):
    model = jtf.load(FIXTURES / folder / "model-7.meta", outputs=["vectors:0"])
    np.testing.assert_array_equal(model(WORDS)["vectors:0"], 2 * EMBEDDING[[2, 0]], strict=True)


def test_a_checkpoint_may_be_in_another_folder(tmp_path):
    graph = tmp_path / "model.meta"
    graph.write_bytes((FIXTURES / "meta_graph" / "model-7.meta").read_bytes())
    named = {"inputs": ["ids"], "outputs": ["vectors"]}
    model = jtf.load(graph, checkpoint=FIXTURES / "meta_graph", **named)
    assert values(model([5])) == {"vectors": [[20, 22]]}
    with pytest.raises(errors.FailedPreconditionError):
        jtf.load(graph, **named)([5])


def test_a_table_that_cannot_be_initialised_fails_only_those_who_use_it(tmp_path):
    folder = copy_of("meta_graph", tmp_path)
    (folder / "vocabulary.txt").unlink()
    model = jtf.load(folder)
    assert values(model.prune(["ids"], ["vectors"])([0])) == {"vectors": [[0, 2]]}
    with pytest.raises(errors.NotFoundError, match=r"vocabulary\.txt"):
        model.prune(["words"], ["vectors"])(WORDS)


def test_restores_by_name_without_a_saver(tmp_path):
    meta = proto.MetaGraphDef.FromString((FIXTURES / "meta_graph" / "model-7.meta").read_bytes())
    meta.ClearField("saver_def")
    path = tmp_path / "model.meta"
    path.write_bytes(meta.SerializeToString())
    model = jtf.load(path, inputs="ids", outputs="vectors", checkpoint=FIXTURES / "meta_graph")
    assert values(model([1, 4])) == {"vectors": [[4, 6], [16, 18]]}


def test_a_model_reads_only_its_own_folder_unless_trusted(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "inside").write_text("in")
    (tmp_path / "outside").write_text("out")
    (folder / "link").symlink_to(tmp_path / "outside")
    nodes = placeholder("name", dtype="DT_STRING"), node("text", "ReadFile", "name", attrs="")
    model = jtf.load(write_graph(folder, *nodes))
    assert values(model("inside")) == {"text:0": b"in"}
    for name in ("../outside", "link", str(tmp_path / "outside")):
        with pytest.raises(errors.PermissionDeniedError, match="outside its folder"):
            model(name)
    assert values(jtf.load(folder, trusted=True)(str(folder / "link"))) == {"text:0": b"out"}


def test_a_model_may_not_save(tmp_path):
    nodes = (
        constant("prefix", f"string_val: '{tmp_path}/c'", "DT_STRING"),
        constant("names", "tensor_shape { dim { size: 1 } } string_val: 'x'", "DT_STRING"),
        constant("slices", "tensor_shape { dim { size: 1 } }", "DT_STRING"),
        placeholder("x"),
    )
    dtypes = "attr { key: 'dtypes' value { list { type: DT_FLOAT } } }"
    save = node("save", "SaveV2", "prefix", "names", "slices", "x", attrs=dtypes)
    path = write_graph(tmp_path, *nodes, save)
    with pytest.raises(errors.PermissionDeniedError, match="may not write"):
        jtf.load(path, outputs="save")(1.0)
    assert list(tmp_path.iterdir()) == [path]
    assert jtf.load(path, outputs="save", trusted=True)(1.0) == {}
    assert (tmp_path / "c.index").is_file()


def test_a_missing_op_is_named_when_it_gives_the_output(tmp_path):
    model = jtf.load(write_graph(tmp_path, placeholder("x"), node("y", "NotAnOp", "x")))
    for use in (lambda: model([1.0]), lambda: jtf.to_jax(model)):
        with pytest.raises(jtf.errors.UnimplementedError, match="NotAnOp"):
            use()
