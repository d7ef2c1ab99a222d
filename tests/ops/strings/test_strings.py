import numpy as np

from tests.harness import Case, f32, i32, i64, op_tests, strings
from tests.text_data import AWKWARD, random_texts

SPECIAL = f32([np.nan, -np.nan, np.inf, -np.inf, -0.0, 1e-40, 2.5, 123456.789])
GRID = strings([["a", "", "c"], ["", "e\0", "f"]])
WORDS = strings(["a b  c", "", " ", " a,b,,c ", "a ", ",", b"\xff,\0\t\x0bx"])
ACCENTS = strings(["héllo", "日本語です", "abc", b"\x80a\xe2\x82b"])
FLOATS = [" 1.5 ", "+1", "-0", "0x1.8p1", "1e400", "1e-40", "-Infinity", "nan(1)", "1.", ".5"]
# As a double this is exactly halfway between two float32 values, but the text is above that.
HALFWAY = "1.00000005960464477539062500001"


def ngrams(widths, pad, preserve=False, splits=(0, 3, 3, 4)):
    return Case(
        "StringNGrams",
        data=strings(["a", "", "c", "d"]),
        data_splits=i64(splits),
        separator="|",
        ngram_widths=widths,
        left_pad="<",
        right_pad=">",
        pad_width=pad,
        preserve_short_sequences=preserve,
    )


def replace(pattern, rewrite, **attrs):
    texts = strings(["aab, xé! a", "", "x  y\x0b\tz", b"a\xffx\xe2\x82\0"])
    return Case("StaticRegexReplace", input=texts, pattern=pattern, rewrite=rewrite, **attrs)


def substr(texts, pos, length, unit="BYTE"):
    return Case("Substr", input=texts, pos=i32(pos), len=i32(length), unit=unit)


def to_number(texts, dtype):
    return Case("StringToNumber", string_tensor=strings(texts), out_type=dtype)


def formatted(value, summarize):
    return Case("StringFormat", inputs=[value], template="<%s>", summarize=summarize)


test_numbers = op_tests({
    **{f"fill {c!r}": Case("AsString", input=SPECIAL, fill=c, width=12) for c in " +-0#"},
    "scientific": Case("AsString", input=SPECIAL, scientific=True, precision=2),
    "shortest": Case("AsString", input=np.float64([1e-7, 1e21, 0.1]), shortest=True),
    "integers": Case("AsString", input=i64([[-(2**63)], [7]]), fill="0", width=4),
    "unsigned has no sign": Case("AsString", input=np.uint8([3]), fill="+"),
    "bool ignores width": Case("AsString", input=np.array([True, False]), width=9),
    "complex": Case("AsString", input=np.complex64([1 - 2.5j]), precision=1),
    "half": Case("AsString", input=np.float16(0.1)),
    "padded string": Case("AsString", input=AWKWARD, width=4, precision=2, fill="0"),
    "integer precision": Case("AsString", input=i32(1), precision=2),
    "bad fill": Case("AsString", input=i32(1), fill="x"),
    "floats": to_number([*FLOATS, HALFWAY], "float32"),
    "plain floats": to_number(["0.1", HALFWAY, "16777217", "16777217.0000000001"], "float32"),
    "doubles": to_number(FLOATS, "float64"),
    "int64 limits": to_number([["9223372036854775807", " -9223372036854775808\n"]], "int64"),
    "uint64": to_number("+18446744073709551615", "uint64"),
    "overflow": to_number(["2147483648"], "int32"),
    "underscore": to_number(["1_0"], "float32"),
    "unsigned minus zero": to_number(["-0"], "uint32"),
    "empty string": to_number([""], "float32"),
    "no strings": to_number([], "int32"),
})  # fmt: skip

test_formatting = op_tests({
    "cut cube": formatted(i32(np.arange(60).reshape(3, 4, 5)), 1),
    "whole cube": formatted(i32(np.arange(8).reshape(2, 2, 2)), -1),
    "nothing shown": formatted(i32([[1, 2]]), 0),
    "floats": formatted(SPECIAL, 9),
    "doubles": formatted(np.float64([0.1, 1 / 3]), 3),
    "escapes": formatted(strings(["a\"'\\\n\x7f", b"\xff\0"]), 3),
    "scalar": formatted(np.array(True), 3),
    "empty": formatted(f32([[], []]), 3),
    "complex": formatted(np.complex64([1, 2, 3]), 2),
    "too few inputs": Case("StringFormat", inputs=[i32(1)], template="%s %s"),
})  # fmt: skip

test_editing = op_tests({
    "strip": Case("StringStrip", input=strings([" \t\x0b\x0ca\0 \r\n", b"\xa0\x1c"])),
    "lower": Case("StringLower", input=strings(["ÉA\0B", b"\xffZ"])),
    "lower utf-8": Case("StringLower", input=strings(["İΣ AΣ", b"A\xff\0B", "\ua7cb"]),
                        encoding="utf-8"),
    "upper": Case("StringUpper", input=strings("éa")),
    "upper utf-8": Case("StringUpper", input=strings(["ßŉé\u019b"]), encoding="utf-8"),
    "bad encoding": Case("StringUpper", input=strings("a"), encoding="latin1"),
    "length": Case("StringLength", input=AWKWARD),
    "length in characters": Case("StringLength", input=ACCENTS, unit="UTF8_CHAR"),
    "substr": substr(ACCENTS, [1, -3, 3, 0], [2, 9, 1, -1]),
    "substr of characters": substr(ACCENTS, [1, -3, 3, 0], [2, 9, 1, 2], "UTF8_CHAR"),
    "substr from the end": substr(ACCENTS, -3, 2, "UTF8_CHAR"),
    "substr of minus one character": substr(ACCENTS, 1, -1, "UTF8_CHAR"),
    **{f"substr {pos} {n}": substr(ACCENTS, pos, n) for pos in (-3, 1) for n in (-1, 0, 2, 3)},
    "substr of nothing from the end": substr(ACCENTS, -1, -1, "UTF8_CHAR"),
    "substr broadcasts": substr(strings([["abc"], ["defg"]]), [0, 2], [1, 2]),
    "substr past the end": substr(ACCENTS, 4, 1),
    "encode": Case("EncodeBase64", input=AWKWARD),
    "encode padded": Case("EncodeBase64", input=AWKWARD, pad=True),
    "decode": Case("DecodeBase64", input=strings(["YQ", "YQ==", "YWI=", "-_8A", ""])),
    "decode half padded": Case("DecodeBase64", input=strings("YQ=")),
    "decode plus": Case("DecodeBase64", input=strings("+/+/")),
})  # fmt: skip

test_joining = op_tests({
    "with a scalar": Case("StringJoin", inputs=[GRID, strings("x"), GRID], separator="-"),
    "unequal shapes": Case("StringJoin", inputs=[GRID, strings(["x"])]),
    **{
        f"axes {axes}": Case("ReduceJoin", inputs=GRID, reduction_indices=i32(axes), separator="-")
        for axes in (0, -1, [0, 1], [1, 0], [], [0, 0])
    },
    "empty axis": Case("ReduceJoin", inputs=GRID[:0], reduction_indices=i32(0), keep_dims=True),
    "segments": Case("UnsortedSegmentJoin", inputs=GRID.T, segment_ids=i64([2, 2, 0]),
                     num_segments=i32(4), separator="-"),
    "negative segment": Case("UnsortedSegmentJoin", inputs=GRID, segment_ids=i32([0, -1]),
                             num_segments=i32(1)),
    "ngrams": ngrams([1, 2, 3], 0),
    "ngrams fully padded": ngrams([3, 2], -1),
    "short ngrams kept": ngrams([5], 1, preserve=True),
    "short ngrams with no widths": ngrams([], 2, preserve=True),
    "bad splits": ngrams([2], 0, splits=(0, 3)),
})  # fmt: skip

test_splitting = op_tests({
    "any byte": Case("StringSplit", input=WORDS, delimiter=strings(", ")),
    "keeps empty": Case("StringSplit", input=WORDS, delimiter=strings(","), skip_empty=False),
    "bytes": Case("StringSplit", input=WORDS, delimiter=strings("")),
    **{
        f"{sep!r} {limit}": Case("StringSplitV2", input=WORDS, sep=strings(sep), maxsplit=limit)
        for sep in ("", ",", ",,")
        for limit in (-1, 0, 1, 2)
    },
    "no rows": Case("StringSplitV2", input=strings([]), sep=strings("")),
    "matrix": Case("StringSplitV2", input=GRID, sep=strings("")),
})  # fmt: skip

test_regex = op_tests({
    "empty matches": replace("x*", "-"),
    "groups": replace("(a)(b)?", r"<\2\1\0\\>"),
    "first only": replace("a", "_", replace_global=False),
    "anchor": replace("^a", ""),
    "word boundary": replace(r"\b", "|"),
    "literal": replace("aa", "-"),
    "punctuation": replace(r"[!\"#,\-\.\[\\\]^]", ""),
    "runs of space": replace(r"\s+", " "),
    "negated set": replace("[^a]", "_"),
    "unicode class": replace(r"\pL+", "w"),
    "missing group": replace("(a)", r"\2"),
    "bad escape": replace("a", r"<\q>"),
    "look-ahead": replace("a(?=b)", ""),
    "from tensors": Case("RegexReplace", input=GRID, pattern=strings("."),
                         rewrite=strings(r"\0\0")),
    "match": Case("StaticRegexFullMatch", input=GRID, pattern="[a-e].?"),
    "match from tensor": Case("RegexFullMatch", input=ACCENTS, pattern=strings(".{5}")),
})  # fmt: skip

test_hashing = op_tests({
    f"{name} {size}": Case(name, **{input_name: texts}, num_buckets=2**62 + 1, **attrs)
    for name, input_name, attrs in [
        ("StringToHashBucket", "string_tensor", {}),
        ("StringToHashBucketFast", "input", {}),
        ("StringToHashBucketStrong", "input", {"key": [-7, 2**62]}),
    ]
    for size, texts in [("scalar", strings("a")), ("few", AWKWARD), ("many", random_texts(120, 26))]
} | {
    "fingerprint of numbers": Case("Fingerprint", data=f32([[1, 2], [3, 4]]),
                                   method=strings("farmhash64")),
    "fingerprint of strings": Case("Fingerprint", data=AWKWARD, method=strings("farmhash64")),
    "fingerprint of rows": Case("Fingerprint", data=GRID, method=strings("farmhash64")),
    "unknown method": Case("Fingerprint", data=GRID, method=strings("md5")),
})  # fmt: skip


def segment_join(ids, separator):
    return Case("UnsortedSegmentJoin", inputs=strings(["a", "b"]), segment_ids=i32(ids),
                num_segments=i32(1), separator=separator)  # fmt: skip


test_segment_join_limits = op_tests({
    "scalar ids": segment_join(0, ""),
    "NUL in the separator": segment_join([0, 0], "-\0+"),
})  # fmt: skip
