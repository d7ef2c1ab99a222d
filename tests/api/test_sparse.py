import numpy as np

from tests.harness import i64, normal, program, strings
from tests.sparse_data import described, error_of, random_sparse

IDS = (i64([[0, 0], [0, 1], [0, 2], [2, 0]]), i64([3, 1, 3, 0]), i64([3, 4]))


def sparse(tf, *shape, **options):
    return tf.SparseTensor(*random_sparse(*shape, **options))


@program(traced=True)
def test_layout(tf):
    s, a, b = tf.sparse, sparse(tf, 3, 4), sparse(tf, 2, 5, seed=1, shuffled=True)
    words = s.from_dense(strings([["a", ""], ["", "b"]]))
    return described(tf, [
        words, s.to_dense(words), s.to_dense(a, 9.0), s.eye(2, 3, tf.int32),
        s.concat(0, [a, a]), s.concat(-1, [a, b], expand_nonconcat_dims=True),
        s.expand_dims(a), s.expand_dims(a, 0), s.fill_empty_rows(tf.SparseTensor(*IDS), 7),
        s.reorder(b), s.reshape(a, [2, -1, 3]), s.transpose(a), s.slice(a, [1, 1], [2, 2]),
        s.split(sp_input=a, num_split=3, axis=1), s.reset_shape(a, [5, 5]),
        s.reset_shape(s.retain(a, a.values > 0)),
    ])  # fmt: skip


@program(traced=True)
def test_arithmetic(tf):
    s, a, b, dense = tf.sparse, sparse(tf, 3, 4), sparse(tf, 3, 4, seed=1), normal(3, 4)
    return described(tf, [
        s.add(a, b, 1.0), s.add(dense, a), s.maximum(a, b), s.minimum(a, b), s.softmax(a),
        s.reduce_sum(a), s.reduce_max(a, 1, True), s.reduce_sum(a, 0, output_is_sparse=True),
        s.sparse_dense_matmul(a, dense, adjoint_b=True), s.sparse_dense_matmul(dense, a, True),
        s.map_values(tf.add, a, y=a), a * dense, a / 2.0, tf.SparseTensor(*IDS) / i64(2),
        tf.abs(a), tf.cast(a, tf.int32), tf.shape(a), tf.size(a), tf.rank(a),
        s.segment_sum(dense, [0, 2], [0, 0]), s.segment_mean(dense, [0, 2], [0, 1], 3),
        s.segment_sqrt_n(dense, [0, 1], [1, 1]),
        s.sampled_addmm([[0, 1], [2, 2]], [1.0, 2.0], [3, 3], dense, dense.T, 0.5, 2.0),
    ])  # fmt: skip


@program(traced=True)
def test_features(tf):
    s, ids, words = tf.sparse, tf.SparseTensor(*IDS), tf.constant([["a"], ["b"], ["c"]])
    rows = tf.ragged.constant([[1, 1], [], [4]])
    return described(tf, [
        s.cross([words, ids], separator="+"), s.cross_hashed([ids, words], 100),
        s.to_indicator(ids, 5), s.bincount(ids), s.bincount([[1, 2], [2, 2]], axis=-1, minlength=5),
        s.bincount(ids, ids.with_values(normal(4)), axis=-1), s.bincount(rows, axis=-1),
        tf.edit_distance(ids, ids.with_values(i64([3, 3, 3, 0]))),
    ])  # fmt: skip


@program(traced=True)
def test_sets(tf):
    ids, dense = tf.SparseTensor(*IDS), i64([[1, 2], [3, 3], [0, 5]])
    return described(tf, [
        tf.sets.union(ids, dense), tf.sets.intersection(ids, ids), tf.sets.size(ids),
        tf.sets.difference(ids, dense), tf.sets.difference(dense, dense * 2, aminusb=False),
    ])  # fmt: skip


@program
def test_functions_take_and_return_sparse_tensors(tf):
    @tf.function(input_signature=[tf.SparseTensorSpec([None, 4])])
    def model(x):
        product = tf.sparse.sparse_dense_matmul(x, normal(4, 2))
        filled, _ = tf.sparse.fill_empty_rows(x, 1.0)
        flat = tf.sparse.to_dense(tf.sparse.reshape(filled, [-1]))
        shapes = [str(t.shape) for t in (x, product, flat)]
        return tf.sparse.transpose(x), product, flat, shapes

    return described(tf, [model(sparse(tf, rows, 4, density=0.3)) for rows in (2, 5)])


@program
def test_bad_arguments(tf):
    a = sparse(tf, 3, 4)
    return [
        error_of(tf.SparseTensor, [[0, 0]], [1, 2], [2, 2]),
        error_of(tf.SparseTensor, tf.constant([[0]]), [1], [2]),
        error_of(tf.sparse.to_dense, np.ones(2)),
        error_of(tf.sparse.reshape, a, [5, -1]),
        error_of(tf.sparse.reset_shape, a, [2, 4]),
        error_of(tf.sparse.add, 1.0, 2.0),
        error_of(tf.sparse.map_values, tf.add, a, sparse(tf, 3, 4, seed=1)),
        error_of(tf.sets.union, a, a),
    ]
