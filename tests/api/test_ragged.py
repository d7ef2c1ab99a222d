import itertools

import numpy as np

import jtf
from tests.harness import normal, program
from tests.sparse_data import described, error_of

ROWS = [[3, 1, 4, 1], [], [5, 9, 2], [6]]
NESTED = [[[1, 2], [3]], [], [[4], [], [5, 6, 7]]]
PAIRS = [[[1, 2], [3, 4]], [], [[5, 6]]]
DENSE = [[5, 7, 0], [0, 3, 0], [0, 0, 0]]


def examples(tf):
    constant = tf.ragged.constant
    return constant(ROWS), constant(NESTED), constant(PAIRS, ragged_rank=1)


@program(traced=True)
def test_constructors(tf):
    r, values, constant = tf.RaggedTensor, list(range(6)), tf.ragged.constant
    return described(tf, [
        examples(tf), constant([]), constant([[], []], tf.string), constant([1, 2]),
        constant([[]], inner_shape=(2,), ragged_rank=1), constant(PAIRS, inner_shape=(2,)),
        constant([np.arange(2), np.arange(3)], row_splits_dtype=tf.int32),
        r.from_row_splits(values, [0, 4, 4, 6]), r.from_row_lengths(values, np.int32([2, 4])),
        r.from_row_starts(values, [0, 1]), r.from_row_limits(values, [2, 6]),
        r.from_value_rowids(values, [0, 0, 2, 2, 2, 3]), r.from_value_rowids([1], [1], nrows=4),
        r.from_uniform_row_length(constant(ROWS), 2),
        r.from_nested_row_splits(values, [[0, 1, 2], [0, 2, 6]]),
        r.from_nested_row_lengths(values, [[2, 0], [1, 5]]),
        r.from_nested_value_rowids([1, 2], [[0, 0], [1, 1]], [3, 2]),
        r.from_tensor(DENSE), r.from_tensor(DENSE, lengths=[1, -1, 9]),
        r.from_tensor(DENSE, padding=0), r.from_tensor([DENSE, DENSE], padding=[0, 0, 0]),
        r.from_tensor([DENSE, DENSE], ragged_rank=2, padding=0),
        r.from_tensor([DENSE, DENSE], lengths=([3, 1], [1, 0, 3, 2])),
        r.from_sparse(constant(ROWS).to_sparse()),
    ])  # fmt: skip


@program(traced=True)
def test_accessors_and_conversions(tf):
    rows, nested, pairs = examples(tf)
    return described(tf, [
        nested.values, nested.value_rowids(), nested.nested_value_rowids(), nested.nrows(tf.int32),
        rows.row_starts(), rows.row_limits(), nested.nested_row_lengths(), nested.ragged_rank,
        [tensor.row_lengths(axis) for tensor in (nested, pairs) for axis in range(3)],
        nested.bounding_shape(), pairs.bounding_shape([0, 2]), rows.bounding_shape(1),
        rows.with_values(tf.range(8.0)), nested.with_flat_values(normal(7, 2)),
        nested.with_row_splits_dtype(tf.int32),
        [t.merge_dims(*axes) for t in (nested, pairs) for axes in ((0, 1), (1, 2), (0, -1))],
        nested.to_tensor(), rows.to_tensor(-1, shape=[5, 2]), pairs.to_tensor([8, 9]),
        rows.to_tensor(shape=[None, 3]), tf.ragged.constant([["a"], []]).to_tensor(),
        pairs.to_sparse(),
    ])  # fmt: skip


@program
def test_python_values(tf):
    rows, nested, pairs = examples(tf)
    square = tf.RaggedTensor.from_tensor(DENSE)
    return [
        nested.to_list(), pairs.to_list(), list(rows.numpy()), square.numpy(), list(rows),
        repr(tf.ragged.constant([["a"], []])), repr(tf.RaggedTensorSpec.from_value(pairs)),
    ]  # fmt: skip


@program(traced=True)
def test_subscripts(tf):
    rows, nested, pairs = examples(tf)
    square = tf.RaggedTensor.from_tensor(DENSE)
    return described(tf, [
        rows[2], rows[-1, 0], rows[1:], rows[::-2], rows[:0], rows[:, :2], rows[:, -2:],
        rows[:, ::-1], rows[:, -1:0:-2], rows[:, 9:-9:-1], rows[None], rows[:, None],
        rows[..., None], rows[tf.constant(2), tf.constant(1) :], nested[2], nested[2, 2, 1:],
        nested[..., :1], nested[:, 1:], pairs[:, :, 0], pairs[0, :, 1], square[:, -1],
        square[:, 1:],
    ])  # fmt: skip


@program(traced=True)
def test_elementwise(tf):
    rows, nested, pairs = examples(tf)
    column = tf.constant([[10], [20], [30], [40]])
    return described(tf, [
        rows + 1, 2 * rows, -rows, rows / 2, rows // 2, rows % 2, rows**2, abs(rows - 4),
        (rows > 2) & ~(rows == 4), rows + tf.ragged.constant(ROWS), column - rows,
        pairs * [1, -1], nested - [[[1]], [[2]], [[3]]], rows * [[[1]], [[2]]],
        tf.ragged.constant([[1, 2]]) + column, tf.maximum(rows, 3), tf.cast(rows, tf.float32),
        tf.sqrt(tf.cast(rows, tf.float32)), tf.where(rows > 2, rows, 0), tf.add_n([rows, rows]),
        tf.strings.length(tf.strings.as_string(rows * 20)), tf.zeros_like(nested),
        tf.ragged.map_flat_values(tf.multiply, rows, y=rows),
    ])  # fmt: skip


@program(traced=True)
def test_reductions(tf):
    rows, nested, pairs = examples(tf)
    floats = tf.cast(rows, tf.float32)
    return described(tf, [
        [tf.reduce_sum(t, axis) for t in (nested, pairs) for axis in (None, 0, 1, -1, [0, 2])],
        tf.reduce_max(rows, 1), tf.reduce_min(rows, 0), tf.reduce_prod(rows, 1, keepdims=True),
        tf.reduce_mean(rows, 1), tf.reduce_mean(floats), tf.reduce_any(rows > 4, 1),
        tf.reduce_all(rows > 1, 0), tf.nn.softmax(floats),
    ])  # fmt: skip


@program(traced=True)
def test_array_functions(tf):
    rows, nested, pairs = examples(tf)
    return described(tf, [
        [tf.concat([nested, nested], axis) for axis in range(3)],
        tf.concat([tf.fill([4, 1], 0), rows], 1), tf.concat([rows, [[7, 8]]], 0),
        [tf.expand_dims(pairs, axis) for axis in range(4)],
        tf.gather(nested, [2, 0]), tf.gather(rows, [[0], [2]]), tf.gather(rows, 2),
        tf.gather(normal(10, 2), rows), tf.tile(pairs, [2, 2, 2]), tf.reverse(nested, [0, 2]),
        tf.size(nested), tf.rank(pairs), tf.stack([rows, rows], -2), tf.one_hot(nested, 3),
        tf.gather(tf.RaggedTensor.from_tensor(DENSE), [1]),
    ])  # fmt: skip


@program(traced=True)
def test_ragged_namespace(tf):
    (rows, nested, _), r = examples(tf), tf.ragged
    words = r.constant([["a"], ["b"], ["c", "d"], []])
    return described(tf, [
        r.range([3, 0, 2]), r.range(1, [2.0, 3.5], 0.5), r.boolean_mask(rows, rows > 2),
        r.boolean_mask(nested, [True, False, True]), r.boolean_mask(DENSE, np.array(DENSE) > 0),
        [r.stack([rows, rows], axis) for axis in range(3)], r.stack([[1], [2, 3]]),
        r.stack([DENSE, [[1]]]), r.stack_dynamic_partitions(rows, [2, 0, 2, 0], 4),
        r.stack_dynamic_partitions(DENSE, np.array(DENSE) % 2, 2), r.cross([words, rows]),
        r.cross_hashed([rows.to_sparse(), words], 50), r.row_splits_to_segment_ids([0, 2, 2, 3]),
        r.segment_ids_to_row_splits([0, 0, 2], 5),
    ])  # fmt: skip


@program
def test_functions_take_and_return_ragged_tensors(tf):
    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)])
    def model(ids):
        embedded = tf.gather(normal(10, 3), ids[:, :2])
        padded = embedded.to_tensor()
        return ids + 1, tf.reduce_sum(embedded, 1), padded, [str(embedded.shape), str(padded.shape)]

    return described(tf, [model(tf.ragged.constant(ids)) for ids in (ROWS, [[1], [2]])])


@program(traced=True)
def test_dense_and_uniform_operands(tf):
    (rows, _, pairs), r = examples(tf), tf.ragged
    square, cube = (
        tf.RaggedTensor.from_tensor(DENSE),
        np.arange(12, dtype=np.int32).reshape(3, 2, 2),
    )
    return described(tf, [
        square + DENSE, square[1:], square.to_tensor(), square.bounding_shape(),
        square.merge_dims(0, 1), tf.concat([square, square], 0), tf.concat([pairs, cube], 1),
        tf.concat([pairs, pairs], 2), [r.stack([cube, cube], axis) for axis in range(4)],
        r.stack([pairs, pairs], 3), r.stack([[1, 2], [3, 4]], 1), r.stack([rows]),
        r.boolean_mask(square, [True, False, True]), r.boolean_mask(pairs, pairs > 2),
        tf.reduce_sum(square, 0), tf.reduce_max(pairs, 0, keepdims=True),
        tf.tile(square, [1, 2]), tf.RaggedTensor.from_tensor(cube)[:, :, :1],
    ])  # fmt: skip


@program
def test_gradients(tf):
    values = tf.constant(normal(6))
    with tf.GradientTape() as tape:
        tape.watch(values)
        rows = tf.RaggedTensor.from_row_lengths(values, [3, 1, 2])
        result = (rows[:, :2] * [[1.0], [2.0], [3.0]]).to_tensor() ** 2 + tf.reduce_mean(rows, 0)[0]
    return tape.gradient(result, values)


@program
def test_bad_arguments(tf):
    (rows, nested, _), r = examples(tf), tf.RaggedTensor
    return [
        error_of(r.from_row_splits, [1, 2], [0, 3]),
        error_of(r.from_row_splits, [1, 2], [0, 3, 2]),
        error_of(r.from_row_lengths, [1, 2], [1.0, 1.0]),
        error_of(r.from_value_rowids, [1, 2], [1, 0]),
        error_of(r.from_value_rowids, [1, 2], [0, 3], 2),
        error_of(r.from_tensor, DENSE, [1, 1, 1], 0),
        error_of(r.from_sparse, tf.sparse.from_dense(DENSE)),
        error_of(tf.ragged.constant, [[1], 2]),
        error_of(tf.ragged.constant, NESTED, ragged_rank=1),
        error_of(rows.__getitem__, 4),
        error_of(rows.__getitem__, (slice(None), 0)),
        error_of(rows.__add__, rows[::-1]),
        error_of(rows.with_values, [1]),
        error_of(nested.merge_dims, 2, 1),
        error_of(bool, rows),
    ]


def test_rows_slice_as_python_lists_do():
    rows, bounds = jtf.ragged.constant(ROWS), (None, -5, -2, 0, 1, 3, 6)
    for start, stop, step in itertools.product(bounds, bounds, (None, 2, -1, -3)):
        assert rows[:, start:stop:step].to_list() == [row[start:stop:step] for row in ROWS]
        assert rows[start:stop:step].to_list() == ROWS[start:stop:step]
