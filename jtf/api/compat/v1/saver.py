"""`train.Saver`, MetaGraph files, and SavedModels in a session."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from google.protobuf import text_format

import jtf
from jtf import proto
from jtf.api.compat.v1.graphs import placeholder_with_default
from jtf.core.emit import raw
from jtf.core.resources import FileAccess
from jtf.formats.checkpoints.state import is_checkpoint, write_state
from jtf.formats.checkpoints.writer import delete_checkpoint
from jtf.formats.files import replacing
from jtf.formats.graphs.order import source_of
from jtf.formats.models.messages import read_model
from jtf.formats.models.metagraph import main_op
from jtf.runtime.graphs import importing
from jtf.runtime.graphs.files import granting
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.graphs.session import Session
from jtf.runtime.loading.source import PathLike, Source
from jtf.runtime.loading.state import saved_variables
from jtf.runtime.state import lasting_graph


class Saver:
    """Adds ops that save and restore variables by name, so that the graph can do so anywhere."""

    def __init__(
        self,
        var_list: Any = None,
        *,
        max_to_keep: int | None = 5,
        name: str | None = None,
        saver_def: Any = None,
        allow_empty: bool = False,
        save_relative_paths: bool = False,
    ) -> None:
        if not lasting_graph():
            raise RuntimeError("A Saver needs a graph. Eagerly, use tf.train.Checkpoint.")
        if var_list is None:
            var_list = get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES)
        if not (saver_def or var_list or allow_empty):
            raise ValueError("No variables to save")
        if saver_def is None:
            with jtf.name_scope(name or "save"):
                saver_def = _saving_ops(var_list)
            saver_def.max_to_keep = max_to_keep or 0
        self.saver_def, self._is_relative = saver_def, save_relative_paths
        self.last_checkpoints: list[str] = []

    def as_saver_def(self) -> Any:
        return self.saver_def

    def save(
        self,
        sess: Session,
        save_path: PathLike,
        global_step: Any = None,
        *,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
    ) -> str:
        prefix = os.fsdecode(save_path)
        if global_step is not None:
            prefix += (
                f"-{int(sess.run(global_step) if jtf.is_tensor(global_step) else global_step)}"
            )
        feeds = {self.saver_def.filename_tensor_name: prefix}
        with granting(prefix, write=True):
            sess.run_once(source_of(self.saver_def.save_tensor_name), feeds)
        if write_meta_graph:
            with sess.graph.as_default():
                self.export_meta_graph(f"{prefix}.{meta_graph_suffix}")
        if write_state:
            self._record(prefix, meta_graph_suffix)
        return prefix

    def _record(self, prefix: str, meta_graph_suffix: str) -> None:
        known = [*(each for each in self.last_checkpoints if each != prefix), prefix]
        self.last_checkpoints, folder = known[-self.saver_def.max_to_keep :], Path(prefix).parent
        paths = [
            path if os.path.isabs(path) and not self._is_relative else os.path.relpath(path, folder)
            for path in self.last_checkpoints
        ]
        listed = {"model_checkpoint_path": paths[-1], "all_model_checkpoint_paths": paths}
        write_state(folder, proto.CheckpointState(**listed))
        for expired in known[: -len(paths)]:
            delete_checkpoint(expired)
            Path(f"{expired}.{meta_graph_suffix}").unlink(missing_ok=True)

    def restore(self, sess: Session, save_path: PathLike | None) -> None:
        if save_path is None or not is_checkpoint(Path(os.fsdecode(save_path))):
            raise ValueError(f"The passed save_path is not a valid checkpoint: {save_path}")
        feeds = {self.saver_def.filename_tensor_name: os.fsdecode(save_path)}
        with granting(os.fsdecode(save_path), write=False):
            sess.run_once(source_of(self.saver_def.restore_op_name), feeds)

    def export_meta_graph(self, filename: PathLike | None = None, *, as_text: bool = False) -> Any:
        return export_meta_graph(filename, saver_def=self.saver_def, as_text=as_text)


def _saving_ops(var_list: Any) -> Any:
    if any(each.slice.full_name for each in jtf.nest.flatten(var_list)):
        raise NotImplementedError("jtf lacks a new Saver for partitioned variables.")
    by_name = var_list if isinstance(var_list, Mapping) else {v.op.name: v for v in var_list}
    names = sorted(by_name)
    variables, slices = [by_name[name] for name in names], [""] * len(names)
    prefix = placeholder_with_default("model", (), "Const")
    saves = [raw.SaveV2(prefix, names, slices, variables)] if names else []
    with jtf.control_dependencies(saves):
        saved = raw.Identity(prefix, name="control_dependency")
    values = raw.RestoreV2(prefix, names, slices, [v.dtype for v in variables]) if names else []
    assigned = [v.assign(value, read_value=False) for v, value in zip(variables, values)]
    return proto.SaverDef(
        filename_tensor_name=prefix.name,
        save_tensor_name=saved.name,
        restore_op_name=jtf.group(*assigned, name="restore_all").name,
        version="V2",
    )


def _write(message: Any, path: PathLike, as_text: bool) -> None:
    with replacing(Path(path)) as file:
        text = text_format.MessageToString(message) if as_text else ""
        file.write(text.encode() if as_text else message.SerializeToString())


def write_graph(graph_or_graph_def: Any, logdir: PathLike, name: str, as_text: bool = True) -> str:
    os.makedirs(logdir, exist_ok=True)
    graph, path = graph_or_graph_def, os.path.join(logdir, name)
    _write(graph.as_graph_def() if hasattr(graph, "as_graph_def") else graph, path, as_text)
    return path


def export_meta_graph(
    filename: PathLike | None = None, *, saver_def: Any = None, as_text: bool = False
) -> Any:
    meta_graph = importing.export_meta_graph(get_default_graph(), saver_def)
    if filename is not None:
        _write(meta_graph, filename, as_text)
    return meta_graph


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
    "io.write_graph": write_graph,
    "saved_model.load": load,
    "saved_model.load_v2": jtf.saved_model.load,
    "saved_model.loader.load": load,
    "saved_model.signature_constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY": "serving_default",
    "saved_model.tag_constants.SERVING": "serve",
    "saved_model.tag_constants.TRAINING": "train",
    "train.Saver": Saver,
    "train.export_meta_graph": export_meta_graph,
    "train.import_meta_graph": import_meta_graph,
    "train.write_graph": write_graph,
}
