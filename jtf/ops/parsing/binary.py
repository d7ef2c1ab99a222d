"""Raw bytes, compressed bytes and serialised tensors."""

import zlib

import numpy as np
from google.protobuf.message import DecodeError

from jtf import proto
from jtf.core.errors import DataLossError, InvalidArgumentError, ResourceExhaustedError
from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.formats.tensors import decode_dtype, decode_tensor, encode_tensor
from jtf.ops.declare import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    HOST,
    SIGNED,
    Array,
    DType,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
    types,
)
from jtf.ops.facts import Fact, same_shape, scalar_shape
from jtf.ops.strings.common import items, scalar, strings
from jtf.ops.strings.packed.common import compute

MAX_DECOMPRESSED_BYTES = 2 << 30
"""The most that one call of DecodeCompressed produces."""

_RAW = FLOAT | SIGNED | types(dt.uint8, dt.uint16)
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}


def _numbers(
    joined: Array, shape: tuple[int, ...], width: int, dtype: DType, little_endian: bool
) -> np.ndarray:
    require(
        width % dtype.size == 0,
        f"a length of {width} bytes is not a multiple of {dtype.size}, the size of {dtype.name}",
    )
    data = np.frombuffer(joined, np.uint8)
    if not little_endian:
        data = data.view(f"u{dtype.real_dtype.size}").byteswap()
    values = data != 0 if dtype.is_bool else data.view(dtype.numpy)
    return values.reshape(*shape, width // dtype.size)


@op("DecodeRaw(bytes: string) -> output: out_type", runs=HOST, out_type=_RAW | COMPLEX | BOOL,
    infer_shapes=lambda texts: texts.shape + TensorShape([None]))  # fmt: skip
def decode_raw(texts: Array, *, out_type: DType, little_endian: bool = True) -> Array:
    rows = items(texts)
    widths = set(map(len, rows))
    require(len(widths) < 2, "the strings must all be the same size", "pass a fixed_length")
    return _numbers(b"".join(rows), texts.shape, max(widths, default=0), out_type, little_endian)


@shortcut("DecodeRaw")
def _decode_packed_raw(texts: PackedStrings, *, out_type: DType, little_endian: bool) -> Array:
    width = int(texts.splits[1])
    suits((texts.lengths() == width).all())
    return _numbers(texts.data, texts.shape, width, out_type, little_endian)


def _padded_shape(texts: Fact, length: Fact, *, out_type: DType) -> TensorShape:
    is_known = length.value is not None and length.value.ndim == 0 and length.value > 0
    return texts.shape + TensorShape([length.value // out_type.size if is_known else None])


@op("DecodePaddedRaw(input_bytes: string, fixed_length: int32) -> output: out_type", runs=HOST,
    out_type=_RAW, infer_shapes=_padded_shape)  # fmt: skip
def decode_padded_raw(
    texts: Array, fixed_length: Array, *, out_type: DType, little_endian: bool = True
) -> Array:
    width = scalar(fixed_length, "fixed_length")
    require(width > 0, f"fixed_length must be positive, not {width}")
    return _numbers(
        texts.astype(f"S{width}").tobytes(), texts.shape, width, out_type, little_endian
    )


@shortcut("DecodePaddedRaw")
def _decode_packed_padded_raw(
    texts: PackedStrings, fixed_length: Array, *, out_type: DType, little_endian: bool
) -> Array:
    suits(fixed_length.ndim == 0 and fixed_length > 0)
    width = fixed_length.item()
    cut = PackedStrings(compute("binary_slice", texts.arrow, start=0, stop=width))
    padded = PackedStrings(compute("ascii_rpad", cut.text, width=width, padding="\0"))
    return _numbers(padded.data, texts.shape, width, out_type, little_endian)


def _inflate(data: bytes, kind: str, limit: int) -> bytes:
    """A stream that is cut short gives what it holds. Gzip members follow one another."""
    parts = []
    while data:
        stream = zlib.decompressobj(_WINDOW_BITS[kind])
        try:
            parts.append(stream.decompress(data, limit + 1))
        except zlib.error as error:
            raise DataLossError.because(
                f"the bytes are not valid {kind}: {error}", "check the compression_type"
            ) from None
        limit -= len(parts[-1])
        if limit < 0:
            raise ResourceExhaustedError.because(
                f"the strings expand to more than {MAX_DECOMPRESSED_BYTES} bytes",
                "decompress fewer at a time, or raise MAX_DECOMPRESSED_BYTES in " + __name__,
            )
        data = stream.unused_data if kind == "GZIP" else b""
    return b"".join(parts)


@op("DecodeCompressed(bytes: string) -> output: string", runs=HOST, infer_shapes=same_shape)
def decode_compressed(texts: Array, *, compression_type: str = "") -> Array:
    if not compression_type:
        return texts
    require(compression_type in _WINDOW_BITS, "compression_type must be ZLIB, GZIP or empty")
    inflated, limit = [], MAX_DECOMPRESSED_BYTES
    for text in items(texts):
        inflated.append(_inflate(text, compression_type, limit))
        limit -= len(inflated[-1])
    return strings(inflated, texts.shape)


@op("ParseTensor(serialized: string) -> output: out_type", runs=HOST, out_type=ANY)
def parse_tensor(serialized: Array, *, out_type: DType) -> Array:
    try:
        message = proto.TensorProto.FromString(scalar(serialized, "serialized"))
        require(message.dtype, "the bytes hold no tensor")
        stored = decode_dtype(message.dtype)
        require(stored is out_type, f"the tensor is {stored.name}, but out_type is {out_type.name}")
        return decode_tensor(message)
    except (DecodeError, DataLossError):
        raise InvalidArgumentError.because(
            "the bytes are not a TensorProto", "pass the result of serialize_tensor"
        ) from None


@op("SerializeTensor(tensor: T) -> serialized: string", runs=HOST, T=ANY, infer_shapes=scalar_shape)
def serialize_tensor(tensor: Array, *, T: DType) -> Array:
    return strings([encode_tensor(tensor, T).SerializeToString()], ())


no_gradient("DecodeRaw", "DecodePaddedRaw", "ParseTensor", "SerializeTensor")
