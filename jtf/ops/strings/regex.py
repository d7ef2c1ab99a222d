"""Matching and replacing with RE2, the library whose syntax and matches TensorFlow's ops have."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import re2

from jtf.core.errors import InvalidArgumentError
from jtf.ops.declare import HOST, Array, no_gradient, op
from jtf.ops.strings.common import map_strings, same_shape, scalar

_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)
# One ASCII byte or a run of them: a class without negation, names or numeric escapes.
_ASCII_SET = re.compile(
    rb"(\\[sdw]|\[(?!\^)(?:\\[sdwtnr]|\\[^\w\x80-\xff]|[^][\\\x80-\xff])+\])(\+?)"
)
_LITERAL = re.compile(rb"[\w <>/,;:'\"!@#%&=~-]+")

Replacer = Callable[[bytes], bytes]


@lru_cache(maxsize=128)
def _compiled(pattern: bytes) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise InvalidArgumentError.because(
            f"invalid pattern {pattern!r}: {error}", "use RE2's syntax, which has no look-around"
        ) from None


def _map_distinct(function: Callable[[bytes], Any], texts: Array, dtype: Any = object) -> Array:
    """Tokens and categories repeat, and a look-up costs a tenth of a match."""
    distinct = dict.fromkeys(texts.flat)
    return map_strings(dict(zip(distinct, map(function, distinct))).get, texts, dtype)


def _template(rewrite: bytes) -> tuple[list[bytes | int], bool]:
    """The text and group numbers up to the first bad escape, and whether there is none."""
    parts: list[bytes | int] = []
    for index, piece in enumerate(_ESCAPE.split(rewrite)):
        if index % 2 and piece != b"\\" and not piece.isdigit():
            return parts, False
        parts.append(int(piece) if index % 2 and piece.isdigit() else piece)
    return parts, True


def _character_width(text: bytes, at: int) -> int:
    for width in range(1, 5):
        try:
            text[at : at + width].decode(errors="surrogatepass")
            return width
        except UnicodeDecodeError:
            continue
    return 1


def _replace(regexp: Any, template: list[bytes | int], everywhere: bool, text: bytes) -> bytes:
    """Unlike Python's `sub`, RE2 skips an empty match that touches the previous match."""
    pieces: list[bytes] = []
    copied, at, last_end = 0, 0, -1
    while at <= len(text) and (match := regexp.search(text, at)):
        start, end = match.span()
        if end == last_end:
            at += _character_width(text, at)
            continue
        pieces.append(text[copied:start])
        pieces += [match[part] or b"" if isinstance(part, int) else part for part in template]
        copied = at = last_end = end
        if not everywhere:
            break
    return b"".join([*pieces, text[copied:]])


def _simple_replacer(pattern: bytes, replacement: bytes) -> Replacer | None:
    """A call into RE2 costs microseconds a match, which words and sets of ASCII need not pay."""
    if _LITERAL.fullmatch(pattern):
        return lambda text: text.replace(pattern, replacement)
    if not (found := _ASCII_SET.fullmatch(pattern)):
        return None
    members = bytes(byte for byte in range(128) if _compiled(found[1]).fullmatch(bytes([byte])))
    if not replacement:
        return lambda text: text.translate(None, members)
    return partial(re.compile(b"[%s]%s" % (re.escape(members), found[2])).sub, replacement)


@lru_cache(maxsize=128)
def _replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[Array], Array]:
    regexp = _compiled(pattern)
    template, is_valid = _template(rewrite)
    groups = [int(digit) for digit in _ESCAPE.findall(rewrite) if digit.isdigit()]
    # RE2 reports neither of these mistakes, and leaves the text as it is.
    if max(groups, default=0) > regexp.groups or not (is_valid or everywhere):
        return lambda texts: texts
    if everywhere and b"\\" not in rewrite and (simple := _simple_replacer(pattern, rewrite)):
        return partial(map_strings, simple)
    return partial(_map_distinct, partial(_replace, regexp, template, everywhere))


@op("StaticRegexReplace(input: string) -> output: string", runs=HOST, infer_shapes=same_shape)
def static_regex_replace(
    texts: Array, *, pattern: bytes, rewrite: bytes, replace_global: bool = True
) -> Array:
    return _replacer(pattern, rewrite, replace_global)(texts)


@op("RegexReplace(input: string, pattern: string, rewrite: string) -> output: string", runs=HOST,
    infer_shapes=same_shape)  # fmt: skip
def regex_replace(
    texts: Array, pattern: Array, rewrite: Array, *, replace_global: bool = True
) -> Array:
    replacer = _replacer(scalar(pattern, "pattern"), scalar(rewrite, "rewrite"), replace_global)
    return replacer(texts)


@op("StaticRegexFullMatch(input: string) -> output: bool", runs=HOST, infer_shapes=same_shape)
def static_regex_full_match(texts: Array, *, pattern: bytes) -> Array:
    match = _compiled(pattern).fullmatch
    return _map_distinct(lambda text: match(text) is not None, texts, bool)


@op("RegexFullMatch(input: string, pattern: string) -> output: bool", runs=HOST,
    infer_shapes=same_shape)  # fmt: skip
def regex_full_match(texts: Array, pattern: Array) -> Array:
    return static_regex_full_match(texts, pattern=scalar(pattern, "pattern"))


no_gradient("RegexReplace")
