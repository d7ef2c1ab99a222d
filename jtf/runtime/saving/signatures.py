"""The signatures of a model that is being saved: functions from named tensors to named tensors."""

import inspect
from collections.abc import Mapping
from typing import Any

from jtf import proto
from jtf.formats.tensors import encode_shape
from jtf.runtime import nest
from jtf.runtime.composite import TypeSpec
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.loading.graph_signatures import DEFAULT_SIGNATURE
from jtf.runtime.loading.signature import Signature
from jtf.runtime.loading.structures import encode_type_spec
from jtf.runtime.objects.tracking import FUNCTIONS, ObjectGraph
from jtf.runtime.sparse_tensor import SparseTensorSpec
from jtf.runtime.specs import TensorSpec
from jtf.runtime.structures import assemble

_BY_KEYWORD = inspect.signature(lambda **inputs: None)


def traces_of(function: Any) -> list[ConcreteFunction]:
    if not isinstance(function, PolymorphicFunction):
        return [function]
    if function.input_signature is not None:
        function.get_concrete_function()
    return function.concrete_functions()


def serving_functions(root: Any, signatures: Any) -> dict[str, ConcreteFunction]:
    if signatures is None:
        signatures = getattr(root, "signatures", None) or _obvious_signature(root)
    if not isinstance(signatures, Mapping):
        signatures = {DEFAULT_SIGNATURE: signatures}
    return {name: _serving_function(name, function) for name, function in signatures.items()}


def _obvious_signature(root: Any) -> dict[str, Any]:
    """The root's function with fixed argument types, if it has just one."""
    graph = ObjectGraph(root, with_functions=True)
    functions = [graph.objects[number] for number in graph.edges[0].values()]
    found = [
        function
        for function in ([root] if isinstance(root, FUNCTIONS) else functions)
        if isinstance(function, FUNCTIONS) and getattr(function, "input_signature", ()) is not None
    ]
    is_usable = len(found) == 1 and _named_outputs(traces_of(found[0])[0].output_specs) is not None
    return {DEFAULT_SIGNATURE: found[0]} if is_usable else {}


def _named_outputs(results: Any) -> dict[str, Any] | None:
    """None if the results are nested too deeply for a signature."""
    if not isinstance(results, Mapping):
        if hasattr(results, "_asdict"):
            results = results._asdict()
        else:
            listed = results if isinstance(results, list | tuple) else [results]
            results = {f"output_{index}": each for index, each in enumerate(listed)}
    is_flat = not any(each is None or nest.is_nested(each) for each in results.values())
    return dict(results) if is_flat else None


def _serving_function(name: str, function: Any) -> ConcreteFunction:
    if isinstance(function, Signature):
        specs = {_plain(key): spec for key, spec in function.inputs.items()}

        def call(values: list[Any]) -> Any:
            return function(**dict(zip(function.inputs, values)))

    else:
        if not isinstance(function, FUNCTIONS) or getattr(function, "input_signature", ()) is None:
            raise ValueError(
                f"Signature '{name}' must be a tf.function with an input_signature, or a concrete "
                f"function, but is {function!r}."
            )
        concrete = (
            function if isinstance(function, ConcreteFunction) else function.get_concrete_function()
        )
        leaves = nest.flatten(concrete.structured_input_signature)
        given = [leaf for leaf in leaves if isinstance(leaf, TypeSpec)]
        specs = {_plain(tensor.name): TensorSpec.from_tensor(tensor) for tensor in concrete.inputs}

        def call(values: list[Any]) -> Any:
            return concrete.call(assemble(given, values))

    def serve(**inputs: Any) -> dict[str, Any]:
        if (outputs := _named_outputs(call([inputs[key] for key in specs]))) is None:
            raise ValueError(
                f"Signature '{name}' must return a tensor, or a flat list or dict of tensors."
            )
        return outputs

    named = {key: TensorSpec(spec.shape, spec.dtype, key) for key, spec in specs.items()}
    return ConcreteFunction(f"signature_wrapper_{name}", serve, _BY_KEYWORD, ((), named))


def _plain(tensor_name: str) -> str:
    return tensor_name.removesuffix(":0").replace(":", "_")


def tensor_info(spec: Any, names: list[str]) -> Any:
    """Describes a signature's input or output, given the names of its components in the graph."""
    info = proto.TensorInfo(
        dtype=spec.dtype.as_datatype_enum, tensor_shape=encode_shape(spec.shape)
    )
    if isinstance(spec, TensorSpec):
        (info.name,) = names
    elif isinstance(spec, SparseTensorSpec):
        parts = info.coo_sparse
        parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name = names
    else:
        info.composite_tensor.type_spec.CopyFrom(encode_type_spec(spec))
        for component, name in zip(spec.component_specs, names):
            info.composite_tensor.components.append(tensor_info(component, [name]))
    return info
