import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests, program, strings
from tests.sparse_data import named, random_sparse

IDS = (i64([[0, 0], [0, 1], [0, 2], [2, 0], [2, 3]]), i64([3, 1, 3, 0, 7]), i64([3, 4]))
WORDS = (i64([[0, 0], [1, 0], [2, 0], [2, 1]]), strings(["a", "b", "", "dd"]), i64([3, 2]))
VECTOR = (i64([[0], [2], [3]]), i64([2, 2, 0]), i64([5]))
SETS = random_sparse(3, 2, 6, seed=1, density=0.7, dtype=np.int32)
OTHER_SETS = random_sparse(3, 2, 4, seed=2, dtype=np.int32)
DENSE_SETS = np.round(2 * normal(3, 2, 5)).astype(np.int32)
NO_WEIGHTS = f32([])


def bincount(sparse, weights, **attrs):
    inputs = named("", sparse, "dense_shape")
    return Case("SparseBincount", **inputs, size=i64(5), weights=weights, **attrs)


def count(kind, weights=NO_WEIGHTS, binary_output=False, **more):
    return Case(f"{kind}CountSparseOutput", weights=weights, binary_output=binary_output, **more)


def cross(op, sparse, dense, **more):
    indices, values, shapes = ([tensor[part] for tensor in sparse] for part in range(3))
    return Case(op, indices=indices, values=values, shapes=shapes, dense_inputs=dense, **more)


def old_cross(sparse, dense, hashed, buckets=0):
    return cross(
        "SparseCross", sparse, dense, hashed_output=hashed, num_buckets=buckets, hash_key=-5,
        out_type="int64" if hashed else "string", internal_type="int64",
    )  # fmt: skip


def hashed_cross(dense, strong):
    settings = {"num_buckets": i64(0), "strong_hash": np.array(strong), "salt": i64([1, -2])}
    return cross("SparseCrossHashed", [IDS, WORDS], dense, **settings)


def sparse_sets(a, b, operation):
    inputs = named("set1_", a) | named("set2_", b)
    return Case("SparseToSparseSetOperation", **inputs, set_operation=operation)


def distance(hypothesis, truth, **attrs):
    return Case(
        "EditDistance", **named("hypothesis_", hypothesis), **named("truth_", truth), **attrs
    )


test_counts = op_tests({
    "bincount": bincount(IDS, normal(5)),
    "bincount binary": bincount(IDS, i32([]), binary_output=True),
    "bincount vector": bincount(VECTOR, NO_WEIGHTS),
    "ragged bincount": Case(
        "RaggedBincount", splits=i64([0, 3, 3, 5]), values=IDS[1], size=i64(4), weights=normal(5)
    ),
    "ragged bincount negative": Case(
        "RaggedBincount", splits=i64([0, 1]), values=i32([-1]), size=i32(4), weights=NO_WEIGHTS
    ),
    "dense count": count("Dense", normal(2, 3), values=i32([[1, 9, 1], [0, 4, 4]]), maxlength=6),
    "dense count of nothing": count("Dense", values=i32([])),
    "dense count negative": count("Dense", values=i32([1, -1])),
    "sparse count": count("Sparse", **named("", IDS, "dense_shape"), minlength=20),
    "sparse count vector": count("Sparse", binary_output=True, **named("", VECTOR, "dense_shape")),
    "ragged count": count("Ragged", i64([]), splits=i64([0, 3, 3, 5]), values=IDS[1]),
})  # fmt: skip

test_crosses = op_tests({
    "joined": old_cross([IDS, WORDS], [i64([[-1, 2]] * 3)], hashed=False),
    "hashed": old_cross([IDS, WORDS], [i64([[-1, 2]] * 3)], hashed=True),
    "bucketed": old_cross([], [strings([["a", "b"]]), strings([["c"]])], hashed=True, buckets=100),
    "separator": cross("SparseCrossV2", [WORDS, IDS], [], sep=strings("+")),
    "batch misfit": cross("SparseCrossV2", [WORDS], [strings([["a"]])], sep=strings("+")),
    "fast hash": hashed_cross([i64([[2**40]] * 3)], strong=False),
    "strong hash": hashed_cross([strings([["x"]] * 3)], strong=True),
})  # fmt: skip

test_sets = op_tests({
    "union": sparse_sets(SETS, OTHER_SETS, "union"),
    "intersection": sparse_sets(SETS, OTHER_SETS, "intersection"),
    "empty difference": sparse_sets(WORDS, WORDS, "a-b"),
    "unordered": sparse_sets(random_sparse(3, 2, 6, dtype=np.int32, shuffled=True), SETS, "union"),
    "dense and sparse": Case(
        "DenseToSparseSetOperation", set1=DENSE_SETS, **named("set2_", SETS), set_operation="b-a"
    ),
    "dense strings": Case(
        "DenseToDenseSetOperation", set1=strings([["b", "a", "b"]]), set2=strings([["ab", ""]]),
        set_operation="union",
    ),
    "dense extremes": Case(
        "DenseToDenseSetOperation", set1=i64([[2**63 - 1, -(2**63), 0]]), set2=i64([[0]]),
        set_operation="a-b",
    ),
    "dense misfit": Case(
        "DenseToDenseSetOperation", set1=DENSE_SETS, set2=DENSE_SETS[1:], set_operation="a-b"
    ),
    "size": Case("SetSize", **named("set_", SETS)),
    "size of strings": Case("SetSize", **named("set_", WORDS)),
    "distance": distance(SETS, OTHER_SETS),
    "long distances": distance(
        random_sparse(6, 40, dtype=np.int32), random_sparse(7, 30, seed=1, dtype=np.int32),
        normalize=False,
    ),
    "distance of strings": distance(WORDS, (IDS[0], strings(list("abcde")), IDS[2])),
})  # fmt: skip

test_serialization = op_tests({
    "one": Case("SerializeSparse", **named("sparse_", IDS)),
    "strings by row": Case("SerializeManySparse", **named("sparse_", WORDS)),
    "with an empty row": Case("SerializeManySparse", **named("sparse_", IDS)),
    "garbage": Case("DeserializeSparse", serialized_sparse=strings(["a"] * 3), dtype="int64"),
})  # fmt: skip


@program(traced=True)
def test_serialization_round_trips(tf):
    ops = tf.raw_ops
    rows = ops.SerializeManySparse(**named("sparse_", WORDS))
    whole = ops.SerializeSparse(**named("sparse_", IDS), out_type=tf.variant)
    variant_rows = ops.SerializeManySparse(**named("sparse_", IDS), out_type=tf.variant)
    results = [
        ops.DeserializeManySparse(serialized_sparse=rows, dtype=tf.string),
        ops.DeserializeSparse(serialized_sparse=rows[None], dtype=tf.string),
        ops.DeserializeSparse(serialized_sparse=whole, dtype=tf.int64),
        ops.DeserializeSparse(serialized_sparse=variant_rows, dtype=tf.int64),
    ]
    return list(map(list, results))
