"""Real worker processes. One cluster serves all these tests but the last few."""

import contextlib
import gc
import os
import signal
import ssl
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from google.protobuf import text_format
from jtf.experimental import async_clear_error, async_scope, async_wait

import jtf as tf
from jtf import distribute, errors, proto
from jtf.cli import main
from jtf.distribute import PlacementPolicy, mapping, mirrors
from tests.model_files import FIXTURES

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

SPEC = {"localhost": {1: "worker-0", 2: "worker-1"}}
T0, T1, T2 = (f"/job:localhost/replica:0/task:{n}/device:CPU:0" for n in range(3))
M, P = np.float32([[1, 2], [3, 4]]), np.float32([[7, 10], [15, 22]])

both_modes = pytest.mark.parametrize("mode", [contextlib.nullcontext, async_scope])


@pytest.fixture(scope="class")
def started():
    with distribute.local_cluster(workers=2) as cluster:
        yield cluster


@pytest.fixture
def cluster(started):
    started.update(SPEC)
    started.policy = PlacementPolicy.SILENT
    yield started
    async_clear_error()


def copied(value, device):
    with tf.device(device):
        return tf.identity(value)


def variable(value, device):
    with tf.device(device):
        return tf.Variable(value)


def matmul_on(device):
    @tf.function(autograph=False)
    def matmul(a, b):
        with tf.device(device):
            return tf.matmul(a, b)

    return matmul


def assert_is(tensor, value, device):
    assert tensor.backing_device == device
    np.testing.assert_array_equal(tensor.numpy(), value, strict=True)


def on_workers(cluster, probe):
    """The sum of a probe's answers, once the queues have drained."""
    gc.collect()
    for task in cluster.placer.tasks.values():
        task.submit(("free", -1)).wait()
    return sum(cluster.client.run(lambda dask_worker: probe(dask_worker)).values())


def stored(cluster):
    """How many tensors, variables and functions the workers hold."""
    return on_workers(
        cluster, lambda w: len(w.data) + sum(len(each.owned) for each in w.state.actors.values())
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def dask_key(tensor):
    return tensor.task.link.name, tensor.held.key


@contextlib.contextmanager
def killed_soon(process):
    """The block must raise UnavailableError, within the promised time of the death."""
    deaths = []
    threading.Timer(1, lambda: (deaths.append(time.monotonic()), process.kill())).start()
    with pytest.raises(errors.UnavailableError):
        yield
    assert time.monotonic() - deaths[0] < 10


def function_def(name, inputs, nodes, result):
    text = f"""
        signature {{ name: "{name}" attr {{ name: "T" type: "type" }}
            {" ".join(f'input_arg {{ name: "{each}" type_attr: "T" }}' for each in inputs)}
            output_arg {{ name: "m" type_attr: "T" }} }}
        node_def {{ name: "node" {nodes} attr {{ key: "T" value {{ placeholder: "T" }} }} }}
        ret {{ key: "m" value: "node:{result}:0" }}"""
    return text_format.Parse(text, proto.FunctionDef())


def matmul_def(device):
    node = f'op: "MatMul" input: "a" input: "b" device: "{device}"'
    return function_def("MatMulFunction", "ab", node, "product")


def replace_worker(cluster, name):
    process = cluster.processes[name]
    process.kill(), process.wait()
    cluster.start_workers(name)
    cluster.update(SPEC)


CALLS = {
    "R1": (async_scope, T1, "", False, False, T1),
    "R2": (contextlib.nullcontext, T1, T2, False, False, T2),
    "R3": (async_scope, T1, T2, False, False, T2),
    "R4": (async_scope, "", "", False, False, T0),
    "R5": (contextlib.nullcontext, T0, T2, False, False, T2),
    "R6": (async_scope, "", T2, False, False, T2),
    "R7": (async_scope, "", "", True, False, T0),
    "R8": (async_scope, T1, T2, True, True, T2),
}


class TestSharedCluster:
    @pytest.mark.parametrize("case", CALLS)
    @pytest.mark.parametrize("is_named", [True, False])
    def test_function_with_a_remote_input(self, cluster, case, is_named):
        mode, call_device, node_device, is_loaded, is_packed, expected = CALLS[case]
        matmul = matmul_on(node_device)
        if is_named:
            matmul = lambda *x: distribute.call("MatMulFunction", x, T=tf.float32)[0]  # noqa: E731
        for _ in range(50 if is_loaded and is_named else 1):
            distribute.add_function(matmul_def(node_device))
            with mode():
                load = [copied(tf.constant(M), T2) for _ in range(50 * is_loaded)]
                a, b = tf.constant(M), copied(tf.constant(M), T2)
                assert mirrors(b) == []
                with tf.device(call_device):
                    result = matmul(a, distribute.pack([b]) if is_packed else b)
                assert_is(copied(result, T0), P, T0)
                assert result.backing_device == expected
                del a, b, load, result
            distribute.remove_function("MatMulFunction")

    def test_registered_functions(self, cluster):
        square = function_def("Squared", "a", 'op: "MatMulFunction" input: "a" input: "a"', "m")
        for definition in (square, matmul_def(T2), matmul_def(T2).SerializeToString()):
            distribute.add_function(definition)
        traced = matmul_on("").get_concrete_function(M, M)
        assert distribute.add_function(traced) == distribute.add_function(traced) == "matmul"
        with tf.device(T1):
            assert_is(distribute.call("Squared", [M], T=tf.float32)[0], P, T2)
            assert_is(distribute.call("matmul", [M, M])[0], P, T1)
            for wrong in (
                lambda: distribute.add_function(matmul_def(T1)),
                lambda: distribute.add_function(traced, "Squared"),
                lambda: distribute.remove_function("unknown"),
                lambda: distribute.call("matmul", [M]),
                lambda: distribute.call("matmul", [M, M, M]),
                lambda: distribute.call("matmul", [M, tf.constant([[1, 2], [3, 4]])]),
            ):
                with pytest.raises(errors.InvalidArgumentError):
                    wrong()
            distribute.remove_function("MatMulFunction")
            with pytest.raises(errors.NotFoundError):
                distribute.call("MatMulFunction", [M, M], T=tf.float32)
            distribute.add_function(matmul_def(""))
            assert_is(distribute.call("Squared", [M], T=tf.float32)[0], P, T1)
        for name in ("Squared", "MatMulFunction", "matmul"):
            distribute.remove_function(name)

    @both_modes
    @pytest.mark.parametrize("device", [T1, T0])
    def test_r9_plain_op_leaves_mirrors(self, cluster, mode, device):
        with mode():
            a, b = tf.constant(M), copied(tf.constant(M), T2)
            assert mirrors(b) == []
            with tf.device(device):
                assert_is(tf.matmul(a, b), P, device)
        assert (b.device, mirrors(b)) == (T2, [device])

    @both_modes
    def test_r10_explicit_copies(self, cluster, mode):
        cluster.policy = PlacementPolicy.EXPLICIT
        with mode():
            a, b = copied(tf.constant(M), T1), copied(tf.constant(M), T1)
            with tf.device(T1):
                assert_is(tf.matmul(a, b), P, T1)
                assert_is(a + 1, M + 1, T1)

    @pytest.mark.parametrize("matmul", [tf.matmul, matmul_on("")])
    def test_r11_explicit_policy_refuses_silent_copies(self, cluster, matmul):
        cluster.policy = PlacementPolicy.EXPLICIT
        a, b = tf.constant(M), copied(tf.constant(M), T2)
        with tf.device(T1), pytest.raises(errors.InvalidArgumentError, match="is needed on"):
            matmul(a, b)
        with tf.device(T0):
            assert_is(matmul(a, b), P, T0)

    def test_other_policies(self, cluster, caplog):
        caplog.set_level("WARNING")
        whole, real = tf.constant(2), tf.constant(2.0)
        cluster.policy = PlacementPolicy.SILENT_FOR_INT32
        with tf.device(T1):
            assert_is(-whole, np.int32(-2), T1)
            with pytest.raises(errors.InvalidArgumentError):
                tf.negative(real)
            cluster.policy = PlacementPolicy.WARN
            assert_is(-real, np.float32(-2), T1)
        assert "so it is copied" in caplog.text

    @pytest.mark.parametrize("device", ["", T1])
    def test_r12_packed_variables(self, cluster, device):
        @tf.function(autograph=False)
        def total(handle):
            reads = []
            for each in (T0, T1, T2):
                with tf.device(each):
                    reads.append(tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32))
            return tf.add_n(reads)

        with async_scope():
            variables = [variable(1.0, T0), variable(2.0, T1), variable(3.0, T2)]
            packed = distribute.pack(variables)
            with tf.device(device):
                assert_is(total(packed), np.float32(6), device or T0)
        assert (packed.dtype, packed.shape) == (tf.resource, [])
        assert packed.device.startswith("/job:localhost/replica:0/task:0/device:COMPOSITE:")
        assert packed.device == packed.backing_device == distribute.pack(variables).device
        assert packed.device != distribute.pack(variables[1:]).device
        with pytest.raises(errors.NotFoundError):
            tf.raw_ops.ReadVariableOp(resource=packed, dtype=tf.float32)

    def test_bad_packing(self, cluster):
        with pytest.raises(errors.InvalidArgumentError):
            distribute.pack([])
        with pytest.raises(ValueError, match="same dtype and shape"):
            distribute.pack([1.0, [1.0]])
        with pytest.raises(errors.InvalidArgumentError, match="no value"):
            distribute.pack([1.0]).numpy()

    def test_r13_function_across_three_tasks(self, cluster):
        v = variable(2.0, T2)

        def doubled():
            value = v.read_value()
            with tf.device(T1):
                value = value + value
            with tf.device(T0):
                return tf.identity(value)

        def set_broken(is_broken):
            from jtf.distribute.worker import Run

            Run.load, Run.working = (None, Run.load) if is_broken else (Run.working, None)

        assert_is(tf.function(doubled, autograph=False)(), np.float32(4), T0)
        again, workers = tf.function(doubled, autograph=False), [v.cell.task.address]
        cluster.client.run(set_broken, True, workers=workers)
        try:
            with pytest.raises(errors.InternalError):
                again()
        finally:
            cluster.client.run(set_broken, False, workers=workers)
        assert again() == 4

    def test_r14_new_job_name(self, cluster):
        cluster.update()
        with pytest.raises(errors.InvalidArgumentError, match="no device"):
            copied(M, T1)
        with tf.device("/job:worker/task:1"):
            assert_is(tf.matmul(M, M), P, "/job:worker/replica:0/task:1/device:CPU:0")

    def test_r15_replaced_task(self, cluster):
        here, there, kept = variable(1.0, T0), variable(2.0, T1), variable(3.0, T2)
        cluster.update({"localhost": {1: "worker-1", 2: "worker-1"}})
        tf.raw_ops.DestroyResourceOp(resource=here.handle, ignore_lookup_error=False)
        with pytest.raises(errors.UnavailableError, match="replaced"):
            tf.raw_ops.DestroyResourceOp(resource=there.handle, ignore_lookup_error=False)
        assert kept.numpy() == 3

    def test_r16_failed_update(self, cluster):
        with pytest.raises(errors.UnavailableError, match="nobody"):
            cluster.update({"localhost": {**SPEC["localhost"], 3: "nobody"}})
        cluster.update(SPEC)
        with tf.device(T1):
            assert_is(tf.matmul(M, M), P, T1)

    @pytest.mark.parametrize("device", ["/job:ps", "/task:7", "/task:1/device:CPU:5"])
    def test_unknown_device(self, cluster, device):
        with pytest.raises(errors.InvalidArgumentError, match="no device"):
            copied(M, device)

    def test_node_that_names_no_task_stays_with_its_call(self, cluster):
        with tf.device(T1):
            assert_is(matmul_on("/GPU:0")(M, M), P, T1)

    def test_async_error_sticks_until_cleared(self, cluster):
        v, good = variable(0, T1), copied(M, T1)
        with (
            pytest.raises(errors.InvalidArgumentError, match="5"),
            async_scope(),
            tf.device(T1),
        ):
            bad = None
            v.assign_add(1)
            bad = tf.raw_ops.GatherV2(params=good, indices=5, axis=0)
            v.assign_add(10)
        for later in (async_wait, lambda: copied(M, T2), lambda: good + 1):
            with pytest.raises(errors.InvalidArgumentError, match="5"):
                later()
        async_clear_error()
        assert v.numpy() == 1
        for use in (bad.numpy, lambda: copied(bad, T2)):
            with pytest.raises(errors.InvalidArgumentError, match="5"):
                use()

    def test_async_ops_travel_in_runs_and_free_their_memory(self, cluster, monkeypatch):
        count, requests = 500, []
        task = cluster.placer.resolve(T1)
        with tf.device(T1):
            x = tf.constant(M) + 1
        before, run = stored(cluster), task.link.run
        # A slow link: the ops that are issued meanwhile must go together.
        slowly = lambda *args: requests.append(time.sleep(0.2)) or run(*args)  # noqa: E731
        monkeypatch.setattr(task.link, "run", slowly)
        with async_scope(), tf.device(T1):
            for _ in range(count):
                x = x + 1
                assert x.shape == [2, 2]
        monkeypatch.undo()
        assert len(requests) < count / 5
        assert_is(x, M + 1 + count, T1)
        assert stored(cluster) <= before

    def test_tensors_are_dasks_data(self, cluster):
        client, tensor = cluster.client, copied(np.int64([2**40, 1]), T1)
        key, (first, second) = dask_key(tensor), (cluster.placer.resolve(t) for t in (T1, T2))
        eventually(lambda: key in client.has_what()[first.address])
        # As when Dask rebalances its workers' memory.
        scheduler = client.cluster.scheduler
        client.sync(scheduler.gather_on_worker, second.address, {key: [first.address]})
        client.sync(scheduler.delete_worker_data, first.address, [key], "test")
        assert list(client.who_has()[key]) == [second.address]
        with tf.device(T1):
            assert_is(tensor + 1, np.int64([2**40 + 1, 2]), T1)
        assert_is(tensor, np.int64([2**40, 1]), T1)
        del tensor
        eventually(lambda: not on_workers(cluster, lambda worker: key in worker.data))
        eventually(lambda: key not in client.who_has())

    def test_variables_of_this_process_are_sent_once_for_each_value(self, cluster, monkeypatch):
        model, v, sent = tf.load(FIXTURES / "objects"), tf.Variable(M), []
        link = cluster.placer.resolve(T1).link
        run = link.run
        monkeypatch.setattr(link, "run", lambda batch: sent.extend(batch) or run(batch))

        def arrays_sent(work):
            sent.clear()
            with tf.device(T1):
                result = work()
            return result, sum(each[0] in ("put", "assign", "load") for each in sent)

        @tf.function(autograph=False)
        def powers(x):
            return tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, x @ v), (0, x))[1] + v

        x, y = copied(np.float32([[1, 0], [1, 1]]), T1), np.float32([[1.5, 1.5], [4.5, 5.5]])
        eye = copied(np.eye(2, dtype=np.float32), T1)
        for work, expected in ((lambda: model(x)["y"], y), (lambda: powers(eye), P + M)):
            assert arrays_sent(work)[1] > 0
            result, count = arrays_sent(work)
            assert count == 0
            assert_is(result, expected, T1)
        v.assign(2 * M)
        result, count = arrays_sent(lambda: powers(eye))
        assert count == 1
        assert_is(result, 4 * P + 2 * M, T1)

    def test_variable_of_this_process_is_changed_here(self, cluster):
        v = tf.Variable(1.0)

        @tf.function(autograph=False)
        def step():
            before = v * 10
            v.assign_add(before)
            return before + v

        with async_scope(), tf.device(T1):
            results = [step(), tf.function(lambda: v * 2)(), step()]
            assert_is(tf.function(lambda: v.read_value())(), np.float32(121), T0)
        assert [float(each) for each in results] == [21, 22, 231]

    def test_worker_memory_is_flat_over_10_000_calls(self, cluster):
        double, worker = tf.function(lambda x: x * 2), cluster.processes["worker-0"]
        sizes, x = [], copied(np.ones(2**15, np.float32), T1)
        for rounds in (10, 100):
            for _ in range(rounds):
                with async_scope(), tf.device(T1):
                    results = [double(x) for _ in range(100)]
                del results
            sizes.append(psutil.Process(worker.pid).memory_info().rss)
        assert sizes[1] - sizes[0] < 32 * 2**20, "the results add up to 1,250 MB"

    def test_one_trace_serves_every_task_and_is_sent_once(self, cluster):
        matmul, a = matmul_on(""), tf.constant(M)
        for devices in ([T1, T2, T0], [T2, T1]):
            before = stored(cluster)
            for device in devices:
                with tf.device(device):
                    assert_is(matmul(a, a), P, device)
        assert stored(cluster) == before

    @pytest.mark.parametrize(
        "value", [np.int64([2**40 + 1]), np.float64(0.1), np.array([b"a\0", b""], object)]
    )
    def test_values_cross_unchanged(self, cluster, value):
        with tf.device(T1):
            there = tf.function(lambda x: tf.stack([x, x]), autograph=False)(tf.constant(value))
        assert_is(copied(there, T2), np.stack([value, value]), T2)

    def test_variables_keep_program_order(self, cluster, tmp_path):
        v, w = variable(1.0, T1), variable(10.0, T2)

        @tf.function(autograph=False)
        def step():
            first = v.read_value()
            v.assign_add(w)
            w.assign(v * 2)
            tf.while_loop(lambda i: i < 3, lambda i: [(v.assign_add(1.0), i + 1)[1]], [0])
            return first, v.read_value(), w.read_value()

        assert [(float(x), x.device) for x in step()] == [(1, T1), (14, T1), (22, T2)]
        assert v.device == v.handle.device == T1
        checkpoint = tf.train.Checkpoint(v=v)
        path = checkpoint.write(str(tmp_path / "state"))
        v.assign(0.0)
        checkpoint.read(path)
        assert v.numpy() == 14

    def test_loop_across_tasks_is_refused(self, cluster):
        v, w = variable(1.0, T1), variable(1.0, T2)
        loop = tf.function(lambda: tf.while_loop(lambda x: x < 9, lambda x: [x + v + w], [0.0]))
        with pytest.raises(errors.UnimplementedError, match="cannot span tasks"):
            loop()

    @pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
    def test_gradient_of_a_remote_variable(self, cluster, wrap):
        v = variable(3.0, T2)
        cube = wrap(lambda: v * v * v)
        with tf.device(T1), tf.GradientTape() as tape:
            y = cube()
        assert y.device == T1
        v.assign_sub(tape.gradient(y, v))
        assert v.numpy() == 3 - 27

    def test_a_sampler_that_learns_runs_on_a_worker(self, cluster):
        def draw():
            return tf.random.learned_unigram_candidate_sampler(np.int64([[1]]), 1, 5, True, 5)[0]

        with tf.device(T1):
            assert sorted(tf.function(draw, autograph=False)().numpy()) == [0, 1, 2, 3, 4]

    def test_random_streams(self, cluster):
        draw = tf.function(lambda: tf.random.uniform([4]), autograph=False)
        with tf.device(T1):
            first = draw().numpy()
        with tf.device(T2):
            assert (draw().numpy() != first).any()
        found = []
        for device in (T0, T1, T1):
            tf.random.set_seed(7)
            with tf.device(device):
                found.append([tf.random.uniform([2], seed=1).numpy() for _ in range(2)])
        tf.random.set_seed(None)
        np.testing.assert_array_equal(found[1:], [found[0]] * 2)

    def test_loaded_model(self, cluster):
        model = tf.load(FIXTURES / "objects")
        x, y = np.float32([[1, 0], [1, 1]]), np.float32([[1.5, 1.5], [4.5, 5.5]])
        with tf.device(T1):
            assert_is(model(x)["y"], y, T1)
        results = distribute.map(model, tf.data.Dataset.from_tensor_slices(x).batch(1))
        np.testing.assert_array_equal([each["y"][0] for each in results], y)

    def test_map_is_ordered_and_lazy(self, cluster, capsys):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [100]), 0)
        scale, taken = tf.Variable(2), []
        batches = (taken.append(n) or (tf.constant(n), tf.constant("a")) for n in range(30))
        results = distribute.map(lambda n, k: n * scale + table.lookup(k), batches, progress=True)
        assert next(results) == 100 and len(taken) <= 6
        assert [int(each) for each in results] == [100 + 2 * n for n in range(1, 30)]
        assert "30batch" in capsys.readouterr().err
        with pytest.raises(errors.InvalidArgumentError, match="7"):
            list(distribute.map(lambda n: tf.gather([1], n), [np.int32(0), np.int32(7)]))
        with pytest.raises(errors.InvalidArgumentError, match="changes state"):
            list(distribute.map(lambda n: scale.assign_add(n), [np.int32(1)]))

    def test_map_sends_its_model_again_only_after_a_change(self, cluster, monkeypatch):
        scale, sent, encode = tf.Variable(2), [], mapping.encode
        monkeypatch.setattr(mapping, "encode", lambda *args: sent.append(1) or encode(*args))
        model = tf.function(lambda n: n * scale)
        for factor, count in ((2, 1), (2, 1), (3, 2), (3, 2)):
            if scale != factor:
                scale.assign(factor)
            assert list(distribute.map(model, np.int32([1, 2]))) == [factor, 2 * factor]
            assert len(sent) == count

    def test_listens_only_on_loopback(self, cluster):
        for pid in (os.getpid(), *(process.pid for process in cluster.processes.values())):
            sockets = psutil.Process(pid).net_connections()
            listening = [each.laddr for each in sockets if each.status == "LISTEN"]
            assert {each.ip for each in listening} == {"127.0.0.1"}
            assert len(listening) >= 2, "Dask's own port, and its HTTP port"

    def test_client_without_credentials_is_refused(self, cluster):
        anonymous = ssl.create_default_context(cadata=cluster.client.security.tls_ca_file)
        anonymous.check_hostname = False
        own = cluster.client.security.get_connection_args("client")["ssl_context"]

        async def greet(address, context):
            async with distributed.rpc(
                address, timeout=2 if context is anonymous else 60,
                connection_args={"ssl_context": context},
            ) as server:  # fmt: skip
                return await server.identity()

        for address in (cluster.client.scheduler.address, cluster.placer.resolve(T1).address):
            assert cluster.client.sync(greet, address, own)
            with pytest.raises(OSError):
                cluster.client.sync(greet, address, anonymous)

    def test_worker_dies_in_mid_call(self, cluster):
        v, lost = variable(0, T1), copied(M, T2)
        endless = tf.function(lambda x: tf.while_loop(lambda x: x > 0, lambda x: [x * x], [x]))
        endless.get_concrete_function(tf.TensorSpec([]))
        v.assign_add(1)
        with tf.device(T2), killed_soon(cluster.processes["worker-1"]):
            endless(tf.constant(1.0))
        with pytest.raises(errors.UnavailableError):
            copied(lost, T1)
        replace_worker(cluster, "worker-1")
        assert v.numpy() == 1
        assert_is(copied(M, T2), M, T2)

    def test_worker_dies_among_updates(self, cluster):
        """The survivor has every update that was reported done, once, and none that failed."""
        total, step, done = variable(0, T1), variable(1, T2), 0
        unread = copied(M, T2)
        with killed_soon(cluster.processes["worker-1"]):
            while True:
                total.assign_add(step)
                done += 1
        assert total.numpy() == done > 0
        replace_worker(cluster, "worker-1")
        for use in (unread.numpy, lambda: step.assign_add(1)):
            with pytest.raises(errors.UnavailableError):
                use()

    def test_idle_worker_dies(self, cluster):
        """Nothing has told this process, so it and the other worker dial a dead address."""
        tensor = copied(M, T2)
        for use in (tensor.numpy, lambda: copied(tensor, T1), lambda: copied(M, T2)):
            with killed_soon(cluster.processes["worker-1"]):
                time.sleep(1.2)
                use()
        assert_is(copied(M, T1), M, T1)
        replace_worker(cluster, "worker-1")

    def test_worker_dies_in_mid_map(self, cluster):
        def batches():
            for n in range(20):
                if n == 8:
                    cluster.processes["worker-0"].kill()
                yield np.int32(n)

        squares = distribute.map(lambda n: n * n, batches())
        assert [int(each) for each in squares] == [n * n for n in range(20)]


def test_other_addresses_need_tls(monkeypatch):
    monkeypatch.setattr(distributed, "Client", lambda *a, **k: pytest.fail("it tried to connect"))
    with pytest.raises(errors.PermissionDeniedError, match="insecure=True"):
        distribute.connect("tcp://scheduler.invalid:8786")
    with pytest.raises(errors.UnauthenticatedError):
        distribute.connect("tls://scheduler.invalid:8786")


@pytest.fixture
def running():
    """A Dask cluster that jtf did not start. Its worker is in this process."""
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_kwargs": http}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        yield cluster


def is_empty(worker):
    return not worker.data and not worker.state.actors


def test_connect_to_a_running_cluster(running):
    with distribute.connect(running.scheduler_address) as cluster, tf.device("/job:worker"):
        product = tf.matmul(M, M)
        assert cluster.devices == [product.device]
        unfinished = distribute.map(tf.negative, np.arange(9))
        next(unfinished)
    with pytest.raises(errors.UnavailableError):
        list(unfinished)
    with pytest.raises(errors.UnavailableError, match="disconnected"):
        product.numpy()
    eventually(lambda: is_empty(running.workers[0]))


def test_command(running, tmp_path):
    words = ["--cluster", running.scheduler_address, "--batch=1", "-o", tmp_path / "y.npz"]
    assert main(list(map(str, ["run", FIXTURES / "objects", "[[1, 0], [1, 1]]", *words]))) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], [[1.5, 1.5], [4.5, 5.5]])


def test_spilled_tensor_keeps_its_bits(running):
    async def spill():
        data = running.workers[0].data
        while data.fast:
            data.evict()
        return data.spilled_total.memory

    with distribute.connect(running.scheduler_address), tf.device("/job:worker"):
        large = tf.function(lambda x: x + 1, jit_compile=True)(np.full(2**17, 2**40))
        assert running.sync(spill) >= 2**20
        np.testing.assert_array_equal((large + 1).numpy(), np.full(2**17, 2**40 + 2), strict=True)


def test_worker_that_restarts_at_its_address_is_not_mistaken_for_the_old(running):
    async def restart():
        old = running.workers[0]
        await old.close()
        options = {"host": "127.0.0.1", "port": old.port, "dashboard_address": "127.0.0.1:0"}
        running.workers[0] = await distributed.Worker(running.scheduler_address, name=0, **options)

    with distribute.connect(running.scheduler_address) as cluster:
        v = variable(1, "/job:worker")
        running.sync(restart)
        with pytest.raises(errors.UnavailableError):
            v.assign_add(1)
        cluster.update()
        assert variable(5, "/job:worker").numpy() == 5


def test_killed_client_leaves_nothing_on_the_workers(running):
    script = """
import jtf as tf, os, sys
with tf.distribute.connect(sys.argv[1]), tf.device("/job:worker"):
    kept = tf.Variable(1.0) + 1
    os._exit(int(kept))
"""
    assert subprocess.run([sys.executable, "-c", script, running.scheduler_address]).returncode == 2
    eventually(lambda: is_empty(running.workers[0]))


def test_interrupt_in_mid_call_leaves_no_process():
    script = """
import jtf as tf, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = tf.function(lambda x: tf.while_loop(lambda x: x > 0, lambda x: [x * x], [x]))
with tf.distribute.local_cluster(1), tf.experimental.async_scope(), tf.device("/job:worker"):
    (result,) = endless(tf.constant(1.0))
    print(flush=True)
    result.numpy()
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as program:
        program.stdout.readline()
        children = psutil.Process(program.pid).children(recursive=True)
        time.sleep(0.5)
        program.send_signal(signal.SIGINT)
        assert program.communicate(timeout=120)[1].endswith(b"KeyboardInterrupt\n")
    assert children and not any(child.is_running() for child in children)
