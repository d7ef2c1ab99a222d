"""Works out a graph's inputs and outputs when the caller does not name them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from jtf.core import registry
from jtf.formats.graphs.importer import PLACEHOLDERS, Importer
from jtf.formats.graphs.order import NodeTable, source_of, split_tensor_name

_TRAINING_OP = re.compile(r"(Resource)?(Sparse)?Apply.*|.*Summary(V2)?|(Save|Restore).*")
_TRAINING_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_NEVER_A_RESULT = re.compile(
    r"Placeholder(V2)?|(Ref)?(Switch|Enter|NextIteration)|Assign.*|Var.*|IsVariableInitialized"
    r"|MakeIterator|IteratorToStringHandle|Queue(Enqueue|Close|Size).*"
)
_ONE_USEFUL_OUTPUT = re.compile(r"(Ref)?Merge|FusedBatchNorm.*")


def infer_inputs(importer: Importer, outputs: Sequence[str]) -> list[str]:
    """The placeholders that the outputs need, in the order of the file."""
    roots = [importer.node_def(name).name for name in outputs]
    needed = {node.name for node in importer.table.needed(roots, lambda edge: False)}
    nodes = importer.table.node_defs
    return [f"{node.name}:0" for node in nodes if node.op in PLACEHOLDERS and node.name in needed]


def infer_outputs(importer: Importer, inputs: Sequence[str] | None) -> list[str]:
    """The tensors that nothing consumes, leaving aside training, saving and summaries."""
    table = importer.table
    consumers = defaultdict(list)
    for node in table.node_defs:
        for edge in node.input:
            consumers[source_of(edge)].append(node.name)
    training = _reached([n.name for n in table.node_defs if _is_training(n)], consumers)
    ends = [
        node
        for node in table.node_defs
        if node.name not in training
        and training.issuperset(consumers[node.name])
        and _can_be_result(node, table)
        and not (consumers[node.name] and node.op in ("Shape", "Size", "Rank"))
        and _ports(importer, node)
    ]
    placeholders = [node.name for node in table.node_defs if node.op in PLACEHOLDERS]
    sources = placeholders if inputs is None else [split_tensor_name(name)[0] for name in inputs]
    fed = _reached(sources, consumers)
    ends = [node for node in ends if node.name in fed] or ends
    ends = [node for node in ends if node.op not in ("Exit", "Const")] or ends
    return [f"{node.name}:{port}" for node in ends for port in _ports(importer, node)]


def _is_training(node: Any) -> bool:
    return bool(_TRAINING_OP.fullmatch(node.op) or _TRAINING_SCOPE.search(node.name))


def _can_be_result(node: Any, table: NodeTable) -> bool:
    """A TF1 cond leaves its predicate and pivots behind, and a ref variable its snapshot."""
    if node.name.endswith("/pred_id"):
        return False
    if node.op == "Identity" and node.input:
        return not re.fullmatch(r"(Ref)?Switch|Variable(V2)?", table[source_of(node.input[0])].op)
    return not _NEVER_A_RESULT.fullmatch(node.op)


def _ports(importer: Importer, node: Any) -> range:
    if node.op == "Const" or _ONE_USEFUL_OUTPUT.fullmatch(node.op):
        return range(1)
    op, attrs = importer.op_and_attrs(node)
    if not registry.is_registered(op):
        return range(1)
    return range(len(registry.definition(op).output_dtypes(attrs)))


def _reached(starts: Iterable[str], consumers: dict[str, list[str]]) -> set[str]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        fresh = set(consumers[pending.pop()]) - seen
        seen |= fresh
        pending += fresh
    return seen
