"""Gives a loaded graph's variables and tables their values."""

import os
from pathlib import Path

import numpy as np

from jtf.compile.settings import default_device_type
from jtf.compile.support import require_support, unsupported_nodes
from jtf.core.errors import NotFoundError
from jtf.core.graph import Function
from jtf.core.resources import STATE_LOCK, ResourceStore
from jtf.formats.checkpoints.layout import index_path
from jtf.formats.checkpoints.reader import Checkpoint, open_checkpoint
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.state import checkpoint_prefix, find_checkpoint, is_checkpoint
from jtf.formats.graphs.importer import Importer
from jtf.formats.graphs.order import source_of
from jtf.formats.models import metagraph
from jtf.formats.models.messages import META_GRAPH, SAVED_MODEL
from jtf.runtime.loading.source import Source
from jtf.runtime.loading.stepwise import run_stepwise
from jtf.runtime.loading.variables import variable_cells


def saved_variables(source: Source) -> Path | None:
    """The prefix of a SavedModel's checkpoint, or None if it has no state to restore."""
    prefix = source.location.folder / metagraph.VARIABLES_PREFIX
    source.store.files.readable(index_path(prefix))
    if is_checkpoint(prefix):
        return prefix
    ops = {node.op for node in source.importer.table.node_defs}
    has_state = any(op in metagraph.VARIABLE_OPS or op.startswith("Mutable") for op in ops)
    if has_state and source.meta_graph.saver_def.restore_op_name:
        raise NotFoundError.because(
            f"the SavedModel has variables, but {index_path(prefix)} is missing",
            "copy the whole SavedModel, with the `variables` folder beside saved_model.pb",
        )
    return None


def restore(source: Source, checkpoint: Path | None) -> None:
    """Restores from the given checkpoint, or else from the model's own if it has one."""
    prefix, folder = None, source.location.folder
    if checkpoint is not None:
        prefix = find_checkpoint(checkpoint.expanduser().absolute())
        folder = prefix.parent
    elif source.kind == SAVED_MODEL:
        prefix = saved_variables(source)
    elif source.kind == META_GRAPH and source.location.file.suffix == ".meta":
        beside = checkpoint_prefix(source.location.file)
        prefix = beside if is_checkpoint(beside) else None
    if prefix is None:
        return
    # The same resources, through nodes that may read the checkpoint's folder.
    store = ResourceStore(source.access_to(folder))
    store.resources = source.store.resources
    if function := restore_function(source, Importer(source.meta_graph.graph_def, store)):
        run_stepwise(function, [np.array(os.fsencode(prefix), object)])
    else:
        _restore_by_name(source, open_checkpoint(prefix, store.files))


def restore_function(source: Source, importer: Importer) -> Function | None:
    """The graph's own way to restore itself, given a checkpoint's prefix."""
    saver = source.meta_graph.saver_def
    if source_of(saver.restore_op_name) not in importer.table:
        return None
    return importer.function(
        "restore", [saver.filename_tensor_name], targets=[saver.restore_op_name]
    )


def _restore_by_name(source: Source, checkpoint: Checkpoint) -> None:
    """For a graph without a saver, as a TF1 Hub module or a bare GraphDef is."""
    slices = {
        source_of(each.variable_name): each.save_slice_info_def
        for each in metagraph.variable_defs(source.meta_graph, "variables")
        if each.HasField("save_slice_info_def")
    }
    for name, cell in variable_cells(source):
        shape = cell.declared_shape
        part = Part.whole(shape.as_list()) if shape.is_fully_defined() else None
        if info := slices.get(name):
            name, extents = source_of(info.full_name), zip(info.var_offset, info.var_shape)
            part = Part(tuple(info.full_shape), tuple(extents)).checked()
        if name in checkpoint.tensors:
            cell.assign(checkpoint.read_as(name, cell.dtype, part))


class Initializers:
    """The nodes that set up tables and other state once the variables are restored.

    Those that a SavedModel asks for run as it loads, if jtf has their ops. Each of the others
    waits for a function that uses its state, so that it fails only a caller who needs it.
    """

    def __init__(self, source: Source) -> None:
        self._importer = source.importer
        self._main = metagraph.main_op(source.meta_graph) if source.kind == SAVED_MODEL else None
        roots = [self._main] if self._main else metagraph.local_initializers(source.meta_graph)
        self._waiting = self._ungrouped([name for name in roots if name in self._importer.table])

    def _ungrouped(self, names: list[str]) -> list[str]:
        """The nodes behind any NoOps that group them."""
        table, seen, pending = self._importer.table, set(names), list(names)
        while pending:
            if (node := table[pending.pop()]).op == "NoOp":
                fresh = set(map(source_of, node.input)) - seen
                seen |= fresh
                pending += fresh
        return sorted((n for n in seen if table[n].op != "NoOp"), key=table.positions.__getitem__)

    def _function(self, names: list[str]) -> Function:
        return self._importer.function("initialize", targets=names)

    def run_main(self) -> None:
        if not self._main:
            return
        names = self._waiting
        if unsupported_nodes(self._function(names)):
            names = [name for name in names if not unsupported_nodes(self._function([name]))]
        self._run(names)

    def _needed_by(self, function: Function) -> list[str]:
        """The waiting initialisers that share state with the function."""
        if not self._waiting:
            return []
        used = {node.name for node in function.nodes if node.own or not node.dtypes}
        needed = self._importer.table.needed
        return [
            name
            for name in self._waiting
            if any(node.name in used for node in needed([name], lambda edge: False))
        ]

    def function_for(self, function: Function) -> Function:
        """What has still to run before the function can."""
        return self._function(self._needed_by(function))

    def run_for(self, function: Function) -> None:
        with STATE_LOCK:
            if names := self._needed_by(function):
                if unsupported_nodes(waiting := self._function(names)):
                    require_support([*waiting.nodes, *function.nodes], default_device_type())
                self._run(names)

    def _run(self, names: list[str]) -> None:
        run_stepwise(self._function(names))
        done = set(names)
        self._waiting = [name for name in self._waiting if name not in done]
