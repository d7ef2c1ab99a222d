"""Iterating over a dataset: eagerly, as NumPy arrays, or inside a traced function."""

import atexit
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np

from jtf.compile.settings import default_device_type
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.errors import InvalidArgumentError, OutOfRangeError
from jtf.core.resources import Resource, VariableCell
from jtf.core.shapes import TensorShape
from jtf.data.blocks import Element
from jtf.data.cursors.prefetching import Prefetch
from jtf.data.encoding import decode, encode
from jtf.data.functions import fetched
from jtf.data.options import is_optimised
from jtf.data.stages import Cursor, Run, Stage, resumed, snapshot
from jtf.data.structure import HandleSpec
from jtf.runtime import nest
from jtf.runtime.branches import choose
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import state
from jtf.runtime.structures import assemble, components
from jtf.runtime.tensor import EagerTensor


class Iteration(Resource):
    """What an iterator's handle holds. Its threads and files are released when it is dropped."""

    _is_open = False

    def __init__(self, stage: Stage) -> None:
        self._stage, self._lock = stage, threading.RLock()
        self._adopt(stage.open(Run(is_optimised(stage))))

    def _adopt(self, cursor: Cursor) -> None:
        if isinstance(cursor, Prefetch) and not cursor.device and default_device_type() != "CPU":
            cursor.device = jax.devices()[0]
        self._cursor, self._is_open = cursor, True
        _iterations.add(self)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._cursor.close()
            self._cursor.run.close()

    # `weakref.finalize` would hold the cursor, whose next error or generator may lead back here.
    __del__ = close

    def has_next(self) -> bool:
        with self._lock:
            return bool(self._cursor.fill(1) or self._cursor.error)

    def next(self) -> Element | None:
        with self._lock:
            if block := self._cursor.take(1):
                return block.element()
            self.close()
            return None

    def save(self) -> bytes:
        with self._lock:
            return encode(snapshot(self._cursor))

    def restore(self, saved: bytes) -> None:
        with self._lock:
            cursor = resumed(self._stage, Run(is_optimised(self._stage)), decode(saved))
            self.close()
            self._adopt(cursor)


_iterations: weakref.WeakSet[Iteration] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for iteration in list(_iterations):
        iteration.close()


class _Position(VariableCell):
    """To a checkpoint, an iterator is a string variable."""

    def __init__(self, iteration: Iteration) -> None:
        self.name, self.dtype, self.declared_shape = "iterator", dt.string, TensorShape([])
        self._iteration = iteration

    @property
    def value(self) -> np.ndarray:
        return np.array(self._iteration.save(), object)

    def assign(self, value: Any) -> None:
        self._iteration.restore(np.asarray(value).item())


class _Checkpointed:
    _iteration: Iteration
    _position: _Position | None = None

    def __iter__(self) -> Self:
        return self

    def _trackable_children(self) -> dict[str, Any]:
        return {}

    @property
    def checkpoint_cell(self) -> _Position:
        self._position = self._position or _Position(self._iteration)
        return self._position


def _assembler(specs: Any, dense: Callable[[Any, dt.DType], Any]) -> Callable[[Iterator[Any]], Any]:
    """Builds a nest from an element's arrays, without looking at the specs each time."""
    if isinstance(specs, TensorSpec):
        return lambda arrays: dense(next(arrays), specs.dtype)
    if type(specs) is tuple:
        parts = [_assembler(spec, dense) for spec in specs]
        return lambda arrays: tuple([part(arrays) for part in parts])
    if nest.is_nested(specs):
        parts = [_assembler(spec, dense) for spec in nest.flatten(specs)]
        return lambda arrays: nest.pack_sequence_as(specs, [part(arrays) for part in parts])
    dtypes = [spec.dtype for spec in components(specs)]
    return lambda arrays: assemble(specs, [EagerTensor(next(arrays), dtype) for dtype in dtypes])


def _read_only(array: Any, dtype: dt.DType) -> Any:
    if not array.ndim:
        return np.asarray(array)[()]
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


class NumpyIterator(_Checkpointed):
    """Yields nests of read-only NumPy arrays. Sparse and ragged tensors stay as they are."""

    def __init__(self, stage: Stage, element_spec: Any) -> None:
        self._iteration, self.element_spec = Iteration(stage), element_spec
        self._assemble = _assembler(element_spec, _read_only)

    def __next__(self) -> Any:
        if (element := self._iteration.next()) is None:
            raise StopIteration
        return self._assemble(iter(element))

    next = __next__

    def save(self) -> bytes:
        return self._iteration.save()

    def restore(self, state: bytes) -> None:
        self._iteration.restore(state)

    def __repr__(self) -> str:
        return f"<NumpyIterator element_spec={self.element_spec!r}>"


def _next_or_raise(arrays: Sequence[Any]) -> Element:
    if (element := arrays[0].next()) is None:
        raise OutOfRangeError.because("End of sequence")
    return element


class DatasetIterator(_Checkpointed, CompositeTensor):
    """Yields nests of tensors. It can be passed to a `function`, and saved in a Checkpoint."""

    def __init__(self, handle: Any, element_spec: Any) -> None:
        self.handle, self.element_spec = handle, element_spec
        self._assemble = _assembler(element_spec, EagerTensor)

    @property
    def _iteration(self) -> Iteration:  # type: ignore[override]
        return self.handle.array

    @property
    def type_spec(self) -> "IteratorSpec":
        return IteratorSpec(self.element_spec)

    def __next__(self) -> Any:
        if state.graph is not None:
            return self.get_next()
        if (element := self._iteration.next()) is None:
            raise StopIteration
        return self._assemble(iter(element))

    next = __next__

    def _has_next(self) -> Any:
        spec = TensorSpec([], dt.bool_)
        return fetched(lambda arrays: [np.array(arrays[0].has_next())], [self.handle], spec)

    def get_next(self) -> Any:
        """The next element. At the end it raises OutOfRangeError."""
        return fetched(_next_or_raise, [self.handle], self.element_spec)

    def get_next_as_optional(self) -> "Optional":
        flat = components(self.element_spec)
        blanks = [
            dt.blank(spec.dtype, [size or 0 for size in spec.shape.dims or ()]) for spec in flat
        ]

        def fetch(arrays: Sequence[Any]) -> Element:
            element = arrays[0].next()
            return [np.array(element is not None), *(blanks if element is None else element)]

        has_value, *tensors = fetched(fetch, [self.handle], (TensorSpec([], dt.bool_), *flat))
        return Optional(has_value, tensors, self.element_spec)

    def autograph_next(self, *default: Any) -> Any:
        if not default:
            return self.get_next()
        return choose("If", self._has_next(), [self.get_next, lambda: default[0]], "next")

    def autograph_for(self, extra_test: Any, body: Callable[[Any], None], *rest: Any) -> None:
        from jtf.runtime.autograph import expressions, statements

        def test() -> Any:
            return expressions.and_(extra_test, self._has_next) if extra_test else self._has_next()

        statements.staged_loop(test, lambda: body(self.get_next()), *rest)

    def __repr__(self) -> str:
        return f"<Iterator element_spec={self.element_spec!r}>"


class IteratorSpec(HandleSpec):
    value_type = DatasetIterator


class Optional:
    """An element, or nothing."""

    def __init__(self, has_value: Any, tensors: Sequence[Any], element_spec: Any) -> None:
        self._has_value, self._tensors, self.element_spec = has_value, tensors, element_spec

    def has_value(self, name: str | None = None) -> Any:
        return self._has_value

    def get_value(self, name: str | None = None) -> Any:
        problem = "The given optional does not have a value."
        if state.graph is not None:
            raw.Assert(self._has_value, [convert_to_tensor(problem)])
        elif not self._has_value:
            raise InvalidArgumentError.because(problem)
        return assemble(self.element_spec, self._tensors)
