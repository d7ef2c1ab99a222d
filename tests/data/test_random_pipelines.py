"""Seeded random pipelines: optimised, unoptimised, resumed and in TensorFlow, all alike."""

import random

import numpy as np
import pytest

import jtf
from tests.pipelines import outcome, unoptimised
from tests.recording import plain


def pipeline(tf, seed):
    """Between its steps, the elements are int64 scalars."""
    data, rng = tf.data.Dataset, random.Random(seed)

    def step(dataset):
        a, b = rng.randint(1, 7), rng.randint(1, 4)
        other = data.range(1000, 1000 + 9 * a)
        choices = [
            lambda: dataset.map(lambda x: x * a + b),
            lambda: dataset.map(lambda x: tf.reduce_sum(tf.stack([x, x % a]))),
            lambda: dataset.map(lambda x: x + 50 // (x % 61 - 40 - a)),
            lambda: dataset.map(lambda x: x + tf.random.uniform([], 0, 9, tf.int64, seed=a)),
            lambda: dataset.map(lambda x: tf.strings.to_number(tf.as_string(x), tf.int64) - b),
            lambda: dataset.map(lambda x: tf.reduce_sum(tf.range(x % a))),
            lambda: dataset.filter(lambda x: x % (a + 1) > 0),
            lambda: dataset.batch(a, b > 2).map(lambda x: x[::-1]).unbatch(),
            lambda: dataset.shuffle(a * b, seed=a),
            lambda: dataset.repeat(b),
            lambda: dataset.take(10 * a),
            lambda: dataset.skip(a),
            lambda: dataset.shard(b, a % b),
            lambda: dataset.concatenate(other),
            lambda: dataset.enumerate(a).map(lambda index, x: index - x),
            lambda: data.zip((dataset, other)).map(lambda x, y: x + y),
            lambda: dataset.take(9).flat_map(lambda x: data.range(x, x + x % a)),
            lambda: dataset.take(6).interleave(
                lambda x: data.range(x, x + 9 + x % a), b, a % 3 + 1
            ),
            lambda: dataset.take(20).window(a, b).flat_map(lambda window: window.skip(1)),
            lambda: dataset.scan(np.int64(0), lambda total, x: (total + x, total % 97)),
            lambda: dataset.cache(),
            lambda: dataset.prefetch(b),
        ]
        return rng.choice(choices)()

    dataset = data.range(rng.choice([0, 30, 70, 70, 130]))
    for _ in range(rng.randint(2, 5)):
        dataset = step(dataset)
    return dataset.batch(rng.choice([1, 5, 16, 16]))


def listed(elements):
    return [each if isinstance(each, str) else plain(each).tolist() for each in elements]


@pytest.mark.parametrize("seed", range(60))
def test_pipeline(seed, recorded, request):
    expected = recorded(lambda tf: listed(outcome(pipeline(tf, seed))))
    if request.config.getoption("--record"):
        return
    assert listed(outcome(pipeline(jtf, seed))) == expected
    assert listed(outcome(unoptimised(jtf, pipeline(jtf, seed)))) == expected

    dataset = pipeline(jtf, seed)
    first, second = dataset.as_numpy_iterator(), pipeline(jtf, seed).as_numpy_iterator()
    head = [next(first) for _ in range(len(expected) // 2)]
    second.restore(first.save())
    assert listed([*head, *outcome(second)]) == expected
