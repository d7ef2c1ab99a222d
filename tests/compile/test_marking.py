"""`mark_for_compilation` follows TensorFlow's rules."""

import numpy as np
import pytest

import jtf
from jtf.compile import mark_for_compilation
from tests.compile.graph_defs import GPU, Graph, by_name, clusters_of


@pytest.fixture
def g():
    graph = Graph()
    graph.add("x", "Placeholder")
    return graph


def marked(graph, **options):
    return clusters_of(mark_for_compilation(graph.proto, **options))


@pytest.mark.parametrize(
    ("relus", "identities", "expected"), [(3, 0, set()), (3, 1, set()), (4, 0, {"a0 a1 a2 a3"})]
)
def test_c7_a_cluster_needs_four_real_members(g, relus, identities, expected):
    g.chain("i", g.chain("a", "x", relus), identities, "Identity")
    assert marked(g) == expected


@pytest.mark.parametrize(
    ("op", "attrs"),
    [("UncompilableUnary", {}), ("Unique", {}), ("Relu", {"_XlaCompile": False})],
)
def test_c8_no_path_leaves_a_cluster_and_returns(g, op, attrs):
    a = g.chain("a", "x", 4)
    g.add("z", "Add", a, g.add("u", op, a, **attrs))
    assert marked(g) == {"a0 a1 a2 a3"}
    assert marked(g, min_cluster_size=1) == {"a0 a1 a2 a3", "z"}


def test_c9_a_read_after_a_write_starts_a_new_cluster(g):
    g.add("write", "AssignVariableOp", g.variable("v"), g.chain("a", "x", 3))
    g.chain("b", g.add("read", "ReadVariableOp", "v", "^write"), 3)
    assert marked(g) == {"a0 a1 a2 write", "b0 b1 b2 read"}


def test_c10_a_write_joins_the_read_before_it(g):
    value = g.chain("a", g.add("read", "ReadVariableOp", g.variable("v")), 2)
    g.add("write", "AssignVariableOp", "v", value)
    assert marked(g) == {"a0 a1 read write"}


def test_c11_members_are_live_together(g):
    g.add("switch", "Switch", "x", g.add("p", "Placeholder", dtype=jtf.bool))
    g.chain("b", g.add("z", "Add", g.chain("a", "x", 4), "switch:1"), 3)
    assert marked(g) == {"a0 a1 a2 a3", "b0 b1 b2 z"}


@pytest.mark.parametrize(("other", "count"), [("s:0", 1), ("t:1", 2)])
def test_a_merge_is_always_live_only_if_it_has_every_outcome(g, other, count):
    for switch, predicate in ("sp", "tq"):
        g.add(switch, "Switch", "x", g.add(predicate, "Placeholder", dtype=jtf.bool))
    g.add("merge", "Merge", "s:1", other, N=2)
    g.chain("b", g.add("z", "Add", g.chain("a", "x", 4), "merge"), 3)
    assert len(marked(g)) == count


def test_no_path_returns_through_a_loop(g):
    # `a` reaches `exit` only along the back edge of the loop's second variable.
    a = g.chain("a", "x", 4)
    g.add("merge", "Merge", g.enter("start", "x"), "next", N=2)
    g.add("go", "LoopCond", g.add("less", "Less", "merge", "merge"))
    g.add("switch", "Switch", "merge", "go")
    g.add("next", "NextIteration", g.add("sum", "Add", "switch:1", g.enter("step", a)))
    g.add("any", "ControlTrigger", "^" + g.add("exit", "Exit", "switch"))
    g.chain("b", g.add("z", "Add", a, "exit"), 3)
    assert marked(g) == {"a0 a1 a2 a3", "b0 b1 b2 z"}


def test_an_update_follows_no_write_even_of_another_variable(g):
    g.add("write", "AssignVariableOp", g.variable("v"), "x")
    g.add("update", "AssignAddVariableOp", g.variable("w"), "x", "^write")
    g.add("again", "AssignVariableOp", "v", "x", "^update")
    assert marked(g, min_cluster_size=1) == {"write", "again update"}


def test_members_resolve_to_one_device(g):
    a = g.chain("b", g.chain("a", "x", 2, device="/job:worker"), 2, device=GPU)
    g.chain("c", a, 4, device="/device:CPU:0")
    assert marked(g) == {"a0 a1 b0 b1", "c0 c1 c2 c3"}


def test_a_resource_op_is_on_the_device_of_its_resource(g):
    g.chain("a", g.add("read", "ReadVariableOp", g.variable("v", device="/cpu:0")), 4, device=GPU)
    assert marked(g) == {"a0 a1 a2 a3"}


def test_scopes_and_requests(g):
    a = g.chain("a", "x", 2, _XlaScope="one", _XlaCompile=True)
    g.add(
        "d",
        "Relu",
        g.chain("b", a, 4, _XlaScope="two", _XlaInternalScope="1"),
        _XlaInternalScope="2",
    )
    assert marked(g, global_jit=False) == {"a0 a1"}
    assert marked(g) == {"a0 a1 b0 b1 b2 b3"}


def test_strings_and_state_that_decides_a_shape_stay_outside(g):
    g.chain("s", g.const("text", np.array(b"a", object)), 2, "Identity", T=jtf.string)
    g.add("size", "ReadVariableOp", g.variable("v", dtype=jtf.int32), dtype=jtf.int32)
    g.add("y", "Reshape", "x", "size")
    assert marked(g, min_cluster_size=0) == {"y"}


def test_only_the_marks_change_and_only_in_a_copy(g):
    g.chain("a", "x", 4)
    before = g.proto.SerializeToString(deterministic=True)
    result = mark_for_compilation(g.proto)
    assert by_name(result)["a0"].attr["_XlaCluster"].s == b"cluster_0"
    assert g.proto.SerializeToString(deterministic=True) == before
    assert mark_for_compilation(result, min_cluster_size=5) == g.proto


def test_it_takes_a_graph_def():
    with pytest.raises(TypeError, match="GraphDef"):
        mark_for_compilation("model.pb")
