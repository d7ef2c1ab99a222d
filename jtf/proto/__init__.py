"""TensorFlow's protobuf messages and enums, such as `GraphDef`, `Example` and `DT_FLOAT`.

They live in a private descriptor pool, so that jtf and TensorFlow can be imported together. After
editing a .proto file here, run scripts/compile_protos.py.
"""

from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


@cache
def _public_names() -> dict[str, Any]:
    descriptors = files(__name__).joinpath("descriptors.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    names: dict[str, Any] = {}
    for source in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
        file = pool.AddSerializedFile(source.SerializeToString())
        for name, message in file.message_types_by_name.items():
            names[name] = _message_class(message)
        for name, enum in file.enum_types_by_name.items():
            names[name] = EnumTypeWrapper(enum)
            names.update((value.name, value.number) for value in enum.values)
    return names


def _message_class(descriptor: Any) -> Any:
    """The class, with those nested in it (`AttrValue.ListValue`) as attributes."""
    message = message_factory.GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(message, nested.name, _message_class(nested))
    return message


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _public_names():
        raise AttributeError(f"jtf.proto has no message or enum named {name!r}")
    globals()[name] = _public_names()[name]
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(_public_names())
