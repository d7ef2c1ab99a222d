import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests

WORDS = np.array([[b"a", b"b\0"], [b"", b"a"]], object)
MANY = np.random.default_rng(0).integers(-50, 50, 5000)


def _bounds(begin, end, strides):
    return {"begin": i32(begin), "end": i32(end), "strides": i32(strides)}


def _sliced(x, *bounds, **masks):
    return Case("StridedSlice", input=x, **_bounds(*bounds), **masks)


SLICING = {
    "slice": Case("Slice", input=normal(4, 5), begin=i32([1, 2]), size=i32([2, 3])).with_gradient(),
    "slice to the end": Case("Slice", input=WORDS, begin=i64([1, 0]), size=i64([-1, 1])),
    "slice past the end": Case("Slice", input=normal(4), begin=i32([3]), size=i32([2])),
    "steps": _sliced(normal(6, 7), [-2, 1], [-100, 100], [-2, 3]).with_gradient(),
    "index": _sliced(
        normal(3, 4), [0, -1], [0, 0], [1, 1], begin_mask=1, end_mask=1, shrink_axis_mask=2
    ).with_gradient(),
    "index past the end": _sliced(normal(3), [3], [4], [1], shrink_axis_mask=1),
    "one string": _sliced(WORDS, [0, 1], [1, 2], [1, 1], shrink_axis_mask=3),
    "ellipsis": _sliced(
        normal(2, 3, 4), [0, 0, 1], [0, 0, 3], [1, 1, 1], new_axis_mask=1, ellipsis_mask=2
    ),
    "nothing": _sliced(normal(4), [-9], [-9], [-1]),
    "zero stride": _sliced(normal(4), [0], [2], [0]),
    "too many indices": _sliced(normal(4), [0, 0], [1, 1], [1, 1]),
    "grad": Case(
        "StridedSliceGrad",
        shape=i32([5, 3]),
        **_bounds([4, 1], [0, 2], [-2, 1]),
        dy=normal(2),
        shrink_axis_mask=2,
    ).with_gradient(),
    "update": Case(
        "TensorStridedSliceUpdate",
        input=normal(5, 4),
        **_bounds([4, 0], [0, 4], [-3, 2]),
        value=normal(2, 2),
    ).with_gradient(),
    "update a row": Case(
        "TensorStridedSliceUpdate",
        input=normal(3, 4),
        **_bounds([-2], [-1], [1]),
        value=f32(7),
        shrink_axis_mask=1,
    ),
}
test_slicing = op_tests(SLICING)

GATHERING = {
    "rows": Case("Gather", params=normal(4, 2), indices=i32([[3, 0], [3, 1]])).with_gradient(),
    "embedding": Case(
        "GatherV2", params=normal(4, 2), indices=i64([3, 3, 0]), axis=i32(0)
    ).with_gradient(),
    "inner axis": Case(
        "GatherV2", params=normal(2, 4, 3), indices=i32([[1], [1]]), axis=i32(-2)
    ).with_gradient(),
    "batches": Case(
        "GatherV2",
        params=normal(2, 2, 3, 2),
        indices=i32([[2, 0], [1, 1]]),
        axis=i32(2),
        batch_dims=1,
    ).with_gradient(),
    "one string": Case("GatherV2", params=WORDS[0], indices=i32(1), axis=i32(0)),
    "negative index": Case("GatherV2", params=normal(4), indices=i32([-1]), axis=i32(0)),
    "wrapping index": Case("GatherV2", params=normal(4), indices=i64([2**32]), axis=i32(0)),
    "from nothing": Case("GatherV2", params=f32([]), indices=i32([0]), axis=i32(0)),
    "vectors": Case(
        "GatherNd", params=normal(3, 2, 2), indices=i32([[2, 1], [0, 0], [2, 1]])
    ).with_gradient(),
    "vector outside": Case("GatherNd", params=normal(3, 2), indices=i32([[0, 2]])),
    "vector ignored": Case(
        "GatherNd", params=normal(3, 2), indices=i32([[0, 2], [1, 1]]), bad_indices_policy="IGNORE"
    ),
}
test_gathering = op_tests(GATHERING)


def _scattered(op, **attrs):
    return Case(
        op, tensor=normal(4, 2), indices=i32([[3], [0], [3]]), updates=normal(3, 2), **attrs
    )


SCATTERING = {
    "new": Case(
        "ScatterNd", indices=i64([[1, 0], [1, 0], [0, 2]]), updates=normal(3), shape=i64([2, 3])
    ).with_gradient(),
    "outside": Case("ScatterNd", indices=i32([[-1]]), updates=normal(1), shape=i32([2])),
    "ignored": Case(
        "ScatterNd",
        indices=i32([[0, 3], [1, 1]]),
        updates=normal(2),
        shape=i32([2, 3]),
        bad_indices_policy="IGNORE",
    ),
    "vector of rows": Case("ScatterNd", indices=i32([2, 0]), updates=normal(2), shape=i32([3])),
    "nan": Case(
        "TensorScatterMin",
        tensor=f32([1, np.nan]),
        indices=i32([[0], [1]]),
        updates=f32([np.nan, 1]),
    ),
    "many": Case("ScatterNd", indices=i32(MANY[:, None] + 50), updates=i64(MANY), shape=i32([100])),
    **{op: _scattered(f"TensorScatter{op}").with_gradient() for op in ("Add", "Sub", "Min", "Max")},
    "last update wins": _scattered("TensorScatterUpdate"),
    "update": Case(
        "TensorScatterUpdate", tensor=normal(4), indices=i32([[2], [0]]), updates=normal(2)
    ).with_gradient(),
    "update strings": Case(
        "TensorScatterUpdate", tensor=WORDS, indices=i32([[1]]), updates=WORDS[:1]
    ),
    "non-aliasing": Case(
        "ScatterNdNonAliasingAdd", input=normal(3), indices=i32([[1], [1]]), updates=normal(2)
    ).with_gradient(),
    **{
        f"in place {op}": Case(f"Inplace{op}", x=normal(3, 2), i=i32([-1, 4]), v=normal(2, 2))
        for op in ("Update", "Add", "Sub")
    },
}
test_scattering = op_tests(SCATTERING)

SELECTION = {
    "where": Case("Where", condition=normal(3, 2, 4) > 0),
    "where numbers": Case("Where", condition=f32([0, -0.0, np.nan, 1e-40, 2])),
    "where scalar": Case("Where", condition=np.array(True)),
    "unique floats": Case("Unique", x=f32([2, np.nan, -0.0, 2, 0, np.nan])),
    "unique strings": Case("UniqueWithCounts", x=WORDS.reshape(-1), out_idx="int64"),
    "unique dense": Case("UniqueWithCounts", x=np.int8(MANY * 2)),
    "unique spread": Case("Unique", x=i64(MANY * 2**50)),
    "unique nothing": Case("UniqueWithCounts", x=i32([])),
    "unique columns": Case("UniqueV2", x=i32([[1, 2, 1], [3, 3, 3]]), axis=i64([-1])),
    "unique rows": Case("UniqueWithCountsV2", x=f32([[1, 0], [2, 0], [1, 0]]), axis=i32([0])),
    "unique wide rows": Case("UniqueV2", x=i32(MANY[:80].reshape(2, 40)[[1, 0, 1]]), axis=i32([0])),
    "difference": Case("ListDiff", x=i32([5, 1, 5, 3, 2]), y=i32([3, 1, 9])),
    "partition": Case(
        "DynamicPartition", data=normal(2, 2, 3), partitions=i32([[2, 0], [0, 2]]), num_partitions=3
    ).with_gradient(in_jax=False),
    "no such partition": Case(
        "DynamicPartition", data=normal(2), partitions=i32([0, 2]), num_partitions=2
    ),
    "stitch": Case(
        "DynamicStitch",
        indices=[i32([2, 0]), i32(1), i32([[0]])],
        data=[normal(2, 2), normal(2), normal(1, 1, 2)],
    ).with_gradient(),
    "parallel stitch": Case(
        "ParallelDynamicStitch", indices=[i32([3, 0]), i32([1, 2])], data=list(WORDS)
    ),
}
test_selection = op_tests(SELECTION)
