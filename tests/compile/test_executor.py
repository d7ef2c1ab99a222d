"""What the executor promises about clusters, state, checks and memory."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jtf as tf
from jtf.compile import cpu, disk_cache, pieces
from jtf.compile.program import program_for
from jtf.core import registry
from jtf.errors import InvalidArgumentError
from tests.harness import assert_same, f32, i32, normal, plain, program


def compiled(function, *specs):
    return program_for(tf.function(function).get_concrete_function(*specs).function)


def test_updates_before_a_failed_check_stay_and_later_ones_do_not():
    before, after = tf.Variable(0), tf.Variable(0)

    @tf.function
    def step(indices):
        for index in indices:
            before.assign_add(1)
            after.assign_add(tf.gather([10, 20], index))

    with pytest.raises(InvalidArgumentError) as raised:
        step(i32([1, 0, 5, 1]))
    assert (before.numpy(), after.numpy()) == (3, 30)
    assert re.search(r"(?s)5 is not in.*node: .*GatherV2.*inputs: .*remedy: ", str(raised.value))
    step(i32([0, 0, 0, 0]))
    assert (before.numpy(), after.numpy()) == (7, 70)


def test_an_update_waits_for_a_host_op_that_fails():
    calls = tf.Variable(0)

    @tf.function
    def parse(text):
        number = tf.strings.to_number(text)
        calls.assign_add(1)
        return number

    with pytest.raises(InvalidArgumentError):
        parse(tf.constant("x"))
    assert calls.numpy() == 0


def test_a_failed_check_ends_a_loop_that_would_never_end():
    @tf.function
    def walk(table):
        at = 0
        while at != 9:
            at = tf.gather(table, at)
        return at

    with pytest.raises(InvalidArgumentError, match="7"):
        walk(i32([1, 7]))


def test_values_derived_from_weights_follow_assignments():
    w = tf.Variable(np.ones(100, np.float32), shape=tf.TensorShape(None))
    f = tf.function(lambda x: x * tf.reduce_sum(tf.exp(w) * 0 + w))
    assert f(f32(2)) == 200
    w.assign(np.full(100, 2, np.float32))
    assert f(f32(2)) == 400
    w.assign([3.0])
    assert f(f32(2)) == 6


def test_results_and_state_never_share_the_callers_memory():
    kept = tf.Variable(f32([0, 0]))

    def keep(x):
        kept.assign(x)
        return x

    for function in (keep, lambda x: (tf.where(x > 0), keep(x))[1]):
        x = f32([1, 2])
        (result,) = compiled(function, tf.TensorSpec([2]))([x])
        x[:] = 9
        assert result.tolist() == kept.numpy().tolist() == [1, 2]


def test_updates_from_many_threads_are_not_lost():
    total = tf.Variable(0)
    step = tf.function(lambda n: total.assign_add(n))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: step(i32(1)), range(400)))
    assert total.numpy() == 400


def test_a_recurrent_network_and_its_gradient_compile_to_loops(compiles):
    def network(x):
        step = lambda h, row: tf.tanh(row @ w + h @ u)  # noqa: E731
        return tf.scan(step, x, tf.zeros([tf.shape(x)[1], 4]))

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = network(x)
        return tape.gradient(y, x)

    w, u, x = normal(3, 4), normal(4, 4) / 4, normal(20, 2, 3)
    for function, loops in ((network, 1), (gradient, 2)):
        want = plain(function(tf.constant(x)))
        compiles.clear()
        assert_same(compiled(function, tf.TensorSpec([None, None, 3]))([x]), [want])
        assert compiles[-1][0].as_text().count("stablehlo.while") == loops


def test_a_length_that_one_loop_keeps_for_another_stays_known():
    """TensorFlow's gradient of a loop that writes to a TensorArray works in this way."""
    raw, scalar = tf.raw_ops, np.zeros(0, np.int32)

    def two_loops(x):
        kept = raw.EmptyTensorList(
            element_shape=scalar, max_num_elements=-1, element_dtype=tf.int32
        )
        keep = lambda i, kept: (i + 1, raw.TensorListPushBack(input_handle=kept, tensor=tf.size(x)))  # noqa: E731
        _, kept = tf.while_loop(lambda i, _: i < 40, keep, (0, kept))

        def use(i, kept, total):
            kept, size = raw.TensorListPopBack(
                input_handle=kept, element_shape=scalar, element_dtype=tf.int32
            )
            return i + 1, kept, total + tf.reduce_sum(tf.ones([size]) * x)

        return tf.while_loop(lambda i, *_: i < 40, use, (0, kept, 0.0))[2]

    traced = tf.function(two_loops, input_signature=[tf.TensorSpec([None])])
    x = np.array([1, 2, 3], np.float32)
    assert traced(x).numpy() == 240
    assert not tf.explain(traced, x).host_ops


def test_a_long_program_gives_the_same_in_pieces(monkeypatch, compiles):
    w, calls = tf.Variable(normal(5, 5)), tf.Variable(0)

    def network(x):
        first = tf.gather(x @ tf.exp(w), [1, 0])
        return x, first, tf.tanh(first @ w) + x, calls.assign_add(1) * 0, tf.constant(1.0)

    monkeypatch.setattr(pieces, "MOST_EQUATIONS", 2)
    traced, x = tf.function(network), tf.constant(normal(2, 5))
    for _ in range(2):
        assert_same(plain(traced(x)), plain(network(x)))
        w.assign(w / 2)
    assert calls.numpy() == 4 and len(compiles) > 3


@pytest.mark.parametrize("varies", [False, True])
def test_shapes_kept_in_a_list_are_known_only_if_they_never_change(varies, compiles):
    def push(i, shapes):
        shape = tf.stack([1 + i % 2]) if varies else tf.constant([2])
        return i + 1, tf.raw_ops.TensorListPushBack(input_handle=shapes, tensor=shape)

    def pop(i, shapes, total):
        shapes, shape = tf.raw_ops.TensorListPopBack(
            input_handle=shapes, element_shape=[1], element_dtype=tf.int32
        )
        return i + 1, shapes, total + tf.reduce_sum(tf.ones(shape))

    @tf.function
    def run(x):
        shapes = tf.raw_ops.EmptyTensorList(
            element_shape=[1], max_num_elements=-1, element_dtype=tf.int32
        )
        shapes = tf.while_loop(lambda i, _: i < 40, push, (0, shapes))[1]
        return tf.while_loop(lambda i, *_: i < 40, pop, (0, shapes, x))[2]

    assert run(f32(0)) == (60 if varies else 80)
    assert varies or "stablehlo.while" in compiles[0][0].as_text()


def test_a_long_chain_needs_no_recursion():
    def chain(x):
        for _ in range(1501):
            x = -x
        return x

    assert tf.function(chain, autograph=False)(f32([1])) == -1


@program(traced=True)
def test_subnormals_are_zero_on_every_path(tf):
    tiny = tf.constant([1e-39, -1e-39, 1.5e-38])
    return tiny > 0, (tiny - 1.4e-38) * 1e30 > 0, tf.bitcast(tf.reshape(tiny, [3, 1]), tf.int32)


@program(traced=True)
def test_shapes_that_depend_on_values(tf):
    x = tf.constant([3, 0, 2, 2])
    rows = tf.function(lambda x: tf.fill([tf.reduce_max(x), tf.size(tf.unique(x).y)], 7))
    window = tf.function(lambda x: x[x[1] : x[0]])
    return rows(x), rows(x * x), window(x), window(x // 2)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_lowering_for_an_accelerator_takes_no_cpu_kernel(platform, monkeypatch):
    def network(x):
        x = tf.nn.conv2d(x, normal(3, 3, 3, 16), 2, "SAME")
        x = tf.nn.depthwise_conv2d(tf.nn.relu6(x), normal(3, 3, 16, 1), [1, 1, 1, 1], "SAME")
        x = tf.nn.max_pool2d(tf.nn.conv2d(x, normal(1, 1, 16, 8), 1, "SAME"), 2, 2, "VALID")
        steps = tf.scan(lambda h, row: tf.tanh(h + row), tf.reshape(x, [-1, 8]))
        return tf.argmax(tf.nn.softmax(tf.vectorized_map(lambda row: row * row, steps)), 1)

    chosen, find = [], registry.find_kernel
    monkeypatch.setattr(registry, "find_kernel", lambda *a: chosen.append(find(*a)) or chosen[-1])
    concrete = tf.function(network).get_concrete_function(tf.TensorSpec([1, 8, 8, 3]))

    def lowered(device_type, platform):
        chosen.clear()
        fn, params = tf.to_jax(concrete, "return", device_type=device_type)
        exported = jax.export.export(jax.jit(fn), platforms=[platform])(params, normal(1, 8, 8, 3))
        devices = {kernel.device_type for kernel in chosen}
        return devices, exported.mlir_module().count("stablehlo.convolution")

    assert lowered("CPU", "cpu") == ({"CPU", "DEFAULT"}, 0)
    assert lowered({"cuda": "GPU", "tpu": "TPU"}[platform], platform) == ({"DEFAULT"}, 3)


class TestDiskCache:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("JTF_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setattr(cpu, "_SHORTEST_COMPILE_KEPT", 0)
        return tmp_path / "cache"

    def compiles_for(self, scale, compiles):
        compiles.clear()
        x = np.arange(3) * 2**40
        assert_same(plain(tf.function(lambda x: x * scale)(x)), x * scale)
        return len(compiles)

    def test_code_is_reused_only_for_the_same_program(self, compiles):
        assert [self.compiles_for(scale, compiles) for scale in (2, 2, 3)] == [1, 0, 1]

    def test_programs_that_differ_slightly_do_not_share_code(self, compiles):
        x = np.arange(12, dtype=np.float32).reshape(3, 4)
        loop = lambda step: lambda x: tf.foldl(lambda a, b: a * step + b, x)  # noqa: E731
        for function, want in [
            (lambda x: x[:2] + 1, x[:2] + 1),
            (lambda x: x[1:] + 1, x[1:] + 1),
            (lambda x: x[1:] - x[:2], np.full((2, 4), 4)),
            (lambda x: x[:2] - x[1:], np.full((2, 4), -4)),
            (lambda x: x * [1, 2, 3, 4], x * [1, 2, 3, 4]),
            (lambda x: x * [1, 2, 3, 5], x * [1, 2, 3, 5]),
            (loop(2), [4, 2, 1] @ x),
            (loop(3), [9, 3, 1] @ x),
        ]:
            for expected in (1, 0):
                compiles.clear()
                got = tf.function(function, autograph=False)(x).numpy()
                assert_same(got, want.astype(np.float32))
                assert len(compiles) == expected

    def test_a_jax_function_may_hold_constants_and_callbacks(self):
        table, x = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
        holding = jax.jit(lambda x: x + table)
        calling = lambda by: lambda x: jax.pure_callback(lambda a: np.asarray(a) * by, x, x)  # noqa: E731
        for function, want in [(holding, table + 1), (calling(2), x * 2), (calling(3), x * 3)] * 2:
            assert_same(tf.function(tf.from_jax(function))(x).numpy(), want)

    def test_damage_is_harmless(self, folder, compiles):
        self.compiles_for(2, compiles)
        (entry,) = folder.iterdir()
        for damaged in (entry.read_bytes()[:-9], b""):
            entry.write_bytes(damaged)
            assert [self.compiles_for(2, compiles) for _ in range(2)] == [1, 0]

    def test_a_folder_that_is_unusable_or_shared_is_left_alone(self, folder, compiles):
        folder.write_text("not a folder")
        assert [self.compiles_for(2, compiles) for _ in range(2)] == [1, 1]
        folder.unlink()
        folder.mkdir()
        folder.chmod(0o777)
        assert [self.compiles_for(2, compiles) for _ in range(2)] == [1, 1]

    def test_size_is_bounded(self, folder, compiles, monkeypatch):
        self.compiles_for(2, compiles)
        monkeypatch.setattr(disk_cache, "MOST_BYTES", next(folder.iterdir()).stat().st_size * 1.5)
        assert [self.compiles_for(scale, compiles) for scale in (3, 3, 2)] == [1, 0, 1]
        assert len(list(folder.iterdir())) == 1


def test_the_accelerator_path_runs_on_jaxs_own_device(monkeypatch):
    """With the CPU standing in, this covers everything but the hardware."""
    total, table = tf.Variable(np.int64(2**40)), normal(40, 3)

    def step(ids):
        return tf.gather(tf.exp(table), ids), total.assign_add(tf.reduce_sum(ids))

    function = tf.function(step).get_concrete_function(tf.TensorSpec([2], tf.int64)).function
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    program = program_for(function)
    for calls in (1, 2):
        rows, count = program([np.array([1, 2])])
        assert isinstance(rows, jax.Array)
        assert_same(
            plain([np.asarray(rows), np.asarray(count)]),
            [np.exp(table[1:3]), np.array(2**40 + 3 * calls)],
        )
    with pytest.raises(InvalidArgumentError, match="40"):
        program([np.array([1, 40])])


def test_the_cycle_collector_is_left_as_it_was():
    for switch in (gc.disable, gc.enable):
        switch()
        tf.function(lambda x: x + 1)(np.ones(2))
        assert gc.isenabled() == (switch is gc.enable)
