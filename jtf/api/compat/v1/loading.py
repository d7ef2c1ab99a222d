"""Bringing MetaGraph files and SavedModels into a graph."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jtf
from jtf import proto
from jtf.api.compat.v1.saver import Saver
from jtf.core.resources import FileAccess
from jtf.formats.models.messages import read_model
from jtf.formats.models.metagraph import main_op
from jtf.runtime.graphs import importing
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.graphs.session import Session
from jtf.runtime.loading.source import PathLike, Source
from jtf.runtime.loading.state import saved_variables
from jtf.runtime.state import lasting_graph


def _imported_saver(imported: importing.Import, meta_graph: Any) -> Saver | None:
    imported.restore_collections(meta_graph)
    if not meta_graph.saver_def.restore_op_name:
        found = get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES, imported.scope)
        return Saver({v.op.name.removeprefix(imported.scope): v for v in found}) if found else None
    saver_def = proto.SaverDef.FromString(meta_graph.saver_def.SerializeToString())
    for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
        setattr(saver_def, field, imported.find(getattr(saver_def, field)).name)
    return Saver(saver_def=saver_def)


def import_meta_graph(
    meta_graph_or_file: Any,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: Mapping[str, Any] | None = None,
    *,
    trusted: bool = False,
) -> Saver | None:
    if not lasting_graph():
        raise RuntimeError("Importing a meta graph is not supported when executing eagerly.")
    meta_graph = meta_graph_or_file
    if not isinstance(meta_graph, proto.MetaGraphDef):
        if not os.path.isfile(meta_graph):
            raise OSError(f"File does not exist. Received: {meta_graph}.")
        meta_graph = read_model(Path(meta_graph), None)[1]
    graph_def = meta_graph.graph_def
    if clear_devices:
        graph_def = proto.GraphDef.FromString(graph_def.SerializeToString())
        for node in graph_def.node:
            node.device = ""
    files = FileAccess() if trusted else None
    imported = importing.Import(graph_def, input_map, import_scope or "", files)
    return _imported_saver(imported, meta_graph)


def load(
    sess: Session, tags: Iterable[str], export_dir: PathLike, import_scope: str | None = None
) -> Any:
    """Returns the MetaGraphDef. As with `jtf.load`, the model may read only its own files."""
    source = Source(export_dir, tags)
    meta_graph = source.meta_graph
    with sess.graph.as_default():
        files = source.store.files
        imported = importing.Import(meta_graph.graph_def, None, import_scope or "", files)
        saver = _imported_saver(imported, meta_graph)
    if saver and (prefix := saved_variables(source)):
        saver.restore(sess, prefix)
    if (name := main_op(meta_graph)) is not None:
        sess.run(imported.find(name))
    return meta_graph


NAMES: dict[str, Any] = {
    "saved_model.load": load,
    "saved_model.load_v2": jtf.saved_model.load,
    "saved_model.loader.load": load,
    "train.import_meta_graph": import_meta_graph,
}
