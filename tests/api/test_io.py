import os
import tempfile

from tests.harness import program
from tests.text_data import example, failure, feature_lists

RECORDS = [
    example(x=[1.0, 2.0, 3.0, 4.0], at=[7, 2, 5, 1], n=[1], w=["a"], lengths=[1, 0, 3],
            outer=[2, 1], splits=[0, 1, 1, 4], starts=[0, 1, 1], limits=[1, 1, 4],
            ids=[0, 2, 2, 2]),
    example(splits=[0]),
    example(x=[5.0, 6.0], at=[3, 0], w=["b", "c"], lengths=[2], outer=[1], splits=[0, 2],
            starts=[0], limits=[2], ids=[0, 0]),
]  # fmt: skip
SEQUENCES = [
    example(n=[1], w=["a"])
    + feature_lists(x=[[1.0, 2.0], [3.0, 4.0]], v=[[1, 2, 3], [4]], lengths=[[1, 2], [1]]),
    example(n=[2]) + feature_lists(v=[[5]], lengths=[[0, 1]]),
]


def parse_both_ways(tf, features):
    return [
        tf.io.parse_example(RECORDS, features),
        tf.io.parse_single_example(RECORDS[0], features),
    ]


@program(traced=True)
def test_features(tf):
    return parse_both_ways(tf, {
        "n": tf.io.FixedLenFeature([], tf.int64, -1),
        "absent": tf.io.FixedLenFeature([2, 1], tf.string, ["p", "q"]),
        "w": tf.io.VarLenFeature(tf.string),
        "lengths": tf.io.FixedLenSequenceFeature([], tf.int64, True, 9),
        "outer": tf.io.FixedLenSequenceFeature([1], tf.int64, True),
        "sparse": tf.io.SparseFeature("at", "x", tf.float32, 8),
        "sparse matrix": tf.io.SparseFeature(["ids", "at"], "x", tf.float32, [3, 8]),
    })  # fmt: skip


@program(traced=True)
def test_ragged_features(tf):
    ragged = tf.io.RaggedFeature
    partitions = {
        "flat": [],
        "by splits": [ragged.RowSplits("splits")],
        "by starts": [ragged.RowStarts("starts")],
        "by limits": [ragged.RowLimits("limits")],
        "by ids": [ragged.ValueRowIds("ids")],
        "nested": [ragged.RowLengths("outer"), ragged.RowLengths("lengths")],
        "pairs": [ragged.UniformRowLength(2)],
        "rows in ones": [ragged.UniformRowLength(1), ragged.RowLengths("lengths")],
    }
    features = {
        key: ragged(tf.float32, "x", cuts, validate=True) for key, cuts in partitions.items()
    }
    return parse_both_ways(tf, features)


@program(traced=True)
def test_sequences(tf):
    context = {"n": tf.io.FixedLenFeature([], tf.int64), "w": tf.io.RaggedFeature(tf.string)}
    lists = {
        "x": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
        "absent": tf.io.VarLenFeature(tf.string),
        "v": tf.io.RaggedFeature(tf.int64),
        "cut": tf.io.RaggedFeature(tf.int64, "v", [tf.io.RaggedFeature.RowLengths("lengths")]),
    }
    return [
        tf.io.parse_sequence_example(SEQUENCES, context, lists),
        tf.io.parse_single_sequence_example(SEQUENCES[0], context, lists),
    ]  # fmt: skip


@program
def test_shapes_while_tracing(tf):
    shapes = []
    features = {"a": tf.io.FixedLenFeature([2], tf.int64), "b": tf.io.VarLenFeature(tf.string)}
    lists = {"c": tf.io.FixedLenSequenceFeature([3], tf.float32, True)}

    def trace(records):
        parsed = tf.io.parse_example(records, features | lists)
        sequences = tf.io.parse_sequence_example(records, features, lists)
        shapes.append([str(x.shape) for x in tf.nest.flatten([parsed, sequences], True)])

    for shape in [], [None], [4]:
        tf.function(trace, autograph=False).get_concrete_function(tf.TensorSpec(shape, tf.string))
    return shapes


@program(traced=True)
def test_decoding(tf):
    return [
        tf.io.decode_csv(["1;x;;2.5"], [0, "?", 0.0], ";", select_cols=[0, 2, 3]),
        tf.io.decode_raw("abcd", tf.uint16, little_endian=False),
        tf.io.decode_raw(["a", "abcd"], tf.uint8, fixed_length=2),
        tf.io.parse_tensor(tf.io.serialize_tensor([[1.5], [2.0]]), tf.float32),
        tf.io.decode_png(tf.io.encode_png(tf.constant([[[7]]], tf.uint8))),
        tf.io.decode_json_example('{"features": {}}'),
    ]


@program(traced=True)
def test_serialised_sparse_tensors(tf):
    sparse = tf.SparseTensor([[0, 1], [2, 0]], ["a", "b"], [3, 2])
    rows = tf.io.serialize_many_sparse(sparse)
    return tf.io.serialize_sparse(sparse), rows, tf.io.deserialize_many_sparse(rows, tf.string, 2)


@program
def test_mistakes(tf):
    io, number = tf.io, tf.io.FixedLenFeature([], tf.int64)
    sequence = io.FixedLenSequenceFeature([], tf.int64)
    return [
        failure(io.parse_example, RECORDS, {}),
        failure(io.parse_example, RECORDS, {"n": number}),
        failure(io.parse_example, RECORDS, {"n": sequence}),
        failure(io.parse_example, RECORDS, {"n": io.FixedLenFeature([None], tf.int64)}),
        failure(io.parse_example, RECORDS, {"n": number, "r": io.RaggedFeature(tf.int64, "n")}),
        failure(io.parse_single_example, RECORDS, {"n": number}),
        failure(io.parse_sequence_example, SEQUENCES, {"n": sequence}),
        failure(io.RaggedFeature, tf.int32),
        failure(io.decode_csv, "1,2", [0, 0], select_cols=[1, 0]),
    ]


@program
def test_files(tf):
    with tempfile.TemporaryDirectory() as folder:
        for name in "new/b.txt", "new/.a.txt", "new/c.csv":
            tf.io.write_file(f"{folder}/{name}", b"\0\xff" + name.encode())
        found = tf.io.matching_files([f"{folder}/*/[^b].csv", f"{folder}/new/*.txt"]).numpy()
        return [
            tf.io.read_file(f"{folder}/new/b.txt"),
            [os.path.basename(path) for path in found],
            tf.io.matching_files(f"{folder}/none/*"),
            failure(tf.io.read_file, f"{folder}/none"),
            failure(tf.io.read_file, folder),
        ]


@program
def test_gfile(tf):
    gfile = tf.io.gfile
    with tempfile.TemporaryDirectory() as folder:
        inner, a, b = (gfile.join(folder, *path) for path in (["x", "y"], ["a"], ["x", "b"]))
        gfile.makedirs(inner)
        gfile.mkdir(inner)
        for mode, content in ("w", "é\r\n"), ("ab", b"two"):
            with gfile.GFile(a, mode) as file:
                file.write(content)
        gfile.copy(a, b)
        with gfile.GFile(b) as file:
            seen = [file.readlines(), file.size(), file.seek(-2, 2), file.tell(), file.read()]
            seen.append(failure(file.write, "x"))
        seen += [failure(gfile.rename, a, b), gfile.rename(a, b, overwrite=True), gfile.exists(a)]
        seen += [gfile.stat(b).length, gfile.isdir(inner), sorted(gfile.listdir(f"{folder}/x"))]
        seen.append([[top[len(folder) :], *names] for top, *names in gfile.walk(folder)])
        seen.append([path[len(folder) :] for path in gfile.glob(f"{folder}/*/b")])
        gfile.remove(b)
        gfile.rmtree(f"{folder}/x")
        missing = gfile.remove, gfile.listdir, gfile.stat, lambda path: gfile.GFile(path).read()
        return seen + [failure(function, b) for function in missing]
