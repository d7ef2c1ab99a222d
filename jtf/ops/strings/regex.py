"""Matching and replacing with RE2, the library whose syntax and matches TensorFlow's ops have."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from jtf.core.packed import PackedStrings, Unsuited
from jtf.ops.declare import HOST, Array, no_gradient, op
from jtf.ops.facts import same_shape
from jtf.ops.strings.common import map_strings, scalar
from jtf.ops.strings.packed.regex import static_replace
from jtf.ops.strings.patterns import ascii_set, compiled, groups_named, template_of

_LITERAL = re.compile(rb"[\w <>/,;:'\"!@#%&=~-]+")
_FREE_MATCHES = 16

Replacer = Callable[[bytes], bytes]


class _ManyMatches(Exception):
    """The text has more matches than are worth finding from Python."""


def _map_distinct(function: Callable[[bytes], Any], texts: Array, dtype: Any = object) -> Array:
    """Tokens and categories repeat, and a look-up costs a tenth of a match."""
    distinct = dict.fromkeys(texts.flat)
    return map_strings(dict(zip(distinct, map(function, distinct))).get, texts, dtype)


def _character_width(text: bytes, at: int) -> int:
    for width in range(1, 5):
        try:
            text[at : at + width].decode(errors="surrogatepass")
            return width
        except UnicodeDecodeError:
            continue
    return 1


def _replace(
    regexp: Any, template: list[bytes | int], everywhere: bool, budget: Iterator[int], text: bytes
) -> bytes:
    """Unlike Python's `sub`, RE2 skips an empty match that touches the previous match."""
    pieces: list[bytes] = []
    copied, at, last_end = 0, 0, -1
    while at <= len(text) and (match := regexp.search(text, at)):
        if next(budget, None) is None:
            raise _ManyMatches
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
    if not (found := ascii_set(pattern)):
        return None
    members, repeat = found
    if not replacement:
        return lambda text: text.translate(None, members)
    return partial(re.compile(b"[%s]%s" % (re.escape(members), repeat)).sub, replacement)


@lru_cache(maxsize=128)
def _replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[Array], Array]:
    regexp = compiled(pattern)
    template, is_valid = template_of(rewrite)
    # RE2 reports neither of these mistakes, and leaves the text as it is.
    if max(groups_named(rewrite), default=0) > regexp.groups or not (is_valid or everywhere):
        return lambda texts: texts
    if everywhere and b"\\" not in rewrite and (simple := _simple_replacer(pattern, rewrite)):
        return partial(map_strings, simple)
    replace = partial(_replace, regexp, template, everywhere)
    in_arrow = partial(static_replace, pattern=pattern, rewrite=rewrite, replace_global=everywhere)
    compile_cost = regexp.programsize // 4

    def replace_each(texts: Array) -> Array:
        # Arrow finds matches far faster, but compiles the pattern on every call.
        budget = iter(range(_FREE_MATCHES + compile_cost))
        try:
            return _map_distinct(partial(replace, budget), texts)
        except _ManyMatches:
            with contextlib.suppress(Unsuited):
                return in_arrow(PackedStrings(texts)).objects
        return _map_distinct(partial(replace, itertools.count()), texts)

    return replace_each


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
    match = compiled(pattern).fullmatch
    return _map_distinct(lambda text: match(text) is not None, texts, bool)


@op("RegexFullMatch(input: string, pattern: string) -> output: bool", runs=HOST,
    infer_shapes=same_shape)  # fmt: skip
def regex_full_match(texts: Array, pattern: Array) -> Array:
    return static_regex_full_match(texts, pattern=scalar(pattern, "pattern"))


no_gradient("RegexReplace")
