"""How a value depends on the batch. A value that does not is marked None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jtf.core.graph import Node


@dataclass(frozen=True)
class Rows:
    """Along `axis` come the elements of the first row, then those of the second, and so on.

    For a list, this describes its items.
    """

    axis: int


@dataclass(frozen=True)
class Copies:
    """The first axis runs through all the rows `count` times, as it does after SpaceToBatchND."""

    count: int


@dataclass(frozen=True, eq=False)
class Sizes:
    """A part of a shape. Each item is a constant times the batch size to the power given here."""

    powers: np.ndarray


@dataclass(frozen=True)
class Blank:
    """A list with no item set, which may come to hold anything."""


Mark: TypeAlias = Rows | Copies | Sizes | Blank | None


class Unproven(Exception):
    """A row's result may depend on the other rows, or on how many there are."""


def need(condition: Any) -> None:
    if not condition:
        raise Unproven


class Site(NamedTuple):
    """A node, with the marks of its inputs and the values that one trace gave it."""

    node: Node
    marks: Sequence[Mark]
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    batch: int
    """The batch size in that trace."""

    def axis(self, index: int = 0) -> int:
        """The row axis of one input, where no other input depends on the batch."""
        mark = self.marks[index]
        need(isinstance(mark, Rows) and sum(each is not None for each in self.marks) == 1)
        assert isinstance(mark, Rows)
        return mark.axis

    def value(self, index: int) -> np.ndarray:
        need(isinstance(self.inputs[index], np.ndarray))
        return self.inputs[index]

    def axes(self, index: int, rank: int) -> list[int]:
        return [axis % rank for axis in self.value(index).reshape(-1).tolist()]

    def rank(self, index: int = 0) -> int:
        return len(self.inputs[index].shape)
