"""The op and kernel registry, for users. See docs/ops.md."""

from typing import Any

import jtf.ops  # noqa: F401
from jtf.core import kernels, registry
from jtf.core.context import Array, check, context, is_known, require, xp
from jtf.core.kernels import Kernel, Runs
from jtf.core.opdef import Effect
from jtf.core.registry import gradient as register_gradient
from jtf.core.registry import kernel as register_kernel
from jtf.core.registry import op as register_op
from jtf.core.typesets import ANY, COMPLEX, FLOAT, INDEX, INTEGER, NUMERIC, REAL, types
from jtf.formats.attrs import decode_attr, decode_attrs

__all__ = [
    "ANY", "COMPLEX", "FLOAT", "INDEX", "INTEGER", "NUMERIC", "REAL", "Array", "Effect", "Kernel",
    "Runs", "attrs_match", "check", "context", "find_kernel", "is_known", "place",
    "register_gradient", "register_kernel", "register_op", "require", "types", "xp",
]  # fmt: skip


def attrs_match(kernel_def: Any, node_def: Any) -> bool:
    """Whether a NodeDef's attributes meet a KernelDef's constraints. Defaults are not filled in."""
    constraints = [(each.name, _allowed(each.allowed_values)) for each in kernel_def.constraint]
    named = {name: node_def.attr[name] for name, _ in constraints if name in node_def.attr}
    return kernels.attrs_match(constraints, decode_attrs(named))


def _allowed(value: Any) -> list[Any]:
    """The items of a list, of every kind that it holds."""
    items: list[Any] = []
    for kind in ("type", "s", "i", "b"):
        only = type(value)()
        getattr(only.list, kind).extend(getattr(value.list, kind))
        items += decode_attr(only) if getattr(value.list, kind) else ()
    return items


def _checked_attrs(node_def: Any) -> dict[str, Any]:
    attrs = decode_attrs(node_def.attr)
    if not registry.is_registered(node_def.op):
        return dict(attrs)
    definition = registry.definition(node_def.op)
    for name in attrs.keys() & definition.attrs.keys():
        definition.attrs[name].verify(attrs[name])
    return definition.with_defaults(attrs)


def find_kernel(node_def: Any, device_type: str = "CPU") -> Kernel:
    """The kernel that would run a NodeDef on a type of device."""
    return registry.find_kernel(node_def.op, device_type, _checked_attrs(node_def), node_def.name)


def place(node_def: Any, device_types: list[str]) -> str:
    """The type of device, among those given, that is best for a NodeDef."""
    return registry.place(node_def.op, device_types, _checked_attrs(node_def), node_def.name)
