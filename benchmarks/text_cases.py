"""String, parsing and lookup ops, for `benchmarks.host_ops`.

Each is timed on a tensor that is already made, and again from NumPy to NumPy. A size counts words,
tokens or fields; Examples hold about ten values each.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from jtf.ops.strings.common import strings
from tests.text_data import example, feature_lists

PUNCTUATION = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'


def rng():
    return np.random.default_rng(0)


@cache
def words(n, shortest=3, longest=13):
    splits = np.r_[0, rng().integers(shortest, longest + 1, n).cumsum()]
    letters = rng().choice(np.frombuffer(b"abcdefghijklmnopqrstuvwxyzE", np.uint8), splits[-1])
    joined = letters.tobytes()
    return strings(joined[start:stop] for start, stop in pairwise(splits.tolist()))


@cache
def accented(n):
    return strings(word.replace(b"e", "é".encode()) for word in words(n))


@cache
def sentences(n):
    return strings(map(b" ".join, words(n).reshape(-1, 10).tolist()))


def tokens(n):
    """Each is a separate object, whose hash Python has not yet cached."""
    return words(12_000)[rng().integers(12_000, size=n)].astype("S").astype(object)


def integers(n):
    return strings(b"%d" % value for value in rng().integers(-(10**6), 10**6, n).tolist())


def decimals(n):
    return strings(b"%.4f" % value for value in rng().normal(0, 100, n).tolist())


def rows(n):
    columns = integers(n // 4), decimals(n // 4), words(n // 4), decimals(n // 4)
    return strings(map(b",".join, zip(*columns)))


def examples(n):
    random = rng()

    def record(word):
        ids = random.integers(10**5, size=random.integers(1, 8)).tolist()
        return example(label=[len(word)], point=random.random(4).tolist(), word=[word], ids=ids)

    return np.resize(strings(map(record, words(2000))), n // 10)


def sequences(n):
    random = rng()
    steps = (random.integers(1000, size=(random.integers(5, 15), 1)).tolist() for _ in range(1000))
    return np.resize(strings(example(label=[1]) + feature_lists(ids=x) for x in steps), n // 10)


def op(name, *inputs, **attrs):
    """The raw op on the data and on further constant inputs, which may depend on the size."""

    def make(tf, n):
        function = getattr(tf.raw_ops, name)
        first, *others = (each if isinstance(each, tuple) else (each,) for each in inputs)
        rest = {key: tf.constant(value(n) if callable(value) else value) for key, value in others}
        keywords = rest | attrs
        return lambda x: function(**{first[0]: x}, **keywords)

    return make


def parse_example(tf, n):
    features = {
        "label": tf.io.FixedLenFeature([], tf.int64),
        "point": tf.io.FixedLenFeature([4], tf.float32),
        "word": tf.io.FixedLenFeature([], tf.string),
        "ids": tf.io.VarLenFeature(tf.int64),
    }
    return lambda x: tf.io.parse_example(x, features)


def parse_sequence_example(tf, n):
    context = {"label": tf.io.FixedLenFeature([], tf.int64)}
    lists = {"ids": tf.io.FixedLenSequenceFeature([], tf.int64)}
    return lambda x: tf.io.parse_sequence_example(x, context, lists)


def lookup(tf, n):
    keys = np.unique(words(12_000)[:10_000])
    initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(keys), np.arange(len(keys)))
    return tf.lookup.StaticHashTable(initializer, -1).lookup


def vectorise(tf, n):
    find = lookup(tf, n)

    def ids(x):
        cleaned = tf.strings.regex_replace(tf.strings.lower(x), PUNCTUATION, "")
        return find(tf.strings.split(cleaned).values)

    return tf.function(ids)


_SUBSTR = "Substr", "input", ("pos", 1), ("len", 4)
_NGRAMS = {"ngram_widths": [2], "left_pad": "<", "right_pad": ">", "pad_width": -1}

_TABLE = {
    "StringLength": (words, op("StringLength", "input")),
    "StringLength UTF-8": (accented, op("StringLength", "input", unit="UTF8_CHAR")),
    "StringLower": (words, op("StringLower", "input")),
    "StringLower UTF-8": (accented, op("StringLower", "input", encoding="utf-8")),
    "StringStrip": (words, op("StringStrip", "input")),
    "Substr": (words, op(*_SUBSTR)),
    "Substr UTF-8": (accented, op(*_SUBSTR, unit="UTF8_CHAR")),
    "EncodeBase64": (words, op("EncodeBase64", "input")),
    "DecodeBase64": (lambda n: words(n, 12, 12), op("DecodeBase64", "input")),
    "FarmHash": (words, op("StringToHashBucketFast", "input", num_buckets=1000)),
    "FarmHash of 10 to 100 bytes": (
        lambda n: words(n, 10, 100), op("StringToHashBucketFast", "input", num_buckets=1000)),
    "MurmurHash": (words, op("StringToHashBucket", "string_tensor", num_buckets=1000)),
    "SipHash": (words, op("StringToHashBucketStrong", "input", num_buckets=1000, key=[1, 2])),
    "StringToNumber int64": (integers, op("StringToNumber", "string_tensor", out_type="int64")),
    "StringToNumber float32": (decimals, op("StringToNumber", "string_tensor")),
    "AsString int64": (lambda n: rng().integers(10**6, size=n), op("AsString", "input")),
    "AsString float32": (lambda n: rng().standard_normal(n, np.float32), op("AsString", "input")),
    "RegexFullMatch": (words, op("StaticRegexFullMatch", "input", pattern="[a-m].*e")),
    "RegexReplace": (
        words, op("StaticRegexReplace", "input", pattern="([aeiou])[a-m]", rewrite=r"\1_")),
    "RegexReplace first": (words, op(
        "StaticRegexReplace", "input", pattern="[aeiou]+", rewrite="_", replace_global=False)),
    "StringSplitV2 at spaces": (sentences, op("StringSplitV2", "input", ("sep", ""))),
    "StringSplitV2": (sentences, op("StringSplitV2", "input", ("sep", " "))),
    "StringSplit": (sentences, op("StringSplit", "input", ("delimiter", " ,"))),
    "StringJoin": (words, lambda tf, n: lambda x: tf.strings.join([x, x], "_")),
    "ReduceJoin": (lambda n: words(n).reshape(-1, 10),
        op("ReduceJoin", "inputs", ("reduction_indices", 1), separator=" ")),
    "UnsortedSegmentJoin": (words, op(
        "UnsortedSegmentJoin", "inputs", ("segment_ids", lambda n: np.arange(n) // 10),
        ("num_segments", lambda n: n // 10), separator=" ")),
    "StringNGrams": (words, op(
        "StringNGrams", "data", ("data_splits", lambda n: np.arange(0, n + 1, 10)),
        separator=" ", preserve_short_sequences=False, **_NGRAMS)),
    "UnicodeDecodeWithOffsets": (
        accented, op("UnicodeDecodeWithOffsets", "input", input_encoding="UTF-8")),
    "UnicodeTranscode": (accented, op(
        "UnicodeTranscode", "input", input_encoding="UTF-8", output_encoding="UTF-16-BE")),
    "UnicodeEncode": (lambda n: rng().integers(97, 300, n, np.int32), op(
        "UnicodeEncode", "input_values", ("input_splits", lambda n: np.arange(0, n + 1, 5)),
        output_encoding="UTF-8")),
    "DecodeRaw": (lambda n: words(n, 8, 8), op("DecodeRaw", "bytes", out_type="int32")),
    "DecodePaddedRaw": (
        words, op("DecodePaddedRaw", "input_bytes", ("fixed_length", 8), out_type="uint8")),
    "DecodeCSV": (rows, lambda tf, n: lambda x: tf.io.decode_csv(x, [0, 0.0, "", 0.0])),
    "ParseExample": (examples, parse_example),
    "ParseSequenceExample": (sequences, parse_sequence_example),
    "LookupTableFind": (tokens, lookup),
    "lower, strip punctuation, split and look up": (sentences, vectorise),
}  # fmt: skip


def on_tensor(data, make):
    def case(tf, n):
        function, tensor = make(tf, n), tf.constant(data(n))
        return lambda: function(tensor)

    return case


def on_numpy(data, make):
    def case(tf, n):
        function, array = make(tf, n), data(n)

        def call():
            results = tf.nest.flatten(function(tf.constant(array)), expand_composites=True)
            return [result.numpy() for result in results]

        return call

    return case


CASES = {name: on_tensor(*row) for name, row in _TABLE.items()}
CASES |= {f"{name}, NumPy in and out": on_numpy(*row) for name, row in _TABLE.items()}
