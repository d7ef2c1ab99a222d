"""Operations on the sets along the last axis of dense or sparse tensors."""

from typing import Any

from jtf.core import registry
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.sparse_tensor import SparseTensor, as_sparse

__all__ = ["difference", "intersection", "size", "union"]


def _sets(value: Any) -> Any:
    sets = value if isinstance(value, SparseTensor) else convert_to_tensor(value)
    if sets.dtype not in (registry.definition("SetSize").attrs["T"].allowed or ()):
        raise TypeError(f"Sets cannot hold values of dtype {sets.dtype.name}.")
    return sets


def _combine(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    a, b = _sets(a), _sets(b)
    if a.dtype is not b.dtype:
        raise TypeError(f"The sets' dtypes differ: {a.dtype.name} and {b.dtype.name}.")
    attrs = {"set_operation": operation, "validate_indices": validate_indices}
    if isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        return SparseTensor(*raw.SparseToSparseSetOperation(*a.components, *b.components, **attrs))
    if isinstance(a, SparseTensor):
        return _combine(
            b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation), validate_indices
        )
    if isinstance(b, SparseTensor):
        return SparseTensor(*raw.DenseToSparseSetOperation(a, *b.components, **attrs))
    return SparseTensor(*raw.DenseToDenseSetOperation(a, b, **attrs))


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "a-b" if aminusb else "b-a", validate_indices)


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "intersection", validate_indices)


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _combine(a, b, "union", validate_indices)


def size(a: Any, validate_indices: bool = True) -> Operand:
    return raw.SetSize(*as_sparse(_sets(a)).components, validate_indices=validate_indices)
