"""SparseTensors as strings."""

from typing import Any

from jtf.api.io.decoding import Name
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import TensorLike


def _components(value: SparseTensor) -> tuple[Operand, Operand, Operand]:
    if not isinstance(value, SparseTensor):
        raise TypeError("Input must be a SparseTensor.")
    return value.indices, value.values, value.dense_shape


def serialize_sparse(
    sp_input: SparseTensor, out_type: Any = dt.string, name: Name = None
) -> Operand:
    """A vector of three: the serialised indices, values and shape."""
    return raw.SerializeSparse(*_components(sp_input), out_type=out_type, name=name)


def serialize_many_sparse(
    sp_input: SparseTensor, out_type: Any = dt.string, name: Name = None
) -> Operand:
    """A matrix with a row of three for each slice along the first dimension."""
    return raw.SerializeManySparse(*_components(sp_input), out_type=out_type, name=name)


def deserialize_many_sparse(
    serialized_sparse: TensorLike, dtype: Any, rank: int | None = None, name: Name = None
) -> SparseTensor:
    """Stacks serialised SparseTensors. `rank` only informs static shapes."""
    indices, values, shape = raw.DeserializeManySparse(serialized_sparse, dtype=dtype, name=name)
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)
