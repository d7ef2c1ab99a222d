"""Reads a file that holds a SavedModel, a MetaGraphDef or a GraphDef, in binary or as text."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from jtf import proto
from jtf.core.errors import DataLossError, NotFoundError
from jtf.formats.files import read_model_file
from jtf.formats.wire import damaged, parse_binary, parse_text, text_encoding

GRAPH, META_GRAPH, SAVED_MODEL = "GraphDef", "MetaGraphDef", "SavedModel"
SERVE = "serve"

_FIRST_FIELD = re.compile(r"(?:\s|#[^\n]*\n)*+([a-z_]+)\s*[:{<]")
_SNIFFED_BYTES = 1 << 16


class Stored(NamedTuple):
    kind: str
    meta_graph: Any
    """For a bare GraphDef, an object with only `graph_def` filled."""
    tag_sets: list[list[str]]


class _BareGraph:
    """Stands for a MetaGraphDef. Putting the graph inside a real one would copy its weights."""

    def __init__(self, graph_def: Any) -> None:
        self.graph_def = graph_def

    def __getattr__(self, field: str) -> Any:
        return getattr(proto.MetaGraphDef(), field)


def read_model(path: Path, tags: str | Iterable[str] | None = None) -> Stored:
    kind, message = _parse(path, read_model_file(path))
    if kind == SAVED_MODEL:
        tag_sets = [sorted(each.meta_info_def.tags) for each in message.meta_graphs]
        return Stored(kind, message.meta_graphs[_choose(tag_sets, tags)], tag_sets)
    return Stored(kind, message if kind == META_GRAPH else _BareGraph(message), [])


def _parse(path: Path, data: bytes) -> tuple[str, Any]:
    """Goes by the contents, since models are published under every kind of name."""
    head = data[:_SNIFFED_BYTES].decode(text_encoding(data), errors="replace")
    first_field = match[1] if (match := _FIRST_FIELD.match(head)) else ""
    kinds = [GRAPH, META_GRAPH, SAVED_MODEL]
    for kind in kinds:
        if first_field in getattr(proto, kind).DESCRIPTOR.fields_by_name:
            return kind, parse_text(getattr(proto, kind), data, str(path))
    likeliest = {".meta": META_GRAPH}.get(path.suffix, GRAPH)
    if path.stem == "saved_model":
        likeliest = SAVED_MODEL
    for kind in sorted(kinds, key=lambda kind: kind != likeliest):
        try:
            message = parse_binary(getattr(proto, kind), data, str(path))
        except DataLossError:
            continue
        if _has_nodes(kind, message):
            return kind, message
    raise damaged(f"{path} is damaged or cut short, or is not a TensorFlow model")


def _has_nodes(kind: str, message: Any) -> bool:
    if kind == SAVED_MODEL:
        return any(_has_nodes(META_GRAPH, each) for each in message.meta_graphs)
    if kind == META_GRAPH:
        return _has_nodes(GRAPH, message.graph_def)
    return any(node.name and node.op.isidentifier() for node in message.node[:1])


def _choose(tag_sets: list[list[str]], tags: str | Iterable[str] | None) -> int:
    if tags is None and len(tag_sets) == 1:
        return 0
    wanted = [SERVE] if tags is None else [tags] if isinstance(tags, str) else sorted(set(tags))
    for index, each in enumerate(tag_sets):
        if set(each) == set(wanted):
            return index
    raise NotFoundError.because(
        f"the SavedModel has no MetaGraph with the tags {wanted}",
        f"pass one of these as `tags`: {', '.join(map(str, tag_sets))}",
    )
