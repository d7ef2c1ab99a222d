"""The TensorArray ops before V3. TensorFlow runs them only in graphs of an old version."""

import numpy as np
import pytest

import jtf
from tests.compile.graph_defs import Graph, loaded
from tests.harness import assert_same, f32, i32, plain

ROWS = f32([[1, 2], [3, 4], [5, 6]])
FLOAT = {"dtype": jtf.float32}
GRAPHS = []
graph = GRAPHS.append


class Old(Graph):
    """Feeds `x` and `n`. With `version` "V2" its ops have that suffix."""

    def __init__(self, version):
        super().__init__()
        self.proto.versions.producer, self.version = 15, version
        self.add("x", "Placeholder")
        self.add("n", "Placeholder", dtype=jtf.int32)
        self.const("flow", f32(0))

    def plain(self, op, *inputs, **attrs):
        """A node with just these attributes, whose inputs may be arrays."""
        name = f"n{len(self.proto.node)}"
        inputs = [
            x if isinstance(x, str) else self.const(f"{name}_{i}", x) for i, x in enumerate(inputs)
        ]
        self.add(name, op, *inputs, **attrs)
        if "T" not in attrs and op != "LoopCond":
            del self.proto.node[-1].attr["T"]
        return name

    def array(self, op, *inputs, **attrs):
        if op in ("Write", "Scatter", "Split"):
            attrs["T"] = jtf.float32
        return self.plain(f"TensorArray{op}{self.version}", *inputs, **attrs)


@graph
def written_and_read(g):
    handle = g.array("", i32(3), **FLOAT)
    flow = g.array("Write", handle, "n", "x", "flow")
    return [g.array("Read", handle, i32(1), flow, **FLOAT), g.array("Size", handle, flow)]


@graph
def scattered_gathered_and_closed(g):
    handle = g.array("", "n", dynamic_size=True, **FLOAT)
    flow = g.array("Scatter", handle, i32([2, 0, 1]), "x", "flow")
    rows = g.array("Gather", handle, i32([1, 2]), flow, **FLOAT)
    return [g.plain("Identity", rows, "^" + g.array("Close", handle, f"^{rows}"), T=jtf.float32)]


@graph
def split_and_joined(g):
    handle = g.array("", "n", **FLOAT)
    flow = g.array("Split", handle, "x", np.int64([3]), "flow")
    joined = g.array("Concat", handle, flow, **FLOAT)
    return [joined, f"{joined}:1"]


@graph
def gradient_that_adds_up(g):
    handle = g.array("", i32(2), **FLOAT)
    flow = g.array("Write", handle, i32(1), "x", "flow")
    grads = g.array("Grad", handle, flow, source="gradients")
    for _ in range(2):
        flow = g.array("Write", grads, i32(1), "x", flow)
    return [g.array("Read", grads, i32(1), flow, **FLOAT)]


@graph
def unpacked_and_packed(g):
    handle = g.plain("TensorArray", "n", **FLOAT)
    flow = g.plain("TensorArrayUnpack", handle, "x", "flow", T=jtf.float32)
    if g.version:
        return [g.array("Read", handle, i32(2), flow, **FLOAT)]
    return [g.plain("TensorArrayPack", handle, flow, **FLOAT)]


@graph
def filled_in_a_loop(g):
    def entered(op, source, dtype, is_constant):
        return g.plain(op, source, T=dtype, frame_name="loop", is_constant=is_constant)

    handle = g.array("", "n", **FLOAT)
    inner = entered("Enter" if g.version else "RefEnter", handle, jtf.string, True)
    x, n, one = (
        entered("Enter", source, dtype, True)
        for source, dtype in [("x", jtf.float32), ("n", jtf.int32), (i32(1), jtf.int32)]
    )
    i = g.plain("Merge", entered("Enter", i32(0), jtf.int32, False), "i", T=jtf.int32, N=2)
    flow = g.plain("Merge", entered("Enter", "flow", jtf.float32, False), "f", T=jtf.float32, N=2)
    goes_on = g.plain("LoopCond", g.plain("Less", i, n, T=jtf.int32))
    i, flow = (
        g.plain("Switch", i, goes_on, T=jtf.int32),
        g.plain("Switch", flow, goes_on, T=jtf.float32),
    )
    g.add("i", "NextIteration", g.plain("Add", f"{i}:1", one, T=jtf.int32), T=jtf.int32)
    row = g.plain("Gather", x, f"{i}:1", Tparams=jtf.float32, Tindices=jtf.int32)
    g.add("f", "NextIteration", g.array("Write", inner, f"{i}:1", row, f"{flow}:1"))
    return [g.array("Concat", handle, g.plain("Exit", flow, T=jtf.float32), **FLOAT)]


def built(build, version):
    g = Old(version)
    return g.proto, [name if ":" in name else f"{name}:0" for name in build(g)]


def outcomes(errors, run):
    found = []
    for n in (1, 3, 4):
        try:
            found.append(plain(run(ROWS, i32(n))))
        except errors.InvalidArgumentError:
            found.append("InvalidArgumentError")
    return found


@pytest.mark.parametrize("version", ["", "V2"], ids=["plain", "V2"])
@pytest.mark.parametrize("build", GRAPHS)
def test_graph(build, version, recorded, tmp_path):
    proto, names = built(build, version)

    def in_tensorflow(tensorflow):
        tf = tensorflow.compat.v1
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(proto.SerializeToString()), name="")
            return outcomes(tf.errors, lambda x, n: session.run(names, {"x:0": x, "n:0": n}))

    want = recorded(in_tensorflow)
    assert_same(outcomes(jtf.errors, loaded(proto, tmp_path, ["x", "n"], names)), want)


def test_the_graphs_hold_every_older_op():
    graphs = [built(build, version)[0] for build in GRAPHS for version in ("", "V2")]
    assert {node.op for proto in graphs for node in proto.node} >= {
        "TensorArray", "TensorArrayClose", "TensorArrayConcat", "TensorArrayGather",
        "TensorArrayGrad", "TensorArrayPack", "TensorArrayRead", "TensorArrayScatter",
        "TensorArraySize", "TensorArraySplit", "TensorArrayUnpack", "TensorArrayWrite",
        "TensorArrayV2", "TensorArrayCloseV2", "TensorArrayConcatV2", "TensorArrayGatherV2",
        "TensorArrayGradV2", "TensorArrayReadV2", "TensorArrayScatterV2", "TensorArraySizeV2",
        "TensorArraySplitV2", "TensorArrayWriteV2",
    }  # fmt: skip
