"""How gradient rules apply ops without knowing whether they run eagerly or are being traced."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from jtf.core.graph import Attrs

Operand: TypeAlias = Any
"""An eager or symbolic Tensor: it has `dtype`, `shape`, slicing and Python's operators."""

Gradients: TypeAlias = Sequence[Operand | None]


class Applied(NamedTuple):
    """One application of an op, as its gradient rule sees it. Lists are flattened."""

    op: str
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    attrs: Attrs
    needs: Sequence[bool]
    """For each input, whether anything wants its gradient."""


class RawOps:
    """Every registered op as a function: `raw.Sum(x, axes, keep_dims=True)`."""

    resolve: Callable[[str], Callable[..., Any]]
    """Set by the runtime, which sits above the ops."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = RawOps.resolve(name)
        setattr(self, name, function)
        return function


raw = RawOps()
