"""Resource variables and TF1's reference variables."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtf.core.context import NotCompilable
from jtf.core.errors import FailedPreconditionError, NotFoundError, OutOfRangeError
from jtf.core.graph import Attrs
from jtf.core.resources import ResourceStore, VariableCell
from jtf.ops.common import require_scalar
from jtf.ops.declare import (
    ANY,
    HOST,
    INDEX,
    NUMERIC,
    PORTABLE,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Effect,
    Gradients,
    Operand,
    TensorShape,
    check,
    context,
    dt,
    gradient,
    no_gradient,
    op,
    require,
    xp,
)

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
"""The shared_name by which TensorFlow asks for a resource that is not shared."""


def _require_variable(cell: Any, dtype: DType | None = None) -> None:
    require(isinstance(cell, VariableCell), "the resource is not a variable")
    if dtype is not None and dtype is not cell.dtype:
        require(False, f"variable '{cell.name}' is {cell.dtype.name}, not {dtype.name}")
    if cell.dtype is dt.variant and context().tracing:
        raise NotCompilable("a variable holds a variant")


def read(cell: VariableCell, dtype: DType | None = None) -> Array:
    _require_variable(cell, dtype)
    value = context().read(cell)
    if value is None:
        raise FailedPreconditionError.because(f"variable '{cell.name}' is not initialized")
    return value if cell.dtype.numpy.hasobject else xp.asarray(value)


def write(cell: VariableCell, value: Array) -> None:
    _require_variable(cell)
    context().write(cell, value)


def _variable(store: ResourceStore, name: str, attrs: Attrs) -> VariableCell:
    name = attrs["shared_name"] or name

    def create() -> VariableCell:
        return VariableCell(name, attrs["dtype"], attrs["shape"])

    return create() if name == _ANONYMOUS else store.get((attrs["container"], name), create)


@op("VarHandleOp() -> resource: resource", runs=STRUCTURAL, owns=_variable, dtype=ANY)
def variable_handle(
    *,
    own: VariableCell,
    shape: TensorShape,
    container: str = "",
    shared_name: str = "",
    debug_name: str = "",
    allowed_devices: Sequence[str] = (),
) -> VariableCell:
    return own


@op("Variable() -> ref: ref dtype", runs=STRUCTURAL, owns=_variable, dtype=ANY)
@op("VariableV2() -> ref: ref dtype", runs=STRUCTURAL, owns=_variable, dtype=ANY)
def reference_variable(
    *, own: VariableCell, shape: TensorShape, container: str = "", shared_name: str = ""
) -> VariableCell:
    return own


@op("TemporaryVariable() -> ref: ref dtype", runs=HOST, effects=Effect.READ, dtype=ANY)
def temporary_variable(*, dtype: DType, shape: TensorShape, var_name: str = "") -> VariableCell:
    return VariableCell(var_name, dtype, shape, np.zeros(tuple(shape), dtype.numpy))


@op("DestroyTemporaryVariable(ref: ref T) -> value: T", runs=HOST, effects=Effect.READ, T=ANY)
def destroy_temporary_variable(cell: VariableCell, *, var_name: str) -> Array:
    return read(cell)


def _declared_shape(handle: Any) -> TensorShape:
    return getattr(handle.value, "declared_shape", TensorShape(None))


_READS: dict[str, Any] = {"runs": STRUCTURAL, "effects": Effect.READ}


@op("ReadVariableOp(resource: resource) -> value: dtype", infer_shapes=_declared_shape, dtype=ANY,
    **_READS)  # fmt: skip
@op("_ReadRef(ref: resource) -> value: dtype", infer_shapes=_declared_shape, dtype=ANY, **_READS)
def read_variable(cell: VariableCell, *, dtype: DType) -> Array:
    return read(cell, dtype)


@gradient("ReadVariableOp", "_ReadRef")
def read_variable_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [grad]


@op("VarIsInitializedOp(resource: resource) -> is_initialized: bool", **_READS)
@op("IsVariableInitialized(ref: ref dtype) -> is_initialized: bool", dtype=ANY, **_READS)
def is_initialized(cell: VariableCell) -> np.ndarray:
    return np.asarray(isinstance(cell, VariableCell) and context().read(cell) is not None)


@op("VariableShape(input: resource) -> output: out_type", shape_only=True,
    out_type=INDEX.default(dt.int32), **_READS)  # fmt: skip
def variable_shape(cell: VariableCell, *, out_type: DType) -> np.ndarray:
    return np.array(read(cell).shape, out_type.numpy)


@op("DisableCopyOnRead(resource: resource)", runs=STRUCTURAL)
def disable_copy_on_read(cell: VariableCell) -> None:
    """Values are immutable, so a read never copies."""


@op("DestroyResourceOp(resource: resource)", runs=HOST, effects=Effect.WRITE)
def destroy(resource: Any, *, ignore_lookup_error: bool = True) -> None:
    if isinstance(resource, VariableCell):
        if resource.value is None and not ignore_lookup_error:
            raise NotFoundError.because(f"variable '{resource.name}' does not exist")
        resource.assign(None)


def _require_same_shape(cell: VariableCell, shape: Any, value: Array) -> None:
    require(
        TensorShape(shape).is_compatible_with(value.shape),
        f"variable '{cell.name}' has shape {list(shape or ())}, but the value has "
        f"{list(value.shape)}",
    )


@op("AssignVariableOp(resource: resource, value: dtype)", runs=STRUCTURAL, effects=Effect.WRITE,
    dtype=ANY)  # fmt: skip
def assign_variable(
    cell: VariableCell, value: Array, *, dtype: DType, validate_shape: bool = False
) -> None:
    _require_variable(cell, dtype)
    if validate_shape and (old := context().read(cell)) is not None:
        _require_same_shape(cell, old.shape, value)
    write(cell, value)


@op("Assign(ref: ref T, value: T) -> output_ref: ref T", runs=STRUCTURAL, effects=Effect.WRITE,
    T=ANY)  # fmt: skip
def assign(
    cell: VariableCell,
    value: Array,
    *,
    T: DType,
    validate_shape: bool = True,
    use_locking: bool = True,
) -> VariableCell:
    if validate_shape and context().read(cell) is None:
        _require_same_shape(cell, cell.declared_shape, value)
    assign_variable(cell, value, dtype=T, validate_shape=validate_shape)
    return cell


def _declare_updates(name: str, combine: Callable[[Array, Array], Array]) -> None:
    def update(cell: VariableCell, value: Array, dtype: DType) -> None:
        old = read(cell, dtype)
        _require_same_shape(cell, old.shape, value)
        write(cell, xp.asarray(combine(old, value)))

    @op(f"Assign{name}VariableOp(resource: resource, value: dtype)", runs=PORTABLE,
        effects=Effect.WRITE, dtype=NUMERIC)  # fmt: skip
    def update_resource(cell: VariableCell, value: Array, *, dtype: DType) -> None:
        update(cell, value, dtype)

    @op(f"Assign{name}(ref: ref T, value: T) -> output_ref: ref T", runs=PORTABLE,
        effects=Effect.WRITE, T=NUMERIC)  # fmt: skip
    def update_ref(
        cell: VariableCell, value: Array, *, T: DType, use_locking: bool = False
    ) -> VariableCell:
        update(cell, value, T)
        return cell


_declare_updates("Add", lambda old, value: old + value)
_declare_updates("Sub", lambda old, value: old - value)


@op("CountUpTo(ref: ref T) -> output: T", runs=PORTABLE, effects=Effect.WRITE, T=INDEX)
@op(
    "ResourceCountUpTo(resource: resource) -> output: T",
    runs=PORTABLE,
    effects=Effect.WRITE,
    T=INDEX,
)
def count_up_to(cell: VariableCell, *, limit: int, T: DType) -> Array:
    """Adds one to a counter, and returns what it was."""
    count = read(cell, T)
    require_scalar(count, "the counter")
    check(count.astype(np.int64) < limit, f"Reached limit of {limit}", error=OutOfRangeError)
    write(cell, count + 1)
    return count


no_gradient(
    "VarHandleOp", "Variable", "VariableV2", "VarIsInitializedOp", "IsVariableInitialized",
    "VariableShape", "Assign", "AssignAdd", "AssignSub", "CountUpTo", "ResourceCountUpTo",
)  # fmt: skip
