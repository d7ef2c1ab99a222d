"""Reading a plain, gzip or zlib file as a stream of chunks."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jtf.core.errors import DataLossError, InvalidArgumentError
from jtf.formats.files import opened

CHUNK_BYTES = 1 << 19
WINDOW_BITS = {"GZIP": 16 + zlib.MAX_WBITS, "ZLIB": zlib.MAX_WBITS}


def require_known(compression: str) -> None:
    if compression and compression not in WINDOW_BITS:
        raise InvalidArgumentError.because(
            f"Unsupported compression_type {compression!r}", "use 'GZIP', 'ZLIB' or ''"
        )


def apparent_compression(head: bytes) -> str:
    """What a file's first bytes suggest."""
    if head.startswith(b"\x1f\x8b\x08"):
        return "GZIP"
    is_zlib = len(head) > 1 and head[0] & 0x8F == 8 and int.from_bytes(head[:2]) % 31 == 0
    return "ZLIB" if is_zlib else ""


def wrong_compression(path: Path, given: str, found: str) -> DataLossError:
    kind = f"is compressed with {found}" if found else "is not compressed"
    return DataLossError.because(
        f"{path} {kind}, but compression_type is {given!r}", f"pass compression_type={found!r}"
    )


def chunks(path: Path, compression: str) -> Iterator[bytes]:
    """The file's contents. All that comes before any damage is given before the error."""
    with opened(path) as file:
        if not compression:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")
        elif head := file.peek(3)[:3]:
            if len(head) == 3 and (found := apparent_compression(head)) != compression:
                raise wrong_compression(path, compression, found)
            yield from _inflated(path, file, compression)


def _inflated(path: Path, file: BinaryIO, compression: str) -> Iterator[bytes]:
    inflater, data, offset = zlib.decompressobj(WINDOW_BITS[compression]), b"", 0

    def damage(problem: str) -> DataLossError:
        return DataLossError.because(
            f"{path}: the {compression} stream {problem} at offset {offset} of its contents",
            "copy or write the file again",
        )

    while data := data or file.read(CHUNK_BYTES):
        if inflater.eof:  # Compressed files may be joined end to end.
            inflater = zlib.decompressobj(WINDOW_BITS[compression])
        before = inflater.copy()
        try:
            chunk = inflater.decompress(data, CHUNK_BYTES)
        except zlib.error as error:
            offset += len(chunk := _salvaged(before, data))
            yield chunk
            raise damage(f"is damaged ({error})") from None
        data, offset = inflater.unused_data or inflater.unconsumed_tail, offset + len(chunk)
        yield chunk
    if not inflater.eof:
        offset += len(chunk := inflater.flush())
        yield chunk
    if not inflater.eof:
        raise damage("is cut short")


def _salvaged(inflater: "zlib._Decompress", data: bytes) -> bytes:
    """What can be inflated before the damage. A failing call returns nothing, so calls are tiny."""
    parts = []
    for at in range(len(data)):
        try:
            parts.append(inflater.decompress(data[at : at + 1]))
        except zlib.error:
            break
    return b"".join(parts)
