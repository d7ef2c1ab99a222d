"""Host ops overlap with clusters, and the results are the same whether they do or not."""

import copy
import graphlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jtf
from jtf.compile import convert_async_io, encapsulate_clusters, mark_for_compilation
from jtf.compile import program as executor
from jtf.compile.cluster import Cluster
from jtf.core.errors import InvalidArgumentError
from jtf.core.resources import STATE_LOCK
from tests.compile.graph_defs import Graph, clusters_of, loaded

PATIENCE = 20
EYE = np.eye(2, dtype=np.float32)


@pytest.fixture(params=[None, True], ids=["default", "on"])
def setting(request):
    jtf.compile.set_async_outputs(request.param)
    yield request.param
    jtf.compile.set_async_outputs(None)


def forked(callback):
    """An early value goes to the host, while a product and a gather are still to come."""

    @jtf.function(autograph=False)
    def function(x, index):
        early = x + 1
        seen = jtf.numpy_function(callback, [early], jtf.float32)
        return seen, jtf.gather(jtf.matmul(early, early), index)

    return function


def test_the_host_op_and_the_rest_of_the_cluster_run_at_once(setting, monkeypatch):
    meeting, threads = threading.Barrier(2, timeout=PATIENCE), []

    class Meeting(Cluster):
        def __call__(self, inputs):
            if any(node.op == "MatMul" for node in self.region.nodes):
                meeting.wait()
            return super().__call__(inputs)

    def callback(early):
        threads.append(threading.current_thread())
        meeting.wait()
        return early

    monkeypatch.setattr(executor, "Cluster", Meeting)
    monkeypatch.setattr(executor, "_FEWEST_NODES_WORTH_A_LAUNCH", 0)
    seen, row = forked(callback)(EYE, np.int32(0))
    assert (seen.numpy().tolist(), row.numpy().tolist()) == ([[2, 1], [1, 2]], [5, 4])
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize(("enabled", "clusters"), [(False, 1), (None, 1), (True, 2)])
def test_by_default_an_op_that_computes_splits_nothing(enabled, clusters):
    def function(x):
        early = x + 1
        return jtf.unique(early[0]), jtf.matmul(early, early)

    jtf.compile.set_async_outputs(enabled)
    try:
        assert len(jtf.explain(function, jtf.TensorSpec([2, 2])).clusters) == clusters
    finally:
        jtf.compile.set_async_outputs(None)


def test_eight_threads_with_failures_neither_mix_results_nor_hang(setting):
    def callback(early):
        if early[0, 1] % 5 == 0:
            raise ValueError("refused")
        return -early

    function, before = forked(callback), threading.active_count()

    def call(number):
        x, index = np.full((2, 2), number - 1, np.float32), np.int32(9 if number % 3 == 0 else 1)
        try:
            return [tensor.numpy().flat[0] for tensor in function(x, index)]
        except InvalidArgumentError:
            return "failed"

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(call, range(1, 200), timeout=3 * PATIENCE))
    assert results == [[-n, 2 * n * n] if n % 3 and n % 5 else "failed" for n in range(1, 200)]
    assert threading.active_count() <= before


def test_a_failure_reaches_the_receiver_and_stops_later_updates(setting):
    total, received = jtf.Variable(0.0), []

    @jtf.function(autograph=False)
    def function(x, index):
        early = jtf.gather(x, index)
        jtf.numpy_function(lambda value: received.append(value.tolist()), [early], [])
        total.assign_add(jtf.reduce_sum(jtf.matmul(x, x)))

    for _ in range(4):
        function(EYE, np.int32(1))
        with pytest.raises(InvalidArgumentError):
            function(EYE, np.int32(2))
    assert (received, total.numpy()) == ([[0, 1]] * 4, 8)


def test_a_caller_that_holds_the_state_lock_does_not_wait_for_itself(setting):
    with STATE_LOCK:
        function = forked(np.negative)
        assert [function(EYE, np.int32(0))[1].numpy().tolist() for _ in range(4)] == [[5, 4]] * 4


OPS = {"Neg": np.negative, "Abs": np.abs, "Add": np.add, "Sub": np.subtract, "Maximum": np.maximum}


def random_graph(seed, size):
    """Whole numbers, so that every way of running gives exactly NumPy's values."""
    rng, g = np.random.default_rng(seed), Graph()
    values = {g.add("x", "Placeholder"): np.float32([-3, 1, 2])}
    values[g.const("c", np.float32([2, -1, 0]))] = np.float32([2, -1, 0])
    for index in range(size):
        op = str(rng.choice(list(OPS)))
        inputs = rng.choice(list(values)[-6:], OPS[op].nin).tolist()
        controls = [f"^{rng.choice(list(values))}"] if rng.random() < 0.1 else []
        attrs = {"_XlaCompile": False} if rng.random() < 0.2 else {}
        device = "/device:CPU:1" if rng.random() < 0.1 else "/device:CPU:0"
        name = g.add(f"n{index}", op, *inputs, *controls, device=device, **attrs)
        values[name] = OPS[op](*(values[each] for each in inputs))
    return g.proto, values


def assert_no_cycle_between_clusters(graph_def):
    unit = {node.name: node.attr["_XlaCluster"].s or node.name for node in graph_def.node}
    order = graphlib.TopologicalSorter()
    for node in graph_def.node:
        order.add(unit[node.name], *{unit[e.lstrip("^")] for e in node.input} - {unit[node.name]})
    order.prepare()


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_cluster_without_cycles_and_keep_their_values(seed, tmp_path):
    graph_def, values = random_graph(seed, size=30)
    outputs = ["n29", "n20", "n11"]
    marked = mark_for_compilation(graph_def, min_cluster_size=2)
    assert clusters_of(marked)
    levels = [convert_async_io(marked, level) for level in range(3)]
    for each in levels:
        assert_no_cycle_between_clusters(copy.deepcopy(each))
    for each in (*levels, encapsulate_clusters(levels[2], outputs=outputs)):
        run = loaded(each, tmp_path, ["x"], outputs)
        # Clusters are compiled once a shape repeats, which only a few seeds pay for.
        for _ in range(4 if seed < 4 else 1):
            np.testing.assert_array_equal(run(values["x"]), [values[name] for name in outputs])
