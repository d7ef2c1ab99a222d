"""The tensors that a tree of objects keeps in a checkpoint, and the keys that they have there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jtf import proto
from jtf.core.errors import FailedPreconditionError
from jtf.core.resources import STATE_LOCK, VariableCell
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.writer import Saved, write_checkpoint
from jtf.ops.lookup.tables import StaticTable, Table
from jtf.runtime.objects.tracking import ObjectGraph, table_of
from jtf.runtime.variables import Variable

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VARIABLE_VALUE, TABLE = "VARIABLE_VALUE", "table"
TABLE_SUFFIXES = ("-keys", "-values")


def state_of(value: Any) -> VariableCell | Table | None:
    """The resource of an object, if its contents belong in a checkpoint."""
    if isinstance(value, Variable):
        return value.cell
    if hasattr(type(value), "checkpoint_cell"):
        return value.checkpoint_cell
    table = table_of(value)
    return (
        None if isinstance(table, StaticTable) or not getattr(value, "_checkpoint", True) else table
    )


def keyed_state(graph: ObjectGraph) -> Iterator[tuple[int, str, VariableCell | Table]]:
    """The number, key and resource of each object that has values."""
    for number, (value, path) in enumerate(zip(graph.objects, graph.paths)):
        if (state := state_of(value)) is not None:
            name = TABLE if isinstance(state, Table) else VARIABLE_VALUE
            yield number, f"{path}/.ATTRIBUTES/{name}", state


def saved_cell(key: str, cell: VariableCell, part: Part | None = None) -> Saved:
    if (value := cell.value) is None:
        raise FailedPreconditionError.because(
            f"variable '{cell.name}' has no value to save", "initialise or restore it first"
        )
    return Saved(key, value, cell.dtype, part)


def saved_table(keys: list[str], table: Table) -> list[Saved]:
    with table.lock:
        return [*map(Saved, keys, table.export(), (table.key_dtype, table.value_dtype))]


def write_values(graph: ObjectGraph, prefix: str | Path) -> None:
    nodes = [graph.message(number) for number in range(len(graph.objects))]
    tensors = []
    # An iterator waits for its threads, which may need the lock.
    early = {
        key: saved_cell(key, state)
        for number, key, state in keyed_state(graph)
        if isinstance(state, VariableCell) and not isinstance(graph.objects[number], Variable)
    }
    with STATE_LOCK:
        for number, key, state in keyed_state(graph):
            attribute = nodes[number].attributes.add(
                name=key.rpartition("/")[2], checkpoint_key=key
            )
            if isinstance(state, Table):
                tensors += saved_table([key + suffix for suffix in TABLE_SUFFIXES], state)
            else:
                attribute.full_name = state.name
                tensors.append(early.get(key) or saved_cell(key, state))
    described = proto.TrackableObjectGraph(nodes=nodes).SerializeToString()
    write_checkpoint(prefix, [*tensors, Saved(OBJECT_GRAPH_KEY, np.array(described, object))])
