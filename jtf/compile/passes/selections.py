"""Rules that put off the dropping of a dense tensor's ignored cells.

A feature column drops them first, so all that follows has shapes that depend on values. Where the
selection reaches an op that makes the result dense again, it vanishes, and the column compiles.
"""

from collections.abc import Sequence

from jtf.compile.passes.patterns import Either, Made, constant_of, matched
from jtf.compile.passes.rewriting import Outputs, Rewriter, rule
from jtf.core import dtypes
from jtf.core.graph import Node, Value

_CELLWISE = (
    "Add AddV2 Sub Mul Minimum Maximum Cast Equal NotEqual Less LessEqual Greater GreaterEqual "
    "LogicalAnd LogicalOr LogicalNot SelectV2 ZerosLike OnesLike"
)
"""Broadcasting ops that no value makes fail."""

_ID_FOR_EACH = Either(
    Made("LookupTableFind LookupTableFindV2", ["table", "keys", "default"]),
    Made("StringToHashBucket StringToHashBucketFast StringToHashBucketStrong AsString", ["keys"]),
)
_DEEPEST_COLUMN = 8


def is_scalar(value: Value) -> bool:
    if value.node.op in ("LookupTableSize", "LookupTableSizeV2"):
        return True
    return (array := constant_of(value)) is not None and not array.ndim


def _shaped_like(value: Value) -> Value:
    """The earliest value that is sure to have the same shape."""
    while value.node.op in _CELLWISE.split():
        tensors = {source for source in value.node.inputs if not is_scalar(source)}
        if len(tensors) != 1:
            break
        (value,) = tensors
    return value


@rule("GatherNd")
def select_by_mask(node: Node, graph: Rewriter) -> Outputs:
    """The positions where a mask is true are valid in every tensor of the mask's shape."""
    found = matched(Made("GatherNd", ["x", Made("Where", ["mask"])]), node.outputs[0])
    if not found or found["mask"].dtype is not dtypes.bool_ or node.attrs["bad_indices_policy"]:
        return None
    if _shaped_like(found["x"]) != _shaped_like(found["mask"]):
        return None
    return [graph.emit(node, "_Selected", found["x"], found["mask"])]


@rule(f"{_CELLWISE} Select")
def select_later(node: Node, graph: Rewriter) -> Outputs:
    """Working on each cell and then selecting gives what selecting first does."""
    selected = [value for value in node.inputs if not is_scalar(value)]
    if any(v.node.op != "_Selected" or v.dtype is dtypes.string for v in selected):
        return None
    masks = {value.node.inputs[1] for value in selected}
    if len(masks) != 1 or (node.op == "Select" and len(selected) < len(node.inputs)):
        return None
    inputs = tuple(value if is_scalar(value) else value.node.inputs[0] for value in node.inputs)
    return [graph.emit(node, "_Selected", *graph.add(node.replace(inputs=inputs)), *masks)]


@rule("Fill")
def fill_before_selecting(node: Node, graph: Rewriter) -> Outputs:
    """As `select_later`, for a constant with the shape of a selection."""
    sizes, filler = node.inputs
    found = matched(Made("Shape", [Made("_Selected", ["x", "mask"])]), sizes)
    if not found or not is_scalar(filler) or filler.dtype is dtypes.string:
        return None
    shape = graph.emit(sizes.node, "Shape", found["mask"], out_type=sizes.dtype)
    return [graph.emit(node, "_Selected", graph.emit(node, "Fill", shape, filler), found["mask"])]


def _is_one_for_each(values: Value, mask: Value, depth: int = _DEEPEST_COLUMN) -> bool:
    """Whether there is an item for each cell that the mask selects."""
    if values.node.op == "_Selected":
        return values.node.inputs[1] == mask
    if found := matched(_ID_FOR_EACH, values):
        sources = [found["keys"]]
    else:
        is_cellwise = values.node.op in (*_CELLWISE.split(), "Select")
        sources = [value for value in values.node.inputs if is_cellwise and not is_scalar(value)]
    return bool(sources and depth) and all(_is_one_for_each(v, mask, depth - 1) for v in sources)


def dense_again(like: Node, graph: Rewriter, sparse: Sequence[Value], gap: Value) -> Value | None:
    """The dense form of a sparse tensor that is a selection, with `gap` in the other cells."""
    indices, values, sizes = sparse
    shape = Made("Shape", ["x"])
    where = matched(Made("Where", ["mask"]), indices)
    found = matched(Either(shape, Made("Cast", [shape], {"DstT": dtypes.int64})), sizes)
    if not (where and found and _shaped_like(found["x"]) == _shaped_like(mask := where["mask"])):
        return None
    if not _is_one_for_each(values, mask):
        return None
    if values.node.op != "_Selected":
        # Cells may be mostly padding, unless each row has only one.
        is_narrow = matched(Made("ExpandDims", ["x", Either(-1, 1)]), _shaped_like(mask))
        return graph.emit(like, "_Spread", values, mask, gap) if is_narrow else None
    dense = graph.emit(like, "SelectV2", mask, values.node.inputs[0], gap)
    return graph.emit(like, "_NotScalar", dense)


@rule("SparseToDense")
def never_go_sparse(node: Node, graph: Rewriter) -> Outputs:
    """The positions from Where are in bounds and in order, so no check of them can fail."""
    indices, sizes, values, gap = node.inputs
    dense = dense_again(node, graph, (indices, values, sizes), gap) if is_scalar(gap) else None
    return [dense] if dense else None
