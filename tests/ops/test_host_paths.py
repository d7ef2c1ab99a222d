"""The quick paths of eager calls and host kernels, beside the plain way to the same result."""

import numpy as np
import pytest

import jtf as tf
from jtf import raw_ops as raw
from jtf.compile.eager import SMALL_CALLS_BEFORE_COMPILING
from jtf.ops.image.combined_suppression import combined_suppression
from jtf.ops.random.philox import first_words
from tests.harness import f32, i32, i64
from tests.sparse_data import random_sparse


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(row[-1] + 1, above[j + 1] + 1, above[j] + (x != y)))
    return row[-1]


@pytest.mark.parametrize(("count", "longest"), [(5, 200), (300, 12), (130, 126), (130, 140)])
def test_edit_distances_of_few_and_many_pairs(count, longest):
    rng = np.random.default_rng(count)
    lengths = [[longest, 1, *rng.integers(longest, size=count)] for _ in range(2)]
    lengths[1][:2] = 1, longest
    a, b = ([rng.integers(4, size=n).tolist() for n in side] for side in lengths)
    found = tf.edit_distance(*(tf.ragged.constant(x).to_sparse() for x in (a, b)), normalize=False)
    assert found.numpy().tolist() == list(map(levenshtein, a, b))


@pytest.mark.parametrize("size", [100, 5000])
def test_a_shuffle_makes_fisher_and_yates_swaps(size):
    state, order = np.uint64([3, 4, 5]), list(range(size))
    for step, word in enumerate(first_words(state, size).tolist()):
        target = step + word % (size - step)
        order[step], order[target] = order[target], order[step]
    found = raw.StatelessShuffle(i32(range(size)), state[2:], state[:2], 1)
    assert found.numpy().tolist() == order
    compiled = tf.function(raw.StatelessShuffle, jit_compile=True, autograph=False)
    assert compiled(tf.range(size), state[2:], state[:2], 1).numpy().tolist() == order


@pytest.mark.parametrize("per_class", [3, 40])
def test_suppression_by_blocks_equals_that_by_whole_classes(per_class):
    rng = np.random.default_rng(per_class)
    boxes, scores = (
        f32(rng.normal(size=(1, 20000, 1, 4))),
        f32(rng.integers(99, size=(1, 20000, 3))),
    )
    arguments = boxes, scores, i32(per_class), i32(60), f32(0.1), f32(5)
    plain = combined_suppression(*arguments, by_blocks=False)
    np.testing.assert_equal(combined_suppression(*arguments, by_blocks=True), plain)


@pytest.mark.parametrize("low", [0, 2**32 - 2, 2**64 - 2])
def test_philox_carries_in_numpy_as_it_does_compiled(low):
    def draw(counter):
        return raw.StatelessRandomUniformFullIntV2([20], np.uint64([2**63 + 9]), counter, 1)

    counter = tf.constant(np.uint64([low, 2**64 - 1]))
    np.testing.assert_array_equal(draw(counter), tf.function(draw, autograph=False)(counter))


@pytest.mark.parametrize("floor", [-np.inf, 0.3])
def test_soft_suppression_by_table_equals_the_compiled_steps(floor):
    rng = np.random.default_rng(0)
    corners = rng.random((60, 2), np.float32)
    boxes, scores = np.hstack([corners, corners + 0.4]), rng.random(60, np.float32)

    def suppress(*inputs):
        return raw.NonMaxSuppressionV5(*inputs, 40, 0.5, floor, 0.3, pad_to_max_output_size=True)

    for ours, stepwise in zip(suppress(boxes, scores), tf.function(suppress)(boxes, scores)):
        np.testing.assert_allclose(ours, stepwise, rtol=1e-5)


def test_serializing_many_rows_is_serializing_each():
    indices, values, shape = random_sparse(12, 7, 30, density=0.3)
    kept = indices[:, 0] != 4
    indices, values = indices[kept], values[kept]
    rows = [indices[:, 0] == row for row in range(12)]
    each = [raw.SerializeSparse(indices[row, 1:], values[row], shape[1:]).numpy() for row in rows]
    np.testing.assert_array_equal(raw.SerializeManySparse(indices, values, shape).numpy(), each)


def test_a_seeded_stream_goes_on_unchanged_once_its_op_is_compiled():
    def draw():
        return raw.RandomUniformInt(i32([4]), i64(0), i64(2**40), seed=11, seed2=12)

    def from_the_start(function):
        tf.random.set_seed(None)
        return [function().numpy() for _ in range(SMALL_CALLS_BEFORE_COMPILING + 3)]

    np.testing.assert_array_equal(from_the_start(draw), from_the_start(tf.function(draw)))


def test_repeated_calls_with_keywords_and_lists_bind_as_the_first_does():
    x, y = tf.constant(f32([1, 2])), tf.constant(f32([3, 4]))
    for _ in range(3):
        assert raw.Sub(y=x, x=y).numpy().tolist() == [2, 2]
        assert raw.Sub(x, y=y).numpy().tolist() == [-2, -2]
        assert raw.Neg(x=[x, y]).shape == [2, 2]
        assert raw.ConcatV2(axis=0, values=[x, y]).numpy().tolist() == [1, 2, 3, 4]
        assert raw.ConcatV2(axis=-1, values=[y, x, x]).numpy().tolist() == [3, 4, 1, 2, 1, 2]
        assert raw.Bucketize(input=x, boundaries=[1.5]).numpy().tolist() == [0, 1]
        assert raw.Bucketize(input=x, boundaries=[0.5]).numpy().tolist() == [1, 1]
        assert [part.shape for part in raw.Split(axis=0, value=x, num_split=2)] == [[1], [1]]
        with pytest.raises(TypeError, match="repeated"):
            raw.Sub(x, x=x, y=y)
        with pytest.raises(TypeError, match="missing"):
            raw.Sub(y=y)


def test_distorted_boxes_are_drawn_in_numpy_as_they_are_compiled():
    def crop(seed):
        # At this size, the last bit of the aspect ratio moves the crop.
        size, boxes = i32([2**29 + 12345, 2**30 - 77, 3]), f32([[[0.1, 0.2, 0.6, 0.9]]])
        return raw.StatelessSampleDistortedBoundingBox(size, boxes, 0.3, seed)[0]

    compiled = tf.function(crop, autograph=False)
    for seed in map(tf.constant, np.arange(80).reshape(40, 2)):
        np.testing.assert_array_equal(crop(seed), compiled(seed))
