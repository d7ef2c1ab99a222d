"""Decompresses Snappy blocks, which some releases of TensorFlow wrote into checkpoint indexes."""

from jtf.formats.wire import damaged, read_varint

_LITERAL, _NEAR_COPY, _COPY = 0, 1, 2
_LONGEST_INLINE_LITERAL = 60


def decompress(data: bytes) -> bytes:
    size, position = read_varint(data, 0)
    output = bytearray()

    def take(count: int) -> bytes:
        nonlocal position
        position += count
        if position > len(data):
            raise damaged("a compressed block is cut short")
        return data[position - count : position]

    def number(count: int) -> int:
        return int.from_bytes(take(count), "little")

    while position < len(data) and len(output) <= size:
        upper, kind = divmod(number(1), 4)
        length = upper + 1
        if kind == _LITERAL:
            if length > _LONGEST_INLINE_LITERAL:
                length = number(length - _LONGEST_INLINE_LITERAL) + 1
            output += take(length)
            continue
        if kind == _NEAR_COPY:
            length, distance = upper % 8 + 4, upper // 8 * 256 + number(1)
        else:
            distance = number(2 if kind == _COPY else 4)
        if not 0 < distance <= len(output):
            raise damaged("a compressed block refers to data before its start")
        # A copy may run into its own output, which repeats the pattern.
        start = len(output) - distance
        output += (output[start : start + length] * (length // distance + 1))[:length]
    if len(output) != size:
        raise damaged("a compressed block does not have its stated size")
    return bytes(output)
