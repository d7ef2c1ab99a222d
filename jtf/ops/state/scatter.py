"""Changing some slices of a resource or ref variable."""

from collections.abc import Callable
from typing import Any

from jtf.core.resources import VariableCell
from jtf.ops.array.scattering import scatter_nd_into, scatter_rows
from jtf.ops.array.slicing import BOUNDS, with_slice
from jtf.ops.array.windows import Masks
from jtf.ops.common import check_indices
from jtf.ops.declare import (
    ANY,
    FLOAT,
    INDEX,
    NUMERIC,
    PORTABLE,
    STRUCTURAL,
    Array,
    DType,
    Effect,
    check,
    no_gradient,
    op,
    require,
    xp,
)
from jtf.ops.math.division import divide
from jtf.ops.state.rows import update_rows
from jtf.ops.state.variables import read, write


def _scatter(cell: VariableCell, indices: Array, updates: Array, how: Any, dtype: DType) -> None:
    x = read(cell, dtype)
    require(x.ndim > 0, "the variable must be at least 1-D")
    shape = indices.shape + x.shape[1:]
    require(
        updates.shape in ((), shape),
        f"updates must be a scalar or have shape {list(shape)}, but have {list(updates.shape)}",
    )
    if indices.size == 0:
        return
    rows = indices.reshape(-1)
    check_indices(rows, len(x))
    slices = xp.broadcast_to(updates, shape).reshape(rows.size, *x.shape[1:])
    if how == "divide":
        (x,) = update_rows([x], slices, rows, lambda old, divisors: [divide(old[0], divisors)])
    else:
        x = scatter_rows(x, rows, slices, how)
    write(cell, x)


def resource_scatter(
    cell: VariableCell, indices: Array, updates: Array, *, how: str, dtype: DType
) -> None:
    if how == "divide":
        check(updates != 0, "updates must not contain 0")
    _scatter(cell, indices, updates, how, dtype)


def _ref_scatter(locks: bool) -> Callable[..., VariableCell]:
    # Every update is atomic, so `use_locking` has nothing to add. Only its default varies.
    def scatter(
        cell: VariableCell,
        indices: Array,
        updates: Array,
        *,
        how: str,
        T: DType,
        use_locking: bool = locks,
    ) -> VariableCell:
        _scatter(cell, indices, updates, how, T)
        return cell

    return scatter


def _scatter_nd(locks: bool, is_ref: bool) -> Callable[..., VariableCell | None]:
    def scatter_nd(
        cell: VariableCell,
        indices: Array,
        updates: Array,
        *,
        how: Any,
        T: DType,
        use_locking: bool = locks,
        bad_indices_policy: str = "",
    ) -> VariableCell | None:
        # Only variables take a vector of row numbers.
        indices = indices[:, None] if indices.ndim == 1 else indices
        write(cell, scatter_nd_into(read(cell, T), indices, updates, how, bad_indices_policy))
        return cell if is_ref else None

    return scatter_nd


def _declare(spec: str, body: Callable[..., Any], **traits: Any) -> None:
    op(spec, effects=Effect.WRITE, **traits)(body)
    no_gradient(spec.partition("(")[0])


_REF = "(ref: ref T, indices: Tindices, updates: T) -> output_ref: ref T"
for _name, _how, _ref_types in [
    ("Update", "set", ANY),
    ("Add", "add", NUMERIC),
    ("Sub", "subtract", NUMERIC),
    ("Mul", "multiply", NUMERIC),
    ("Div", "divide", NUMERIC),
    ("Min", "min", FLOAT | INDEX),
    ("Max", "max", FLOAT | INDEX),
]:
    _sets = _how == "set"
    _types = ANY if _sets else NUMERIC
    _traits = {"runs": STRUCTURAL if _sets else PORTABLE, "fixed": {"how": _how}, "Tindices": INDEX}
    _spec = f"ResourceScatter{_name}(resource: resource, indices: Tindices, updates: dtype)"
    _declare(_spec, resource_scatter, dtype=_types, **_traits)
    _declare(f"Scatter{_name}{_REF}", _ref_scatter(locks=_sets), T=_ref_types, **_traits)
    if _name not in ("Mul", "Div"):
        _spec = f"ResourceScatterNd{_name}(ref: resource, indices: Tindices, updates: T)"
        _declare(_spec, _scatter_nd(locks=True, is_ref=False), T=ANY, **_traits)
        _declare(f"ScatterNd{_name}{_REF}", _scatter_nd(_sets, is_ref=True), T=_types, **_traits)


def assign_slice(
    cell: VariableCell,
    *operands: Array,
    is_ref: bool,
    T: DType,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> VariableCell | None:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    write(cell, with_slice(read(cell, T), operands, masks))
    return cell if is_ref else None


for _spec in (
    f"ResourceStridedSliceAssign(ref: resource, {BOUNDS}, value: T)",
    f"StridedSliceAssign(ref: ref T, {BOUNDS}, value: T) -> output_ref: ref T",
):
    _declare(
        _spec, assign_slice, runs=STRUCTURAL, fixed={"is_ref": "->" in _spec}, T=ANY, Index=INDEX
    )
