"""Writes a TensorFlow 2 SavedModel: the objects, and beside them the graph that servers run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core.graph import Body, Function, Node, Value
from jtf.core.resources import VariableCell
from jtf.core.shapes import TensorShape
from jtf.formats.files import copy_file, replacing
from jtf.formats.graphs.exporter import Exporter, node_namer
from jtf.formats.models import metagraph
from jtf.formats.models.folder import replacing_model
from jtf.formats.models.locate import SAVED_MODEL_FILES
from jtf.formats.models.messages import SERVE
from jtf.ops.lookup.tables import Table
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.objects.tracking import Asset
from jtf.runtime.objects.values import TABLE_SUFFIXES, keyed_state, write_values
from jtf.runtime.saving import nodes
from jtf.runtime.saving.lifting import Capture
from jtf.runtime.saving.objects import ObjectWriter, table_initializer
from jtf.runtime.saving.signatures import serving_functions, tensor_info

PREDICT = "tensorflow/serving/predict"
_SCALAR = TensorShape([])


def export(root: Any, folder: Path, signatures: Any, custom_gradients: bool) -> None:
    functions = serving_functions(root, signatures)
    objects = ObjectWriter(root, functions, Exporter())
    graph = _ServingGraph(objects, functions)
    if custom_gradients:
        objects.add_gradients()
    saved = proto.SavedModel(saved_model_schema_version=1, meta_graphs=[graph.meta_graph])
    saved.meta_graphs[0].graph_def.CopyFrom(objects.exporter.graph_def)
    saved.meta_graphs[0].object_graph_def.CopyFrom(objects.message)
    with replacing_model(folder) as draft:
        write_values(objects.graph, draft / metagraph.VARIABLES_PREFIX)
        (draft / metagraph.ASSETS_FOLDER).mkdir(exist_ok=True)
        for source, name in graph.asset_names.items():
            copy_file(source, draft / metagraph.ASSETS_FOLDER / name)
        with replacing(draft / SAVED_MODEL_FILES[0]) as file:
            file.write(saved.SerializeToString(deterministic=True))


class _ServingGraph:
    """Adds the handles, signatures, init op and saver to the graph and to `meta_graph`."""

    def __init__(self, objects: ObjectWriter, signatures: Mapping[str, ConcreteFunction]) -> None:
        self._objects = objects
        self.meta_graph = proto.MetaGraphDef(meta_info_def={"tags": [SERVE]})
        self.asset_names: dict[Path, str] = {}
        self._namer = node_namer()
        self._initializers: list[Node] = []
        self._handles: dict[Capture, Value] = {
            asset: self._asset(asset) for asset in objects.assets
        }
        for capture, number in sorted(objects.numbers.items(), key=lambda pair: pair[1]):
            if isinstance(capture, VariableCell):
                self._handles[capture] = nodes.variable_handle(
                    capture, self._namer.claim(capture.name)
                )
            elif isinstance(capture, Table):
                handle = nodes.table_handle(capture, self._namer.claim(f"table_{number}"))
                self._initializers.append(nodes.call(table_initializer(capture), [handle]))
                self._handles[capture] = handle
        for name, function in signatures.items():
            self._add_signature(name, function)
        self._add_init_op()
        self._add_saver()

    def _name(self, node: Node) -> str:
        """Adds the node and all that it needs to the graph."""
        self._objects.exporter.add_graph(Function("graph", Body([], [], [node])))
        return self._objects.exporter.names[node]

    def _tensor_name(self, value: Value) -> str:
        return f"{self._name(value.node)}:{value.port}"

    def _asset(self, asset: Asset) -> Value:
        """A loader feeds the path to the init op, which keeps it in a variable."""
        path = Path(os.fsdecode(asset.asset_path.numpy()))
        taken = set(self.asset_names.values())
        choices = (f"{path.name}{index or ''}" for index in range(len(taken) + 1))
        name = self.asset_names.setdefault(path, next(n for n in choices if n not in taken))
        fed = nodes.value("Placeholder", "asset_path_initializer", dtype=dt.string, shape=_SCALAR)
        self.meta_graph.asset_file_def.add(
            filename=name, tensor_info={"name": self._tensor_name(fed)}
        )
        cell = VariableCell(self._namer.claim("asset_path"), dt.string, _SCALAR)
        handle = nodes.variable_handle(cell, cell.name)
        self._initializers.append(nodes.refill(cell, handle, [fed]))
        return nodes.contents(cell, handle)[0]

    def _add_signature(self, name: str, function: ConcreteFunction) -> None:
        signature = self.meta_graph.signature_def[name]
        signature.method_name, inputs = PREDICT, []
        for key, spec in sorted(function.structured_input_signature[1].items()):
            fed = nodes.value("Placeholder", f"{name}_{key}", dtype=spec.dtype, shape=spec.shape)
            signature.inputs[key].CopyFrom(tensor_info(spec, [self._tensor_name(fed)]))
            inputs.append(fed)
        inputs += map(self._handles.__getitem__, self._objects.lifter.captures(function.function))
        results = iter(nodes.call(self._objects.functions[function], inputs).outputs)
        for key, spec in sorted(function.output_specs.items()):
            names = [self._tensor_name(next(results)) for _ in spec.component_specs]
            signature.outputs[key].CopyFrom(tensor_info(spec, names))

    def _add_init_op(self) -> None:
        name = self._name(nodes.node("NoOp", "init", after=self._initializers))
        key = metagraph.INIT_SIGNATURE
        self.meta_graph.signature_def[key].outputs[key].name = name
        self.meta_graph.collection_def[metagraph.MAIN_OP].node_list.value.append(name)

    def _add_saver(self) -> None:
        keys, groups = [], []
        for _, key, state in keyed_state(self._objects.graph):
            keys += [
                key + suffix for suffix in (TABLE_SUFFIXES if isinstance(state, Table) else [""])
            ]
            groups.append((state, nodes.contents(state, self._handles[state])))
        prefix = nodes.value("Placeholder", "saver_filename", dtype=dt.string, shape=_SCALAR)
        tensors = [tensor for _, group in groups for tensor in group]
        saves, restores = [], []
        if tensors:
            where = (
                prefix,
                nodes.constant([*map(str.encode, keys)]),
                nodes.constant([b""] * len(keys)),
            )
            dtypes = tuple(tensor.dtype for tensor in tensors)
            saves.append(nodes.node("SaveV2", "save", *where, *tensors, dtypes=dtypes))
            read = iter(nodes.node("RestoreV2", "restore", *where, dtypes=dtypes).outputs)
            for state, group in groups:
                restores.append(
                    nodes.refill(state, self._handles[state], [next(read) for _ in group])
                )
        saver = self.meta_graph.saver_def
        saver.version, saver.filename_tensor_name = proto.SaverDef.V2, self._tensor_name(prefix)
        saved = nodes.value("Identity", "saved", prefix, after=saves, T=dt.string)
        saver.save_tensor_name = self._tensor_name(saved)
        saver.restore_op_name = self._name(nodes.node("NoOp", "restore_all", after=restores))
