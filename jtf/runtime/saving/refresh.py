"""Saves a loaded SavedModel as it was, but with the values that its variables have now."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jtf.core.errors import UnimplementedError
from jtf.core.graph import Function, Node
from jtf.core.resources import STATE_LOCK, VariableCell
from jtf.formats.checkpoints.reader import open_checkpoint
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.writer import Saved, write_checkpoint
from jtf.formats.files import copy_file
from jtf.formats.graphs.calls import CALLS
from jtf.formats.models.folder import replacing_model
from jtf.formats.models.messages import SAVED_MODEL
from jtf.formats.models.metagraph import VARIABLES_PREFIX
from jtf.ops.lookup.tables import Table
from jtf.runtime.loading.source import Source
from jtf.runtime.loading.state import restore_function, saved_variables
from jtf.runtime.objects.values import saved_cell, saved_table


class _Stored(NamedTuple):
    """What a restore op would read."""

    key: str
    part: Part | None


def can_refresh(source: Source) -> bool:
    return source.kind == SAVED_MODEL and bool(source.meta_graph.saver_def.restore_op_name)


def refresh(source: Source, folder: Path) -> None:
    tensors: list[Saved] = []
    with STATE_LOCK:
        if function := restore_function(source, source.importer):
            _follow(function, [None], tensors)
    tensors = list({(each.name, each.part): each for each in tensors}.values())
    if prefix := saved_variables(source):
        old, fresh = open_checkpoint(prefix, source.store.files), {each.name for each in tensors}
        rest = [name for name in old.tensors if name not in fresh]
        tensors += [Saved(name, old.read(name), old.tensors[name].dtype) for name in rest]
    files = list(_kept_files(source))
    with replacing_model(folder) as draft:
        write_checkpoint(draft / VARIABLES_PREFIX, tensors)
        for path in files:
            target = draft / path.relative_to(source.location.folder)
            copy_file(source.store.files.readable(path), target)


def _kept_files(source: Source) -> Iterator[Path]:
    folder = source.location.folder
    for pattern in ("assets/**/*", "assets.extra/**/*", "keras_metadata.pb"):
        yield from filter(Path.is_file, folder.glob(pattern))
    yield source.location.file


def _follow(function: Function, args: Sequence[Any], tensors: list[Saved]) -> None:
    """Follows a restore function without running it, to learn which state has which key."""
    known: dict[Node, Sequence[Any]] = {v.node: [arg] for v, arg in zip(function.inputs, args)}
    for node in function.nodes:
        inputs = [known[source][port] if source in known else None for source, port in node.inputs]
        match node.op, inputs:
            case "Const", _:
                known[node] = [node.attrs["value"]]
            case "Identity", _:
                known[node] = inputs
            case "RestoreV2", [_, names, slices] if names is not None and slices is not None:
                parts = [Part.parse(text.decode()) if text else None for text in slices.flat]
                known[node] = [*map(_Stored, map(bytes.decode, names.flat), parts)]
            case op, _ if op in CALLS:
                _follow(node.attrs["f"], inputs, tensors)
            case "Assign" | "AssignVariableOp", [VariableCell() as cell, _Stored(key, part)]:
                tensors.append(saved_cell(key, cell, part))
            case _, [Table() as table, _Stored(keys), _Stored(values)]:
                tensors += saved_table([keys, values], table)
            case _, [VariableCell() | Table(), _, *_]:
                raise UnimplementedError.because(
                    f"jtf cannot tell which tensor of the checkpoint '{node.name}' restores",
                    "pass `signatures=model.signatures` to write the model afresh",
                )
            case _ if isinstance(node.own, VariableCell | Table):
                known[node] = [node.own]
