"""The small encodings that TensorFlow's files share: varints, checksums and messages."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import google_crc32c
from google.protobuf import text_format
from google.protobuf.message import DecodeError, EncodeError

from jtf.core.errors import DataLossError, ResourceExhaustedError, UnimplementedError

MAX_MESSAGE_DEPTH = 100
"""The protobuf library's own limit for binary messages."""

_CRC_MASK = 0xA282EAD8
_LONGEST_VARINT = 10

MISREADINGS = (TypeError, ValueError, IndexError, KeyError, AttributeError, OverflowError)
"""What Python raises when a field holds the wrong kind of thing."""


def damaged(what: str) -> DataLossError:
    return DataLossError.because(what, "download or export the file again")


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Blames the file when a field of its messages holds something that it never should."""
    try:
        yield
    except MISREADINGS as error:
        raise damaged(f"{what} is malformed: {error}") from error
    except NotImplementedError as error:
        raise UnimplementedError.because(f"cannot use {what}: {error}") from error
    except MemoryError:
        raise ResourceExhaustedError.because(f"{what} does not fit in memory") from None
    except RecursionError:
        raise ResourceExhaustedError.because(f"{what} is nested too deeply") from None


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = 0
    for count, byte in enumerate(data[position : position + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return number, position + count + 1
    raise damaged("a stored number is cut short")


def read_varints(data: bytes | memoryview, position: int, count: int) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        number, position = read_varint(data, position)
        numbers.append(number)
    return numbers, position


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def masked_crc(*parts: Any) -> int:
    """The CRC-32C of bytes or byte arrays joined, rotated and offset as TensorFlow stores it."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + _CRC_MASK) & 0xFFFFFFFF


def parse_binary(message_class: Any, data: bytes | memoryview, what: str) -> Any:
    try:
        return message_class.FromString(data)
    except DecodeError:
        raise damaged(f"{what} is not a valid {message_class.DESCRIPTOR.name}") from None


def text_encoding(data: bytes) -> str:
    return "utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"


def parse_text(message_class: Any, data: bytes, what: str) -> Any:
    descriptor = message_class.DESCRIPTOR
    try:
        text = data.decode(text_encoding(data))
        message = text_format.Merge(text, message_class(), descriptor_pool=descriptor.file.pool)
        # Only the binary parser limits nesting.
        return message_class.FromString(message.SerializeToString())
    except (RecursionError, DecodeError, EncodeError):
        raise ResourceExhaustedError.because(
            f"{what} nests messages deeper than the limit of {MAX_MESSAGE_DEPTH}"
        ) from None
    except (text_format.ParseError, *MISREADINGS) as error:
        reason = str(error)[:200]
        raise damaged(f"{what} is not a valid {descriptor.name} in text form: {reason}") from None
