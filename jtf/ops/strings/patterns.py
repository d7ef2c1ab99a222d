"""What can be told of RE2 patterns and rewrites without any text."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import re2

from jtf.core.errors import InvalidArgumentError

_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)
# One ASCII byte or a run of them: a class without negation, names or numeric escapes.
_ASCII_SET = re.compile(
    rb"(\\[sdw]|\[(?!\^)(?:\\[sdwtnr]|\\[^\w\x80-\xff]|[^][\\\x80-\xff])+\])(\+?)"
)


@lru_cache(maxsize=128)
def compiled(pattern: bytes) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise InvalidArgumentError.because(
            f"invalid pattern {pattern!r}: {error}", "use RE2's syntax, which has no look-around"
        ) from None


def template_of(rewrite: bytes) -> tuple[list[bytes | int], bool]:
    """The text and group numbers up to the first bad escape, and whether there is none."""
    parts: list[bytes | int] = []
    for index, piece in enumerate(_ESCAPE.split(rewrite)):
        if index % 2 and piece != b"\\" and not piece.isdigit():
            return parts, False
        parts.append(int(piece) if index % 2 and piece.isdigit() else piece)
    return parts, True


def groups_named(rewrite: bytes) -> list[int]:
    return [int(digit) for digit in _ESCAPE.findall(rewrite) if digit.isdigit()]


class AsciiSet(NamedTuple):
    members: bytes
    repeat: bytes
    """b"+" if the pattern matches a run of members, and empty if it matches one."""


@lru_cache(maxsize=128)
def ascii_set(pattern: bytes) -> AsciiSet | None:
    if not (found := _ASCII_SET.fullmatch(pattern)):
        return None
    members = bytes(byte for byte in range(128) if compiled(found[1]).fullmatch(bytes([byte])))
    return AsciiSet(members, found[2])
