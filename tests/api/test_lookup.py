import tempfile
from pathlib import Path

import numpy as np

from tests.harness import program
from tests.text_data import failure


def contents(table):
    keys, values = (part.numpy().tolist() for part in table.export())
    return [list(pair) for pair in sorted(zip(keys, values))]


def static(tf, keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


@program
def test_static(tf):
    table = static(tf, ["a", "a\0", "", "a"], [1.5, 2.5, 3.5, 1.5], -1.0)
    names = static(tf, [3, -4], ["x", "y"], "?")
    sparse = tf.SparseTensor([[0], [2]], ["", "z"], [3])
    return [
        table[tf.constant([["a\0", "b"], ["a", ""]])], table[tf.constant("a")], table.size(),
        table.lookup(sparse), table.lookup(tf.strings.split(["a b", ""])), contents(table),
        names[tf.constant([-4, 0])], names[tf.constant(0)], names[tf.zeros([0, 2], tf.int32)],
        failure(table.lookup, tf.constant(1)), failure(static, tf, ["a", "a"], [1, 2], 0),
    ]  # fmt: skip


@program
def test_inside_a_function(tf):
    table, counts = (
        static(tf, ["a"], [1], 0),
        tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0),
    )

    def count(words):
        counts.insert(words, counts.lookup(words) + table.lookup(words) + 1)
        return counts.lookup(words), str(table.lookup(words).shape)

    traced = tf.function(count, input_signature=[tf.TensorSpec([None], tf.string)])
    return [traced(words) for words in (["a", "b"], ["a"], ["c", "b", "a"])]


@program
def test_many_integer_keys(tf):
    random = np.random.default_rng(0)
    keys = np.unique([0, -1, -(2**63), 2**63 - 1, *(random.integers(-300, 300, 200) << 40)])
    queries = tf.constant(random.permutation(np.concatenate([keys, keys + 1, keys >> 1])))
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int32, -1)
    table.insert(keys, tf.range(len(keys)))
    before = table.lookup(queries)
    table.remove(tf.constant(keys[::2]))
    table.insert(keys[:9] + 1, tf.range(9))
    return before, table.lookup(queries), static(tf, keys, np.arange(len(keys)), -1)[queries]


@program
def test_vocabulary(tf):
    def vocabulary(keys, **options):
        initializer = tf.lookup.KeyValueTensorInitializer(keys, np.int64([0, 1]))
        return tf.lookup.StaticVocabularyTable(initializer, 7, **options)

    words, numbers = vocabulary(["a", "b"]), vocabulary(np.int64([5, 9]), lookup_key_dtype=tf.int32)
    hashed = tf.lookup.StaticVocabularyTable(None, 3)
    keys = tf.constant(["b", "x", "y"])
    return [
        words[keys], words.size(), numbers[tf.constant([9, 1])], hashed[keys], hashed.size(),
        failure(vocabulary, [1, 2]), failure(tf.lookup.StaticVocabularyTable, None, 0),
    ]  # fmt: skip


@program
def test_text_files(tf):
    def load(content, *columns, **options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "vocabulary.txt")
            path.write_bytes(content)
            initializer = tf.lookup.TextFileInitializer(str(path), *columns, **options)
            default = "" if columns[2] == tf.string else 0
            return contents(tf.lookup.StaticHashTable(initializer, default))

    words = tf.string, -2, tf.int64, -1
    return [
        load(b"a b\r\n\xff\nc", *words, value_index_offset=2),
        load(b"a\nb\n\n", *words, vocab_size=2),
        load(b"a\nb\n", tf.int64, -1, tf.string, -2),
        load(b"0.5,x,7\n2,y,8\n", tf.int64, 2, tf.float32, 0, delimiter=","),
        load(b"a\t1\n", tf.string, 0, tf.int32, 1, value_index_offset=5),
        failure(load, b"a\n\nb\n", *words),
        failure(load, b"a\na\n", *words),
        failure(load, b"", *words),
        failure(load, b"a\n", *words, vocab_size=2),
        failure(load, b"a\n", tf.string, 0, tf.int64, 1),
        failure(load, b"a\n", tf.string, -1, tf.int64, 1),
    ]


@program
def test_mutable(tf):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    vectors = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, ["?", "!"])
    seen = [table.lookup(["a"]), vectors.lookup(1)]
    table.insert(["a", "b", "a"], [1, 2, 3])
    table.remove(tf.constant(["b", "z"]))
    table.insert([["c", "d"]], [[4, 5]])
    vectors.insert([1, 2], [["a", "b"], ["c", "d"]])
    return [
        *seen, table.size(), contents(table), table.lookup(["x", "a", "y"], np.int64([7, 8, 9])),
        vectors.lookup([[2, 3]]), contents(vectors), failure(table.insert, ["a"], [1, 2]),
    ]  # fmt: skip


@program
def test_dense_buckets_lie_as_tensorflows(tf):
    seen = []
    for dtype, empty, deleted, keys in [
        (tf.int64, -1, -2, [3, 11, 19, -7, 4, 27, 0]),
        (tf.string, "", "$", ["a", "b", "long enough key", "d", "e", "f", "g"]),
        (tf.int64, [0, 0], [-1, -1], [[row, -row] for row in range(1, 8)]),
    ]:
        table = tf.lookup.experimental.DenseHashTable(dtype, tf.int32, -1, empty, deleted, 4)
        table.insert(keys[:3], [1, 2, 3])
        table.erase(tf.constant(keys[:1], dtype))
        seen.append(table.export())
        table.insert_or_assign(keys[2:], [4, 5, 6, 7, 8])
        table.erase(tf.constant(keys[4:5], dtype))
        copy = tf.lookup.experimental.DenseHashTable(dtype, tf.int32, -1, empty, deleted, 4)
        tf.raw_ops.LookupTableImportV2(
            table_handle=copy.resource_handle, keys=table.export()[0], values=table.export()[1]
        )
        seen += [table.export(), copy.lookup(keys), copy.size()]
        seen += [failure(table.lookup, [empty]), failure(table.insert, [deleted], [1])]
    dense = tf.lookup.experimental.DenseHashTable
    seen += [failure(dense, tf.int64, tf.int32, 0, *rest) for rest in ((1, 1), (1, 2, 12))]
    return seen
