import gzip
import zlib

import numpy as np
import pytest

import jtf
from jtf.ops.parsing import binary
from tests.harness import Case, f32, i32, i64, op_tests, strings
from tests.text_data import AWKWARD

BYTES = strings([bytes(range(16)), bytes(range(32, 48))])
# The tenth byte names the operating system, which Python 3.13 no longer fills in.
GZIP = b"\x1f\x8b\x08\0\0\0\0\0\x02\x03" + gzip.compress(b"ab\0" * 50)[10:]
PAIR = strings(b'\x08\x03\x12\x04\x12\x02\x08\x02"\x08\x01\0\0\0\x02\0\0\0')
JSON = """{"features": {"feature": {"z": {"int64List": {"value": ["1", -2]}}, "b": {},
    "a": {"float_list": {"value": [0, 1.5]}}, "c": {"bytesList": {"value": ["YQ=="]}}}}}"""


def csv(records, *defaults, **attrs):
    return Case("DecodeCSV", records=strings(records), record_defaults=list(defaults), **attrs)


def inflate(data, kind):
    return Case("DecodeCompressed", bytes=strings(data), compression_type=kind)


def padded(length, dtype, **attrs):
    return Case(
        "DecodePaddedRaw", input_bytes=AWKWARD, fixed_length=i32(length), out_type=dtype, **attrs
    )


test_csv = op_tests({
    "plain": csv([["1, 2.5,a"], ["-3,1e3,b\0"]], i64([]), f32([]), strings([])),
    "defaults": csv(["1,,", ",NA,x"], i32(7), np.float64([0.1]), strings(["?"]), na_value="NA"),
    "quotes": csv(['"a,""b""\n","1"', '"",2', '\r\nc,'], strings(["?"]), i32([0])),
    "quotes off": csv(['"a"|"'], strings([]), strings([]), field_delim="|", use_quote_delim=False),
    "selected": csv(["1,2,3,4", "5,6,7,8"], i32([]), i32([]), select_cols=[0, 2]),
    "selected ignores the rest": csv(['1,2,x"y', "3,4"], i32([]), select_cols=[1]),
    "selected last and empty": csv(['"1",'], i32([5]), select_cols=[1]),
    "no records": csv([], i32([]), strings([])),
    "empty record": csv([""], i32([1])),
    "too many fields": csv(["1,2"], i32([])),
    "uneven rows": csv(["1,2,3", "4"], i32([]), i32([])),
    "required": csv(["1,"], i32([]), i32([])),
    "not a number": csv(["1.5"], i32([])),
    "stray quote": csv(['a"b'], strings([])),
    "open quote": csv(['"a'], strings([])),
    "line break": csv(["a\n"], strings([])),
    "line break after a delimiter": csv(["a,\n"], strings([]), strings(["?"])),
    "two defaults": csv(["1"], i32([1, 2])),
})  # fmt: skip

test_binary = op_tests({
    **{
        f"{dtype} {order}": Case("DecodeRaw", bytes=BYTES, out_type=dtype, little_endian=order)
        for dtype in ("uint8", "int16", "float32", "int64", "complex64")
        for order in (True, False)
    },
    "bool": Case("DecodeRaw", bytes=strings(b"\0\1"), out_type="bool"),
    "empty strings": Case("DecodeRaw", bytes=strings(["", ""]), out_type="float32"),
    "unequal": Case("DecodeRaw", bytes=AWKWARD, out_type="uint8"),
    "partial value": Case("DecodeRaw", bytes=strings("abc"), out_type="int16"),
    "padded": padded(4, "uint16"),
    "padded big-endian": padded(8, "int32", little_endian=False),
    "padded to a partial value": padded(3, "uint16"),
    "zlib": inflate([zlib.compress(b"a\0"), zlib.compress(b"")], "ZLIB"),
    "gzip members": inflate(GZIP + GZIP, "GZIP"),
    "cut short": inflate(GZIP[:-8], "GZIP"),
    "wrong kind": inflate(GZIP, "ZLIB"),
    "unknown kind": inflate(GZIP, "LZ4"),
    "uncompressed": inflate(GZIP, ""),
    "serialize": Case("SerializeTensor", tensor=f32([[1, 2]])),
    "serialize strings": Case("SerializeTensor", tensor=AWKWARD),
    "serialize nothing": Case("SerializeTensor", tensor=i64([])),
    "parse": Case("ParseTensor", serialized=PAIR, out_type="int32"),
    "parse another dtype": Case("ParseTensor", serialized=PAIR, out_type="int64"),
    "parse rubbish": Case("ParseTensor", serialized=strings("bogus"), out_type="int32"),
    "json": Case("DecodeJSONExample", json_examples=strings([JSON, "{}", '{"features": {}}'])),
    "unknown json field": Case("DecodeJSONExample", json_examples=strings('{"x": 1}')),
})  # fmt: skip


def test_decompression_has_a_limit_for_the_whole_call(monkeypatch):
    monkeypatch.setattr(binary, "MAX_DECOMPRESSED_BYTES", 300)
    assert len(jtf.io.decode_compressed([GZIP] * 2, "GZIP").numpy()[1]) == 150
    with pytest.raises(jtf.errors.ResourceExhaustedError, match="300 bytes"):
        jtf.io.decode_compressed([GZIP] * 3, "GZIP")
