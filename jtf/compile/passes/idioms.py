"""Rules that fuse the runs of small ops that TensorFlow's own Python functions expand to."""

from collections import defaultdict
from typing import Any

import numpy as np

from jtf.compile.passes.patterns import Either, Made, constant_of, matched
from jtf.compile.passes.rewriting import Outputs, Rewriter, rule
from jtf.compile.passes.selections import dense_again
from jtf.core import dtypes
from jtf.core.graph import Node, Value

_SEGMENTS = "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN"
_INDEX_TYPES = dtypes.int32, dtypes.int64
_NO_OTHER_AXES = {"ellipsis_mask": 0, "new_axis_mask": 0}


def _gathered(params: Any, indices: Any) -> Either:
    along_rows = Made("GatherV2", [params, indices, 0], {"batch_dims": 0})
    return Either(along_rows, Made("Gather", [params, indices]))


def _any_index_type(pattern: Any) -> Either:
    return Either(*(Made("Cast", [pattern], {"DstT": dtype}) for dtype in _INDEX_TYPES), pattern)


def _item(vector: Any, index: int) -> Made:
    masks = {"begin_mask": 0, "end_mask": 0, "shrink_axis_mask": 1, **_NO_OTHER_AXES}
    return Made("StridedSlice", [vector, [index], [index + 1], [1]], masks)


def _first_column(matrix: Any) -> Either:
    masks = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2, **_NO_OTHER_AXES}
    return _any_index_type(Made("StridedSlice", [matrix, [0, 0], [0, 1], [1, 1]], masks))


@rule("ResourceGather")
def read_then_gather(node: Node, graph: Rewriter) -> Outputs:
    """A read copies nothing. It stays here in program order, so the rest is free to move."""
    handle, ids = node.inputs
    if ids.node.op != "Unique" or node.attrs["batch_dims"]:
        return None
    table = graph.emit(node, "ReadVariableOp", handle, dtype=node.dtypes[0])
    return [graph.emit(node, "Gather", table, ids)]


@rule(f"{_SEGMENTS} Gather GatherV2")
def skip_unique(node: Node, graph: Rewriter) -> Outputs:
    """Looking up each distinct id, and then each id among those, is looking up each id."""
    found = matched(_gathered("table", Made("Unique", ["ids"])), node.inputs[0])
    if not found or not matched(Made("Unique", ["ids"], port=1), node.inputs[1], found):
        return None
    table, ids = found["table"], found["ids"]
    if ids.dtype not in _INDEX_TYPES:
        return None
    if node.op in _SEGMENTS.split():
        # These refuse ids that are not a vector, as Unique does.
        return [graph.emit(node, node.op, table, ids, node.inputs[2])]
    is_vector = ids.node.op == "SparseFillEmptyRows" and ids.port == 1
    if is_vector and matched(_gathered("rows", "places"), node.outputs[0]):
        return [graph.emit(node, "Gather", table, ids)]
    return None


def _retained(mask: Any, *parts: Any) -> list[Either]:
    return [_gathered(part, Made("Reshape", [Made("Where", [mask]), [-1]])) for part in parts]


def _zeroed(bags: Any, filled: Made) -> Made:
    """The bags, with zeros for the rows that were empty before they were `filled`."""
    repeats = Made("Pack", [1, _item(Made("Shape", ["bags"]), 1)])
    spread = Made("Tile", [Made("Reshape", [filled._replace(port=2), [-1, 1]]), repeats])
    return Made("Select", [spread, Made("ZerosLike", ["bags"]), bags])


def _lookup(reduction: str) -> Made:
    """The middle of `safe_embedding_lookup_sparse` without weights, after `skip_unique`."""
    filled = Made("SparseFillEmptyRows", [*_retained("not_negative", "indices", "ids"), "sizes", 0])
    inputs = ["table", filled._replace(port=1), _first_column(filled)]
    return _zeroed(Made(f"SparseSegment{reduction}", inputs), filled)


def _weighted_lookup(reduction: str) -> Made:
    valid = Made("LogicalAnd", ["not_negative", Made("Fill", [Made("Shape", ["weights"]), True])])
    indices, ids, weights = _retained(valid, "indices", "ids", "weights")
    if reduction != "Sum":
        indices, ids, weights = _retained(Made("Greater", [weights, 0]), indices, ids, weights)
    filled = Made("SparseFillEmptyRows", [indices, ids, "sizes", 0])
    vector = Made("SparseFillEmptyRows", [indices, weights, "sizes", 1], port=1)
    column = Made("Reshape", [vector, Made("ConcatV2", [Made("Shape", [vector]), [1], 0])])

    def summed(terms: Any) -> Made:
        return Made("SegmentSum", [terms, _first_column(filled)])

    totals = summed(Made("Mul", [_gathered("table", filled._replace(port=1)), column]))
    bags = {
        "Sum": totals,
        "Mean": Made("DivNoNan RealDiv Div", [totals, summed(column)]),
        "SqrtN": Made("DivNoNan", [totals, Made("Sqrt", [summed(Made("Pow", [column, 2]))])]),
    }
    return _zeroed(bags[reduction], filled)


_SAFE_LOOKUPS = [
    (reduction, pattern(reduction))
    for pattern in (_lookup, _weighted_lookup)
    for reduction in ("Sum", "Mean", "SqrtN")
]


def _tests_sign(mask: Value, ids: Value) -> bool:
    if found := matched(Made("_Selected", ["x", "mask"]), ids):
        moved = Made("_Selected", [Made("GreaterEqual", ["x", 0]), "mask"])
        return bool(matched(moved, mask, found))
    return bool(matched(Made("GreaterEqual", ["ids", 0]), mask, {"ids": ids}))


@rule("Select")
def fuse_safe_lookup(node: Node, graph: Rewriter) -> Outputs:
    """The idiom drops negative ids, gives empty rows id 0, combines, and zeroes those rows."""
    bags = node.inputs[2]
    for reduction, pattern in _SAFE_LOOKUPS:
        found = matched(pattern, node.outputs[0], {"bags": bags})
        if not found or not _tests_sign(found["not_negative"], found["ids"]):
            continue
        weights = [found["weights"]] if "weights" in found else []
        if weights and bags.dtype not in (dtypes.float32, dtypes.float64):
            continue
        column = [[found[name]] for name in ("table", "indices", "ids", "sizes")]
        attrs = {"reduction": reduction, "layout": "given"}
        return [graph.emit(bags.node, "_SparseBags", *column, weights, **attrs)]
    return None


def _unreshaped(indices: Value, sizes: Value, new_shape: Any) -> tuple[Value, Value] | None:
    """The indices and shape before a SparseReshape to `new_shape`, a pattern in "shape"."""
    if sizes != Value(indices.node, 1):
        return None
    found = matched(Made("SparseReshape", ["indices", "shape", new_shape]), indices)
    return (found["indices"], found["shape"]) if found else None


_BATCH = Made("Slice", [_any_index_type("shape"), [0], [1]])
_MATRIX = Made("Pack", [Made("Prod", [_BATCH, [0]]), _gathered("shape", 1)])
_FLATTENED = _any_index_type(Made("Pack", [_item(_any_index_type("shape"), 0), -1]))
_AS_IT_IS = Made("ConcatV2", [_BATCH, Made("Slice", [Made("Shape", ["bags"]), [1], [-1]]), 0])


@rule("Reshape")
def fuse_reshapes_of_lookup(node: Node, graph: Rewriter) -> Outputs:
    """For ids of rank 2 the result has its shape already. The kernel does the rest if it must."""
    bags = node.inputs[0].node
    if bags.op != "_SparseBags" or bags.attrs["layout"] != "given":
        return None
    table, indices, ids, sizes, *weights = bags.inputs
    before = _unreshaped(indices, sizes, _MATRIX)
    if not before:
        return None
    if not matched(_AS_IT_IS, node.inputs[1], {"shape": before[1], "bags": node.inputs[0]}):
        return None
    flattened = _unreshaped(*before, _FLATTENED)
    indices, sizes = flattened or before
    attrs = {"reduction": bags.attrs["reduction"], "layout": "flattened" if flattened else "matrix"}
    dropped = graph.constant(bags, np.array(-1, ids.dtype.numpy))
    if not weights and (dense := dense_again(bags, graph, (indices, ids, sizes), dropped)):
        return [graph.emit(bags, "_DenseBags", table, dense, **attrs)]
    return [graph.emit(bags, "_SparseBags", [table], [indices], [ids], [sizes], weights, **attrs)]


@rule("AddN")
def add_columns_together(node: Node, graph: Rewriter) -> Outputs:
    """A linear model's sums are one sum. As in any AddN, the order of rounding is not fixed."""
    siblings: defaultdict[Any, list[Value]] = defaultdict(list)
    for term in node.inputs:
        bags = term.node
        is_single = bags.op == "_SparseBags" and (bags.attrs["N"], bags.attrs["M"]) == (1, 0)
        is_sum = is_single and bags.attrs["reduction"] == "Sum"
        siblings[(bags.attrs["layout"], bags.attrs["Tidx"]) if is_sum else None].append(term)
    terms = siblings.pop(None, [])
    if all(len(group) == 1 for group in siblings.values()):
        return None
    for (layout, _), group in siblings.items():
        columns = map(list, zip(*(term.node.inputs for term in group)))
        terms.append(graph.emit(node, "_SparseBags", *columns, [], reduction="Sum", layout=layout))
    return terms if len(terms) == 1 else [graph.emit(node, "AddN", terms)]


_DENSE_IDS = Made("SparseToDense", ["indices", "sizes", "ids", -1], {"validate_indices": True})
_ONE_HOT = Made("OneHot", [_DENSE_IDS, "depth", 1, 0], {"axis": -1})


@rule("Sum")
def fuse_indicator(node: Node, graph: Rewriter) -> Outputs:
    """The sum of one-hot rows counts the ids, and the padding of -1 adds nothing."""
    found = matched(
        Made("Sum", [_ONE_HOT, Either(-2, [-2])], {"keep_dims": False}), node.outputs[0]
    )
    if not found or node.dtypes[0] is not dtypes.float32:
        return None
    indices, ids, sizes, depth = (found[name] for name in ("indices", "ids", "sizes", "depth"))
    classes = constant_of(depth)
    if classes is None or classes.ndim or classes < 0:
        return None
    if indices.dtype is not dtypes.int64 or ids.dtype not in _INDEX_TYPES:
        return None
    attrs = {"depth": int(classes), "dtype": node.dtypes[0]}
    return [graph.emit(node, "_Indicator", indices, ids, sizes, **attrs)]


@rule("Bincount DenseBincount")
def drop_idle_clamp(node: Node, graph: Rewriter) -> Outputs:
    """With equal least and greatest lengths, as for row splits, `bincount` has that length.

    For a vector of ids, the value that is clamped is a scalar, and computing it cannot fail.
    """
    ids, size, weights = node.inputs
    count = Either(Made("Prod", [Made("Shape", ["ids"]), [0]]), Made("Size", ["ids"]))
    has_any = Made("Cast", [Made("Greater", [count, 0])])
    needed = Made("Mul", [has_any, Made("Add AddV2", [Made("Max", ["ids", [0]]), 1])])
    clamped = Made("Minimum", ["length", Made("Maximum", ["length", needed])])
    found = matched(clamped, size, {"ids": ids})
    words = _first_column(Made("StringSplit StringSplitV2", ["text", "separator"]))
    if not found or not matched(words, ids):
        return None
    return graph.add(node.replace(inputs=(ids, found["length"], weights)))
