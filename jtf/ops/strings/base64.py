"""Web-safe base64."""

import binascii
import string

from jtf.ops.declare import HOST, Array, no_gradient, op, require
from jtf.ops.facts import same_shape
from jtf.ops.strings.common import items, lengths_of, strings

TO_WEB_SAFE = bytes.maketrans(b"+/", b"-_")
FROM_WEB_SAFE = bytes.maketrans(b"-_", b"+/")
BASE64 = (string.ascii_letters + string.digits + "-_").encode()


@op("EncodeBase64(input: string) -> output: string", runs=HOST, infer_shapes=same_shape)
def encode_base64(texts: Array, *, pad: bool = False) -> Array:
    """Uses the web-safe alphabet, with - and _."""
    dropped = b"\n" if pad else b"\n="
    encoded = map(binascii.b2a_base64, items(texts))
    return strings([text.translate(TO_WEB_SAFE, dropped) for text in encoded], texts.shape)


@op("DecodeBase64(input: string) -> output: string", runs=HOST, infer_shapes=same_shape)
def decode_base64(texts: Array) -> Array:
    bare = [t if len(t) % 4 else t.removesuffix(b"=").removesuffix(b"=") for t in texts.flat]
    require(
        not b"".join(bare).translate(None, BASE64) and not (lengths_of(bare) % 4 == 1).any(),
        "a string is not web-safe base64",
        "use - and _ in place of + and /, and pad fully or not at all",
    )
    padded = b"==,".join([*bare, b""]).translate(FROM_WEB_SAFE).split(b",")[:-1]
    return strings(map(binascii.a2b_base64, padded), texts.shape)


no_gradient("EncodeBase64", "DecodeBase64")
