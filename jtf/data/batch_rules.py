"""The ops whose own kernels can take a whole block in place of one element."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from jtf.compile.inference import Fact
from jtf.core.graph import Node, Value
from jtf.data.blocks import Column

# Every input is broadcast against the others.
_ELEMENTWISE = frozenset({
    "Abs", "Add", "AddV2", "AsString", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Cast", "Ceil",
    "Cos", "DecodeBase64", "Div", "DivNoNan", "EncodeBase64", "Equal", "Exp", "Floor", "FloorDiv",
    "FloorMod", "Greater", "GreaterEqual", "IsFinite", "IsNan", "Less", "LessEqual", "Log", "Log1p",
    "LogicalAnd", "LogicalNot", "LogicalOr", "Maximum", "Minimum", "Mul", "Neg", "NotEqual", "Pow",
    "RealDiv", "Relu", "Round", "Rsqrt", "SelectV2", "Sigmoid", "Sign", "Sin", "Sqrt", "Square",
    "StaticRegexFullMatch", "StaticRegexReplace", "StringJoin", "StringLength", "StringLower",
    "StringStrip", "StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong",
    "StringToNumber", "StringUpper", "Sub", "Tanh", "UnicodeScript", "UnicodeTranscode",
})  # fmt: skip

# The input at this position may have any shape, which the results' shapes start with.
_DATA_INPUT = {
    "DecodeCSV": 0, "DecodeCompressed": 0, "DecodePaddedRaw": 0, "DecodeRaw": 0,
    "LookupTableFindV2": 1, "RegexFullMatch": 0, "RegexReplace": 0, "Substr": 0,
}  # fmt: skip


def takes_blocks(node: Node, varying: set[Value], facts: Mapping[Value, Fact]) -> bool:
    """Whether giving the inputs that vary a leading axis gives each result that axis."""
    ranks = {facts[value].shape.rank for value in node.inputs if value in varying}
    others = [facts[value].shape.rank for value in node.inputs if value not in varying]
    if node.op in _ELEMENTWISE and node.attrs.get("incompatible_shape_error", True):
        is_alone = len(varying.intersection(node.inputs)) == 1
        is_aligned = is_alone or (len(ranks) == 1 and None not in ranks)
        return is_aligned and all(rank == 0 for rank in others)
    if node.op in _DATA_INPUT and _varies_only_at(node, varying, _DATA_INPUT[node.op]):
        return node.op == "DecodeCSV" or all(rank == 0 for rank in others)
    return False


def _varies_only_at(node: Node, varying: set[Value], position: int) -> bool:
    return [at for at, value in enumerate(node.inputs) if value in varying] == [position]


def parses_blocks(node: Node, varying: set[Value], facts: Mapping[Value, Fact]) -> bool:
    """Whether the node parses one Example into what can be recovered from parsing a batch."""
    return (
        node.op == "ParseExampleV2"
        and _varies_only_at(node, varying, 0)
        and facts[node.inputs[0]].shape.rank == 0
        and facts[node.inputs[1]].shape.num_elements() == 0
        and all(shape.is_fully_defined() for shape in node.attrs["dense_shapes"])
    )


def parsed_rows(node: Node, outputs: Sequence[Any], size: int) -> list[Column]:
    """The outputs of a batch parse, as the columns of those that each record would give alone."""
    columns = list(outputs)
    sparse, ragged = node.attrs["num_sparse"], len(node.attrs["ragged_value_types"])
    for at in range(sparse):
        indices, values = outputs[at], outputs[sparse + at]
        splits = np.searchsorted(indices[:, 0], np.arange(size + 1))
        columns[at], columns[sparse + at] = _cut(indices[:, 1:], splits), _cut(values, splits)
        columns[2 * sparse + at] = np.diff(splits).astype(np.int64)[:, None]
    for at in range(len(outputs) - ragged, len(outputs)):
        columns[at - ragged] = _cut(outputs[at - ragged], outputs[at])
        columns[at] = np.empty((size, 0), outputs[at].dtype)
    return columns


def _cut(values: np.ndarray, splits: np.ndarray) -> list[np.ndarray]:
    return [values[start:stop] for start, stop in pairwise(splits.tolist())]
