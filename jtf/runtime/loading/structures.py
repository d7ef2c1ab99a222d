"""Nests of specs and Python values, to and from StructuredValue messages."""

import collections
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from jtf import proto
from jtf.core.dtypes import DType
from jtf.core.errors import UnimplementedError
from jtf.core.shapes import TensorShape
from jtf.formats.tensors import (
    Allowance,
    decode_dtype,
    decode_shape,
    decode_tensor,
    encode_shape,
    encode_tensor,
)
from jtf.formats.wire import reading
from jtf.runtime.composite import TypeSpec
from jtf.runtime.ragged_tensor import RaggedTensorSpec
from jtf.runtime.sparse_tensor import SparseTensorSpec
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import EagerTensor

_COMPOSITES = {"SPARSE_TENSOR_SPEC": SparseTensorSpec, "RAGGED_TENSOR_SPEC": RaggedTensorSpec}


def decode_spec(message: Any) -> TensorSpec:
    return TensorSpec(
        decode_shape(message.shape), decode_dtype(message.dtype), message.name or None
    )


def decode_type_spec(message: Any) -> TypeSpec:
    names = {number: name for name, number in proto.TypeSpecProto.TypeSpecClass.items()}
    kind = names.get(message.type_spec_class, "")
    if kind not in _COMPOSITES:
        raise UnimplementedError.because(
            f"jtf cannot pass a {message.type_spec_class_name or kind} to or from a saved function",
            "export a function that takes and returns dense, sparse or ragged tensors",
        )
    return _COMPOSITES[kind](*decode_structure(message.type_state))


@cache
def _named_tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name, fields)


def _named_tuple(message: Any) -> Any:
    kind = _named_tuple_class(message.name, tuple(pair.key for pair in message.values))
    return kind(*(decode_structure(pair.value) for pair in message.values))


def _listed(tensor: Any) -> np.ndarray:
    """TensorFlow writes every value of an array that is an argument or a default."""
    return decode_tensor(tensor, Allowance(0))


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "none_value": lambda _: None,
    "float64_value": float,
    "int64_value": int,
    "string_value": str,
    "bool_value": bool,
    "tensor_shape_value": decode_shape,
    "tensor_dtype_value": decode_dtype,
    "tensor_spec_value": decode_spec,
    "bounded_tensor_spec_value": decode_spec,
    "type_spec_value": decode_type_spec,
    "list_value": lambda items: [*map(decode_structure, items.values)],
    "tuple_value": lambda items: tuple(map(decode_structure, items.values)),
    "dict_value": lambda items: {
        k: decode_structure(items.fields[k]) for k in sorted(items.fields)
    },
    "named_tuple_value": _named_tuple,
    "tensor_value": lambda tensor: EagerTensor(_listed(tensor), decode_dtype(tensor.dtype)),
    "numpy_value": _listed,
}


def decode_structure(message: Any) -> Any:
    field = message.WhichOneof("kind")
    with reading("the description of a saved function"):
        return field and _DECODERS[field](getattr(message, field))


def encode_structure(value: Any) -> Any:
    """Raises TypeError for a value that a SavedModel cannot describe."""
    return proto.StructuredValue(**_encoded_field(value))


def _encoded_field(value: Any) -> dict[str, Any]:
    match value:
        case None:
            return {"none_value": {}}
        case bool():
            return {"bool_value": value}
        case int():
            return {"int64_value": value}
        case float():
            return {"float64_value": value}
        case str():
            return {"string_value": value}
        case TensorShape():
            return {"tensor_shape_value": encode_shape(value)}
        case DType():
            return {"tensor_dtype_value": value.as_datatype_enum}
        case TensorSpec(shape=shape, dtype=dtype, name=name):
            spec = {"name": name, "shape": encode_shape(shape), "dtype": dtype.as_datatype_enum}
            return {"tensor_spec_value": spec}
        case TypeSpec():
            return {"type_spec_value": encode_type_spec(value)}
        case EagerTensor():
            return {"tensor_value": encode_tensor(np.asarray(value), value.dtype)}
        case np.ndarray():
            return {"numpy_value": encode_tensor(value)}
        case Mapping() if all(isinstance(key, str) for key in value):
            return {"dict_value": {"fields": {k: encode_structure(value[k]) for k in value}}}
        case tuple() if fields := getattr(value, "_fields", None):
            pairs = [{"key": k, "value": encode_structure(v)} for k, v in zip(fields, value)]
            return {"named_tuple_value": {"name": type(value).__name__, "values": pairs}}
        case tuple():
            return {"tuple_value": {"values": [*map(encode_structure, value)]}}
        case list():
            return {"list_value": {"values": [*map(encode_structure, value)]}}
    raise TypeError(f"A SavedModel cannot describe the argument or result {value!r}.")


def encode_type_spec(spec: TypeSpec) -> Any:
    for kind, spec_class in _COMPOSITES.items():
        if isinstance(spec, spec_class):
            return proto.TypeSpecProto(
                type_spec_class=kind,
                type_state=encode_structure(spec.fields()),
                type_spec_class_name=spec_class.__name__,
                num_flat_components=len(spec.component_specs),
            )
    raise TypeError(f"A SavedModel cannot describe the argument or result {spec!r}.")
