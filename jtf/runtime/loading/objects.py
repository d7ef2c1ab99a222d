"""Rebuilds the tree of objects that a TensorFlow 2 SavedModel was saved from."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jtf.compile.settings import default_device_type
from jtf.compile.support import require_support
from jtf.core import dtypes as dt
from jtf.core.errors import OpError, UnimplementedError
from jtf.core.graph import Value
from jtf.core.resources import VariableCell
from jtf.formats.checkpoints.reader import open_checkpoint
from jtf.formats.graphs.calls import require_bounded
from jtf.formats.graphs.gradients import SavedGradients
from jtf.formats.models.metagraph import asset_path
from jtf.formats.tensors import decode_dtype, decode_shape
from jtf.formats.wire import damaged, reading
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.loading.functions import RestoredFunction, SavedTrace, decode_signature
from jtf.runtime.loading.model import Signatures
from jtf.runtime.loading.source import Source
from jtf.runtime.loading.state import saved_variables
from jtf.runtime.loading.stepwise import run_stepwise
from jtf.runtime.objects.restoration import Restoration
from jtf.runtime.objects.trackable import Trackable
from jtf.runtime.objects.tracking import SLOTS, Asset, Slot
from jtf.runtime.state import changed
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.tracing import Graph
from jtf.runtime.variables import Variable

LIST, TUPLE, DICT = (f"trackable_{kind}_wrapper" for kind in ("list", "tuple", "dict"))
SIGNATURE_MAP = "signature_map"
CREATE, INITIALIZE = "_create_resource", "_initialize"

_LIFECYCLE = (CREATE, INITIALIZE, "_destroy_resource")
_MOST_GAPS = 1 << 22
"""The items of a list that were not saved come back as None, and take no room in the file."""
_NOTEBOOK_HOOK = re.compile(r"_(repr|ipython)_\w+_")
"""A notebook calls an attribute like `_repr_mimebundle_` unasked, and renders what it returns."""


class LoadedObject(Trackable):
    """Has the variables, functions and other objects that the saved one had as attributes."""

    def __repr__(self) -> str:
        return (
            f"<loaded object with {', '.join(n for n in vars(self) if n[:1] != '_') or 'nothing'}>"
        )


class _CallableObject(LoadedObject):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__call__"](*args, **kwargs)


class _LoadedAsset(Asset):
    """Holds on to the model's location, so that an unpacked archive stays on the disk."""

    def __init__(self, path: Path, source: Source) -> None:
        super().__init__(path)
        self._location = source.location


class _Unusable:
    """Stands for a part that jtf cannot restore, so that the rest of the model still loads."""

    def __init__(self, error: OpError) -> None:
        self._error = error

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise self._error

    __tf_tensor__ = __call__


def load_objects(source: Source) -> Any:
    with changed(graph=None, tapes=(), name_scope=""), reading(source.location.file):
        return _Loader(source).root


class _Loader:
    def __init__(self, source: Source) -> None:
        self._source, self._graph = source, source.meta_graph.object_graph_def
        self._nodes = list(self._graph.nodes)
        self._objects: dict[int, Any] = {}
        self._gaps = 0
        library = source.importer.library
        library.gradients = SavedGradients(library.graph_def, self._graph, self._value)
        # Resources come first, since a function captures their handles as it is restored.
        resources = [n for n, node in enumerate(self._nodes) if node.HasField("resource")]
        resources = [number for number in resources if self._create_resource(number)]
        self.root = self._object(0)
        linked, pending = {0}, [0]
        while pending:
            fresh = set(self._link(pending.pop())) - linked
            linked |= fresh
            pending += fresh
        if prefix := saved_variables(source):
            Restoration(open_checkpoint(prefix, source.store.files), self.root, later=False)
        for number in resources:
            self._run(number, INITIALIZE)

    def _node(self, number: int) -> Any:
        if not 0 <= number < len(self._nodes):
            raise damaged(f"the SavedModel refers to an object {number} that it does not have")
        return self._nodes[number]

    def _children(self, number: int) -> dict[str, int]:
        return {each.local_name: each.node_id for each in self._node(number).children}

    def _object(self, number: int, name: str = "function") -> Any:
        """The object with this number. Its members are filled in by `_link`."""
        if number not in self._objects:
            try:
                with reading(f"object {number} of the SavedModel"):
                    self._objects[number] = self._make(number, name)
            except UnimplementedError as error:
                self._objects[number] = _Unusable(error)
        return self._objects[number]

    def _make(self, number: int, name: str) -> Any:
        kind = self._node(number).WhichOneof("kind")
        saved = getattr(self._node(number), kind or "user_object")
        match kind:
            case "variable":
                shape, dtype = decode_shape(saved.shape), decode_dtype(saved.dtype)
                cell = VariableCell(saved.name or "Variable", dtype, shape)
                return Variable.from_cell(cell, saved.trainable)
            case "constant":
                importer = self._source.importer
                constant = importer.function("constant", fetches=[saved.operation])
                return EagerTensor(run_stepwise(constant)[0], importer.dtype(saved.operation))
            case "asset":
                return self._asset(saved.asset_file_def_index)
            case "function":
                traces = [*map(self._trace, saved.concrete_functions)]
                return RestoredFunction(name, saved.function_spec, traces)
            case "bare_concrete_function":
                signature, keywords = decode_signature(saved.function_spec), saved.argument_keywords
                return self._trace(saved.concrete_function_name).concrete(name, signature, keywords)
        return self._holder(getattr(saved, "identifier", ""), self._children(number))

    def _holder(self, identifier: str, children: Mapping[str, int]) -> Any:
        if identifier == SIGNATURE_MAP:
            return Signatures(children, lambda name: self._object(children[name], name))
        if identifier in (LIST, TUPLE):
            return []
        if identifier == DICT:
            return {}
        return _CallableObject() if "__call__" in children else LoadedObject()

    def _asset(self, index: int) -> Asset:
        source = self._source
        if not 0 <= index < len(source.meta_graph.asset_file_def):
            raise damaged(f"the SavedModel refers to an asset {index} that it does not have")
        described = source.meta_graph.asset_file_def[index]
        return _LoadedAsset(
            asset_path(described, source.location.folder, source.store.files), source
        )

    def _trace(self, name: str) -> SavedTrace:
        function = self._source.importer.library.function(name, {})
        return SavedTrace(function, self._graph.concrete_functions[name], self._capture)

    def _link(self, number: int) -> Sequence[int]:
        """Gives an object its members, and returns their numbers."""
        holder = self._objects[number]
        if not isinstance(holder, list | dict | LoadedObject):
            return ()
        children = self._children(number)
        if self._node(number).HasField("resource"):
            children = {name: n for name, n in children.items() if name not in _LIFECYCLE}
        if isinstance(holder, LoadedObject):
            children = {k: n for k, n in children.items() if not _NOTEBOOK_HOOK.fullmatch(k)}
        found = {name: self._object(n, name) for name, n in children.items()}
        if isinstance(holder, list):
            items = {int(name): item for name, item in found.items() if name.isdecimal()}
            length = max(items, default=-1) + 1
            self._gaps += length - len(items)
            if self._gaps > _MOST_GAPS:
                raise damaged(f"the saved lists have more gaps than the limit of {_MOST_GAPS:,}")
            holder.extend(map(items.get, range(length)))
        else:
            (holder if isinstance(holder, dict) else vars(holder)).update(found)
        for slot in self._node(number).slot_variables if isinstance(holder, LoadedObject) else ():
            numbers = slot.original_variable_node_id, slot.slot_variable_node_id
            original, variable = map(self._object, numbers)
            vars(holder).setdefault(SLOTS, []).append(Slot(original, slot.slot_name, variable))
        return list(children.values())

    def _create_resource(self, number: int) -> bool:
        try:
            handle = EagerTensor(self._run(number, CREATE)[0], dt.resource)
        except UnimplementedError as error:
            self._objects[number] = _Unusable(error)
            return False
        self._object(number).resource_handle = handle
        return True

    def _run(self, number: int, method: str) -> list[Any]:
        """Runs the function that creates or initialises a resource."""
        child = self._children(number).get(method)
        names = self._node(child).function.concrete_functions if child else ()
        if not names:
            raise damaged(f"a resource of the SavedModel has no function {method}")
        trace = self._trace(names[0])
        require_bounded(trace.function.nodes)
        require_support(trace.function.nodes, default_device_type())
        return run_stepwise(trace.function, [tensor.array for tensor in trace.captures])

    def _capture(self, number: int) -> Any:
        found = self._object(number)
        if isinstance(found, Variable):
            return found.handle
        return getattr(found, "resource_handle", found)

    def _value(self, number: int) -> Value:
        graph = Graph("capture")
        with graph.as_default():
            return graph.capture(convert_to_tensor(self._capture(number))).value
