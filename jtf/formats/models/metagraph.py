"""What a MetaGraphDef says beside its graph: assets, initialisers and variables."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from jtf import proto
from jtf.core.resources import FileAccess
from jtf.formats.graphs.order import NodeTable, source_of
from jtf.formats.tensors import encode_tensor
from jtf.formats.wire import parse_binary

INIT_SIGNATURE = "__saved_model_init_op"
TRAIN_SIGNATURE = "__saved_model_train_op"
MAIN_OP = "saved_model_main_op"
ASSETS_FOLDER = "assets"
VARIABLES_PREFIX = "variables/variables"
VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})


def _collection(meta_graph: Any, key: str) -> Any:
    # Indexing a protobuf map would add the key.
    return meta_graph.collection_def.get(key) or proto.CollectionDef()


def variable_defs(meta_graph: Any, key: str) -> list[Any]:
    """The VariableDefs of a collection such as `trainable_variables`."""
    collection = _collection(meta_graph, key)
    named = [proto.VariableDef(variable_name=name) for name in collection.node_list.value]
    stored = collection.bytes_list.value
    return named + [parse_binary(proto.VariableDef, each, f"collection '{key}'") for each in stored]


def asset_defs(meta_graph: Any) -> list[Any]:
    packed = _collection(meta_graph, "saved_model_assets").any_list.value
    older = [parse_binary(proto.AssetFileDef, each.value, "an asset") for each in packed]
    return list(meta_graph.asset_file_def) or older


def asset_path(asset_def: Any, folder: Path, files: FileAccess) -> Path:
    path = folder / ASSETS_FOLDER / asset_def.filename
    files.readable(path)
    return path


def bind_assets(meta_graph: Any, table: NodeTable, folder: Path, files: FileAccess) -> None:
    """Turns each tensor that names an asset into a constant with the asset's path here."""
    for asset in asset_defs(meta_graph):
        if (name := source_of(asset.tensor_info.name)) in table:
            path = np.array(os.fsencode(asset_path(asset, folder, files)), object)
            attrs = {"dtype": {"type": proto.DT_STRING}, "value": {"tensor": encode_tensor(path)}}
            table[name].CopyFrom(proto.NodeDef(name=name, op="Const", attr=attrs))


def main_op(meta_graph: Any) -> str | None:
    """The node that a SavedModel asks to have run once its variables are restored."""
    if INIT_SIGNATURE in meta_graph.signature_def:
        return source_of(meta_graph.signature_def[INIT_SIGNATURE].outputs[INIT_SIGNATURE].name)
    for key in (MAIN_OP, "legacy_init_op"):
        for name in _collection(meta_graph, key).node_list.value:
            return source_of(name)
    return None


def local_initializers(meta_graph: Any) -> list[str]:
    """The nodes that set up what a checkpoint does not hold: tables and local variables."""
    tables = _collection(meta_graph, "table_initializer").node_list.value
    variables = [each.initializer_name for each in variable_defs(meta_graph, "local_variables")]
    return [source_of(name) for name in (*tables, *variables, "init_all_tables")]
