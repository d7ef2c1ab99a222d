"""Signatures over the tensors of a graph: those that the file lists, or any that a caller names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.core.graph import Function
from jtf.formats.graphs.endpoints import infer_inputs, infer_outputs
from jtf.formats.graphs.importer import Importer
from jtf.formats.graphs.order import split_tensor_name
from jtf.formats.models.metagraph import INIT_SIGNATURE, TRAIN_SIGNATURE
from jtf.formats.tensors import decode_dtype, decode_shape, decode_tensor
from jtf.runtime.loading.signature import Signature
from jtf.runtime.loading.structures import decode_type_spec
from jtf.runtime.sparse_tensor import SparseTensorSpec
from jtf.runtime.specs import TensorSpec

DEFAULT_SIGNATURE = "serving_default"

Tensors = str | Sequence[str] | Mapping[str, str]
"""Names of tensors, or a mapping to them from the names by which the caller will know them."""

Prepare = Callable[[Function], None]


def signature_names(meta_graph: Any) -> list[str]:
    return sorted(set(meta_graph.signature_def) - {INIT_SIGNATURE, TRAIN_SIGNATURE})


def listed_signature(name: str, message: Any, importer: Importer, prepare: Prepare) -> Signature:
    """The signature that a SignatureDef describes. Its function is built when first needed."""
    inputs = {key: message.inputs[key] for key in sorted(message.inputs)}
    outputs = {key: message.outputs[key] for key in sorted(message.outputs)}
    targets = [outputs.pop(key).name for key, info in [*outputs.items()] if _is_op(info, importer)]
    feeds = [tensor for info in inputs.values() for tensor in _tensor_names(info)]
    fetches = [tensor for info in outputs.values() for tensor in _tensor_names(info)]
    allowance = importer.library.allowance
    return Signature(
        name,
        {key: _input_spec(key, info, importer) for key, info in inputs.items()},
        {key: _spec(key, info, importer) for key, info in outputs.items()},
        lambda: importer.function(name, feeds, fetches, targets),
        prepare,
        defaults={key: decode_tensor(value, allowance) for key, value in message.defaults.items()},
    )


def _tensor_names(info: Any) -> list[str]:
    if info.HasField("coo_sparse"):
        parts = info.coo_sparse
        return [parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name]
    if info.HasField("composite_tensor"):
        return [name for part in info.composite_tensor.components for name in _tensor_names(part)]
    return [info.name]


def _spec(key: str, info: Any, importer: Importer) -> Any:
    if info.HasField("composite_tensor"):
        return decode_type_spec(info.composite_tensor.type_spec)
    shape = decode_shape(info.tensor_shape) if info.HasField("tensor_shape") else None
    if info.HasField("coo_sparse"):
        return SparseTensorSpec(shape, decode_dtype(info.dtype))
    return TensorSpec(shape, _dtype(info, importer), key)


def _dtype(info: Any, importer: Importer) -> dt.DType:
    """The graph has the last word, since old files were written with wrong or missing dtypes."""
    op, _ = importer.op_and_attrs(importer.node_def(info.name))
    is_unknown = info.dtype and not registry.is_registered(op)
    return decode_dtype(info.dtype) if is_unknown else importer.dtype(info.name)


def _input_spec(key: str, info: Any, importer: Importer) -> Any:
    if not info.name:
        return _spec(key, info, importer)
    return TensorSpec(importer.declared_shape(info.name), _dtype(info, importer), key)


def _is_op(info: Any, importer: Importer) -> bool:
    return bool(info.name) and not _has_outputs(info.name, importer)


def _has_outputs(name: str, importer: Importer) -> bool:
    """False for a node that is named for its effects, such as a training step."""
    op, _ = importer.op_and_attrs(importer.node_def(name))
    return ":" in name or not registry.is_registered(op) or bool(registry.definition(op).outputs)


def chosen_signature(
    inputs: Tensors | None, outputs: Tensors | None, importer: Importer, prepare: Prepare
) -> Signature:
    """The signature between the named tensors. Either side is inferred if it is None."""
    feeds = None if inputs is None else _by_key(inputs)
    if outputs is None:
        outputs = infer_outputs(importer, None if feeds is None else list(feeds.values()))
        if not outputs:
            raise InvalidArgumentError.because(
                "no tensor in the graph looks like an output", "name some as `outputs`"
            )
    wanted = _by_key(outputs)
    if feeds is None:
        feeds = _by_key(infer_inputs(importer, list(wanted.values())))
    if len(set(map(split_tensor_name, feeds.values()))) < len(feeds):
        raise InvalidArgumentError.because("a tensor is fed more than once", "name each input once")
    fetches = {key: name for key, name in wanted.items() if _has_outputs(name, importer)}
    targets = [name for key, name in wanted.items() if key not in fetches]
    function = importer.function(DEFAULT_SIGNATURE, [*feeds.values()], [*fetches.values()], targets)
    shapes = {key: importer.declared_shape(name) for key, name in feeds.items()}
    return Signature(
        DEFAULT_SIGNATURE,
        {key: TensorSpec(shapes[key], fed.dtype, key) for key, fed in zip(feeds, function.inputs)},
        {key: _fetched_spec(key, name, importer) for key, name in fetches.items()},
        lambda: function,
        prepare,
        positional=True,
    )


def _fetched_spec(key: str, name: str, importer: Importer) -> TensorSpec:
    try:
        return TensorSpec(None, importer.dtype(name), key)
    except UnimplementedError:
        # jtf lacks the op. A call will say so, along with every other op that is missing.
        return TensorSpec(None, dt.variant, key)


def _by_key(tensors: Tensors) -> dict[str, str]:
    if isinstance(tensors, Mapping):
        return dict(tensors)
    return {name: name for name in ([tensors] if isinstance(tensors, str) else tensors)}
