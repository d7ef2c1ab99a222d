import numpy as np
import pytest

import jtf
from tests.harness import f32, i32, i64, program

CLASSES = i64([[1], [4]])


def _one_of_each(tf, **seed):
    random = tf.random
    return [
        random.uniform([3], **seed),
        random.uniform([2], -1.0, 4.0, tf.float64, **seed),
        random.uniform([], maxval=10, dtype=tf.int64, **seed),
        random.normal([3], 1.0, 2.0, **seed),
        random.truncated_normal([5], **seed),
        random.shuffle(tf.range(6), **seed),
        random.categorical([[0.0, 1.0, 0.5]], 5, **seed),
        random.gamma([2], [0.5, 3.0], 2.0, **seed),
        random.poisson([3], [2.0, 30.0], **seed),
        list(random.log_uniform_candidate_sampler(CLASSES, 1, 3, True, 9, **seed)),
        list(random.learned_unigram_candidate_sampler(CLASSES, 1, 3, False, 5, **seed)),
    ]


@program
def test_global_seed(tf):
    tf.random.set_seed(5)
    results = [_one_of_each(tf), _one_of_each(tf, seed=2), _one_of_each(tf, seed=2)]
    tf.random.set_seed(None)
    return results, tf.random.uniform([2], seed=0)


@program
def test_seeds_in_functions(tf):
    tf.random.set_seed(0)
    draw = tf.function(
        lambda: [tf.random.uniform([2]), tf.random.normal([2]), tf.random.uniform([2], seed=4)]
    )
    results = [draw(), draw()]
    tf.random.set_seed(0)
    results.append(draw())
    tf.random.set_seed(None)
    return results


@program
def test_streams_move_on(tf):
    tf.random.set_seed(None)
    bounds = {"means": 0.0, "stdevs": 1.0, "minvals": -1.0, "maxvals": 1.0, "seed": 1, "seed2": 2}
    return [tf.raw_ops.ParameterizedTruncatedNormal(shape=[3], **bounds) for _ in range(2)]


@program(traced=True)
def test_stateless(tf):
    random, seed = tf.random, tf.constant([3, -4])
    return [
        random.stateless_uniform([3], seed, 1.0, 3.0),
        random.stateless_uniform([2], [1, 2], alg="philox"),
        random.stateless_uniform([2], seed, None, None, tf.uint64),
        random.stateless_uniform([4], seed, 0, 9, tf.int32),
        random.stateless_normal([3], seed, 2.0),
        random.stateless_truncated_normal([3], seed, dtype=tf.float64),
        random.stateless_gamma([2, 2], seed, [0.5, 2.0], 3.0),
        random.stateless_poisson([2], seed, 4.0),
        random.stateless_binomial([2], seed, 10, 0.3),
        random.stateless_categorical([[0.0, 1.0]], 4, seed),
        random.stateless_parameterized_truncated_normal([3], seed),
        random.split(seed, 3),
        random.fold_in(seed, 7),
        random.experimental.stateless_shuffle([1, 2, 3, 4], seed),
        random.experimental.index_shuffle([0, 1], seed, 5000),
    ]


@program
def test_generator(tf):
    generator = tf.random.Generator.from_seed(2**70 + 2**63)
    traced = tf.function(lambda: generator.normal([2]))
    results = [
        generator.normal([3], 1.0),
        traced(),
        traced(),
        generator.truncated_normal([2]),
        generator.uniform([]),
        generator.uniform([2], 0, 5, tf.int32),
        generator.uniform_full_int([2]),
        generator.binomial([3], 20.0, 0.3),
        generator.make_seeds(2),
        generator.skip(3),
        generator.key,
        [child.normal([1]) for child in generator.split(2)],
        tf.random.Generator(copy_from=generator).uniform([2]),
        tf.random.create_rng_state([1, 2], "philox"),
        tf.random.create_rng_state(5, "threefry"),
    ]
    generator.reset_from_key_counter(3, [1, 2])
    return results, generator.uniform([2]), generator.state.read_value()


@program
def test_ops_on_a_state_variable(tf):
    state, ops = tf.Variable(i64([1, 2, 3])), tf.raw_ops
    source = {"resource": state.handle, "algorithm": 1}
    samplers = (
        ops.StatefulUniform,
        ops.StatefulStandardNormalV2,
        ops.StatefulTruncatedNormal,
        ops.StatefulUniformFullInt,
    )
    results = [sample(**source, shape=i64([3])) for sample in samplers]
    ops.RngSkip(**source, delta=5)
    results.append(ops.StatefulUniformInt(**source, shape=i64([3]), minval=i64(0), maxval=i64(99)))
    return results, state.read_value()


def test_unseeded_ops_use_fresh_entropy():
    draws = []
    for _ in range(2):
        jtf.random.set_seed(None)
        draws += [jtf.random.uniform([4]), jtf.raw_ops.NonDeterministicInts(shape=i64([2]))]
    assert len({draw.numpy().tobytes() for draw in draws}) == 4


def test_old_poisson_matches_its_successor():
    """TensorFlow no longer runs RandomPoisson, which shares RandomPoissonV2's kernel."""
    jtf.random.set_seed(None)
    arguments = {"shape": i32([9]), "rate": f32(4), "seed": 1, "seed2": 2}
    np.testing.assert_array_equal(
        jtf.raw_ops.RandomPoisson(**arguments),
        jtf.raw_ops.RandomPoissonV2(**arguments, dtype="float32"),
    )


@pytest.mark.parametrize("rate", [np.nan, 1e12])
def test_poisson_refuses_rates_that_it_could_never_sample(rate):
    with pytest.raises(jtf.errors.InvalidArgumentError, match="gives no int32 samples"):
        jtf.random.stateless_poisson([2], [1, 2], rate)


def test_vocabulary_file_gives_the_same_weights_as_a_list(tmp_path):
    (path := tmp_path / "vocabulary").write_text("a,1\nb,c,5\nd,2\ne,9\nf,3\n")
    sources = {"vocab_file": str(path)}, {"unigrams": [1, 5, 2, 9, 3]}
    jtf.random.set_seed(None)
    from_file, from_list = (
        jtf.random.fixed_unigram_candidate_sampler(CLASSES, 1, 9, False, 5, seed=1, **source)
        for source in sources
    )
    for ours, theirs in zip(from_file, from_list):
        np.testing.assert_array_equal(ours, theirs)
