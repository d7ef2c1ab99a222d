"""The rectangular parts in which a partitioned variable is saved."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jtf import proto
from jtf.core.errors import InvalidArgumentError

WHOLE = -1
"""The length of an extent that takes all of its dimension."""


class Part(NamedTuple):
    """A start and a length along each dimension of a tensor of `full_shape`."""

    full_shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Self:
        return cls(tuple(shape), ((0, WHOLE),) * len(shape))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads the form that save and restore ops take, such as `4 5 0,2:-`."""
        try:
            *sizes, spec = text.split()
            pairs = [(0, WHOLE) if item == "-" else item.split(",") for item in spec.split(":")]
            extents = tuple((int(start), int(length)) for start, length in pairs)
            return cls(tuple(map(int, sizes)), extents).checked()
        except ValueError:
            raise InvalidArgumentError.because(
                f"{text!r} is not a shape and a slice", "write it like '4 5 0,2:-'"
            ) from None

    @classmethod
    def decode(cls, full_shape: tuple[int, ...], message: Any) -> Self:
        extents = [(e.start, e.length if e.HasField("length") else WHOLE) for e in message.extent]
        return cls(full_shape, tuple(extents)).checked()

    def encode(self) -> Any:
        extents = [{} if n == WHOLE else {"start": start, "length": n} for start, n in self.extents]
        return proto.TensorSliceProto(extent=extents)

    def checked(self) -> Self:
        is_inside = all(
            0 <= span.start <= span.stop <= size for span, size in zip(self.spans, self.full_shape)
        )
        if len(self.extents) != len(self.full_shape) or not is_inside:
            raise InvalidArgumentError.because(
                f"the slice {self.extents} does not fit the shape {list(self.full_shape)}"
            )
        return self

    @property
    def spans(self) -> list[range]:
        return [
            range(size) if length == WHOLE else range(start, start + length)
            for (start, length), size in zip(self.extents, self.full_shape)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.spans))

    def overlap(self, other: "Part") -> tuple[Any, ...]:
        """The index, into this part's values, of the elements that the other part has too."""
        index = []
        for ours, theirs in zip(self.spans, other.spans):
            start = max(ours.start, theirs.start)
            stop = max(start, min(ours.stop, theirs.stop))
            index.append(slice(start - ours.start, stop - ours.start))
        return (*index, ...)

    def meets(self, other: "Part") -> bool:
        return all(each.start < each.stop for each in self.overlap(other)[:-1])

    def is_covered_by(self, parts: Sequence["Part"]) -> bool:
        """Marks the cells between the parts' borders, which are far fewer than the elements."""
        size = math.prod(self.shape)
        if not size or sum(math.prod(part.shape) for part in parts) < size:
            return not size
        regions = [self.overlap(part)[:-1] for part in parts]
        borders = [
            np.unique([0, length, *(at for each in slices for at in (each.start, each.stop))])
            for length, *slices in zip(self.shape, *regions)
        ]
        is_covered = np.zeros([len(each) - 1 for each in borders], bool)
        for region in regions:
            cells = (slice(*b.searchsorted([s.start, s.stop])) for b, s in zip(borders, region))
            is_covered[tuple(cells)] = True
        return bool(is_covered.all())

    def key(self, name: bytes) -> bytes:
        """The part's key in the index, in an encoding that keeps numbers in order."""
        escapes = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}
        escaped = b"".join(escapes.get(byte, bytes([byte])) for byte in name)
        rank = bytes([1, len(self.extents)]) if self.extents else b"\x00"
        numbers = b"".join(_ordered(number) for extent in self.extents for number in extent)
        return b"\x00" + escaped + b"\x00\x01" + rank + numbers


def _ordered(number: int) -> bytes:
    """Two's complement, with as many leading bits flipped as there are bytes."""
    count = max(number, ~number).bit_length() // 7 + 1
    header = ((1 << count) - 1) << (7 * count)
    return (number % (1 << 8 * count) ^ header).to_bytes(count, "big")
