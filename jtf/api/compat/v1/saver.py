"""`train.Saver`, and the MetaGraph that it writes beside a checkpoint."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jtf
from jtf import proto
from jtf.api.compat.v1.graphs import placeholder_with_default
from jtf.api.io.graphs import write_graph, write_message
from jtf.core.emit import raw
from jtf.formats.checkpoints.state import is_checkpoint, write_state
from jtf.formats.checkpoints.writer import delete_checkpoint
from jtf.formats.graphs.order import source_of
from jtf.runtime.graphs import importing
from jtf.runtime.graphs.files import granting
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.graphs.session import Session
from jtf.runtime.loading.source import PathLike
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


def export_meta_graph(
    filename: PathLike | None = None, *, saver_def: Any = None, as_text: bool = False
) -> Any:
    meta_graph = importing.export_meta_graph(get_default_graph(), saver_def)
    if filename is not None:
        write_message(meta_graph, filename, as_text)
    return meta_graph


NAMES: dict[str, Any] = {
    "train.checkpoint_exists": lambda checkpoint_prefix: is_checkpoint(Path(checkpoint_prefix)),
    "train.Saver": Saver,
    "train.export_meta_graph": export_meta_graph,
    "train.write_graph": write_graph,
}
