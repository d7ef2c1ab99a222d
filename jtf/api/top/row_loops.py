"""Maps, scans and folds over the rows of tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.api._shared.wrapping import named
from jtf.api.top.control_flow import require_callable, stopped_unless, while_loop
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime import loops, nest
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.function import converted_if_tracing
from jtf.runtime.specs import TensorSpec
from jtf.runtime.structures import as_tensors
from jtf.runtime.tensor import Tensor
from jtf.runtime.tensor_array import TensorArray


class _Rows:
    """The slices of a nest of tensors along their first dimension."""

    def __init__(self, elems: Any) -> None:
        self.structure = elems
        self.leaves = [*map(as_tensors, nest.flatten(elems))]
        if not self.leaves:
            raise ValueError("`elems` must hold at least one tensor.")
        leading = TensorShape([None])
        for leaf in self.leaves:
            if leaf.shape.rank == 0:
                raise ValueError("`elems` must be tensors of rank 1 or more, not scalars.")
            leading = leading.merge_with(leaf.shape[:1])
        first = self.leaves[0]
        self.count = leading[0]
        if self.count is None:
            is_ragged = hasattr(first, "nrows")
            self.count = (
                raw.Cast(first.nrows(), DstT=dt.int32) if is_ragged else raw.Shape(first)[0]
            )

    def at(self, index: Any) -> Any:
        rows = [
            raw.GatherV2(leaf, index, 0) if isinstance(leaf, Tensor) else leaf[index]
            for leaf in self.leaves
        ]
        return nest.pack_sequence_as(self.structure, rows)

    def fold(self, step: Callable[[Any, Any], Any], initial: Any, start: int, reverse: bool) -> Any:
        """Replaces a value by `step(value, index)` for each row from the `start`th on."""

        def body(done: Any, value: Any) -> Any:
            return done + 1, step(value, self.count - 1 - done if reverse else done)

        return while_loop(lambda done, _: done < self.count, body, (start, initial))[1]

    def first(self, reverse: bool) -> Any:
        return self.at(self.count - 1 if reverse else 0)


class _Stacks:
    """Collects one result for each row."""

    def __init__(self, specs: Sequence[Any], count: Any, infer_shape: bool) -> None:
        self.specs = [s if isinstance(s, TypeSpec) else TensorSpec(None, s) for s in specs]
        if any(not isinstance(s, TensorSpec) and not hasattr(s, "ragged_rank") for s in self.specs):
            raise NotImplementedError("jtf's map_fn and scan give only dense and ragged tensors.")
        self.arrays = [
            TensorArray(spec.dtype, count, element_shape=spec.shape, infer_shape=infer_shape)
            if isinstance(spec, TensorSpec)
            else [TensorArray(dtype, count, infer_shape=False) for dtype in _part_dtypes(spec)]
            for spec in self.specs
        ]

    def written(self, arrays: Any, index: Any, values: Sequence[Any]) -> Any:
        parts = [
            [value] if isinstance(spec, TensorSpec) else _ragged_parts(value, spec)
            for spec, value in zip(self.specs, values, strict=True)
        ]
        flat = zip(nest.flatten(arrays), [part for group in parts for part in group], strict=True)
        return nest.pack_sequence_as(arrays, [array.write(index, part) for array, part in flat])

    def stacked(self, arrays: Any) -> list[Any]:
        return [
            array.stack() if isinstance(spec, TensorSpec) else _ragged_from(array, spec)
            for spec, array in zip(self.specs, arrays)
        ]


def _part_dtypes(spec: Any) -> list[Any]:
    return [spec.dtype, *[spec.row_splits_dtype] * (spec.ragged_rank + 1)]


def _ragged_parts(value: Any, spec: Any) -> list[Any]:
    """One row's flat values, and its share of each level's row lengths."""
    if not isinstance(value, CompositeTensor):
        value = convert_to_tensor(value, spec.dtype)
        return [value, raw.Shape(value, out_type=spec.row_splits_dtype)[:1]]
    ragged: Any = value
    return [ragged.flat_values, ragged.nrows()[None], *ragged.nested_row_lengths()]


def _ragged_from(arrays: Sequence[TensorArray], spec: Any) -> Any:
    values, *lengths = (array.concat() for array in arrays)
    return spec.value_type.from_nested_row_lengths(values, lengths, validate=False)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks `fn` of each row. If its results are not like its rows, give their signature."""
    require_callable(fn=fn)
    fn, rows = converted_if_tracing(fn), _Rows(elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = nest.pack_sequence_as(elems, [*map(_row_signature, rows.leaves)])
    stacks = _Stacks(nest.flatten(signature), rows.count, infer_shape)

    def step(arrays: Any, index: Any) -> Any:
        result = fn(rows.at(index))
        nest.assert_same_structure(signature, result, check_types=False)
        return stacks.written(arrays, index, nest.flatten(result))

    results = stacks.stacked(rows.fold(step, stacks.arrays, 0, False))
    return stopped_unless(back_prop, nest.pack_sequence_as(signature, results))


def _row_signature(leaf: Any) -> Any:
    if not hasattr(leaf, "ragged_rank"):
        return leaf.dtype
    spec = leaf.type_spec
    return type(spec)(None, spec.dtype, spec.ragged_rank - 1, spec.row_splits_dtype)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks each value that a fold passes through."""
    require_callable(fn=fn)
    fn, rows = converted_if_tracing(fn), _Rows(elems)
    initial = rows.first(reverse) if initializer is None else as_tensors(initializer)
    leaves = nest.flatten(initial)
    specs = [TensorSpec(x.shape if infer_shape else None, x.dtype) for x in leaves]
    stacks = _Stacks(specs, rows.count, infer_shape)
    arrays = stacks.arrays
    if initializer is None:
        arrays = stacks.written(arrays, rows.count - 1 if reverse else 0, leaves)

    def step(carried: Any, index: Any) -> Any:
        value = fn(carried[0], rows.at(index))
        return value, stacks.written(carried[1], index, nest.flatten(value))

    _, arrays = rows.fold(step, (initial, arrays), int(initializer is None), reverse)
    return stopped_unless(back_prop, nest.pack_sequence_as(initial, stacks.stacked(arrays)))


def _folding(reverse: bool) -> Callable[..., Any]:
    @named("foldr" if reverse else "foldl")
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        require_callable(fn=fn)
        fn, rows = converted_if_tracing(fn), _Rows(elems)
        initial = rows.first(reverse) if initializer is None else initializer
        start = int(initializer is None)
        result = rows.fold(lambda value, index: fn(value, rows.at(index)), initial, start, reverse)
        return stopped_unless(back_prop, result)

    return fold


foldl, foldr = _folding(reverse=False), _folding(reverse=True)


def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """As `map_fn`, but for all rows at once. An element with one row is shared by every row."""
    leaves = [convert_to_tensor(leaf) for leaf in nest.flatten(elems)]
    if not leaves or any(leaf.shape.rank == 0 for leaf in leaves):
        raise ValueError("`elems` must be tensors of rank 1 or more.")
    slots = [slot for slot, leaf in enumerate(leaves) if leaf.shape[0] != 1] or [0]

    def on_rows(rows: list[Any]) -> Any:
        mapped = dict(zip(slots, rows))
        row = [mapped[slot] if slot in mapped else leaf[0] for slot, leaf in enumerate(leaves)]
        return converted_if_tracing(fn)(nest.pack_sequence_as(elems, row))

    return loops.map_rows(on_rows, [leaves[slot] for slot in slots])


__all__ = ["foldl", "foldr", "map_fn", "scan", "vectorized_map"]
