"""What is known about a node's outputs while a function is traced, before any value is.

The op's own kernel does the work. It is traced in a few *worlds*, each with another size in place
of the unknown ones, and a size counts as known if every world agrees on it.
"""

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jtf.compile.at_once import numpy_runner, runs_in_numpy
from jtf.compile.bound import Bound
from jtf.compile.checks import Alarm
from jtf.compile.control import Tracer
from jtf.compile.evaluation import LARGEST_FOLD
from jtf.compile.settings import exact_jax
from jtf.compile.staging import Staged
from jtf.compile.support import bound_kernel, is_source
from jtf.core import dtypes
from jtf.core.context import NotCompilable, require
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.core.graph import Node, argument
from jtf.core.kernels import DEFAULT, Runs
from jtf.core.opdef import Need
from jtf.core.resources import Cell, Resource, VariableCell
from jtf.core.shapes import UNKNOWN_SHAPE, TensorShape

_LARGE_WORLDS = (720, 1440)
_SLICES = frozenset({"Slice", "StridedSlice"})
_MOST_REMEMBERED = 50_000
_SCALAR = TensorShape([])


class Fact(NamedTuple):
    shape: TensorShape
    value: Any = None
    sizes: np.ndarray | None = None
    """For a shape vector that is only partly known: its items, with -1 for those that are not."""


_remembered: dict[Hashable, list[Fact]] = {}


def infer(node: Node, facts: Sequence[Fact]) -> list[Fact]:
    """Raises InvalidArgumentError if the node would fail whatever its unknown sizes are."""
    try:
        bound = bound_kernel(node, DEFAULT)
    except OpError:
        return [Fact(UNKNOWN_SHAPE)] * len(node.dtypes)
    if is_source(node):
        return [Fact(TensorShape(value.shape), value) for value in bound([])]
    if node.op in ("Identity", "IdentityN"):
        return list(facts)
    if (key := _key(node, facts)) is None:
        return _inferred(bound, facts)
    if key not in _remembered:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = _inferred(bound, facts)
    return list(_remembered[key])


def _key(node: Node, facts: Sequence[Fact]) -> Hashable | None:
    values = [fact.sizes if fact.value is None else fact.value for fact in facts]
    if node.functions or any(isinstance(a, np.ndarray) for a in node.attrs.values()):
        return None
    if not all(v is None or (_is_small(v) and not v.dtype.hasobject) for v in values):
        return None
    inputs = [
        (fact.shape.dims, fact.value is None, None if value is None else value.tobytes())
        for fact, value in zip(facts, values)
    ]
    return node.op, tuple(node.attrs.items()), *inputs


def _is_small(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size <= LARGEST_FOLD


def _inferred(bound: Bound, facts: Sequence[Fact]) -> list[Fact]:
    node = bound.node
    if (known := _known_outputs(bound, facts)) is not None:
        return known
    if (rule := _RULES.get(node.op)) and (special := rule(node, *facts)):
        return [special]
    if node.op == "BroadcastGradientArgs":
        return [Fact(TensorShape([None]))] * 2
    if bound.definition.infer_shapes:
        return [Fact(TensorShape(shape)) for shape in _declared(bound, facts)]
    is_opaque = any(value.dtype is dtypes.variant for value in (*node.inputs, *node.outputs))
    if is_opaque or bound.runs is Runs.HOST or node.functions:
        is_list = bound.runs is Runs.STRUCTURAL and "List" in node.op
        return [
            Fact(_SCALAR if is_list and t is dtypes.variant else UNKNOWN_SHAPE) for t in node.dtypes
        ]
    return _agreed(bound, facts)


def _declared(bound: Bound, facts: Sequence[Fact]) -> list[Any]:
    rule = bound.definition.infer_shapes
    assert rule
    given = {**bound.node.attrs, **bound.kernel.fixed, **bound.keywords}
    parameters = inspect.signature(rule).parameters.items()
    keywords = {n: given[n] for n, p in parameters if p.kind is p.KEYWORD_ONLY and n in given}
    try:
        return bound.flattened(rule(*bound.grouped(facts), **keywords))
    except ValueError as error:
        raise InvalidArgumentError.because(str(error)) from None


def _known_outputs(bound: Bound, facts: Sequence[Fact]) -> list[Fact] | None:
    """Folds small constants, and moves partly known shape vectors about."""
    node = bound.node
    if not facts or bound.definition.effects or node.functions or bound.runs is Runs.HOST:
        return None
    if not runs_in_numpy(bound) or not all(dtype.is_numpy_compatible for dtype in node.dtypes):
        return None
    if all(_is_small(fact.value) for fact in facts):
        # The shapes come first, since a small constant can ask for a huge one.
        if bound.needs.count(Need.RUN_TIME) < len(facts) and not _gives_small(bound, facts):
            return None
        try:
            values = numpy_runner(bound)([fact.value for fact in facts])
        except OpError:
            return None
        return [Fact(TensorShape(value.shape), value) for value in values]
    return _moved_sizes(bound, facts) if node.op in _MOVE_SIZES else None


def _gives_small(bound: Bound, facts: Sequence[Fact]) -> bool:
    if bound.node.op in _MOVE_SIZES:
        return True
    sizes = [fact.shape.num_elements() for fact in _agreed(bound, facts)]
    return all(size is not None and size <= LARGEST_FOLD for size in sizes)


# For each op, the inputs whose elements it moves without looking at them.
_MOVE_SIZES: dict[str, slice] = {
    **dict.fromkeys(("Cast", "Pack", "Unpack", "Squeeze"), slice(None)),
    **dict.fromkeys(("StridedSlice", "Slice", "GatherV2", "Reshape", "ExpandDims"), slice(1)),
    "ConcatV2": slice(-1),
}


def _sizes(fact: Fact, dtype: dtypes.DType) -> np.ndarray | None:
    """An integer tensor's items, with -1 for each that is unknown."""
    count = fact.shape.num_elements()
    if fact.value is not None or fact.sizes is not None:
        return fact.sizes if fact.value is None else fact.value
    is_index = dtype in (dtypes.int32, dtypes.int64) and count is not None and count <= 64
    return np.full(tuple(fact.shape), -1, dtype.numpy) if is_index else None


def _moved_sizes(bound: Bound, facts: Sequence[Fact]) -> list[Fact] | None:
    node = bound.node
    moved = range(len(facts))[_MOVE_SIZES[node.op]]
    inputs = [
        _sizes(fact, edge.dtype) if index in moved else fact.value
        for index, (fact, edge) in enumerate(zip(facts, node.inputs))
    ]
    if not all(map(_is_small, inputs)) or not {*node.dtypes} <= {dtypes.int32, dtypes.int64}:
        return None
    try:
        values = bound(inputs)
    except OpError:
        return None
    return [_from_sizes(value) for value in values]


def _from_sizes(sizes: np.ndarray) -> Fact:
    shape = TensorShape(sizes.shape)
    return Fact(shape, sizes) if np.all(sizes >= 0) else Fact(shape, None, sizes)


def _as_shape(fact: Fact) -> TensorShape:
    sizes = _sizes(fact, dtypes.int64)
    if sizes is None:
        return UNKNOWN_SHAPE
    return TensorShape([None if size < 0 else size for size in sizes.reshape(-1).tolist()])


def _shape(node: Node, x: Fact) -> Fact:
    if x.shape.dims is None:
        return Fact(TensorShape([None]))
    return _from_sizes(np.array([-1 if d is None else d for d in x.shape], node.dtypes[0].numpy))


def _reshape(node: Node, x: Fact, sizes: Fact) -> Fact | None:
    if x.shape.is_fully_defined() and sizes.value is not None:
        return None
    return Fact(_as_shape(sizes))


def _scalar(value: int | None, node: Node) -> Fact:
    return Fact(_SCALAR, None if value is None else np.asarray(value, node.dtypes[0].numpy))


def _range(node: Node, *limits: Fact) -> Fact | None:
    return Fact(TensorShape([None])) if any(fact.value is None for fact in limits) else None


def _shaped_by(index: int) -> Callable[..., Fact | None]:
    return lambda node, *facts: (
        Fact(_as_shape(facts[index])) if facts[index].value is None else None
    )


_RULES: dict[str, Callable[..., Fact | None]] = {
    "Shape": _shape,
    "Rank": lambda node, x: _scalar(x.shape.rank, node),
    "Size": lambda node, x: _scalar(x.shape.num_elements(), node),
    "Reshape": _reshape,
    "Range": _range,
    "Fill": _shaped_by(0),
    "BroadcastTo": _shaped_by(1),
    "EnsureShape": lambda node, x: Fact(_merged(x.shape, node.attrs["shape"])),
}


def _merged(ours: TensorShape, theirs: TensorShape) -> TensorShape:
    require(ours.is_compatible_with(theirs), f"shapes {ours} and {theirs} are incompatible")
    return ours.merge_with(theirs)


def _agreed(bound: Bound, facts: Sequence[Fact]) -> list[Fact]:
    unknown = [Fact(UNKNOWN_SHAPE)] * len(bound.node.dtypes)
    shapes = [_variable_shape(fact) for fact in facts]
    if any(shape.dims is None for shape in shapes):
        return unknown
    static = [f.value is None for f, need in zip(facts, bound.needs) if need is Need.STATIC]
    if not any(static) and all(shape.is_fully_defined() for shape in shapes):
        try:
            return _world(bound, facts, shapes, 0, Need.STATIC)
        except NotCompilable:
            pass
        except InvalidArgumentError:
            raise
        except OpError:
            return unknown
    small = (1, 0) if bound.node.op in _SLICES else (1,)
    for attempt in (shapes, _aligned(shapes)):
        worlds = [_attempt(bound, facts, attempt, size) for size in (*_LARGE_WORLDS, *small)]
        if all(worlds[: len(_LARGE_WORLDS)]):
            has_zero = any(0 in shape for shape in shapes)
            return [_consensus(each, has_zero) for each in zip(*filter(None, worlds))]
    # Some sizes fit, but which of the results' sizes follow from them cannot be told.
    sizes = {1, *(size for shape in shapes for size in shape if size)}
    for size in sorted(sizes):
        if world := _attempt(bound, facts, shapes, size):
            return [Fact(TensorShape([None] * len(fact.shape))) for fact in world]
    return unknown


def _variable_shape(fact: Fact) -> TensorShape:
    return fact.value.declared_shape if isinstance(fact.value, VariableCell) else fact.shape


def _aligned(shapes: Sequence[TensorShape]) -> list[TensorShape]:
    """Fills unknown sizes from the other inputs, as broadcasting and joining would need."""
    known = {i: d for shape in shapes for i, d in enumerate(shape[::-1]) if d not in (None, 1)}
    return [
        TensorShape([known.get(i) if d is None else d for i, d in enumerate(shape[::-1])][::-1])
        for shape in shapes
    ]


def _consensus(facts: Sequence[Fact], may_be_empty: bool) -> Fact:
    shape = facts[0].shape
    for fact in facts[1:]:
        shape = shape.most_specific_compatible_shape(fact.shape)
    if shape.dims is None or may_be_empty:
        return Fact(shape)
    # Two unknown sizes are equal in every world, so their difference only seems to be known.
    return Fact(TensorShape([size or None for size in shape]))


def _attempt(
    bound: Bound, facts: Sequence[Fact], shapes: Sequence[TensorShape], size: int
) -> list[Fact] | None:
    for known in (Need.STATIC, Need.IF_KNOWN):
        try:
            return _world(bound, facts, shapes, size, known)
        except NotCompilable:
            continue
        except (OpError, ArithmeticError, MemoryError):
            break
    return None


def _world(
    bound: Bound, facts: Sequence[Fact], shapes: Sequence[TensorShape], size: int, known: Need
) -> list[Fact]:
    """The outputs if every unknown size is `size`, as is every value needed as early as `known`."""
    node = bound.node
    inputs: list[Any] = []
    state: dict[Cell, Any] = {node.own: node.own.value} if isinstance(node.own, Cell) else {}
    for fact, shape, edge, need in zip(facts, shapes, node.inputs, bound.needs):
        dims = tuple(size if d is None else d for d in shape)
        if isinstance(fact.value, VariableCell):
            state[fact.value] = jax.ShapeDtypeStruct(dims, fact.value.dtype.numpy)
        if isinstance(fact.value, Resource) or (
            need is not Need.RUN_TIME and fact.value is not None
        ):
            inputs.append(fact.value)
        elif edge.dtype is dtypes.resource:
            raise NotCompilable("the resource is unknown")
        elif need in (known, Need.STATIC):
            sizes = np.full(dims, -1) if fact.sizes is None else fact.sizes
            inputs.append(np.where(sizes < 0, size, sizes).astype(edge.dtype.numpy))
        else:
            # Strings are only moved or compared, so any other dtype gives the same shapes.
            dtype = np.int32 if edge.dtype is dtypes.string else edge.dtype.numpy
            inputs.append(jax.ShapeDtypeStruct(dims, dtype))
    leaves, tree = jax.tree.flatten((inputs, list(state.values())))
    abstract = {i: x for i, x in enumerate(leaves) if isinstance(x, jax.ShapeDtypeStruct)}
    try:
        numeric = _with_numbers_for_strings(bound)
    except OpError:
        raise NotCompilable("the op takes only strings") from None

    def run(traced: dict[int, Any]) -> list[Any]:
        args, values = jax.tree.unflatten(tree, (dict(enumerate(leaves)) | traced).values())
        return Tracer(DEFAULT, dict(zip(state, values)), Alarm()).trace(numeric, args)

    with exact_jax():
        outputs = Staged(run, abstract).result
    is_exact = bound.definition.shape_only and all(s.is_fully_defined() for s in shapes)
    return [
        Fact(TensorShape(x.shape), x if is_exact and isinstance(x, np.ndarray) else None)
        for x in outputs
    ]


def _with_numbers_for_strings(bound: Bound) -> Bound:
    def numeric(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(numeric, value))
        return dtypes.int32 if value is dtypes.string else value

    node = bound.node
    if all(value.dtype is not dtypes.string for value in node.inputs):
        return bound
    inputs = tuple(argument("", numeric(value.dtype)) for value in node.inputs)
    attrs = {name: numeric(value) for name, value in node.attrs.items()}
    return Bound(node.replace(inputs=inputs, attrs=attrs, dtypes=numeric(node.dtypes)), DEFAULT)
