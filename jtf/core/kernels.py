"""Kernels, and the rules that choose one for a node."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from jtf.core.graph import Attrs

DEFAULT = "DEFAULT"
LABEL_ATTR = "_kernel"
_CONSTRAINT_KINDS = (DType, str, int, bool)

Constraints = Sequence[tuple[str, Sequence[Any]]]


class Runs(enum.Enum):
    """What a kernel's body is written against, and so where it can run."""

    XLA = "xla"
    """`jax.numpy` and `lax`. It is always compiled."""
    PORTABLE = "portable"
    """The `xp` namespace. It runs in NumPy or is compiled."""
    STRUCTURAL = "structural"
    """As PORTABLE, but it only moves elements: any dtype will do, and subnormals survive."""
    HOST = "host"
    """NumPy and Python. It runs between compiled clusters."""


@dataclass(frozen=True, eq=False)
class Kernel:
    op: str
    body: Callable[..., Any]
    runs: Runs = Runs.XLA
    device_type: str = DEFAULT
    constraints: Constraints = ()
    label: str = ""
    priority: int = 0
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for the body that are not attributes of the op."""

    def __str__(self) -> str:
        parts = [f"device={self.device_type}", *([f"label={self.label!r}"] if self.label else [])]
        for name, allowed in self.constraints:
            parts.append(f"{name} in [{', '.join(str(getattr(a, 'name', a)) for a in allowed)}]")
        return "; ".join(parts)


def attrs_match(constraints: Constraints, attrs: Attrs) -> bool:
    """Whether attributes meet constraints. The first error or mismatch decides."""
    for name, allowed in constraints:
        kinds = {type(item) for item in allowed}.intersection(_CONSTRAINT_KINDS)
        if not kinds:
            raise UnimplementedError.because(
                f"the constraint on '{name}' lists no type, string, int or bool"
            )
        if len(kinds) > 1:
            raise InvalidArgumentError.because(f"the constraint on '{name}' mixes kinds of value")
        if name not in attrs:
            raise InvalidArgumentError.because(
                f"a kernel constrains attribute '{name}', which the node lacks"
            )
        (kind,), value = kinds, attrs[name]
        items = value if kind is DType and isinstance(value, tuple) else (value,)
        if any(type(item) is not kind for item in items):
            raise InvalidArgumentError.because(
                f"a kernel constrains attribute '{name}' to a {kind.__name__}, but it is {value!r}"
            )
        if not set(items) <= set(allowed):
            return False
    return True


def choose(
    kernels: Sequence[Kernel], op: str, device_type: str, attrs: Attrs, node_name: str = ""
) -> Kernel:
    """The best of an op's kernels for a device type, or else its one DEFAULT kernel that fits."""
    label = attrs.get(LABEL_ATTR, "")
    compile_only = device_type.startswith("XLA_") and device_type.endswith("_JIT")
    mismatched = False
    for device in (device_type,) if compile_only else (device_type, DEFAULT):
        candidates = [k for k in kernels if k.device_type == device and k.label == label]
        matches = [k for k in candidates if attrs_match(k.constraints, attrs)]
        mismatched = mismatched or bool(candidates)
        if matches and device != DEFAULT:
            best = max(kernel.priority for kernel in matches)
            matches = [kernel for kernel in matches if kernel.priority == best]
        if len(matches) > 1:
            raise InvalidArgumentError.because(
                f"several {op} kernels fit node '{node_name}': {' and '.join(map(str, matches))}",
                "register one for a device type with a higher priority, or give it a label",
            )
        if matches:
            return matches[0]
    reason = " (a kernel exists, but the node's attributes do not fit it)" if mismatched else ""
    registered = "".join(f"\n    {kernel}" for kernel in kernels) or " none"
    raise NotFoundError.because(
        f"no {op} kernel for {device_type} fits node '{node_name}'{reason}; kernels:{registered}",
        "cast to a listed dtype, or add a kernel with jtf.kernels.register_kernel",
    )
