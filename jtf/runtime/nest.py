"""Nested lists, tuples and mappings, whose leaves are anything else. Mappings go in key order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import Tensor


def is_nested(seq: Any) -> bool:
    return _children(seq, False) is not None


def _sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError("nest only supports dicts with sortable keys.") from None


def _children(value: Any, expand_composites: bool) -> Sequence[Any] | None:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Tensor | str | bytes | bytearray | TensorSpec):
        return None
    if isinstance(value, Mapping):
        return [value[key] for key in _sorted_keys(value)]
    if isinstance(value, Sequence | MappingView):
        return list(value)  # type: ignore[arg-type]
    if fields := getattr(type(value), "__attrs_attrs__", None):
        return [getattr(value, field.name) for field in fields]
    if expand_composites and isinstance(value, CompositeTensor):
        return value.type_spec.to_components(value)
    if expand_composites and isinstance(value, TypeSpec):
        return value.component_specs
    return None


def _rebuilt(like: Any, children: list[Any]) -> Any:
    kind = type(like)
    if isinstance(like, CompositeTensor | TypeSpec):
        return (like if isinstance(like, TypeSpec) else like.type_spec).from_components(children)
    if isinstance(like, Mapping):
        found = dict(zip(_sorted_keys(like), children))
        items = {key: found[key] for key in like}
        return kind(like.default_factory, items) if isinstance(like, defaultdict) else kind(items)
    if hasattr(kind, "_fields") or hasattr(kind, "__attrs_attrs__"):
        return kind(*children)
    return children if isinstance(like, range | MappingView) else kind(children)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    if (children := _children(structure, expand_composites)) is None:
        return [structure]
    return [leaf for child in children for leaf in flatten(child, expand_composites)]


def flatten_with_paths(structure: Any) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf, after the keys, field names and indices that lead to it."""
    if (children := _children(structure, False)) is None:
        yield (), structure
        return
    is_mapping = isinstance(structure, Mapping)
    keys = _sorted_keys(structure) if is_mapping else getattr(structure, "_fields", None)
    for key, child in zip(keys or range(len(children)), children):
        for path, leaf in flatten_with_paths(child):
            yield (key, *path), leaf


def flatten_up_to(shallow: Any, structure: Any) -> list[Any]:
    """The parts of `structure` that stand where `shallow` has its leaves."""
    if (ours := _children(shallow, False)) is None:
        return [structure]
    theirs = _matching_children(shallow, structure, False, False)
    if isinstance(shallow, Mapping) != isinstance(structure, Mapping):
        raise TypeError(f"Only one of these structures is a dict: {shallow!r} and {structure!r}")
    return [part for a, b in zip(ours, theirs) for part in flatten_up_to(a, b)]


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    if not is_nested(flat_sequence):
        raise TypeError(f"flat_sequence must be a sequence, but is {type(flat_sequence)}.")
    if (count := len(flatten(structure, expand_composites))) != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence. Structure had {count} atoms, but flat_sequence had "
            f"{len(flat_sequence)} items. Structure: {structure}."
        )
    return _packed(structure, iter(flat_sequence), expand_composites)


def _packed(like: Any, leaves: Iterator[Any], expand: bool) -> Any:
    # A closure that called itself would be a cycle, which would keep the leaves alive.
    if (children := _children(like, expand)) is None:
        return next(leaves)
    return _rebuilt(like, [_packed(child, leaves, expand) for child in children])


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    if not callable(func):
        raise TypeError(f"func must be callable, got: {func}")
    if not structure:
        raise ValueError("Must provide at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    columns = [flatten(each, expand_composites) for each in structure]
    return pack_sequence_as(structure[0], [*map(func, *columns)], expand_composites)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises ValueError if the nesting differs, and TypeError if only a container's type does."""
    ours = _children(nest1, expand_composites)
    if ours is None and _children(nest2, expand_composites) is None:
        return
    theirs = _matching_children(nest1, nest2, check_types, expand_composites)
    for a, b in zip(ours or (), theirs):
        assert_same_structure(a, b, check_types, expand_composites)


def _matching_children(a: Any, b: Any, check_types: bool, expand: bool) -> Sequence[Any]:
    ours, theirs = _children(a, expand), _children(b, expand)
    error: type[Exception] = ValueError
    if ours is not None and theirs is not None:
        if check_types and _kind(a) != _kind(b):
            error = TypeError
        elif len(ours) == len(theirs) and not (
            isinstance(a, Mapping) and isinstance(b, Mapping) and set(a) != set(b)
        ):
            return theirs
    raise error(f"The two structures don't have the same nested structure: {a!r} and {b!r}")


def _kind(value: Any) -> Any:
    if hasattr(value, "_fields"):
        return type(value).__name__, value._fields
    if isinstance(value, CompositeTensor | TypeSpec):
        return type(getattr(value, "type_spec", value))
    return next((kind for kind in (Mapping, list, tuple) if isinstance(value, kind)), type(value))
