"""Elements in bulk.

An element is a flat list of arrays: the components of its nest. A block holds several elements as
one column for each component. A column is an array with a row for each element or, where shapes
may differ or the values are datasets, a list.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Element: TypeAlias = Sequence[Any]
Column: TypeAlias = Any

MOST_ROWS = 4096
FEW = 64
"""How many elements of unknown size to ask for at once, where they need not all be held."""
_BLOCK_BYTES = 1 << 21


class Block(NamedTuple):
    size: int
    columns: Sequence[Column]

    @classmethod
    def of(cls, elements: Sequence[Element]) -> "Block":
        return cls(len(elements), [*map(list, zip(*elements))])

    def part(self, start: int, stop: int) -> "Block":
        return Block(stop - start, [column[start:stop] for column in self.columns])

    def at(self, indices: np.ndarray) -> "Block":
        return Block(len(indices), [gathered(column, indices) for column in self.columns])

    def elements(self) -> Iterator[Element]:
        return zip(*map(rows, self.columns)) if self.columns else repeat((), self.size)

    def element(self) -> Element:
        """The first."""
        return [c[0] if type(c) is list else c[0, ...] for c in self.columns]

    def rows_that_fit(self) -> int:
        """How many elements like the first make a block."""
        return rows_that_fit(sum(map(_bytes_in, self.element())))


NOTHING = Block(0, ())


def _bytes_in(value: Any) -> int:
    if isinstance(value, np.ndarray) and value.dtype.hasobject and value.size:
        return value.size * len(value.flat[0])
    return getattr(value, "nbytes", 0)


def rows_that_fit(row_bytes: int) -> int:
    """A power of two, so that few sizes are ever compiled."""
    return min(MOST_ROWS, 1 << max((_BLOCK_BYTES // max(row_bytes, 1)).bit_length() - 1, 0))


def rows(column: Column) -> Iterable[Any]:
    if type(column) is list or column.ndim > 1:
        return column
    return (column[index, ...] for index in range(len(column)))


def gathered(column: Column, indices: np.ndarray) -> Column:
    if type(column) is list:
        return [column[index] for index in indices.tolist()]
    return column.take(indices, axis=0)


def stacked(column: Column) -> Column:
    """The column as one array if its rows allow that, and otherwise as it is."""
    if type(column) is not list or not all(type(row) is np.ndarray for row in column):
        return column
    if len({row.shape for row in column}) != 1:
        return column
    if len(column) == 1:
        return column[0][None]
    return np.stack(column) if column[0].dtype.hasobject else np.array(column)


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    columns = zip(*(block.columns for block in blocks))
    return Block(sum(block.size for block in blocks), [*map(_joined_column, columns)])


def _joined_column(parts: Sequence[Column]) -> Column:
    shapes = {None if type(part) is list else part.shape[1:] for part in parts}
    if len(shapes) == 1 and None not in shapes:
        return np.concatenate(parts)
    return [row for part in parts for row in rows(part)]
