import ml_dtypes
import numpy as np
import pytest
from google.protobuf import text_format

from jtf import errors, proto
from jtf.core import dtypes as dt
from jtf.core.shapes import TensorShape
from jtf.formats.attrs import decode_attr, encode_attr
from jtf.formats.tensors import decode_tensor, encode_tensor

THREE = "tensor_shape { dim { size: 3 } }"


def decoded(text):
    return decode_tensor(text_format.Parse(text, proto.TensorProto()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"dtype: DT_FLOAT {THREE} float_val: [1, 2]", np.float32([1, 2, 2])),
        (f"dtype: DT_INT8 {THREE}", np.int8([0, 0, 0])),
        (f"dtype: DT_STRING {THREE} string_val: 'a\\0'", np.array([b"a\0"] * 3, object)),
        (f"dtype: DT_STRING {THREE}", np.array([b""] * 3, object)),
        ("dtype: DT_HALF half_val: 0x3E00", np.float16(1.5)),
        ("dtype: DT_BFLOAT16 half_val: 0x3FC0", ml_dtypes.bfloat16(1.5)),
        ("dtype: DT_COMPLEX64 scomplex_val: [1, 2]", np.complex64(1 + 2j)),
        ("dtype: DT_UINT64 uint64_val: 18446744073709551615", np.uint64(2**64 - 1)),
        ("dtype: DT_INT16 tensor_content: '\\001\\002'", np.int16(0x0201)),
    ],
)
def test_decodes_and_encodes(text, expected):
    for array in (decoded(text), decode_tensor(encode_tensor(np.asarray(expected)))):
        np.testing.assert_array_equal(array, np.asarray(expected), strict=True)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (f"dtype: DT_FLOAT {THREE} tensor_content: 'abcd'", errors.InvalidArgumentError),
        ("dtype: DT_FLOAT tensor_shape { dim { size: -1 } }", errors.InvalidArgumentError),
        (
            "dtype: DT_FLOAT tensor_shape { dim { size: 1000000000 } }",
            errors.ResourceExhaustedError,
        ),
        ("dtype: DT_VARIANT", errors.UnimplementedError),
        ("dtype: DT_INVALID", errors.UnimplementedError),
    ],
)
def test_refuses(text, error):
    with pytest.raises(error):
        decoded(text)


@pytest.mark.parametrize(
    "value", [3, 0.5, True, "a\udcff", dt.int64, TensorShape([None, 2]), (), (1, 2), (dt.string,)]
)
def test_attributes_round_trip(value):
    again = decode_attr(encode_attr(value))
    assert (again, type(again)) == (value, type(value))


def test_a_tensor_too_large_to_store_is_refused():
    with pytest.raises(errors.ResourceExhaustedError, match="not enough memory"):
        encode_tensor(np.broadcast_to(np.float32(1), (2**30, 2**30)))
