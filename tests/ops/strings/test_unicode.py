import pytest

import jtf
from tests.harness import Case, i32, i64, op_tests, strings
from tests.text_data import random_texts

BROKEN = strings(["aé日😀", "", b"\xe2\x82a\xf0\x80\xed\xa0\x80\x01", b"\xf0\x9f"])
POINTS = i32([97, 0xD800, 0xFFFE, 0x1F600, -1, 0x110000, 0])


def decode(texts, encoding, **attrs):
    return Case("UnicodeDecodeWithOffsets", input=strings(texts), input_encoding=encoding, **attrs)


def transcode(output, **attrs):
    return Case(
        "UnicodeTranscode", input=BROKEN, input_encoding="utf8", output_encoding=output, **attrs
    )


def encode(output, splits=(0, 2, 2, 7), **attrs):
    return Case(
        "UnicodeEncode", input_values=POINTS, input_splits=i64(splits), output_encoding=output,
        **attrs,
    )  # fmt: skip


test_ops = op_tests({
    "no offsets": Case("UnicodeDecode", input=BROKEN, input_encoding="UTF-8", Tsplits="int32"),
    "replace": decode(BROKEN, "UTF-8", replacement_char=63),
    "ignore": decode(BROKEN, "UTF-8", errors="ignore", replace_control_characters=True),
    "strict": decode(BROKEN, "UTF-8", errors="strict"),
    "strict replaces controls": decode("a\n", "UTF-8", errors="strict",
                                       replace_control_characters=True),
    **{
        f"random {name}": decode(random_texts(60, 9), name)
        for name in ("UTF-8", "UTF-16-BE", "UTF-16LE", "UTF-32-LE", "US-ASCII", "ISO-8859-1")
    },
    "byte order marks": decode([b"\xff\xfea\0b\0", b"\xfe\xff\0a", b"\0a", b"\xff\xfe"], "UTF-16"),
    "only a mark": decode([b"", b"\xfe\xff"], "UTF-16"),
    "no mark": decode([b"\0a", b"\xff\xfeb\0"], "UTF-16"),
    "utf-32 mark": decode([b"\xff\xfe\0\0a\0\0\0b\0\0\0", b"\0\0\0a"], "UTF-32"),
    "lone surrogates": decode([b"\xd8\0\0a\xdc\0\xd8\0a"], "UTF-16-BE"),
    "shift_jis": decode([b"\x5c\x82\xa0\x1a\xb1\xfdz"], "shift_jis"),
    "euc_kr": decode([b"a\xb0\xa1b"], "euc_kr"),
    "windows-1252": decode([b"\x80\xe9"], "windows-1252"),
    "no such encoding": decode("a", "nonsense"),
    "no strings": decode([], "UTF-8"),
    **{f"to {name}": transcode(name) for name in ("UTF-8", "UTF-16-BE", "UTF-32-BE")},
    "transcode ignoring": transcode("UTF-8", errors="ignore", replace_control_characters=True),
    "bad replacement": transcode("UTF-8", replacement_char=0x110000),
    "encode": encode("UTF-8"),
    "encode ignoring": encode("UTF-16-BE", errors="ignore"),
    "encode strictly": encode("UTF-32-BE", errors="strict"),
    "encode bad splits": encode("UTF-8", splits=(0, 3, 2, 7)),
    "scripts": Case("UnicodeScript", input=i32([-1, *range(0, 0x3400, 37), 0x10FFFF, 0x110000])),
})  # fmt: skip


@pytest.mark.parametrize(("data", "encoding"), [(b"a", "big5"), (b"\x82", "shift_jis")])
def test_refuses_what_it_cannot_read_as_icu_does(data, encoding):
    with pytest.raises(jtf.errors.UnimplementedError, match=encoding):
        jtf.raw_ops.UnicodeDecode(input=[data], input_encoding=encoding)
