"""The tables of ops, kernels and gradients, and the decorators that fill them."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from jtf.core import kernels, signature
from jtf.core.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError
from jtf.core.graph import Attrs, Node, Value
from jtf.core.kernels import DEFAULT, Kernel, Runs
from jtf.core.opdef import Effect, OpDef, Owner
from jtf.core.resources import ResourceStore
from jtf.core.typesets import HANDLE, QUANTIZED, STRING, Types, types

F = TypeVar("F", bound=Callable[..., Any])

# Definitions are read on first use, so that importing hundreds of ops stays quick.
_definitions: dict[str, Callable[[], OpDef]] = {}
_kernels: defaultdict[str, list[Kernel]] = defaultdict(list)
_gradients: dict[str, Callable[..., Any] | None] = {}
kernel_listeners: list[Callable[[], None]] = []
"""Called when a kernel is added, by whatever remembers an earlier choice."""

_BEYOND = {
    Runs.XLA: QUANTIZED | HANDLE | STRING,
    Runs.PORTABLE: QUANTIZED | HANDLE,
    Runs.STRUCTURAL: types(),
    Runs.HOST: types(),
}
_DEVICE_PREFERENCE = ("TPU", "GPU", "CPU")


def op(
    spec: str,
    /,
    *,
    runs: Runs = Runs.XLA,
    effects: Effect = Effect.NONE,
    owns: Owner | None = None,
    shape_only: bool = False,
    fixed: Mapping[str, Any] | None = None,
    keywords: Mapping[str, str] | None = None,
    kernel_types: Mapping[str, Types] | None = None,
    infer_shapes: Callable[..., Any] | None = None,
    **declared: Types | int,
) -> Callable[[F], F]:
    """Declares an op, with the decorated function as its DEFAULT kernel. See docs/ops.md."""
    name = spec.partition("(")[0].strip()

    def declare(body: F) -> F:
        if name in _definitions:
            raise AlreadyExistsError.because(
                f"op {name} is already registered", "add a kernel to it, or choose another name"
            )

        @cache
        def definition() -> OpDef:
            inputs, outputs, attrs = signature.parse(spec, body, declared, fixed or ())
            traits = (effects, owns, shape_only, keywords or {}, infer_shapes)
            return OpDef(name, inputs, outputs, attrs, *traits, inspect.getdoc(body) or "")

        _definitions[name] = definition
        covered = {
            attr: allowed - _BEYOND[runs]
            for attr, allowed in declared.items()
            if isinstance(allowed, Types) and allowed.members & _BEYOND[runs].members
        }
        constraints = _constraints(covered | dict(kernel_types or {}))
        add_kernel(Kernel(name, body, runs, DEFAULT, constraints, fixed=fixed or {}))
        return body

    return declare


def kernel(
    op_name: str,
    device_type: str = DEFAULT,
    /,
    *,
    runs: Runs = Runs.XLA,
    label: str = "",
    priority: int = 0,
    fixed: Mapping[str, Any] | None = None,
    **constraints: Types | Sequence[Any],
) -> Callable[[F], F]:
    """Adds a kernel for nodes whose attributes have the given values."""

    def add(body: F) -> F:
        allowed = _constraints(constraints)
        add_kernel(Kernel(op_name, body, runs, device_type, allowed, label, priority, fixed or {}))
        return body

    return add


def _constraints(allowed: Mapping[str, Types | Sequence[Any]]) -> kernels.Constraints:
    return [
        (name, sorted(v.members, key=lambda dtype: dtype.name) if isinstance(v, Types) else v)
        for name, v in allowed.items()
    ]


def add_kernel(new: Kernel) -> None:
    _kernels[new.op].append(new)
    for listener in kernel_listeners:
        listener()


def gradient(*op_names: str) -> Callable[[F], F]:
    """Registers `rule(applied, *output_gradients)`, which returns one gradient for each input."""

    def add(rule: F) -> F:
        _add_gradient(op_names, rule)
        return rule

    return add


def no_gradient(*op_names: str) -> None:
    """Marks ops through which no gradient flows, as opposed to ops whose gradient is missing."""
    _add_gradient(op_names, None)


def _add_gradient(op_names: Iterable[str], rule: Callable[..., Any] | None) -> None:
    for name in op_names:
        if name in _gradients:
            raise AlreadyExistsError.because(f"op {name} already has a gradient")
        _gradients[name] = rule


def gradient_rules() -> Mapping[str, Callable[..., Any] | None]:
    return _gradients


def op_names() -> list[str]:
    return sorted(_definitions)


def is_registered(op_name: str) -> bool:
    return op_name in _definitions


def definition(op_name: str) -> OpDef:
    if op_name not in _definitions:
        raise NotFoundError.because(
            f"op {op_name} is not registered", "declare it with jtf.kernels.register_op"
        )
    return _definitions[op_name]()


def kernels_of(op_name: str) -> Sequence[Kernel]:
    return _kernels.get(op_name, ())


def find_kernel(op_name: str, device_type: str, attrs: Attrs, node_name: str = "") -> Kernel:
    return kernels.choose(kernels_of(op_name), op_name, device_type, attrs, node_name)


def place(op_name: str, device_types: Iterable[str], attrs: Attrs, node_name: str = "") -> str:
    """The device type whose kernel has the highest priority; accelerators win a tie."""
    priorities = {}
    for device_type in sorted(device_types, key=_DEVICE_PREFERENCE.index):
        try:
            priorities[device_type] = find_kernel(op_name, device_type, attrs, node_name).priority
        except NotFoundError:
            continue
    if not priorities:
        raise InvalidArgumentError.because(
            f"no device has a {op_name} kernel that fits node '{node_name}'",
            "add a kernel with jtf.kernels.register_kernel",
        )
    return max(priorities, key=priorities.__getitem__)


def make_node(
    op_name: str,
    inputs: Iterable[Value],
    attrs: Attrs,
    name: str,
    store: ResourceStore | None = None,
    **fields: Any,
) -> Node:
    """A node with its defaults, dtypes and, given a store, its own resource."""
    if not is_registered(op_name):
        return Node(name, op_name, tuple(inputs), attrs, (), **fields)
    defined = definition(op_name)
    attrs = defined.with_defaults(attrs)
    if defined.owns and store:
        fields["own"] = defined.owns(store, name, attrs)
    return Node(name, op_name, tuple(inputs), attrs, defined.output_dtypes(attrs), **fields)
