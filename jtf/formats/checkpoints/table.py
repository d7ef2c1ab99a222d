"""The sorted table of keys and values, in LevelDB's layout, that indexes a checkpoint."""

import struct
from collections.abc import Iterable, Iterator, Mapping

from jtf.formats.checkpoints import snappy
from jtf.formats.wire import damaged, masked_crc, read_varints, varint

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_HANDLES_SIZE = 40
_TRAILER = struct.Struct("<BI")
_PLAIN, _SNAPPY = 0, 1
_ENTRIES_PER_BLOCK = 64
_MOST_KEY_BYTES_A_BYTE = 64
"""TensorFlow spells out every 16th key, so its keys take at most 16 times their block's size."""


def read_table(data: bytes) -> dict[bytes, bytes]:
    footer_start = len(data) - _HANDLES_SIZE - len(_MAGIC)
    if footer_start < 0 or not data.endswith(_MAGIC):
        raise damaged("the file is cut short, or is not a checkpoint")
    (_, _, *index_handle), _ = read_varints(data, footer_start, 4)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(_block(data, *index_handle)):
        (offset, size), _ = read_varints(handle, 0, 2)
        if offset < end:
            raise damaged("the blocks of the index overlap")
        end = offset + size
        table.update(_entries(_block(data, offset, size)))
    return table


def _block(data: bytes, offset: int, size: int) -> bytes:
    if offset + size + _TRAILER.size > len(data):
        raise damaged("a block of the index lies outside the file")
    block = data[offset : offset + size]
    compression, crc = _TRAILER.unpack_from(data, offset + size)
    if crc != masked_crc(block, bytes([compression])) or compression not in (_PLAIN, _SNAPPY):
        raise damaged("a block of the index fails its checksum")
    return snappy.decompress(block) if compression == _SNAPPY else block


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key shares a prefix with the one before. A list of restart points ends the block."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    key, position, room = b"", 0, _MOST_KEY_BYTES_A_BYTE * len(block)
    while position < end:
        (shared, unshared, size), position = read_varints(block, position, 3)
        room -= shared
        if shared > len(key) or room < 0:
            raise damaged("the keys of the index repeat more than they can")
        key = key[:shared] + block[position : position + unshared]
        position += unshared + size
        yield key, block[position - size : position]
    if position != end:
        raise damaged("an entry of the index runs past its block")


def write_table(table: Mapping[bytes, bytes]) -> bytes:
    output = bytearray()

    def add_block(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
        block, restarts = bytearray(), []
        for key, value in entries:
            restarts.append(len(block))
            block += varint(0) + varint(len(key)) + varint(len(value)) + key + value
        restarts = restarts or [0]
        block += struct.pack(f"<{len(restarts) + 1}I", *restarts, len(restarts))
        handle = varint(len(output)) + varint(len(block))
        output.extend(block + _TRAILER.pack(_PLAIN, masked_crc(bytes(block), bytes([_PLAIN]))))
        return handle

    ordered, index = sorted(table.items()), []
    for start in range(0, len(ordered), _ENTRIES_PER_BLOCK):
        entries = ordered[start : start + _ENTRIES_PER_BLOCK]
        index.append((entries[-1][0], add_block(entries)))
    handles = add_block([]) + add_block(index)
    return bytes(output) + handles.ljust(_HANDLES_SIZE, b"\0") + _MAGIC
