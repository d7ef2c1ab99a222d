"""Large string tensors as one buffer, and the shortcuts that ops take on them.

A kernel sees strings as Python objects, each of which costs tens of nanoseconds to make or visit.
A shortcut gets the same values packed, and works on all of them at once with Arrow and NumPy. What
it returns stays packed until something else needs the objects.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

FEWEST_PACKED = 256
"""The number of elements from which an op tries its shortcut."""

_SAMPLES = 8


class PackedStrings:
    """A string tensor, held as an object array, an Arrow array or both. Each is made on demand."""

    dtype = np.dtype(object)

    def __init__(self, source: Any, shape: Sequence[int] | None = None) -> None:
        if isinstance(source, np.ndarray):
            self.objects, self.shape = source, source.shape
        else:
            self.arrow = source if source.type == _binary() else source.view(_binary())
            self.shape = (len(source),) if shape is None else tuple(shape)
        self.size, self.ndim = math.prod(self.shape), len(self.shape)

    @classmethod
    def from_buffers(
        cls, data: Any, splits: np.ndarray, shape: Sequence[int] | None = None
    ) -> Self:
        """String `i` is `data[splits[i]:splits[i + 1]]`. The splits are int64 and start at 0."""
        import pyarrow as pa

        buffers = [None, pa.py_buffer(splits), pa.py_buffer(data)]
        return cls(pa.Array.from_buffers(_binary(), len(splits) - 1, buffers), shape)

    @cached_property
    def objects(self) -> np.ndarray:
        return self.arrow.to_numpy(zero_copy_only=False, writable=True).reshape(self.shape)

    @cached_property
    def arrow(self) -> Any:
        """The strings in row-major order. The array has no nulls and is not a slice of another."""
        import pyarrow as pa

        return pa.array(self.objects.ravel(), _binary())

    @cached_property
    def text(self) -> Any:
        """`arrow`, labelled as UTF-8 without a check, for the functions that insist on that."""
        import pyarrow as pa

        return self.arrow.view(pa.large_string())

    @cached_property
    def splits(self) -> np.ndarray:
        return np.frombuffer(self.arrow.buffers()[1], np.int64, self.size + 1)

    @cached_property
    def data(self) -> np.ndarray:
        return np.frombuffer(self.arrow.buffers()[2], np.uint8, self.splits[-1])

    def lengths(self) -> np.ndarray:
        return self.splits[1:] - self.splits[:-1]

    def is_cheap_to_pack(self, longest: float) -> bool:
        """Whether it is packed already, or a sample of its strings is short on average."""
        if "arrow" in vars(self):
            return True
        sample = self.objects.flat[:: self.size // _SAMPLES + 1].tolist()
        return sum(map(len, sample)) <= longest * len(sample)

    def reshape(self, *shape: Any) -> Any:
        if "arrow" not in vars(self):
            return self.objects.reshape(*shape)
        return PackedStrings(self.arrow, np.empty(self.shape, "V0").reshape(*shape).shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.objects, dtype, copy=copy)


@cache
def _binary() -> Any:
    import pyarrow as pa

    return pa.large_binary()


def unpacked(value: Any) -> Any:
    return value.objects if type(value) is PackedStrings else value


class Unsuited(Exception):
    """A shortcut leaves these inputs to the op's kernel, which also reports what is wrong."""


def suits(condition: Any) -> None:
    if not condition:
        raise Unsuited


class Shortcut(NamedTuple):
    body: Callable[..., Any] | None
    """Takes the kernel's arguments. None if the kernel itself can take packed strings."""
    position: int
    """The input whose size decides, and which comes packed if it holds strings."""
    longest: float
    """The mean length in bytes above which packing costs more than the shortcut saves."""


shortcuts: dict[str, Shortcut] = {}


def shortcut(*op_names: str, position: int = 0, longest: float = 256) -> Callable[[F], F]:
    """Adds a faster way to the results of the ops' declared kernels, for large inputs."""

    def add(body: F) -> F:
        shortcuts.update(dict.fromkeys(op_names, Shortcut(body, position, longest)))
        return body

    return add


def takes_packed(*op_names: str, position: int = 0) -> None:
    """Marks ops whose kernels take packed strings as they take object arrays."""
    shortcuts.update(dict.fromkeys(op_names, Shortcut(None, position, math.inf)))
