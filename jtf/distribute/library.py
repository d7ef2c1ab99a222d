"""Functions that are registered once, and then called by name on any task."""

from collections.abc import Sequence
from typing import Any

from jtf import proto
from jtf.core.errors import InvalidArgumentError, NotFoundError
from jtf.core.graph import Function
from jtf.core.resources import ResourceStore
from jtf.formats.graphs.library import Library
from jtf.runtime.calls import call_function
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.variables import Variable

_library = Library(proto.GraphDef(), ResourceStore())
_traced: dict[str, Function] = {}


def add_function(definition: Any, name: str | None = None) -> str:
    """Registers a concrete function, or a FunctionDef or its bytes. Returns the name.

    A FunctionDef may call the other FunctionDefs by name. Adding the same again does nothing.
    """
    if isinstance(definition, ConcreteFunction):
        name, found = name or definition.name, definition.function
        table: dict[str, Any] = _traced
    elif isinstance(definition, bytes) or hasattr(definition, "node_def"):
        data = definition if isinstance(definition, bytes) else definition.SerializeToString()
        found, table = proto.FunctionDef.FromString(data), _library.definitions
        found.signature.name = name = name or found.signature.name
    else:
        raise TypeError(f"Expected a concrete function or a FunctionDef, not {definition!r}.")
    if has_function(name) and table.get(name) != found:
        raise InvalidArgumentError.because(
            f"a different function is registered as '{name}'", "remove it, or choose another name"
        )
    table[name] = found
    return name


def has_function(name: str) -> bool:
    return name in _traced or name in _library.definitions


def remove_function(name: str) -> None:
    """Forgets the function. Workers drop their copies once nothing else holds it."""
    global _library
    if not has_function(name):
        raise InvalidArgumentError.because(f"no function is registered as '{name}'")
    if _traced.pop(name, None) is None:
        # A new library, since the functions that called this one have been built around it.
        kept = {key: each for key, each in _library.definitions.items() if key != name}
        _library = Library(proto.GraphDef(), _library.store)
        _library.definitions.update(kept)


def call(name: str, inputs: Sequence[Any], **attrs: Any) -> list[Any]:
    """The flat outputs of a registered function, run on the current device.

    `attrs` fill a FunctionDef's placeholders, as in `T=tf.float32`.
    """
    if not has_function(name):
        raise NotFoundError.because(
            f"no function is registered as '{name}'", "pass it to distribute.add_function"
        )
    function = _traced[name] if name in _traced else _library.function(name, attrs)
    wanted = [value.dtype for value in function.inputs]
    tensors = [
        each.handle
        if isinstance(each, Variable) and not dtype.is_numpy_compatible
        else convert_to_tensor(each, dtype_hint=dtype)
        for each, dtype in zip(inputs, wanted)
    ]
    if len(inputs) != len(wanted):
        raise InvalidArgumentError.because(
            f"function '{name}' takes {len(wanted)} inputs, not {len(inputs)}"
        )
    if (given := [tensor.dtype for tensor in tensors]) != wanted:
        raise InvalidArgumentError.because(
            f"function '{name}' takes {[t.name for t in wanted]}, not {[t.name for t in given]}"
        )
    return call_function(function, tensors)
