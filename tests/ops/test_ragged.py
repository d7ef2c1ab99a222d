import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests, program, strings

OUTER, INNER = i64([0, 2, 2, 3]), i64([0, 1, 4, 6])
IDS = [i64(4), i64([0, 0, 2]), i64([0, 1, 1, 1, 2, 2])]
BY_IDS = ["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"]
WORDS = strings(list("abcdef"))


def to_dense(shape, values, default, partitions, kinds=None):
    return Case(
        "RaggedTensorToTensor", shape=i64(shape), values=values, default_value=default,
        row_partition_tensors=partitions,
        row_partition_types=kinds or ["ROW_SPLITS"] * len(partitions),
    )  # fmt: skip


def gather(nested, values, indices):
    return Case(
        "RaggedGather", params_nested_splits=nested, params_dense_values=values, indices=indices,
        OUTPUT_RAGGED_RANK=len(nested) + indices.ndim - 1,
    )  # fmt: skip


def ranges(starts, limits, deltas, **attrs):
    return Case("RaggedRange", starts=starts, limits=limits, deltas=deltas, **attrs)


def cross(hashed, order="DRS"):
    return Case(
        "RaggedCross", ragged_values=[WORDS], ragged_row_splits=[INNER],
        sparse_indices=[i64([[0, 0], [1, 0], [1, 1]])], sparse_values=[i64([7, -8, 9])],
        sparse_shape=[i64([3, 2])], dense_inputs=[strings([["x"], ["y"], ["z"]])],
        input_order=order,
        hashed_output=hashed, num_buckets=1000 * hashed, hash_key=12,
        out_values_type="int64" if hashed else "string", out_row_splits_type="int64",
    )  # fmt: skip


test_ops = op_tests({
    "to dense": to_dense(-1, normal(6, 2), f32([7, 8]), [OUTER, INNER]).with_gradient(in_jax=False),
    "to dense cut and padded": to_dense([4, 2], normal(6), f32(1), [INNER]).with_gradient(),
    "to dense by ids": to_dense([-1, -1, 2], WORDS, strings("-"), IDS, BY_IDS),
    "to dense by ids and cut": to_dense([2, 3, 2], normal(6), f32(0), IDS, BY_IDS),
    "to dense by ids and padded": to_dense([6, 1, 4], normal(6), f32(0), IDS, BY_IDS),
    "to dense of nothing": to_dense(-1, f32([]), f32(0), [i64([0, 0])]),
    "to dense of another rank": to_dense([1, 2, 3], normal(6), f32(0), [INNER]),
    "to dense bad default": to_dense(-1, normal(6, 2), f32([1, 2, 3]), [INNER]),
    "to dense bad id": to_dense([2, 2], normal(2), f32(0), [i64(1), i64([0, 1])], BY_IDS[:2]),
    "to sparse": Case(
        "RaggedTensorToSparse", rt_nested_splits=[OUTER, INNER], rt_dense_values=normal(6, 2)
    ).with_gradient(),
    "to sparse strings": Case(
        "RaggedTensorToSparse", rt_nested_splits=[i32([0, 6, 6])], rt_dense_values=WORDS
    ),
    "to sparse bad splits": Case(
        "RaggedTensorToSparse", rt_nested_splits=[INNER], rt_dense_values=normal(5)
    ),
    "gather": gather([OUTER, INNER], normal(6, 2), i32([2, 0, 1, 0])).with_gradient(in_jax=False),
    "gather by a matrix": gather([INNER], WORDS, i64([[1, 0], [2, 2]])),
    "gather by a scalar": gather([OUTER, INNER], WORDS, i32(0)),
    "gather outside": gather([INNER], WORDS, i32([3])),
    "range": ranges(i32([0, 5, 8]), i32([3, 3, -2]), i32([2, 1, -3]), Tsplits="int32"),
    "range of scalars": ranges(i64(2**40), i64(2**40 + 3), i64(1)),
    "range accumulates floats": ranges(f32([0, 1, 1e4]), f32([0.5, 0, 1e4 + 90]), f32(0.1)),
    "range without a step": ranges(i32(0), i32(3), i32(0)),
    "cross": cross(hashed=False),
    "cross hashed": cross(hashed=True, order="SRD"),
    "fill": Case(
        "RaggedFillEmptyRows", value_rowids=i64([1, 1, 3]), values=normal(3), nrows=i64(5),
        default_value=f32(9),
    ).with_gradient(in_jax=False),
    "fill grad": Case("RaggedFillEmptyRowsGrad", reverse_index_map=i64([1]), grad_values=normal(3)),
})  # fmt: skip


def through_variants(tf, nested, values, batched, reshape=None):
    encoded = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=nested, rt_dense_values=values, batched_input=batched
    )
    splits, values = tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=encoded if reshape is None else tf.reshape(encoded, reshape),
        input_ragged_rank=-1,
        output_ragged_rank=len(nested) + len(reshape or [0]) - 1,
        Tvalues=values.dtype,
    )
    return [*splits, values]


@program(traced=True)
def test_variants_round_trip(tf):
    return [
        through_variants(tf, [OUTER, INNER], tf.constant(WORDS), batched=False),
        through_variants(tf, [OUTER, INNER], tf.constant(normal(6, 2)), batched=True),
        through_variants(tf, [INNER], tf.constant(WORDS), batched=True, reshape=[1, 3]),
        through_variants(tf, [i64([0])], tf.constant(f32([])), batched=True),
    ]


@program
def test_gradients_cross_variants(tf):
    values = tf.constant(normal(6, 2))
    with tf.GradientTape() as tape:
        tape.watch(values)
        result = through_variants(tf, [OUTER, INNER], values, batched=True)[-1]
        weighted = result * np.arange(12, dtype=np.float32).reshape(6, 2)
    return tape.gradient(weighted, values)
