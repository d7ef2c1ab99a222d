"""Values that are made of several tensors."""

from jtf.core.emit import Operand, raw
from jtf.runtime.indexed_slices import IndexedSlices, IndexedSlicesSpec
from jtf.runtime.ragged_tensor import RaggedTensor, RaggedTensorSpec
from jtf.runtime.sparse_tensor import SparseTensor, SparseTensorSpec, as_sparse
from jtf.runtime.tensor_array import TensorArray, TensorArraySpec

__all__ = [
    "IndexedSlices", "IndexedSlicesSpec", "RaggedTensor", "RaggedTensorSpec", "SparseTensor",
    "SparseTensorSpec", "TensorArray", "TensorArraySpec", "edit_distance",
]  # fmt: skip


def edit_distance(
    hypothesis: SparseTensor,
    truth: SparseTensor,
    normalize: bool = True,
    name: str = "edit_distance",
) -> Operand:
    """The Levenshtein distance between the sequences along the last axis."""
    components = (*as_sparse(hypothesis).components, *as_sparse(truth).components)
    return raw.EditDistance(*components, normalize=normalize, name=name)
