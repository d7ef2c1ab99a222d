"""Top-level names for strings and hashes."""

from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike

__all__ = ["as_string", "fingerprint"]


def as_string(
    input: TensorLike,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Operand:
    """Formats numbers as C's printf does, with `fill` as its flag."""
    return raw.AsString(input, precision, scientific, shortest, width, fill, name=name)


def fingerprint(
    data: TensorLike, method: TensorLike = "farmhash64", name: str | None = None
) -> Operand:
    """A hash of each row that is the same on every machine, as a uint8 matrix."""
    return raw.Fingerprint(data, method, name=name)
