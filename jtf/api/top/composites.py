"""Sparse and ragged tensors."""

from jtf.core.emit import Operand, raw
from jtf.runtime.ragged_tensor import RaggedTensor, RaggedTensorSpec
from jtf.runtime.sparse_tensor import SparseTensor, SparseTensorSpec, as_sparse

__all__ = ["RaggedTensor", "RaggedTensorSpec", "SparseTensor", "SparseTensorSpec", "edit_distance"]


def edit_distance(
    hypothesis: SparseTensor,
    truth: SparseTensor,
    normalize: bool = True,
    name: str = "edit_distance",
) -> Operand:
    """The Levenshtein distance between the sequences along the last axis."""
    components = (*as_sparse(hypothesis).components, *as_sparse(truth).components)
    return raw.EditDistance(*components, normalize=normalize, name=name)
