"""Web-safe base64 of packed strings."""

import binascii

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.base64 import BASE64, FROM_WEB_SAFE, TO_WEB_SAFE
from jtf.ops.strings.packed.common import chosen, compute, concatenated, has_byte, spans


@shortcut("EncodeBase64")
def encode_base64(texts: PackedStrings, *, pad: bool) -> PackedStrings:
    """Zeros fill each string up to whole groups of three bytes, so one call encodes them all."""
    lengths = texts.lengths()
    missing = (lengths + 2) // 3 * 3 - lengths
    whole = concatenated(texts, chosen(missing, b"", b"\0", b"\0\0"))
    encoded, splits = bytearray(binascii.b2a_base64(whole.data.data)), whole.splits // 3 * 4
    # The line break at the end takes the marks of the strings that need none.
    for back in 1, 2:
        np.frombuffer(encoded, np.uint8)[(splits[1:] - back + 1) * (missing >= back) - 1] = ord("=")
    data = encoded.translate(TO_WEB_SAFE, b"" if pad else b"=")
    return PackedStrings.from_buffers(
        data, splits if pad else splits - splits_of(missing), texts.shape
    )


@shortcut("DecodeBase64")
def decode_base64(texts: PackedStrings) -> PackedStrings:
    bare, given = texts, texts.lengths()
    if has_byte(texts, b"="):
        bare = PackedStrings(compute("ascii_rtrim", texts.text, characters="="))
        padding = given - bare.lengths()
        suits(padding.max() <= 2 and not (padding * (given & 3)).any())
    missing = -bare.lengths() & 3
    suits(missing.max() < 3)
    whole = concatenated(bare, chosen(missing, b"", b"A", b"AA")) if missing.any() else bare
    encoded, splits = whole.data.tobytes(), whole.splits // 4 * 3
    suits(not encoded.translate(None, BASE64))
    decoded = binascii.a2b_base64(encoded.translate(FROM_WEB_SAFE))
    return spans(decoded, splits[:-1], splits[1:] - missing).reshape(texts.shape)
