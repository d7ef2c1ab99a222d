"""Rewritten feature columns give what the same ops give one at a time, errors included.

The columns are spelled out in raw ops, as TensorFlow's Python functions build them.
"""

from functools import partial

import numpy as np
import pytest

import jtf as tf
from jtf import raw_ops as raw
from jtf.core.errors import InvalidArgumentError

VOCABULARY, WIDTH = 7, 3
TABLE = np.random.default_rng(0).normal(size=(VOCABULARY, WIDTH)).astype(np.float32)
IDS = tf.TensorSpec(None, tf.int64)
SPARSE = [IDS, IDS, IDS]


def drop_ignored(x):
    indices = raw.Where(raw.NotEqual(x, b"" if x.dtype is tf.string else -1))
    return indices, raw.GatherNd(x, indices), raw.Shape(x, out_type=tf.int64)


def clamped(indices, ids, shape):
    outside = raw.LogicalOr(ids < 0, ids >= VOCABULARY)
    return indices, raw.SelectV2(outside, raw.Fill(raw.Shape(ids), np.int64(2)), ids), shape


def hashed(indices, words, shape):
    return indices, raw.StringToHashBucketFast(words, num_buckets=VOCABULARY), shape


def retained(mask, *parts):
    kept = raw.Reshape(raw.Where(mask), [-1])
    return [raw.GatherV2(part, kept, 0) for part in parts]


def distinct_rows(table, ids):
    distinct, places = raw.Unique(ids)
    if isinstance(table, tf.Variable):
        return raw.ResourceGather(table.handle, distinct, dtype=tf.float32), places
    return raw.GatherV2(table, distinct, 0), places


def plain_bags(table, indices, ids, shape, combiner, unique=True):
    indices, ids, is_empty, _ = raw.SparseFillEmptyRows(*retained(ids >= 0, indices, ids), shape, 0)
    rows = distinct_rows(table, ids) if unique else (table, ids)
    return getattr(raw, f"SparseSegment{combiner}")(*rows, first_column(indices)), is_empty


def weighted_bags(table, indices, ids, shape, combiner):
    weights = tf.cast(ids * 5 % 4 - 1, tf.float32) / 2
    valid = raw.LogicalAnd(ids >= 0, raw.Fill(raw.Shape(weights), True))
    indices, ids, weights = retained(valid, indices, ids, weights)
    if combiner != "Sum":
        indices, ids, weights = retained(weights > 0, indices, ids, weights)
    weights = raw.SparseFillEmptyRows(indices, weights, shape, 1)[1]
    indices, ids, is_empty, _ = raw.SparseFillEmptyRows(indices, ids, shape, 0)
    weights = raw.Reshape(weights, raw.ConcatV2([raw.Shape(weights), [1]], 0))
    rows = first_column(indices)
    bags = raw.SegmentSum(raw.GatherV2(*distinct_rows(table, ids), 0) * weights, rows)
    if combiner == "Mean":
        bags = raw.DivNoNan(bags, raw.SegmentSum(weights, rows))
    elif combiner == "SqrtN":
        bags = raw.DivNoNan(bags, raw.Sqrt(raw.SegmentSum(raw.Pow(weights, 2), rows)))
    return bags, is_empty


def lookup(table, indices, ids, shape, combiner="Mean", rank=2, combine=plain_bags, **options):
    rows = raw.Prod(raw.Slice(shape, [0], [rank - 1]), [0])
    indices, matrix = raw.SparseReshape(
        indices, shape, raw.Pack([rows, raw.GatherV2(shape, rank - 1, 0)])
    )
    bags, is_empty = combine(table, indices, ids, matrix, combiner, **options)
    spread = raw.Tile(raw.Reshape(is_empty, [-1, 1]), raw.Pack([1, item(raw.Shape(bags), 1)]))
    bags = raw.Select(spread, raw.ZerosLike(bags), bags)
    outer = raw.Slice(tf.cast(shape, tf.int32), [0], [rank - 1])
    return raw.Reshape(bags, raw.ConcatV2([outer, raw.Slice(raw.Shape(bags), [1], [-1])], 0))


def item(vector, index):
    return raw.StridedSlice(vector, [index], [index + 1], [1], shrink_axis_mask=1)


def first_column(matrix):
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2}
    return tf.cast(raw.StridedSlice(matrix, [0, 0], [0, 1], [1, 1], **masks), tf.int32)


def weighted_sum(table, indices, ids, shape):
    flat = tf.cast(raw.Pack([item(tf.cast(shape, tf.int32), 0), -1]), tf.int64)
    indices, shape = raw.SparseReshape(indices, shape, flat)
    return lookup(table, indices, ids, shape, "Sum")


def indicator(indices, ids, shape):
    dense = raw.SparseToDense(indices, shape, ids, -1)
    return raw.Sum(raw.OneHot(dense, VOCABULARY, 1.0, 0.0), [-2])


def row_splits(text):
    indices, _, shape = raw.StringSplitV2(text, "")
    rows, count = first_column(indices), tf.cast(item(shape, 0), tf.int32)
    has_any = tf.cast(raw.Prod(raw.Shape(rows), [0]) > 0, tf.int32)
    size = raw.Minimum(count, raw.Maximum(count, has_any * (raw.Max(rows, [0]) + 1)))
    return raw.Cumsum(raw.Bincount(rows, size, np.zeros(0, np.int64)), 0)


def dense_ids(rng):
    shape = [(3, 1), (3, 4), (2, 40), (0, 2), (2, 0), (2, 3, 1), (2, 2, 2), (3,), ()]
    return [rng.integers(-3, VOCABULARY + rng.integers(2), shape[rng.integers(len(shape))])]


def words(rng):
    choices = np.array([b"", b"", b"a", b"b c", b"d e f"], object)
    return [choices[rng.integers(len(choices), size=rng.integers(4))]]


def sparse_ids(rng):
    (dense,) = dense_ids(rng)
    indices, shape = np.argwhere(dense != -1), np.array(dense.shape, np.int64)
    ids = np.asarray(dense)[dense != -1]
    fault = rng.integers(8)
    if fault == 0:
        indices = indices[::-1]
    elif fault == 1:
        shape = shape - 1
    elif fault == 2:
        indices = indices[1:]
    return [indices, ids, shape]


def outcome(function, inputs):
    try:
        return function(*map(tf.constant, inputs)).numpy()
    except InvalidArgumentError:
        return None


def linear_model(table, *sparse):
    other = sparse[0], sparse[1] // 2, sparse[2]
    terms = [weighted_sum(table, *sparse), lookup(table, *sparse), weighted_sum(table * 2, *other)]
    return raw.AddN(terms)


def as_column(text):
    return hashed(*drop_ignored(raw.ExpandDims(text, -1)))


TEXT = [tf.TensorSpec(None, tf.string)]
# For each: its inputs, the column, and the ops that then stay outside the clusters.
COLUMNS = {
    "mean": (SPARSE, sparse_ids, lookup, "_SparseBags"),
    "sqrtn of a constant": (
        SPARSE, sparse_ids, lambda _, *x: lookup(TABLE, *x, "SqrtN"), "_SparseBags",
    ),
    "without Unique": (SPARSE, sparse_ids, lambda *x: lookup(*x, unique=False), "_SparseBags"),
    **{
        f"weighted {how}": (
            SPARSE, sparse_ids, partial(lookup, combiner=how, combine=weighted_bags), "_SparseBags",
        )
        for how in ("Sum", "Mean", "SqrtN")
    },
    "sequence": (SPARSE, sparse_ids, lambda *x: lookup(*x, rank=3), "_SparseBags"),
    "linear model": (SPARSE, sparse_ids, linear_model, "_SparseBags _SparseBags"),
    "indicator": (
        SPARSE, sparse_ids, lambda t, *x: indicator(*x)[..., :WIDTH] + lookup(t, *x),
        "_Indicator _SparseBags",
    ),
    "dense mean": ([IDS], dense_ids, lambda t, x: lookup(t, *drop_ignored(x)), ""),
    "dense clamped sum": (
        [IDS], dense_ids, lambda t, x: weighted_sum(t, *clamped(*drop_ignored(x))), "",
    ),
    "dense indicator": ([IDS], dense_ids, lambda _, x: indicator(*drop_ignored(x)), ""),
    "hashed words": (
        TEXT, words, lambda t, x: weighted_sum(t, *as_column(x)),
        "ExpandDims NotEqual _Selected StringToHashBucketFast _Spread",
    ),
    "row splits": (TEXT, words, lambda _, x: row_splits(x), "StringSplitV2"),
}  # fmt: skip


@pytest.mark.parametrize("name", COLUMNS)
def test_a_rewritten_column_gives_what_its_ops_do(name):
    specs, sample, column, host_ops = COLUMNS[name]
    table, rng = tf.Variable(TABLE), np.random.default_rng(1)

    def plain(*inputs):
        return column(table, *inputs)

    fused = tf.function(plain, input_signature=specs, autograph=False)
    plan = tf.explain(fused, *specs)
    outside = [part.nodes[0].op for part in plan.host_ops]
    assert [op for op in outside if op != "ReadVariableOp"] == host_ops.split()
    assert not {"Max", "Unique"} & {node.op for part in plan.parts for node in part.nodes}
    succeeded = 0
    for _ in range(150):
        inputs = sample(rng)
        expected, found = outcome(plain, inputs), outcome(fused, inputs)
        assert (expected is None) == (found is None), inputs
        if expected is not None:
            succeeded += 1
            np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-6, strict=True)
    assert succeeded >= 5


def test_a_fused_lookup_reads_its_table_in_program_order():
    table = tf.Variable(TABLE)

    @tf.function(autograph=False)
    def before_and_after(*sparse):
        before = lookup(table, *sparse)
        table.assign_add(tf.ones_like(table))
        return before, lookup(table, *sparse)

    before, after = before_and_after(*(tf.constant(x, tf.int64) for x in ([[0, 0]], [4], [1, 1])))
    np.testing.assert_array_equal(before, TABLE[4:5])
    np.testing.assert_array_equal(after, TABLE[4:5] + 1)


def test_equal_nodes_are_shared_unless_they_have_effects_or_differ_in_a_sign():
    @tf.function(autograph=False)
    def function(text):
        numbers = [tf.strings.to_number(text) for _ in range(2)]
        draws = [tf.random.uniform([8]) for _ in range(2)]
        return numbers[0] / 0.0, numbers[1] / -0.0, *draws

    above, below, first, second = function(tf.constant("1"))
    assert (float(above), float(below)) == (np.inf, -np.inf)
    assert not np.array_equal(first, second)
    assert len(tf.explain(function, tf.TensorSpec([], tf.string)).host_ops) == 1


def test_a_constant_that_fails_does_so_after_the_effects_before_it():
    calls = tf.Variable(0)

    @tf.function(autograph=False)
    def function():
        calls.assign_add(1)
        return tf.strings.to_number(tf.strings.join(["not a ", "number"]))

    with pytest.raises(InvalidArgumentError):
        function()
    assert int(calls) == 1


def test_a_host_loop_takes_in_only_the_constants_that_it_never_changes():
    @tf.function(autograph=False)
    def function(count):
        def step(i, text, total, scale):
            return i + 1, text + tf.strings.as_string(total), total * scale, scale

        start = 0, tf.constant(""), tf.constant(1), tf.constant(3)
        return tf.while_loop(lambda i, *_: i < count, step, start)[1:]

    assert [x.numpy() for x in function(tf.constant(4))] == [b"13927", 81, 3]
    assert [x.numpy() for x in function(tf.constant(0))] == [b"", 1, 3]
