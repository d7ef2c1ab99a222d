"""These also run in a process that has four devices."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import jtf as tf

X = np.random.default_rng(0).normal(size=(19, 3))
Y = X @ [1.0, -2.0, 0.5]


@pytest.fixture
def strategy():
    return tf.distribute.MirroredStrategy()


def test_losses_are_shared_among_the_replicas(strategy):
    def step():
        return tf.nn.compute_average_loss([1.0, 3.0]), tf.nn.scale_regularization_loss([1.0, 4.0])

    totals = [sum(strategy.experimental_local_results(each)) for each in strategy.run(step)]
    np.testing.assert_allclose(totals, [2, 5], 1e-6)


@pytest.mark.parametrize("aggregation", ["SUM", "MEAN"])
def test_training_matches_one_device(strategy, aggregation):
    with strategy.scope():
        w = tf.Variable(np.zeros(3), aggregation=tf.VariableAggregation[aggregation])
    rate = 0.02 * (strategy.num_replicas_in_sync if aggregation == "MEAN" else 1)

    def step(x, y):
        with tf.GradientTape() as tape:
            losses = tf.square(tf.reduce_sum(x * w, 1) - y)
        w.assign_sub(rate * tape.gradient(losses, w))
        return losses

    batches = tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)
    expected = np.zeros(3)
    for start, batch in zip((0, 8, 16), strategy.experimental_distribute_dataset(batches)):
        losses = strategy.run(step, args=batch)
        gaps = X[start : start + 8] @ expected - Y[start : start + 8]
        expected = expected - 0.02 * 2 * gaps @ X[start : start + 8]
        assert len(strategy.experimental_local_results(losses)) == jax.local_device_count()
        np.testing.assert_allclose(strategy.gather(losses, 0), gaps**2, 1e-12)
        np.testing.assert_allclose(strategy.reduce("MEAN", losses, 0), np.mean(gaps**2), 1e-12)
        np.testing.assert_allclose(w.numpy(), expected, 1e-12)


def test_training_with_all_reduce_matches_one_device(strategy):
    """The batch's mean needs a sum before the gradient's, and the last batch is short."""
    w = tf.Variable(np.ones(3))

    def step(x, y):
        context = tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            guesses = tf.reduce_sum(x * w, 1)
            total, count = context.all_reduce("SUM", (tf.reduce_sum(guesses), tf.size(guesses)))
            loss = tf.reduce_sum(tf.square(guesses - total / tf.cast(count, tf.float64) - y))
        w.assign_sub(0.02 * context.all_reduce("SUM", tape.gradient(loss, w)))

    expected = np.ones(3)
    batches = [(X[start : start + 8], Y[start : start + 8]) for start in (0, 8, 16)]
    for (x, y), batch in zip(batches, strategy.experimental_distribute_dataset(batches)):
        strategy.run(step, args=batch)
        centred = x - x.mean(0)
        expected = expected - 0.02 * 2 * (centred @ expected - y) @ centred
        np.testing.assert_allclose(w.numpy(), expected, 1e-12)


def test_replica_context(strategy):
    @tf.function
    def facts():
        context = tf.distribute.get_replica_context()
        own = context.replica_id_in_sync_group
        mean = context.all_reduce(tf.distribute.ReduceOp.MEAN, tf.cast(own, tf.float32))
        return own, context.num_replicas_in_sync, context.all_reduce("SUM", 2), mean

    n = strategy.num_replicas_in_sync
    for step in (facts, lambda: facts()):
        np.testing.assert_array_equal(facts(), [0, 1, 2, 0])
        found = strategy.experimental_local_results(strategy.run(step))
        np.testing.assert_array_equal(found, [[i, n, 2 * n, (n - 1) / 2] for i in range(n)])
    assert not tf.distribute.has_strategy()
    with strategy.scope():
        assert tf.distribute.get_replica_context() is None and tf.distribute.has_strategy()


@pytest.mark.skipif(jax.local_device_count() == 1, reason="it needs several devices")
def test_replicas_that_disagree_are_refused(strategy):
    v, context = tf.Variable(0), tf.distribute.get_replica_context
    with pytest.raises(ValueError, match="aggregation"):
        strategy.run(lambda: v.assign(context().replica_id_in_sync_group, read_value=False))
    assert v.numpy() == 0
    (uneven,) = strategy.experimental_distribute_dataset([X[:7]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="different shapes"):
        strategy.run(lambda x: context().all_reduce("SUM", x), args=(uneven,))
    with pytest.raises(tf.errors.UnimplementedError, match="loop or a conditional"):
        strategy.run(lambda: tf.cond(v > 0, lambda: context().all_reduce("SUM", 1), lambda: 0))


def test_replicas_draw_their_own_numbers(strategy):
    drawn = strategy.experimental_local_results(strategy.run(lambda: tf.random.normal([])))
    assert len(set(map(float, drawn))) == strategy.num_replicas_in_sync


def test_failed_check_changes_nothing(strategy):
    v = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM)

    def step(index):
        v.assign_add(tf.gather([1.0], index))

    with pytest.raises(tf.errors.InvalidArgumentError):
        strategy.run(step, args=(tf.constant(3),))
    strategy.run(step, args=(tf.constant(0),))
    assert v.numpy() == strategy.num_replicas_in_sync


def test_what_it_cannot_do_is_refused(strategy):
    v = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM)
    with pytest.raises(tf.errors.UnimplementedError, match="after its last read"):
        strategy.run(lambda: v.assign_add(1.0) + 1)
    with pytest.raises(tf.errors.UnimplementedError, match="cannot be traced"):
        tf.function(lambda: strategy.run(v.read_value), autograph=False)()


@pytest.mark.skipif(jax.local_device_count() > 1, reason="this process has several already")
def test_on_four_devices():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        __file__,
    ]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
