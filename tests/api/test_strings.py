from tests.harness import program
from tests.text_data import failure

WORDS = ["Héllo  big World", "", " a,b "]


def ragged(tf):
    return tf.RaggedTensor.from_row_splits(WORDS, tf.constant([0, 2, 2, 3], tf.int64))


def of_each_rank(tf):
    return [WORDS[0], WORDS, [WORDS, WORDS[::-1]], ragged(tf)]


@program(traced=True)
def test_elementwise(tf):
    s = tf.strings
    return [
        [
            s.lower(x), s.upper(x, "utf-8"), s.strip(x), s.length(x, "UTF8_CHAR"),
            s.substr(x, 0, 3),
            s.regex_full_match(x, ".*l.*"), s.regex_full_match(x, tf.constant(".*,.*")),
            s.regex_replace(x, "l", "L", False), s.regex_replace(x, tf.constant(" +"), "_"),
            s.to_hash_bucket(x, 99), s.to_hash_bucket_fast(x, 99),
            s.to_hash_bucket_strong(x, 99, [1, 2]), s.unicode_transcode(x, "UTF-8", "UTF-16-BE"),
            s.to_number(s.as_string(s.length(x), width=3), tf.int64), s.join([x, x], "+"),
            s.unicode_script(s.length(x) * 9), tf.io.decode_base64(tf.io.encode_base64(x, True)),
        ]
        for x in (tf.constant(WORDS), ragged(tf))
    ]  # fmt: skip


@program(traced=True)
def test_splitting(tf):
    s = tf.strings
    return [[s.split(x), s.split(x, " ", 1), s.bytes_split(x)] for x in of_each_rank(tf)]


@program(traced=True)
def test_unicode(tf):
    s = tf.strings
    return [
        [
            s.unicode_decode_with_offsets(x, "UTF-8"), s.unicode_split(x, "UTF-8"),
            s.unicode_split_with_offsets(x, "UTF-8"),
            s.unicode_encode(s.unicode_decode(x, "UTF-8"), "UTF-32-BE"),
        ]
        for x in of_each_rank(tf)
    ] + [s.unicode_encode([[[97, 233]], [[98, -1]]], "UTF-8")]  # fmt: skip


@program(traced=True)
def test_joining(tf):
    s, grid = tf.strings, [["a", "b", "c"], ["d", "e", "f"]]
    return [
        s.join(["a", "b"], " "),
        s.reduce_join(grid),
        s.reduce_join(grid, 0, True, "-"),
        s.unsorted_segment_join(grid, [1, 1], 2, ":"),
        s.format("{} and {}", [tf.range(10), "x"]),
        s.format("<>", tf.constant(1.5), "<>"),
        tf.fingerprint(grid),
        tf.as_string([1.5], 2),
    ]


@program(traced=True)
def test_joining_ragged(tf):
    words = tf.strings.split(["a b c", "", "d e"])
    nested = tf.strings.bytes_split(tf.strings.split(["ab c", "de"]))
    return [
        *(tf.strings.reduce_join(words, axis, separator="-") for axis in (-1, 0, None)),
        tf.strings.reduce_join(words, 1, keepdims=True),
        tf.strings.reduce_join(nested, -1, separator="-"),
    ]  # fmt: skip


@program(traced=True)
def test_ngrams(tf):
    row, words = ["a", "b", "c"], tf.strings.split(["a b c", "", "d"])
    return [
        tf.strings.ngrams(row, 2),
        tf.strings.ngrams([[row], [row]], [1, 3], "|", ("<", ">")),
        tf.strings.ngrams(words, 3, pad_values="_", padding_width=1),
        tf.strings.ngrams(words, 2, preserve_short_sequences=True),
        tf.strings.ngrams(tf.strings.bytes_split(words), 1),
    ]  # fmt: skip


@program
def test_mistakes(tf):
    return [
        failure(tf.strings.format, "{}", []),
        failure(tf.strings.ngrams, "a", 2),
        failure(tf.strings.ngrams, ["a"], 0),
        failure(tf.strings.ngrams, ["a"], 2, padding_width=1),
        failure(tf.strings.ngrams, ["a"], 2, pad_values=3),
        failure(tf.strings.unicode_encode, 97, "UTF-8"),
    ]


@program
def test_shapes_while_tracing(tf):
    s, shapes = tf.strings, []

    def trace(grid, row, count):
        results = [
            s.join([grid, "x"]), s.reduce_join(grid, 0), s.reduce_join(grid, count), s.length(grid),
            s.substr(grid, [0, 1, 2], [1, 1, 1]), s.unsorted_segment_join(grid, [0], 5),
            s.split(row), s.unicode_decode(row, "UTF-8"), s.format("{}", grid),
            tf.fingerprint(grid), tf.io.decode_raw(row, tf.int16),
            tf.io.decode_raw(row, tf.int16, fixed_length=8), tf.io.decode_csv(grid, [0])[0],
            tf.io.parse_tensor(row[0], tf.int32), tf.io.serialize_tensor(grid),
        ]  # fmt: skip
        shapes.extend(str(result.shape) for result in results)

    specs = [tf.TensorSpec(shape, tf.string) for shape in ([None, 3], [None])]
    tf.function(trace).get_concrete_function(*specs, tf.TensorSpec([], tf.int32))
    return shapes
