"""`convert_async_io` and `encapsulate_clusters`, and running the graphs that they give."""

import numpy as np
import pytest

import jtf
from jtf.compile import convert_async_io, encapsulate_clusters, mark_for_compilation
from jtf.core.errors import InvalidArgumentError
from tests.compile.graph_defs import GPU, Graph, by_name, loaded

INIT, DONE = "cluster_1in1out_XlaAsyncOutInit", "cluster_1in1out_XlaAsyncOutDone"
SEND, RECV = "identity_in_cluster_0_XlaAsyncOutSend", "identity_in_cluster_0_XlaAsyncOutRecv"


def async_ops(graph_def):
    return sorted(node.op for node in graph_def.node if node.op.startswith("_XlaAsyncOut"))


def one_in_one_out():
    g = Graph()
    g.add("placeholder", "Placeholder", shape=jtf.TensorShape([]))
    g.add("identity_in_cluster", "Identity", "placeholder", device=GPU, cluster="cluster_1in1out")
    g.add("identity_outside_cluster", "Identity", "identity_in_cluster", device=GPU)
    return g


def test_c1_resources_and_constants_are_not_converted():
    g, cluster = Graph(), "cluster_var_and_const"
    g.add("inside", "Identity", g.variable("handle"), T=jtf.resource, device=GPU, cluster=cluster)
    g.add("outside", "Identity", "inside", T=jtf.resource, device=GPU)
    g.add("const", "Const", cluster=cluster)
    g.proto.node[-1].attr["value"].tensor.SetInParent()
    g.add("reader", "Identity", "const", device=GPU)
    assert convert_async_io(g.proto, level=2) == g.proto


def test_c2_a_tensor_that_leaves_gets_four_nodes():
    g = one_in_one_out()
    nodes = by_name(convert_async_io(g.proto))
    added = {name: nodes[name] for name in nodes.keys() - by_name(g.proto).keys()}
    assert {name: (node.op, list(node.input)) for name, node in added.items()} == {
        INIT: ("_XlaAsyncOutInit", []),
        SEND: ("_XlaAsyncOutSend", ["identity_in_cluster", f"^{INIT}"]),
        RECV: ("_XlaAsyncOutRecv", [f"^{INIT}"]),
        DONE: ("_XlaAsyncOutDone", [f"^{SEND}", f"^{RECV}"]),
    }
    assert nodes["identity_outside_cluster"].input == [RECV]
    for name, node in added.items():
        assert node.device == node.attr["device_name"].s.decode() == GPU
        assert ("_XlaCluster" in node.attr) == (name == SEND)
    for name in (SEND, RECV):
        assert nodes[name].attr["tensor_name"].s == b"identity_in_cluster:0"
        assert nodes[name].attr["T"].type == jtf.float32.as_datatype_enum
    for name in (INIT, DONE):
        assert nodes[name].attr["tensor_names"].list.s == [b"identity_in_cluster:0"]


def test_c3_other_levels_change_nothing():
    graph = one_in_one_out().proto
    for options in ({"level": 0}, {"level": 1}, {"global_jit": False}):
        assert convert_async_io(graph, **options) == graph
    with pytest.warns(UserWarning, match="level"):
        assert convert_async_io(graph, level=3) == graph


def test_c4_level_one_serves_an_all_reduce():
    g = one_in_one_out()
    g.add("other", "Relu", "placeholder", cluster="cluster_1in1out")
    g.add("reduce", "HorovodAllreduce", "identity_in_cluster:0", "^other", "^placeholder")
    g.add("waits", "Neg", "other", "^identity_in_cluster")
    result = convert_async_io(g.proto, level=1)
    nodes = by_name(result)
    assert len(async_ops(result)) == 4
    assert nodes["reduce"].input == [RECV, "^placeholder"]
    assert nodes["identity_outside_cluster"].input == [RECV]
    assert nodes["waits"].input == ["other", "^identity_in_cluster"]


def test_c5_only_the_edges_own_source_counts():
    g = Graph()
    g.add("inside", "Identity", g.const("c", np.float32(1), cluster="k"), cluster="k")
    g.add("outside", "Identity", "inside")
    assert by_name(convert_async_io(g.proto))["outside"].input == ["inside_0_XlaAsyncOutRecv"]


def test_c6_recv_gives_what_was_sent(tmp_path):
    g, value = Graph(), np.float32([-1, -2, -3, -5, -8, -13]).reshape(3, 1, 2)
    key = {"device_name": GPU, "tensor_name": "t"}
    g.add("init", "_XlaAsyncOutInit", device_name=GPU, tensor_names=("t",))
    g.add("recv", "_XlaAsyncOutRecv", "^init", **key)
    with pytest.raises(InvalidArgumentError, match="needs one _XlaAsyncOutSend"):
        loaded(g.proto, tmp_path, [], ["recv"])
    g.add("send", "_XlaAsyncOutSend", g.const("c", value), "^init", **key)
    g.add("done", "_XlaAsyncOutDone", "^send", "^recv", device_name=GPU, tensor_names=("t",))
    np.testing.assert_array_equal(loaded(g.proto, tmp_path, [], ["recv"])()[0], value, strict=True)


@pytest.mark.parametrize(("length", "trigger"), [(70, ["^a6"]), (10, [])])
def test_the_trigger_is_64_steps_back(length, trigger):
    g = Graph()
    inside = g.chain("b", g.chain("a", g.add("x", "Placeholder"), length), 3, cluster="k")
    g.add("y", "Neg", inside)
    assert by_name(convert_async_io(g.proto))["k_XlaAsyncOutInit"].input == trigger


def stages_of(graph_def):
    marked = mark_for_compilation(graph_def)
    converted = convert_async_io(marked)
    assert async_ops(converted)
    return [marked, converted, encapsulate_clusters(marked), encapsulate_clusters(converted)]


def test_a_dead_cluster_reaches_its_receiver(tmp_path):
    g = Graph()
    g.add("s", "Switch", g.add("x", "Placeholder"), g.add("p", "Placeholder", dtype=jtf.bool))
    g.add("host", "Neg", g.chain("a", "s:1", 4, "Square"), _XlaCompile=False)
    g.add("y", "Merge", "s", "host", N=2)
    stages = stages_of(g.proto)
    assert by_name(stages[1])["cluster_0_XlaAsyncOutInit"].input == ["^s"]
    for graph_def in stages:
        run = loaded(graph_def, tmp_path, ["x", "p"], ["y"])
        assert [run(np.float32(2), taken)[0] for taken in (True, False)] == [-(2.0**16), 2]


def test_a_cluster_may_return_a_predicate_and_its_copy(tmp_path):
    g, flag = Graph(), {"T": jtf.bool}
    g.add("p", "Less", g.add("x", "Placeholder"), g.chain("a", "x", 3, "Square"))
    g.add("pivot", "Switch", "p", "p", **flag)
    g.add("s", "Switch", "x", g.add("pred_id", "Identity", "p", **flag))
    g.const("one", np.float32(1), "^" + g.add("taken", "Identity", "pivot:1", **flag))
    g.add("y", "Merge", "s", g.add("more", "Add", "s:1", "one"), N=2)
    for graph_def in stages_of(g.proto):
        run = loaded(graph_def, tmp_path, ["x"], ["y"])
        assert [run(np.float32(x))[0] for x in (2, 0.5)] == [3, 0.5]


def test_a_cluster_in_a_loop_sends_on_every_trip(tmp_path):
    g = Graph()
    g.add("merge", "Merge", g.enter("start", g.add("x", "Placeholder")), "next", N=2)
    limit = g.enter("limit", g.const("c", np.float32(100)), is_constant=True)
    g.add(
        "switch", "Switch", "merge", g.add("go", "LoopCond", g.add("less", "Less", "merge", limit))
    )
    a = g.chain("a", g.add("now", "Identity", "switch:1"), 4)
    g.add("next", "NextIteration", g.add("twice", "Add", a, a, _XlaCompile=False))
    g.add("y", "Exit", "switch")
    for graph_def in stages_of(g.proto):
        assert loaded(graph_def, tmp_path, ["x"], ["y"])(np.float32(3)) == [192]


def test_encapsulation_orders_arguments_and_shares_edges():
    g, k = Graph(), {"cluster": "k"}
    g.add("read", "ReadVariableOp", g.variable("v"), "^" + g.add("first", "NoOp"), **k)
    g.add("sum", "Add", "read", g.add("x", "Placeholder"), **k)
    g.add("product", "Mul", "sum", "x:0", **k)
    g.add("shaped", "Reshape", "product", g.const("shape", np.int32([1])), **k)
    g.add("y", "Add", "shaped", "shaped:0", "^sum", "^product")
    result = encapsulate_clusters(g.proto)
    nodes, (function,) = by_name(result), result.library.function
    assert set(nodes) == {"v", "first", "x", "shape", "k", "y"}
    assert (nodes["k"].op, nodes["k"].input) == ("k", ["shape", "x", "v", "^first"])
    assert nodes["y"].input == ["k", "k", "^k"]
    attrs = nodes["k"].attr
    assert attrs["_XlaCompiledKernel"].b
    assert (attrs["_XlaNumConstantArgs"].i, attrs["_XlaNumResourceArgs"].i) == (1, 1)
    assert (function.signature.name, len(function.signature.output_arg)) == ("k", 1)
    assert [node.name for node in function.node_def] == ["read", "sum", "product", "shaped"]


def test_outputs_keep_their_names(tmp_path):
    g = Graph()
    g.chain("a", g.add("x", "Placeholder"), 4, "Square", cluster="k")
    assert set(by_name(encapsulate_clusters(g.proto, outputs=[]))) == {"x", "k"}
    assert set(by_name(encapsulate_clusters(g.proto))) == {"x", "k", "a3"}
    result = encapsulate_clusters(g.proto, outputs=["a1:0"])
    assert loaded(result, tmp_path, ["x"], ["a1"])(np.float32(3)) == [81]


def test_marks_that_make_a_cycle_are_refused():
    g = Graph()
    g.add("a", "Relu", g.add("x", "Placeholder"), cluster="k")
    g.add("c", "Relu", g.add("b", "Relu", "a"), cluster="k")
    with pytest.raises(InvalidArgumentError, match="enters it again"):
        encapsulate_clusters(g.proto)
