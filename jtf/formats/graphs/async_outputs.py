"""Ties each `_XlaAsyncOutRecv` to its Send when a graph is loaded to be run.

The pair becomes an ordinary edge, marked so that the executor delivers it early. So a value
belongs to one run, and a failure or a dead branch reaches the receiver as it would on any edge.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from jtf.formats.graphs.order import malformed, source_of

INIT, SEND, RECV, DONE = (f"_XlaAsyncOut{step}" for step in ("Init", "Send", "Recv", "Done"))
EARLY = "_early_output"
"""The attribute of an Identity that stands for a Recv."""

_OPS = frozenset({INIT, SEND, RECV, DONE})
_Key = tuple[bytes, ...]


def with_async_outputs_tied(graph_def: Any) -> Any:
    if not any(node_def.op in _OPS for node_def in graph_def.node):
        return graph_def
    result = copy.deepcopy(graph_def)
    sent = defaultdict(list)
    for key, edge in _sent_tensors(result):
        sent[key].append(edge)
    for node_def in result.node:
        if node_def.op == RECV:
            _tie(node_def, sent[_key(node_def)])
        elif node_def.op in _OPS:
            _make_no_op(node_def)
    return result


def _key(node_def: Any) -> _Key:
    return tuple(node_def.attr[name].s for name in ("device_name", "tensor_name"))


def _sent_edge(send: Any) -> str:
    if not send.input or send.input[0].startswith("^"):
        raise malformed(f"node '{send.name}' has no tensor to send")
    return send.input[0]


def _sent_tensors(graph_def: Any) -> Iterator[tuple[_Key, str]]:
    """What an encapsulated cluster sends becomes a further result of its function."""
    ports = {each.signature.name: _return_sent(each) for each in graph_def.library.function}
    for node_def in graph_def.node:
        if node_def.op == SEND:
            yield _key(node_def), _sent_edge(node_def)
        for key, port in ports.get(node_def.op, ()):
            yield key, f"{node_def.name}:{port}"


def _return_sent(function: Any) -> list[tuple[_Key, int]]:
    ports, results = [], function.signature.output_arg
    for send in function.node_def:
        if send.op == SEND:
            ports.append((_key(send), len(results)))
            result = results.add(name=f"async_output_{len(results)}", type=send.attr["T"].type)
            function.ret[result.name] = _sent_edge(send)
            _make_no_op(send)
    return ports


def _tie(recv: Any, edges: list[str]) -> None:
    if len(edges) != 1:
        raise malformed(f"node '{recv.name}' needs one {SEND} for its tensor, not {len(edges)}")
    recv.op = "Identity"
    recv.input.insert(0, edges[0])
    del recv.attr["device_name"], recv.attr["tensor_name"]
    recv.attr[EARLY].b = True


def _make_no_op(node_def: Any) -> None:
    node_def.op = "NoOp"
    node_def.input[:] = [f"^{source_of(edge)}" for edge in node_def.input]
    node_def.ClearField("attr")
