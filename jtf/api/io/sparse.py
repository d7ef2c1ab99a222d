"""SparseTensors as strings."""

from typing import Any

from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.sparse_tensor import SparseTensor, as_sparse
from jtf.runtime.tensor import TensorLike


def serialize_sparse(
    sp_input: SparseTensor, out_type: Any = dt.string, name: Name = None
) -> Operand:
    """A vector of three: the serialised indices, values and shape."""
    return raw.SerializeSparse(*as_sparse(sp_input).components, out_type=out_type, name=name)


def serialize_many_sparse(
    sp_input: SparseTensor, out_type: Any = dt.string, name: Name = None
) -> Operand:
    """A matrix with a row of three for each slice along the first dimension."""
    return raw.SerializeManySparse(*as_sparse(sp_input).components, out_type=out_type, name=name)


def deserialize_many_sparse(
    serialized_sparse: TensorLike, dtype: Any, rank: int | None = None, name: Name = None
) -> SparseTensor:
    """Stacks serialised SparseTensors. `rank` only informs static shapes."""
    indices, values, shape = raw.DeserializeManySparse(serialized_sparse, dtype=dtype, name=name)
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)
