"""Examples in protobuf's JSON mapping."""

import json
import struct
from typing import Any

from google.protobuf import json_format

from jtf import proto
from jtf.core.errors import InvalidArgumentError
from jtf.formats.wire import varint
from jtf.ops.declare import HOST, Array, op
from jtf.ops.facts import same_shape
from jtf.ops.strings.common import map_strings


def _delimited(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def _feature_bytes(feature: Any) -> bytes:
    """As the library would write it, except that numbers are not packed."""
    match feature.WhichOneof("kind"):
        case "float_list":
            values = [b"\x0d" + struct.pack("<f", value) for value in feature.float_list.value]
            return _delimited(2, b"".join(values))
        case "int64_list":
            values = [b"\x08" + varint(value % 2**64) for value in feature.int64_list.value]
            return _delimited(3, b"".join(values))
    return feature.SerializeToString()


def _binary_example(text: bytes) -> bytes:
    """Features keep the order that they have in the text, so that the bytes are TensorFlow's."""
    try:
        example = json_format.Parse(text, proto.Example())
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise InvalidArgumentError.because(f"the text is not an Example in JSON: {error}") from None
    if not example.HasField("features"):
        return b""
    entries = [
        _delimited(1, key.encode()) + _delimited(2, _feature_bytes(example.features.feature[key]))
        for key in json.loads(text)["features"].get("feature") or ()
    ]
    return _delimited(1, b"".join(_delimited(1, entry) for entry in entries))


@op("DecodeJSONExample(json_examples: string) -> binary_examples: string", runs=HOST,
    infer_shapes=same_shape)  # fmt: skip
def decode_json_example(texts: Array) -> Array:
    return map_strings(_binary_example, texts)
