"""Each shortcut on packed strings against the op's kernel, on seeded random inputs."""

import math
import pickle
import struct
import sys

import numpy as np
import pytest

import jtf as tf
from jtf.compile import packing
from jtf.compile.bound import Bound
from jtf.core.packed import FEWEST_PACKED, shortcuts
from jtf.ops.parsing import packed_csv, wire
from jtf.ops.strings import hashing, regex, unicode
from jtf.runtime.dispatch import forget_runners
from jtf.runtime.tensor import TextTensor
from tests.harness import i32, i64, strings
from tests.text_data import example, feature_lists, random_texts

ROUNDS = 150
ASCII = [*(bytes([byte]) for byte in b"abAZ_19,. \t\n\x0b\x1c"), b"ab", b"  "]
UNICODE = [*ASCII, b"\0", *(letter.encode() for letter in "éÉß日😀\x85\xa0")]
BROKEN = [*UNICODE, b"\xff", b"\x80", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\x80"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def texts(rng, shape=None, pieces=None, fewest=0, most=7):
    shape = pick(rng, [(1,), (12,), (3, 4)]) if shape is None else shape
    pieces = pieces or pick(rng, [ASCII, UNICODE, BROKEN, ASCII, UNICODE, BROKEN, [b""]])
    counts = rng.integers(fewest, most, math.prod(shape))
    return strings([b"".join(pick(rng, pieces) for _ in range(n)) for n in counts]).reshape(shape)


def vector(rng):
    return texts(rng, (rng.integers(1, 9),))


def separator(rng):
    return pick(rng, [b"", b" ", b",", b"ab", b"  ", b"\0", b"\xff,", "é".encode()])


def substr(rng):
    given = texts(rng, fewest=2)
    shape = pick(rng, [(), (), given.shape])
    pos, count = i64(rng.integers(-2, 4, shape)), i64(rng.integers(-1, 5, shape))
    count = pick(rng, [count, count, np.full(shape, 2**63 - 1)])
    return {"input": given, "pos": pos, "len": count, "unit": pick(rng, ["BYTE", "UTF8_CHAR"])}


def base64(rng):
    endings = [b"", b"QQ", b"QUI", b"QR==", b"QUJ=", pick(rng, [b"", b"Q", b"QQ=", b"====", b"+A"])]
    whole = texts(rng, (4,), [b"QUJD", b"-_9z"], most=3)
    return {"input": whole + texts(rng, (4,), endings, 1, 2)}


def hashed(rng, name="input"):
    sizes = rng.integers(pick(rng, [1, 4, 20, 70]), size=pick(rng, [3, 150]))
    return {name: strings([*map(rng.bytes, sizes)]), "num_buckets": pick(rng, [7, 2**63 - 1])}


def number_texts(rng):
    dtype = pick(rng, ["float32", "float64", "int32", "int64", "uint32", "uint64"])
    odd = (
        b"- + . e E5 -0 +1 1. .5 0x1F 0X1 1_0 nan -nan NaN(1) nan( inf -Infinity infinit 1e 1e400 "
        b"-1e400 1e-400 1e39 1e-40 7e-46 16777217 1.00000005960464477539062500001 1d2 1f 1,5 --1 "
        b"+-1 2147483648 -2147483649 4294967296 9223372036854775808 -9223372036854775808 "
        b"18446744073709551616 000000000000000000000000007 1\0 4.9e-324 3.4028235677973366e38"
    ).split()
    form = pick(rng, [b"%.3f", b"%.17g", b"%.30e"]) if "float" in dtype else b"%d"
    values = rng.normal(size=5) * 10.0 ** rng.integers(-3, 9, 5)
    given = [form % value for value in (abs(values) if dtype[0] == "u" else values)]
    given[2] = pick(rng, [pick(rng, odd), pick(rng, [b" 12\n", b"\x0b3", b"1 2", b"", b"5"])])
    return {"string_tensor": strings(given), "out_type": dtype}


def numbers(rng):
    dtype = pick(rng, ["float16", "float32", "float64", "int8", "int64", "uint64", "bool"])
    if "float" not in dtype:
        values = np.frombuffer(rng.bytes(48), "uint8" if dtype == "bool" else dtype)
        values = values > 99 if dtype == "bool" else values
        options = {"fill": pick(rng, ["", "", "0", "+"])}
    else:
        odd = pick(rng, [-0.0, 1e-40, -1e-9, 0.5, 2.5, 0.125, 1.005, 0.285, np.inf, np.nan])
        values = np.append(rng.normal(size=5) * 10.0 ** rng.integers(-4, 4), odd).astype(dtype)
        options = {"precision": pick(rng, [-1, -1, 0, 1, 2, 12, 13])}
    return {"input": values.reshape(2, -1), "width": pick(rng, [-1, 0, 1, 12]), **options}


def pattern(rng):
    atoms = r"a b . \s \w \d é [a-z] [^a] [,.] (a) (b|) \b ^ $ \pL (?i)z (?s). (?m)^ \C | \Q. ("
    count = rng.integers(1, 4)
    return "".join(
        pick(rng, atoms.split()) + pick(rng, [*"   *+?", "*?"]).strip() for _ in range(count)
    )


def replacement(rng, as_tensors=False):
    rewrite = pick(rng, ["", "", "_", "é", "<\0>", r"\0\0", r"[\1]", "\\\\", "\\", r"\x", r"\2"])
    parts = {"pattern": pattern(rng), "rewrite": rewrite}
    parts = {name: strings(part) for name, part in parts.items()} if as_tensors else parts
    return {"input": texts(rng), "replace_global": rng.random() < 0.6, **parts}


def segments(rng):
    given = texts(rng, most=2)
    ids = i32(rng.integers(4, size=given.shape[: rng.integers(1, 3)]))
    count = i32(pick(rng, [3, 4, 6]))
    return {"inputs": given, "segment_ids": ids, "num_segments": count, "separator": separator(rng)}


def ngrams(rng):
    splits = np.sort([0, *rng.integers(9, size=3), pick(rng, [8] * 9 + [9])])
    return {
        "data": texts(rng, (8,)),
        "data_splits": pick(rng, [i32, i64])(splits),
        "separator": separator(rng),
        "ngram_widths": pick(rng, [[1], [2], [3, 1], [2, 4], [6], [], [0]]),
        "left_pad": "<",
        "right_pad": ">>",
        "pad_width": pick(rng, [-1, 0, 0, 1, 2]),
        "preserve_short_sequences": rng.random() < 0.5,
    }


def csv(rng):
    words = [b"a", b"", b"NA", b'"a,""b"', b'""', b'","', b'""""', b"\xff\0"]
    odd = [b'a"b', b'"a"b', b'"', b"a\n", b"1,2", b"x", b'"a""']
    columns = [words, [b"1", b"-20", b" 3", b'"4"', b""], [b"1.5", b"NA", b"1e3"], words]
    quotes = rng.random() < 0.8
    columns = [[x for x in column if quotes or b'"' not in x] for column in columns]
    rows = [[pick(rng, odd if rng.random() < 0.02 else c) for c in columns] for _ in range(4)]
    defaults = [strings("?"), i64([7]), np.float32([0.5]), pick(rng, [strings("!"), strings([])])]
    chosen = pick(rng, [[], [], [0, 2], [3], [1]])
    return {
        "records": strings([b",".join(row) for row in rows]).reshape(pick(rng, [(4,), (2, 2)])),
        "record_defaults": [defaults[at] for at in chosen or range(4)],
        "select_cols": chosen,
        "use_quote_delim": quotes,
        "na_value": pick(rng, ["NA", "NA", ""]),
    }


def values_of(rng, kind, count):
    if not count:
        return pick(rng, [None, {"s": b"\x0a\0", "f": b"\x12\0", "i": b"\x1a\x02\x0a\0"}[kind]])
    if kind == "s":
        return [rng.bytes(pick(rng, [0, 3, 3, 200, 17000])) for _ in range(count)]
    if kind == "f":
        return rng.normal(size=count).tolist()
    return (np.frombuffer(rng.bytes(8 * count), np.int64) >> rng.integers(64, size=count)).tolist()


def damaged(rng, records):
    """Mostly the records as they are; otherwise with one changed, to something valid or not."""
    record, at = records[0], rng.integers(len(records[0]) + 1)
    unpacked_float = example(f=b"\x12\x05\x0d" + struct.pack("<f", 1.5))
    changes = [record[:at], record[:at] + rng.bytes(1) + record[at + 1 :], record + unpacked_float]
    return strings([pick(rng, changes) if rng.random() < 0.2 else record, *records[1:]])


def random_example(rng):
    sizes = {key: rng.integers(4) for key in "sfi"} | {key * 2: 2 for key in "sfi"} | {"s?": 1}
    keys = [key for key in rng.permutation(list(sizes)).tolist() if rng.random() < 0.8]
    return example(**{key: values_of(rng, key[0], sizes[key]) for key in keys})


def parsed_examples(rng):
    # Where Examples are concatenated, the last of each key counts.
    records = [random_example(rng) + random_example(rng) * (rng.random() < 0.2) for _ in range(4)]
    dtypes = {"s": tf.string, "f": tf.float32, "i": tf.int64}
    fillers = {"s": b"?", "f": 0.5, "i": -1}
    spec = {}
    for key, dtype in dtypes.items():
        padded = tf.io.FixedLenSequenceFeature([], dtype, True, fillers[key])
        spec[key] = pick(rng, [tf.io.VarLenFeature(dtype), tf.io.RaggedFeature(dtype), padded])
        default = None if rng.random() < 0.1 else [fillers[key]] * 2
        spec[key * 2] = tf.io.FixedLenFeature([2], dtype, default)
    return tf.io.parse_example, {"serialized": damaged(rng, records), "features": spec}


def parsed_sequences(rng):
    def lists():
        steps = {key: rng.integers(3, size=rng.integers(4)) for key in "sfi" if rng.random() < 0.9}
        found = {key: [values_of(rng, key, n) for n in counts] for key, counts in steps.items()}
        return feature_lists(**found, ss=[values_of(rng, "s", 2)] * rng.integers(3))

    return tf.io.parse_sequence_example, {
        "serialized": damaged(rng, [random_example(rng) + lists() for _ in range(3)]),
        "context_features": {"i": tf.io.VarLenFeature(tf.int64)},
        "sequence_features": {
            "s": tf.io.RaggedFeature(tf.string),
            "f": tf.io.VarLenFeature(tf.float32),
            "i": tf.io.RaggedFeature(tf.int64),
            "ss": tf.io.FixedLenSequenceFeature([2], tf.string),
        },
    }


def looked_up(rng):
    keys = np.unique(texts(rng, (6,), BROKEN, most=2))
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(keys, np.arange(len(keys)))
    table.lookup(texts(rng, (12,)))
    table.remove(keys[:1])
    return table.lookup, {"keys": texts(rng, (3, 8), BROKEN, most=2)}


def raw_bytes(rng, name, **options):
    dtype = pick(rng, ["uint8", "int16", "float32"])
    return {name: texts(rng, **options), "out_type": dtype, "little_endian": rng.random() < 0.5}


def cased(rng):
    return {"input": texts(rng), "encoding": pick(rng, ["", "utf-8"])}


# Each gives the op's keywords, or a function that applies the op and its keywords.
CASES = {
    "StringLength": lambda r: {"input": texts(r), "unit": pick(r, ["BYTE", "UTF8_CHAR"])},
    "StringStrip": lambda r: {"input": texts(r)},
    "StringLower": cased,
    "StringUpper": cased,
    "Substr": substr,
    "EncodeBase64": lambda r: {"input": texts(r), "pad": r.random() < 0.5},
    "DecodeBase64": base64,
    "StringToHashBucketFast": hashed,
    "StringToHashBucket": lambda r: hashed(r, "string_tensor"),
    "StringToHashBucketStrong": lambda r: hashed(r) | {"key": [1, -2]},
    "StringToNumber": number_texts,
    "AsString": numbers,
    "StaticRegexReplace": replacement,
    "RegexReplace": lambda r: replacement(r, as_tensors=True),
    "StaticRegexFullMatch": lambda r: {"input": texts(r, most=3), "pattern": pattern(r)},
    "RegexFullMatch": lambda r: {"input": texts(r, most=3), "pattern": strings(pattern(r))},
    "StringSplit": lambda r: {
        "input": vector(r), "delimiter": strings(separator(r)), "skip_empty": r.random() < 0.5
    },
    "StringSplitV2": lambda r: {
        "input": vector(r), "sep": strings(separator(r)), "maxsplit": pick(r, [-1, -1, -2, 0, 1, 2])
    },
    "StringJoin": lambda r: {
        "inputs": [texts(r, pick(r, [(), (2, 3), (2, 3)])) for _ in range(r.integers(1, 4))],
        "separator": separator(r),
    },
    "ReduceJoin": lambda r: {
        "inputs": texts(r, (2, 3, 2)),
        "reduction_indices": i32(r.permutation(4)[: r.integers(4)] - 1),
        "keep_dims": r.random() < 0.5, "separator": separator(r),
    },
    "UnsortedSegmentJoin": segments,
    "StringNGrams": ngrams,
    "DecodeRaw": lambda r: raw_bytes(
        r, "bytes", pieces=pick(r, [None, [b"\0a", b"b\0"]]), fewest=2, most=3
    ),
    "DecodePaddedRaw": lambda r: (
        raw_bytes(r, "input_bytes") | {"fixed_length": i32(pick(r, [0, 4, 6, 8]))}
    ),
    "DecodeCSV": csv,
    "ParseExampleV2": parsed_examples,
    "ParseSequenceExampleV2": parsed_sequences,
    "LookupTableFindV2": looked_up,
}  # fmt: skip


def outcome(function, keywords):
    try:
        results = tf.nest.flatten(function(**keywords), expand_composites=True)
    except tf.errors.OpError as error:
        return type(error), error.message
    arrays = [np.asarray(result) for result in results]
    return [(x.dtype, x.shape, x.tolist() if x.dtype.hasobject else x.tobytes()) for x in arrays]


@pytest.fixture
def thresholds(monkeypatch):
    """Sets the size from which every faster way is tried."""

    def set_all(size):
        monkeypatch.setattr(packing, "FEWEST_PACKED", size)
        monkeypatch.setattr(sys.modules["jtf.runtime.raw_ops"], "FEWEST_PACKED", size)
        monkeypatch.setattr(wire, "FEWEST_RECORDS", size)
        monkeypatch.setattr(packed_csv, "_FEWEST_RECORDS", size)
        monkeypatch.setattr(hashing, "_FEWEST_FOR_FARM_ARRAYS", size)
        monkeypatch.setattr(hashing, "_FEWEST_FOR_ARRAYS", size)
        monkeypatch.setattr(unicode, "_FEWEST_ROWS_CUT_BY_ARROW", size)
        monkeypatch.setattr(regex, "_FREE_MATCHES", size)

    return set_all


@pytest.mark.parametrize("op", CASES)
def test_shortcut_agrees_with_kernel(op, thresholds, monkeypatch):
    ran, shortcut_nodes, call, with_body = [], [], Bound.__call__, Bound.with_body

    def spy(bound, inputs):
        if bound.node.op == op:
            ran.append(bound)
        return call(bound, inputs)

    def note_shortcut(bound, body):
        shortcut_nodes.append(with_body(bound, body))
        return shortcut_nodes[-1]

    monkeypatch.setattr(Bound, "__call__", spy)
    monkeypatch.setattr(Bound, "with_body", note_shortcut)
    forget_runners()
    rng, taken = np.random.default_rng(0), 0
    for _ in range(ROUNDS):
        thresholds(1)
        case = CASES[op](rng)
        function, keywords = (getattr(tf.raw_ops, op), case) if isinstance(case, dict) else case
        quick = outcome(function, keywords)
        taken += isinstance(quick, list) and ran[-1] in shortcut_nodes
        thresholds(10**9)
        assert quick == outcome(function, keywords), keywords
    assert taken > ROUNDS / 4


def test_every_shortcut_has_a_case():
    assert {op for op, found in shortcuts.items() if found.body} <= set(CASES)


def test_many_matches_in_a_few_strings():
    given = ["ab " * 500, "é" + "b a" * 400]
    replaced = tf.strings.regex_replace(given, r"(\w)(\w)", r"\2\1")
    assert replaced.numpy().tolist() == [b"ba " * 500, ("éb " + "ba " * 399 + "a").encode()]


def test_arrow_knows_the_same_letters_as_tensorflow():
    """The count is TensorFlow's. It differs for each version of Unicode."""
    points = [chr(point) for point in range(0x33500) if point >> 11 != 0xD800 >> 11]
    assert tf.strings.regex_full_match(points, r"\pL").numpy().sum() == 136726


@pytest.mark.parametrize("op", ["StringToHashBucketFast", "StringToHashBucket"])
def test_hashes_across_blocks(op, thresholds):
    def hashes(given):
        return getattr(tf.raw_ops, op)(given, num_buckets=2**63 - 1)

    keywords = {"given": np.append(random_texts(20000, 70), strings([b"x" * 10**5]))}
    quick = outcome(hashes, keywords)
    thresholds(10**9)
    assert quick == outcome(hashes, keywords)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-BE", "UTF-32-BE"])
@pytest.mark.parametrize("replacement", [0xFFFD, 0xD800, 0x1F600])
def test_encoding_many_rows(encoding, replacement, thresholds):
    keywords = {
        "input": texts(np.random.default_rng(0), (30, 20), BROKEN),
        "input_encoding": "UTF-8",
        "output_encoding": encoding,
        "replacement_char": replacement,
    }
    quick = outcome(tf.strings.unicode_transcode, keywords)
    thresholds(10**9)
    assert isinstance(quick, list) and quick == outcome(tf.strings.unicode_transcode, keywords)


def test_one_long_list_among_short_ones():
    records = [example(s=["a"])] * wire.FEWEST_RECORDS + [example(s=["b"] * 5000)]
    parsed = tf.io.parse_example(records, {"s": tf.io.RaggedFeature(tf.string)})["s"]
    assert parsed.to_list() == [[b"a"]] * wire.FEWEST_RECORDS + [[b"b"] * 5000]


WORDS = strings([b"W%d\0" % number for number in range(2 * FEWEST_PACKED)])
LOWERED = [word.lower() for word in WORDS]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "function"])
def test_other_ops_take_what_a_shortcut_gives(wrap):
    def chain(words):
        grid = tf.reshape(tf.strings.lower(words), [-1, 2])
        pairs = tf.strings.reduce_join(tf.identity(grid)[:, ::-1], 1, separator=" ")
        chosen = tf.cond(tf.size(grid) > 1, lambda: tf.strings.strip(pairs), lambda: pairs)
        return tf.shape(grid), tf.strings.split(chosen).values, tf.expand_dims(grid, 0)

    shape, tokens, grid = wrap(chain)(tf.constant(WORDS))
    assert shape.numpy().tolist() == [FEWEST_PACKED, 2]
    assert tokens.numpy().tolist() == [LOWERED[at ^ 1] for at in range(len(WORDS))]
    assert grid.shape == (1, FEWEST_PACKED, 2) and grid.numpy().ravel().tolist() == LOWERED


def test_packed_tensor_is_an_ordinary_one():
    lowered = tf.strings.lower(WORDS)
    assert type(lowered) is TextTensor
    lowered.numpy()[0] = b"changed"
    copies = [
        lowered,
        pickle.loads(pickle.dumps(lowered)),
        tf.Variable(lowered),
        tf.function(lambda x: x)(lowered),
        tf.function(lambda: lowered)(),
        next(iter(tf.data.Dataset.from_tensor_slices(lowered).batch(len(WORDS)))),
    ]
    assert all(copy.numpy().tolist() == LOWERED for copy in copies)


def test_constant_does_not_share_its_source():
    source = WORDS.copy()
    words = tf.constant(source)
    source[:] = b""
    assert tf.strings.lower(words).numpy().tolist() == LOWERED
