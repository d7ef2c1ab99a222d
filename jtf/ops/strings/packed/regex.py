"""Regular expressions on packed strings, through the copy of RE2 inside Arrow."""

import math

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array
from jtf.ops.strings.packed.common import compute
from jtf.ops.strings.patterns import ascii_set, compiled, groups_named


def _without(texts: PackedStrings, members: bytes) -> PackedStrings:
    data = texts.data.tobytes()
    is_member = bytes(byte in members for byte in range(256))
    removed = np.flatnonzero(np.frombuffer(data.translate(is_member), bool))
    splits = texts.splits - removed.searchsorted(texts.splits)
    return PackedStrings.from_buffers(data.translate(None, members), splits, texts.shape)


@shortcut("StaticRegexReplace", longest=math.inf)
def static_replace(
    texts: PackedStrings, *, pattern: bytes, rewrite: bytes, replace_global: bool
) -> PackedStrings:
    group_count = compiled(pattern).groups
    if not replace_global:
        # Arrow's own limit hides the text around a match from ^ and \b. A match that also takes
        # the rest of the string is the only one.
        named = groups_named(rewrite)
        suits(group_count < 9 and all(0 < group <= group_count for group in named))
        suits(not rewrite.endswith(b"\\"))
        pattern, rewrite = rb"(?:%s)(\C*)" % pattern, rb"%s\%d" % (rewrite, group_count + 1)
    elif not rewrite and (found := ascii_set(pattern)):
        return _without(texts, found.members)
    replaced = compute("replace_substring_regex", texts.text, pattern=pattern, replacement=rewrite)
    return PackedStrings(replaced, texts.shape)


@shortcut("RegexReplace", longest=math.inf)
def replace(
    texts: PackedStrings, pattern: Array, rewrite: Array, *, replace_global: bool
) -> PackedStrings:
    suits(pattern.ndim == rewrite.ndim == 0)
    return static_replace(
        texts, pattern=pattern.item(), rewrite=rewrite.item(), replace_global=replace_global
    )


@shortcut("StaticRegexFullMatch", longest=math.inf)
def static_full_match(texts: PackedStrings, *, pattern: bytes) -> Array:
    compiled(pattern)
    matched = compute("match_substring_regex", texts.text, pattern=rb"\A(?:%s)\z" % pattern)
    return matched.to_numpy(zero_copy_only=False).reshape(texts.shape)


@shortcut("RegexFullMatch", longest=math.inf)
def full_match(texts: PackedStrings, pattern: Array) -> Array:
    suits(pattern.ndim == 0)
    return static_full_match(texts, pattern=pattern.item())
