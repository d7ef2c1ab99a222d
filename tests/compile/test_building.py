"""How traced code reaches XLA: its barriers, the threads that compile it, and start-up."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from jax import lax

import jtf as tf
from jtf.compile import barriers, cpu, serialising, unrolling
from jtf.compile.broadcasts import with_late_broadcasts
from jtf.compile.hoisting import Part, needed
from jtf.compile.reshaping import for_cpu
from tests.harness import assert_same, normal


def output_of(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.split()


def residual(x, w):
    for _ in range(4):
        x = jax.nn.relu(x + x.reshape(-1, 64) @ w)
    return x


def gated(x, w):
    y = x * 2 + 1
    return (y * jax.nn.sigmoid(y)) @ w


def by_column(x, w):
    return x * jax.numpy.exp(w.sum(0)) + w.max(0)


def by_row(x, w):
    return x * jax.numpy.exp(w.sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("network", "rows", "count"),
    [(residual, 64, 3), (residual, 8, 0), (gated, 64, 0), (by_column, 64, 1), (by_row, 64, 0)],
)
def test_only_values_that_xla_would_compute_many_times_get_a_barrier(network, rows, count):
    x, w = normal(rows, 64), normal(64, 64) / 8
    jaxpr = jax.make_jaxpr(network)(x, w).jaxpr
    equations = barriers.with_barriers(jaxpr.eqns, jaxpr.outvars)
    assert [e.primitive.name for e in equations].count("optimization_barrier") == count
    np.testing.assert_array_equal(Part(jaxpr.replace(eqns=equations))(x, w), Part(jaxpr)(x, w))


def spread(x):
    return jax.numpy.broadcast_to(x, (8, 32, 64))


@pytest.mark.parametrize(
    ("formula", "largest"),
    [
        (lambda row, column: spread(row) / 3, 64),
        (lambda row, column: jax.numpy.where(spread(row) > 0, spread(row), 2) * row, 64),
        (lambda row, column: jax.nn.relu(spread(row) + spread(column)), 32 * 64),
        (lambda row, column: -spread(jax.numpy.broadcast_to(row, (32, 64))) * column, 32 * 64),
        (lambda row, column: spread(row) * spread(column).cumsum(0), 8 * 32 * 64),
    ],
)
def test_arithmetic_on_broadcasts_comes_before_them(formula, largest):
    given = normal(64), normal(32, 1)
    jaxpr = jax.make_jaxpr(formula)(*given).jaxpr
    late = jaxpr.replace(eqns=needed(with_late_broadcasts(jaxpr.eqns), jaxpr.outvars))
    jax.extend.core.check_jaxpr(late)
    computed = [e.outvars[0] for e in late.eqns if e.primitive.name != "broadcast_in_dim"]
    assert max(var.aval.size for var in computed) == largest
    np.testing.assert_array_equal(Part(late)(*given), Part(jaxpr)(*given), strict=True)


def primitives(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from primitives(inner)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    "within",
    [
        lambda f, x: f(x),
        lambda f, x: lax.fori_loop(0, 2, lambda _, x: jax.jit(f)(x), x),
        lambda f, x: lax.cond(x[0].sum() != 0, f, lambda x: x, x),
        lambda f, x: lax.while_loop(lambda c: c[0] < 2, lambda c: (c[0] + 1, f(c[1])), (0, x))[1],
    ],
)
def test_every_convolution_becomes_channels_last_and_gives_the_same(within, groups):
    def loss(x, w):
        y = lax.conv_general_dilated(x, w, (2, 1), ((1, 0), (2, 1)), feature_group_count=groups)
        return jax.numpy.tanh(y).mean()

    given = normal(2, 4, 7, 5), normal(6, 4 // groups, 3, 2)
    jaxpr = jax.make_jaxpr(lambda *x: within(lambda x: jax.grad(loss, (0, 1))(*x), x))(*given).jaxpr
    rewritten = for_cpu(jaxpr)
    layouts = [e.params.get("dimension_numbers") for e in primitives(rewritten)]
    assert [*filter(None, layouts)] == [((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))] * 3
    assert_same(*([*map(np.asarray, Part(each)(*given))] for each in (rewritten, jaxpr)))


@pytest.mark.parametrize(
    ("network", "calls"),
    [
        (lambda x, w: (x @ w) @ w, 0),
        (lambda x, w: (x @ w + x @ w.T).sum(0), 3),
        (lambda x, w: (x @ w, (x.T @ x).max()), 3),
        (lambda x, w: (x @ w, x @ w[0]), 1),
    ],
)
def test_products_that_could_run_at_once_get_calls_of_their_own(network, calls, monkeypatch):
    monkeypatch.setattr(serialising, "HANDS_OVER", True)
    x, w = normal(64, 64), normal(64, 64)
    jaxpr = jax.make_jaxpr(network)(x, w).jaxpr
    part = Part(serialising.serialised(jaxpr))
    assert [e.primitive.name for e in part.jaxpr.eqns].count("jit") == calls
    launch = cpu.CpuBackend(cpu.Cores.ALL).lower(part, [])()
    assert_same(launch([x, w], []), [np.asarray(y) for y in jax.tree.leaves(network(x, w))])


@pytest.mark.parametrize(("channels", "is_off"), [(3, False), (16, True), (48, True), (128, False)])
def test_unrolling_is_off_only_for_a_few_vectors_of_channels(channels, is_off, compiles):
    x, bias = normal(4096 * 12 // channels * 4, channels), normal(channels)
    layer = tf.function(lambda x, bias: tf.nn.relu(x + bias))
    assert_same(layer(x, bias).numpy(), np.maximum(x + bias, 0))
    assert [each[-1] == unrolling.OFF for each in compiles] == [is_off]


def test_a_compile_that_fails_on_its_thread_raises_in_the_caller(monkeypatch):
    def out_of_memory(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: no room")

    double = tf.function(lambda x: x * 2)
    with monkeypatch.context() as patch:
        patch.setattr(cpu, "_compiled", out_of_memory)
        with pytest.raises(tf.errors.ResourceExhaustedError, match="no room"):
            double(tf.constant(3.0))
    assert double(tf.constant(3.0)).numpy() == 6


@pytest.mark.parametrize("k", [3, 900])
def test_tiles_run_on_every_thread_even_if_their_code_cannot_be_copied(k):
    x = normal(512, 1000)
    best = tf.function(lambda x: tf.math.top_k(x * 2, k).indices)
    for _ in range(3):
        assert_same(best(x).numpy(), np.argsort(-x, kind="stable")[:, :k].astype(np.int32))


def test_a_thread_goes_on_serving_after_the_main_thread_has_ended():
    script = """
import threading, numpy as np, jtf as tf
w = tf.Variable(np.eye(256, dtype="f"))
numbers = tf.data.Dataset.range(8)

@tf.function
def model(x):
    for _ in range(8):
        x = tf.nn.relu(x @ w)
    return x

def serve():
    threading.main_thread().join()
    print(model(np.ones((4096, 256), "f")).numpy().sum())
    twice = lambda n: tf.numpy_function(lambda n: n * 2, [n], tf.int64)
    print(sum(numbers.map(twice, num_parallel_calls=4).as_numpy_iterator()))

threading.Thread(target=serve).start()
"""
    assert output_of(script) == ["1.048576e+06", "56"]


def test_importing_leaves_the_collector_and_frozen_objects_as_they_were():
    script = """
import gc
kept = [[] for _ in range(5000)]
gc.freeze()
import jtf.ops
print(gc.isenabled(), gc.get_freeze_count() > 5000)
"""
    assert output_of(script) == ["True", "True"]
    script = "import gc, jtf.ops; print(gc.isenabled(), gc.get_freeze_count() > 5000)"
    assert output_of(script) == ["True", "False"]
