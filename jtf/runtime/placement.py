"""Where a cluster takes over from this process: the hook that `jtf.distribute` fills."""

from collections.abc import Sequence
from typing import Any, Protocol

from jtf.core.graph import Attrs, Function
from jtf.core.resources import VariableCell


class Placer(Protocol):
    def execute(self, op: str, inputs: Sequence[Any], attrs: Attrs, own: Any) -> list[Any] | None:
        """The op's outputs, or None if it is to run in this process."""

    def call(self, function: Function, inputs: Sequence[Any]) -> list[Any]: ...

    def constant(self, tensor: Any) -> Any:
        """The tensor as one of the current device."""

    def variable(self, cell: VariableCell) -> VariableCell:
        """Storage like this empty cell, on the current device."""

    def wait(self) -> None: ...

    def clear_error(self) -> None: ...


placers: list[Placer] = []
"""The connected cluster, if there is one. A list, because fast paths can test it at no cost."""
