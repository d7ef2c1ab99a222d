import struct

from tests.harness import Case, f32, i64, op_tests, strings
from tests.text_data import example, feature_lists

NONE = strings([])
RECORDS = [
    example(a=[1, -(2**63)], b=[0.5], c=["x\0", ""]),
    example(c=None, b=[1.5, 2.5, 3.5], other=[7]),
    b"",
    example(a=[9]) + example(a=[3, 4], c=[b"\xff"]),
]
NO_FLOATS = b"\x12\x00"
UNPACKED_INTEGERS = b"\x1a\x04\x08\x05\x08\x06"
# The values that the parser puts between rows.
MARKERS = example(a=[0x7A5C3E1B9D2F4861], b=b"\x12\x06\x0a\x04" + struct.pack("<I", 0x7FA5C3E1))
SEQUENCES = [
    example(a=[1, 2], c=["x"]) + feature_lists(d=[[1, 2], [3, 4]], s=[["a"], None, ["b", "c"]]),
    feature_lists(d=[], r=[[1.5], NO_FLOATS]),
    example(a=[5, 6]) + feature_lists(s=[["z"]]),
]


def parse(records, dense=(), sparse=(), ragged=(), names=NONE):
    """Takes (key, shape, default) for a dense feature, and (key, dtype) for the others."""
    return Case(
        "ParseExampleV2",
        serialized=strings(records),
        names=names,
        sparse_keys=strings([key for key, _ in sparse]),
        dense_keys=strings([key for key, _, _ in dense]),
        ragged_keys=strings([key for key, _ in ragged]),
        dense_defaults=[default for _, _, default in dense],
        num_sparse=len(sparse),
        sparse_types=[dtype for _, dtype in sparse],
        ragged_value_types=[dtype for _, dtype in ragged],
        ragged_split_types=["int32"] * len(ragged),
        dense_shapes=[shape for _, shape, _ in dense],
    )


EVERY_KIND = {
    "dense": [("a", [2], i64([7, 8]))],
    "sparse": [("b", "float32")],
    "ragged": [("c", "string")],
}
SEQUENCE_TYPES = {
    "context_dense_defaults": [i64([0, -1])],
    "context_sparse_types": ["string"],
    "context_dense_shapes": [[2]],
    "feature_list_dense_types": ["int64"],
    "feature_list_sparse_types": ["string"],
}
SEQUENCE_COUNTS = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}


def parse_sequences(records, may_be_missing=True, shape=(2,)):
    return Case(
        "ParseSequenceExampleV2",
        serialized=strings(records),
        debug_name=NONE,
        context_sparse_keys=strings(["c"]),
        context_dense_keys=strings(["a"]),
        context_ragged_keys=strings(["absent"]),
        feature_list_sparse_keys=strings(["s"]),
        feature_list_dense_keys=strings(["d"]),
        feature_list_ragged_keys=strings(["r"]),
        feature_list_dense_missing_assumed_empty=i64([may_be_missing]).astype(bool),
        context_ragged_value_types=["int64"],
        context_ragged_split_types=["int64"],
        feature_list_ragged_value_types=["float32"],
        feature_list_ragged_split_types=["int32"],
        feature_list_dense_shapes=[list(shape)],
        **SEQUENCE_TYPES,
        **SEQUENCE_COUNTS,
    )


def without_outer_splits(outputs):
    """For a single record, TensorFlow leaves these uninitialised."""
    return [group for at, group in enumerate(outputs) if at not in (5, 12)]


test_ops = op_tests({
    "batch": parse(RECORDS, **EVERY_KIND),
    "large batch": parse(RECORDS * 40, **EVERY_KIND),
    "batch of one": parse(RECORDS[:1], **EVERY_KIND),
    "empty batch": parse([], **EVERY_KIND),
    "scalar": parse(RECORDS[0], **EVERY_KIND),
    "empty scalar": parse(b"", **EVERY_KIND),
    "padded": parse(RECORDS, [("a", [None, 2], i64(-1)), ("c", [None], strings("pad"))]),
    "unpacked": parse([example(a=UNPACKED_INTEGERS)] * 2, [("a", [2], i64([]))]),
    "markers as data": parse([MARKERS] * 3, sparse=[("a", "int64"), ("b", "float32")]),
    "no kind takes the default": parse([example(b=None)], [("b", [], f32(3))]),
    "no kind hides nothing": parse([example(b=[1.0]) + example(b=None)], [("b", [], f32(3))]),
    "empty list does not": parse([example(b=NO_FLOATS)], [("b", [], f32(3))]),
    "required": parse(RECORDS, [("a", [2], i64([]))]),
    "wrong count": parse(RECORDS, [("b", [1], f32([0]))]),
    "wrong stride": parse(RECORDS, [("b", [None, 2], f32(0))]),
    "wrong default": parse(RECORDS, [("a", [2], i64([1]))]),
    "wrong dtype": parse(RECORDS, sparse=[("a", "float32")]),
    "cut short": parse([example(c=["abcd"])[:-3], *RECORDS], **EVERY_KIND),
    "cut short at the end": parse([*RECORDS, example(c=["abcd"])[:-3]], **EVERY_KIND),
    "unknown field": parse([b"\n\x07\x1a\x05\n\x01b\x12\x00", b""], **EVERY_KIND),
    "wrong names": parse(RECORDS, names=strings(["one"]), **EVERY_KIND),
    "matrix": parse([RECORDS], **EVERY_KIND),
    "first version": Case(
        "ParseExample", serialized=strings(RECORDS), names=NONE, sparse_keys=[strings("c")],
        dense_keys=[strings("a")], dense_defaults=[i64([[7], [8]])], sparse_types=["string"],
        dense_shapes=[[2, 1]]),
    "single": Case(
        "ParseSingleExample", serialized=strings(RECORDS[1]), dense_defaults=[i64([7, 8])],
        num_sparse=1, sparse_keys=["b"], dense_keys=["a"], sparse_types=["float32"],
        dense_shapes=[[2]]),
    "sequences": parse_sequences(SEQUENCES),
    "one sequence": parse_sequences(SEQUENCES[0]).comparing(without_outer_splits),
    "empty sequence": parse_sequences(b"").comparing(without_outer_splits),
    "required list": parse_sequences(SEQUENCES, may_be_missing=False),
    "wrong step": parse_sequences(SEQUENCES, shape=(1,)),
    "context with no kind": parse_sequences([example(a=None)]),
    "first version of sequences": Case(
        "ParseSequenceExample", serialized=strings(SEQUENCES), debug_name=NONE,
        feature_list_dense_missing_assumed_empty=["d"], context_sparse_keys=["c"],
        context_dense_keys=["a"], feature_list_sparse_keys=["s"], feature_list_dense_keys=["d"],
        feature_list_dense_shapes=[[2]], Ncontext_dense=1, **SEQUENCE_TYPES, **SEQUENCE_COUNTS),
    "single sequence": Case(
        "ParseSingleSequenceExample", serialized=strings(SEQUENCES[0]), debug_name=strings(""),
        feature_list_dense_missing_assumed_empty=NONE, context_sparse_keys=[strings("c")],
        context_dense_keys=[strings("a")], feature_list_sparse_keys=[strings("s")],
        feature_list_dense_keys=[strings("d")], feature_list_dense_shapes=[[2]], **SEQUENCE_TYPES),
})  # fmt: skip
