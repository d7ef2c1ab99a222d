"""Which shapes can change from call to call although those of the inputs do not.

Only speed depends on these guesses: compiled code is kept apart from shapes that keep changing.
"""

from collections.abc import Collection, Sequence

from jtf.compile.support import bound_kernel, effects_of
from jtf.core.graph import Node, Value
from jtf.core.kernels import Runs

_ONE_FOR_EACH = (
    "LookupTableFind", "LookupTableSize", "StringToHashBucket", "StringToNumber", "AsString",
    "StringLength", "StringLower", "StringUpper", "StringStrip", "StringJoin", "StaticRegex",
)  # fmt: skip
"""The beginnings of the names of host ops whose shapes follow from those of their inputs."""

_DENSE_AGAIN = ("_SparseBags", "_Indicator", "_Spread", "Segment", "SparseSegment")
"""Likewise, of those that give a row for each example, however many entries it has."""

_SHAPE_INPUTS = {"SparseToDense": 1, "RaggedTensorToTensor": 0}

_SIZE_ARITHMETIC = frozenset({
    "StridedSlice", "Slice", "Gather", "GatherV2", "Pack", "Unpack", "ConcatV2", "Reshape",
    "ExpandDims", "Squeeze", "Cast", "Prod", "Add", "AddV2", "Sub", "Mul", "FloorDiv", "Minimum",
    "Maximum",
})  # fmt: skip
_LONGEST_SHAPE = 8


def _output_names(node: Node, device_type: str) -> list[str]:
    outputs = bound_kernel(node, device_type).definition.outputs
    return [arg.name for arg in outputs for _ in arg.dtypes(node.attrs)]


def _is_shape(output_name: str) -> bool:
    return output_name.endswith(("shape", "shapes"))


def _is_steady(output_name: str) -> bool:
    return _is_shape(output_name) or output_name in ("dense_values", "empty_row_indicator")


def _has_fixed_width(node: Node) -> bool:
    """Whether it makes a dense tensor whose sizes, but for the first, are constants."""
    if node.op not in _SHAPE_INPUTS:
        return False
    sizes = node.inputs[_SHAPE_INPUTS[node.op]].node
    if sizes.op == "Const":
        return sizes.attrs["value"].ndim == 1 and -1 not in sizes.attrs["value"][1:]
    return sizes.op == "Pack" and all(value.node.op == "Const" for value in sizes.inputs[1:])


def varying(nodes: Sequence[Node], cut: Collection[Node], device_type: str) -> set[Value]:
    """The values whose shapes depend on data. For the nodes in `cut`, a static input does."""
    found: set[Value] = set()
    for node in nodes:
        if node.op.startswith(_DENSE_AGAIN) or _has_fixed_width(node):
            continue
        is_host = bound_kernel(node, device_type).runs is Runs.HOST
        decides = is_host and not node.op.startswith(_ONE_FOR_EACH)
        if decides or node.functions or node in cut or not found.isdisjoint(node.inputs):
            names = _output_names(node, device_type)
            found.update(v for v, name in zip(node.outputs, names) if not _is_steady(name))
    return found


def size_arithmetic(nodes: Sequence[Node], host: Collection[Node], device_type: str) -> set[Node]:
    """The nodes that work only on the shape vectors that host ops give, and on short constants."""
    sizes: set[Value] = set()
    found = set()
    for node in nodes:
        if node in host:
            names = _output_names(node, device_type)
            is_shape = bound_kernel(node, device_type).definition.shape_only
            sizes.update(
                value
                for value, name in zip(node.outputs, names)
                if value.dtype.is_integer and (is_shape or _is_shape(name))
            )
        elif node.op in _SIZE_ARITHMETIC and not effects_of(node) and node.dtypes:
            given = [value for value in node.inputs if not _is_short_constant(value.node)]
            if given and sizes.issuperset(given) and node.dtypes[0].is_integer:
                found.add(node)
                sizes.update(node.outputs)
    return found


def _is_short_constant(node: Node) -> bool:
    return node.op == "Const" and node.attrs["value"].size <= _LONGEST_SHAPE
