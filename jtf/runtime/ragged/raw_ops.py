"""What raw ops, and so operators and the functions built on them, do with ragged inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.ragged import reductions, structure
from jtf.runtime.ragged.broadcasting import broadcast
from jtf.runtime.ragged.indexing import subscript
from jtf.runtime.ragged.rows import Parts

# Elementwise in the one input that is ragged. Any others are settings, such as a table.
_UNARY = frozenset({
    "Abs", "Acos", "Acosh", "Angle", "AsString", "Asin", "Asinh", "Atan", "Atanh", "BesselI0",
    "BesselI0e", "BesselI1", "BesselI1e", "Bucketize", "Cast", "Ceil", "CheckNumerics",
    "ComplexAbs", "Conj", "Cos", "Cosh", "DecodeBase64", "Digamma", "Elu", "EncodeBase64", "Erf",
    "Erfc", "Erfinv", "Exp", "Expm1", "Floor", "Identity", "Imag", "Invert", "IsFinite", "IsInf",
    "IsNan", "LeakyRelu", "Lgamma", "Log", "Log1p", "LogicalNot", "LookupTableFindV2", "Ndtri",
    "Neg", "OnesLike", "Real", "Reciprocal", "RegexFullMatch", "RegexReplace", "Relu", "Relu6",
    "Rint", "Round", "Rsqrt", "Selu", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign",
    "Sqrt", "Square", "StaticRegexFullMatch", "StaticRegexReplace", "StopGradient", "StringLength",
    "StringLower", "StringStrip", "StringToHashBucket", "StringToHashBucketFast",
    "StringToHashBucketStrong", "StringToNumber", "StringUpper", "Substr", "Tan", "Tanh",
    "UnicodeScript", "UnicodeTranscode", "ZerosLike",
})  # fmt: skip
_BROADCASTING = frozenset({
    "Add", "AddV2", "Atan2", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Complex", "Div", "DivNoNan",
    "Equal", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "LeftShift", "Less", "LessEqual",
    "LogicalAnd", "LogicalOr", "Maximum", "Minimum", "Mod", "Mul", "MulNoNan", "NotEqual", "Pow",
    "RealDiv", "RightShift", "SelectV2", "SquaredDifference", "Sub", "TruncateDiv", "TruncateMod",
    "Xdivy", "Xlog1py", "Xlogy",
})  # fmt: skip


def apply_to_parts(
    op: str, inputs: Sequence[Any], apply: Callable[..., Any], parts_of: Callable[..., Parts]
) -> Parts | None:
    """The op's result, or None if it has no meaning for ragged tensors.

    Ragged inputs arrive as Parts, and `parts_of(value, dtype_hint)` converts any other.
    """

    def all_parts(values: Sequence[Any]) -> list[Parts]:
        hint = next((v.flat.dtype for v in reversed(values) if isinstance(v, Parts)), None)
        return [parts_of(value, hint) for value in values]

    first = inputs[0]
    if op in _UNARY:
        source = next(value for value in inputs if isinstance(value, Parts))
        return Parts(source.partitions, apply(*(source.flat if v is source else v for v in inputs)))
    if op in _BROADCASTING:
        conditions = [parts_of(first, None)] if op == "SelectV2" else []
        partitions, flats = broadcast(conditions + all_parts(inputs[len(conditions) :]))
        return Parts(partitions, apply(*flats))
    if op in ("AddN", "StringJoin"):
        partitions, flats = broadcast(all_parts(first))
        return Parts(partitions, apply(flats))
    if op == "ConcatV2":
        tensors = all_parts(first)
        return structure.concat(tensors, tensors[0].axis(inputs[1]))
    if op == "Pack":
        tensors = all_parts(first)
        stacked = apply([_hollow(tensors[0].rank)])
        return structure.concat(tensors, stacked.shape.as_list().index(1), stacking=True)
    if op == "GatherV2" and parts_of(first, None).axis(inputs[2]) == 0:
        return structure.gather_rows(parts_of(first, None), parts_of(inputs[1], None))
    return _on_one(op, first, inputs[1:], apply) if isinstance(first, Parts) else None


def _on_one(op: str, parts: Parts, rest: Sequence[Any], apply: Callable[..., Any]) -> Parts | None:
    if op in reductions.REDUCTIONS:
        keep_dims = apply(_hollow(1, parts.flat.dtype), 0).shape.rank == 1
        return reductions.reduce(op, parts, _axes(parts, rest[0]), keep_dims)
    if op == "ReverseV2":
        axes = _axes(parts, rest[0])
        return subscript(
            parts, [slice(None, None, -1 if i in axes else None) for i in range(parts.rank)]
        )
    if op == "OneHot" and apply(_hollow(parts.rank), 1, *rest[1:]).shape[-1] == 1:
        return Parts(parts.partitions, raw.OneHot(parts.flat, *rest))
    if op == "Softmax":
        return reductions.softmax(parts)
    if op == "ExpandDims":
        return structure.expand_dims(parts, parts.axis(rest[0], extra=1))
    if op == "Tile":
        return structure.tile(parts, rest[0])
    if op == "Size":
        return Parts((), apply(parts.flat))
    if op == "Rank":
        return Parts((), apply(parts.flat) + len(parts.partitions))
    return None


def _hollow(rank: int, dtype: dt.DType = dt.int32) -> Any:
    """An empty tensor. The shape that an op gives it shows how the op's attributes move axes."""
    return convert_to_tensor(np.zeros((0,) * rank, dtype.numpy), dtype)


def _axes(parts: Parts, axes: Any) -> list[int]:
    if (known := static_value(axes)) is None:
        raise ValueError("The axes of a ragged tensor must be constants.")
    return [parts.axis(axis) for axis in known.reshape(-1).tolist()]
