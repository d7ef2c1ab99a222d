"""`Dataset`, whose methods each add a stage to a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.errors import InvalidArgumentError
from jtf.data import arguments, structure
from jtf.data.arguments import int64
from jtf.data.cursors import batching, caching, mapping, nesting, sequences, shuffling, sources
from jtf.data.cursors.prefetching import Prefetch
from jtf.data.explanation import Explanation, summary, summary_html
from jtf.data.functions import Traced, as_arguments, fetched, host_call
from jtf.data.iterators import DatasetIterator, Iteration, IteratorSpec, NumpyIterator
from jtf.data.options import Options, is_optimised, options_of
from jtf.data.stages import AUTOTUNE, INFINITE, Cursor, Relay, Run, Stage
from jtf.data.structure import HandleSpec, layout_of, normalized
from jtf.runtime import nest
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.function import with_autograph
from jtf.runtime.ragged_tensor import RaggedTensor, RaggedTensorSpec
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import state
from jtf.runtime.structures import components, specs_of
from jtf.runtime.tensor import EagerTensor, Tensor

Name = str | None
Fn = Callable[..., Any]

_INT64 = TensorSpec([], dt.int64)


def staged(
    kind: type[Cursor], label: str, element_spec: Any, *parents: Dataset, **settings: Any
) -> Dataset:
    """A dataset that ends in a new stage. While tracing, the stage is made when the graph runs.

    A setting that is a tensor reaches the stage as a Python value, and a list of them as arrays.
    """
    if "function" in settings:
        settings["captured"] = list(settings["function"].captures)
    scalars = [name for name, value in settings.items() if isinstance(value, Tensor)]
    lists = {name: len(value) for name, value in settings.items() if type(value) is list}
    tensors = [parent.handle for parent in parents] + [settings.pop(name) for name in scalars]
    tensors += [tensor for name in lists for tensor in settings.pop(name)]
    parent_count = len(parents)

    def build(arrays: list[Any]) -> list[Stage]:
        rest = iter(arrays[parent_count:])
        given = {name: next(rest).tolist() for name in scalars}
        given |= {name: [next(rest) for _ in range(size)] for name, size in lists.items()}
        return [Stage(kind, label, arrays[:parent_count], **settings, **given)]

    (handle,) = host_call(build, tensors, [dt.resource], "dataset")
    handle.set_shape([])
    return Dataset(handle, element_spec)


def _label(method: str, *shown: Any) -> str:
    values = [x.name if isinstance(x, Traced) else static_value(x) for x in shown]
    return f"{method}({', '.join('?' if value is None else str(value) for value in values)})"


def _require_datasets(values: Sequence[Any]) -> None:
    if not values:
        raise ValueError("At least one dataset is needed.")
    for value in values:
        if not isinstance(value, Dataset):
            raise TypeError(f"Expected a Dataset, but got {value!r}.")


def _dataset_function(function: Fn, specs: Sequence[Any]) -> Traced:
    traced = Traced(function, specs)
    if not isinstance(traced.output_specs, DatasetSpec):
        raise TypeError(f"{traced.name} must return a Dataset, but gave {traced.output_specs}.")
    return traced


class Dataset(CompositeTensor):
    """A sequence of nests of tensors, with the methods of `tf.data.Dataset`.

    Order is always deterministic, so `deterministic` changes nothing. Nor does `name`.
    """

    def __init__(self, handle: Any, element_spec: Any) -> None:
        self.handle, self.element_spec = handle, element_spec

    @property
    def type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec)

    def _stage(self, action: str) -> Stage:
        if not isinstance(self.handle, EagerTensor):
            raise RuntimeError(f"{action} needs a dataset that was made eagerly.")
        return self.handle.array

    def _then(self, kind: type[Cursor], label: str, **settings: Any) -> Dataset:
        return staged(kind, label, self.element_spec, self, **settings)

    # Sources

    @staticmethod
    def from_tensors(tensors: Any, name: Name = None) -> Dataset:
        value = normalized(tensors)
        return staged(sources.Single, "from_tensors", specs_of(value), components=components(value))

    @staticmethod
    def from_tensor_slices(tensors: Any, name: Name = None) -> Dataset:
        """The rows of a nest of tensors, or the items of a list of datasets."""
        label = "from_tensor_slices"
        if isinstance(tensors, list) and tensors and isinstance(tensors[0], Dataset):
            spec = structure.common_spec(*specs_of(tensors))
            return staged(sources.Datasets, label, spec, components=components(tensors))
        value = normalized(tensors)
        if not (flat := components(value)):
            raise ValueError("from_tensor_slices needs at least one tensor.")
        specs = specs_of(value)
        element_spec = structure.unbatched_spec(specs)
        sizes = {spec.shape[0] for spec in nest.flatten(specs) if spec} - {None}
        if len(sizes) > 1:
            raise ValueError(f"The tensors' first dimensions are not compatible: {sorted(sizes)}")
        return staged(sources.Slices, label, element_spec, components=flat, layout=layout_of(specs))

    @staticmethod
    def from_generator(
        generator: Fn,
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: Name = None,
    ) -> Dataset:
        if not callable(generator):
            raise TypeError("`generator` must be a Python callable.")
        specs = arguments.generator_specs(output_types, output_shapes, output_signature)
        elements = arguments.generated_elements(generator, specs)
        given = [*map(convert_to_tensor, () if args is None else args)]
        return staged(
            sources.Generated, "from_generator", specs, generator=elements, arguments=given
        )

    @staticmethod
    def range(*args: Any, output_type: Any = dt.int64, name: Name = None) -> Dataset:
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes 1 to 3 arguments, but got {len(args)}.")
        given = [*map(int64, args)]
        start, stop, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
        spec = TensorSpec([], output_type)
        bounds = {"start": start, "stop": stop, "step": step}
        return staged(
            sources.Range, _label("range", *given), spec, dtype=spec.dtype.numpy, **bounds
        )

    @staticmethod
    def counter(start: Any = 0, step: Any = 1, dtype: Any = dt.int64, name: Name = None) -> Dataset:
        first, stride = (convert_to_tensor(value, dtype) for value in (start, step))
        endless = Dataset.from_tensors(0).repeat()
        return endless.scan(first, lambda number, _: (number + stride, number))

    @staticmethod
    def random(
        seed: int | None = None, rerandomize_each_iteration: bool | None = None, name: Name = None
    ) -> Dataset:
        changes = bool(rerandomize_each_iteration)
        return staged(shuffling.Random, "random", _INT64, changes=changes, **arguments.seeds(seed))

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: int | None = None, name: Name = None
    ) -> Dataset:
        """The files that match, shuffled unless `shuffle` is False."""
        patterns = arguments.path_names(file_pattern)
        names = raw.MatchingFiles(patterns)
        total = raw.Size(names, out_type=dt.int64)
        raw.Assert(total > 0, [convert_to_tensor("No files matched pattern:"), patterns])
        files = Dataset.from_tensor_slices(names)
        return files.shuffle(total, seed) if shuffle or shuffle is None else files

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: Name = None) -> Dataset:
        if bool(args) == (datasets is not None):
            raise TypeError("Pass the datasets either by position or as `datasets`.")
        datasets = datasets if not args else args[0] if len(args) == 1 else args
        if isinstance(datasets, list):
            raise TypeError("zip takes a tuple or dict of datasets, not a list.")
        _require_datasets(parents := nest.flatten(datasets))
        specs = nest.map_structure(lambda dataset: dataset.element_spec, datasets)
        return staged(sequences.Zip, "zip", specs, *parents)

    @staticmethod
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        _require_datasets(datasets)
        if not (isinstance(choice_dataset, Dataset) and choice_dataset.element_spec == _INT64):
            raise TypeError("choice_dataset must be a dataset of scalar int64 tensors.")
        spec = structure.common_spec(*(dataset.element_spec for dataset in datasets))
        return staged(sequences.Choose, "choose_from_datasets", spec, choice_dataset, *datasets,
                      stop_on_empty_dataset=stop_on_empty_dataset)  # fmt: skip

    @staticmethod
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Any = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Dataset:
        _require_datasets(datasets)
        if not isinstance(weights, Dataset):
            datasets, logits = arguments.weighted(datasets, weights)
            if len(datasets) == 1:
                return datasets[0]

        def sample(logits: Any, seed: Any) -> Any:
            return raw.Reshape(raw.StatelessMultinomial(logits, 1, seed), np.zeros(0, np.int32))

        seeds = Dataset.random(seed, rerandomize_each_iteration).batch(2, drop_remainder=True)
        if isinstance(weights, Dataset):
            all_logits = weights.map(lambda *given: raw.Log(raw.Reshape(list(given), [1, -1])))
            choices = Dataset.zip(all_logits, seeds).map(sample)
        else:
            choices = seeds.map(lambda seed: sample(logits, seed))
        return Dataset.choose_from_datasets(datasets, choices, stop_on_empty_dataset)

    # Functions of elements

    def map(
        self,
        map_func: Fn,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: Name = None,
    ) -> Dataset:
        traced = Traced(map_func, as_arguments(self.element_spec))
        return staged(mapping.Map, _label("map", traced), traced.output_specs, self,
                      function=traced, num_parallel_calls=int64(num_parallel_calls, 1))  # fmt: skip

    def filter(self, predicate: Fn, name: Name = None) -> Dataset:
        traced = arguments.scalar_function(predicate, self.element_spec, dt.bool_)
        label = _label("filter", traced)
        return self._then(mapping.Filter, label, function=traced, num_parallel_calls=1)

    def take_while(self, predicate: Fn, name: Name = None) -> Dataset:
        traced = arguments.scalar_function(predicate, self.element_spec, dt.bool_)
        return self._then(mapping.TakeWhile, _label("take_while", traced), function=traced)

    def scan(self, initial_state: Any, scan_func: Fn, name: Name = None) -> Dataset:
        initial = normalized(initial_state)
        traced, _ = arguments.traced_with_state(scan_func, initial, self.element_spec, True)
        return staged(mapping.Scan, _label("scan", traced), traced.output_specs[1], self,
                      function=traced, carried=components(initial))  # fmt: skip

    def reduce(self, initial_state: Any, reduce_func: Fn, name: Name = None) -> Any:
        initial = normalized(initial_state)
        traced, specs = arguments.traced_with_state(reduce_func, initial, self.element_spec, False)
        flat = components(specs)

        def reduced(arrays: list[Any]) -> list[Any]:
            stage, *rest = arrays
            carried, captured = rest[: len(flat)], rest[len(flat) :]
            iteration, run = Iteration(stage), Run(is_optimised(stage))
            while (element := iteration.next()) is not None:
                carried = traced(run, [*carried, *element, *captured])
            return carried

        return fetched(reduced, [self.handle, *components(initial), *traced.captures], specs)

    def flat_map(self, map_func: Fn, name: Name = None) -> Dataset:
        traced = _dataset_function(map_func, as_arguments(self.element_spec))
        return self._flattened(nesting.Interleave, "flat_map", traced)

    def interleave(
        self,
        map_func: Fn,
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> Dataset:
        traced = _dataset_function(map_func, as_arguments(self.element_spec))
        settings = int64(cycle_length, AUTOTUNE), int64(block_length, 1)
        calls = int64(num_parallel_calls, AUTOTUNE)
        return self._flattened(nesting.Interleave, "interleave", traced, *settings, calls)

    def _flattened(
        self, kind: Any, method: str, traced: Traced, cycle: Any = 1, block: Any = 1, calls: Any = 1
    ) -> Dataset:
        return staged(kind, _label(method, traced), traced.output_specs.element_spec, self,
                      function=traced, cycle_length=cycle, block_length=block,
                      num_parallel_calls=calls)  # fmt: skip

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        _require_datasets([result := transformation_func(self)])
        return result

    # Choosing and ordering elements

    def take(self, count: Any, name: Name = None) -> Dataset:
        return self._then(sequences.Take, _label("take", count), count=int64(count))

    def skip(self, count: Any, name: Name = None) -> Dataset:
        return self._then(sequences.Skip, _label("skip", count), count=int64(count))

    def repeat(self, count: Any = None, name: Name = None) -> Dataset:
        label = "repeat()" if count is None else _label("repeat", count)
        return self._then(sequences.Repeat, label, count=int64(count, -1))

    def shard(self, num_shards: Any, index: Any, name: Name = None) -> Dataset:
        label = _label("shard", num_shards, index)
        return self._then(sequences.Shard, label, num_shards=int64(num_shards), index=int64(index))

    def shuffle(
        self,
        buffer_size: Any,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: Name = None,
    ) -> Dataset:
        changes = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return self._then(shuffling.Shuffle, _label("shuffle", buffer_size), changes=changes,
                          buffer_size=int64(buffer_size), **arguments.seeds(seed))  # fmt: skip

    def concatenate(self, dataset: Dataset, name: Name = None) -> Dataset:
        _require_datasets([dataset])
        spec = structure.common_spec(self.element_spec, dataset.element_spec)
        return staged(sequences.Concatenate, "concatenate", spec, self, dataset)

    def enumerate(self, start: Any = 0, name: Name = None) -> Dataset:
        return Dataset.zip(Dataset.range(start, dt.int64.max), self)

    def unique(self, name: Name = None) -> Dataset:
        if self.element_spec not in [TensorSpec([], t) for t in (dt.int32, dt.int64, dt.string)]:
            raise TypeError(
                f"unique needs int32, int64 or string scalars, not {self.element_spec}."
            )
        return self._then(sequences.Unique, "unique")

    def ignore_errors(self, log_warning: bool = False, name: Name = None) -> Dataset:
        return self._then(sequences.IgnoreErrors, "ignore_errors", log_warning=log_warning)

    def cache(self, filename: Any = "", name: Name = None) -> Dataset:
        path, specs = arguments.path_names(filename), tuple(components(self.element_spec))
        return self._then(caching.Cache, "cache", filename=path, specs=specs)

    def prefetch(self, buffer_size: Any, name: Name = None) -> Dataset:
        size = int64(buffer_size, AUTOTUNE)
        return self._then(Prefetch, _label("prefetch", size), buffer_size=size)

    def with_options(self, options: Options, name: Name = None) -> Dataset:
        return self._then(Relay, "with_options", user_options=Options().merge(options))

    def options(self) -> Options:
        return options_of(self._stage("options()"))

    # Grouping elements

    def _batched(
        self, kind: Any, method: str, specs: Any, size: Any, drop: Any, **settings: Any
    ) -> Dataset:
        size, drop = int64(size), convert_to_tensor(drop, dt.bool_)
        known = static_value(size) if static_value(drop) else None
        spec = structure.batched_spec(specs, None if known is None or known < 0 else int(known))
        return staged(kind, _label(method, size), spec, self, batch_size=size, drop_remainder=drop,
                      layout=layout_of(specs), **settings)  # fmt: skip

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Name = None,
    ) -> Dataset:
        return self._batched(batching.Batch, "batch", self.element_spec, batch_size, drop_remainder)

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> Dataset:
        shapes = arguments.padded_shapes(self.element_spec, padded_shapes)
        paddings = arguments.padding_values(self.element_spec, padding_values)
        leaves = [*map(arguments.padded_spec, nest.flatten(self.element_spec), shapes)]
        specs = nest.pack_sequence_as(self.element_spec, leaves)
        return self._batched(batching.PaddedBatch, "padded_batch", specs, batch_size,
                             drop_remainder, shapes=shapes, paddings=paddings)  # fmt: skip

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        row_splits_dtype: Any = dt.int64,
        name: Name = None,
    ) -> Dataset:
        """Batches tensors whose shapes are not fully known as ragged tensors."""

        def as_ragged(spec: Any) -> Any:
            dims = (spec.shape.dims or ()) if isinstance(spec, TensorSpec) else ()
            if not (unknown := [axis for axis, size in enumerate(dims) if size is None]):
                return spec
            return RaggedTensorSpec(spec.shape, spec.dtype, unknown[-1], row_splits_dtype)

        def partitioned(value: Any, spec: Any) -> Any:
            if not (isinstance(value, Tensor) and len(spec.component_specs) > 1):
                return value
            return RaggedTensor.from_tensor(
                value, ragged_rank=spec.ragged_rank, row_splits_dtype=row_splits_dtype
            )

        specs, source = nest.map_structure(as_ragged, self.element_spec), self
        if len(components(specs)) > len(components(self.element_spec)):
            source = self._map_whole(lambda value: nest.map_structure(partitioned, value, specs))
        return source._batched(batching.Batch, "ragged_batch", specs, batch_size, drop_remainder)

    def _map_whole(self, function: Fn) -> Dataset:
        """Maps a function that takes the element as one argument, even if it is a tuple."""
        is_tuple = type(self.element_spec) is tuple
        return self.map((lambda *parts: function(parts)) if is_tuple else function)

    def unbatch(self, name: Name = None) -> Dataset:
        spec = structure.unbatched_spec(self.element_spec)
        return staged(batching.Unbatch, "unbatch", spec, self, layout=layout_of(self.element_spec))

    def rebatch(self, batch_size: int, drop_remainder: bool = False, name: Name = None) -> Dataset:
        rows, size = self.unbatch(), static_value(batch_size)
        first = next(spec for spec in nest.flatten(self.element_spec) if spec).shape[0]
        is_even = first and size is not None and size.size == 1 and size > 0 and not first % size
        return rows.batch(batch_size, True if is_even else drop_remainder)

    def window(
        self,
        size: Any,
        shift: Any = None,
        stride: Any = 1,
        drop_remainder: Any = False,
        name: Name = None,
    ) -> Dataset:
        spec = nest.map_structure(lambda leaf: leaf and DatasetSpec(leaf), self.element_spec)
        return staged(batching.Window, _label("window", size), spec, self, size=int64(size),
                      shift=int64(shift, size), stride=int64(stride),
                      layout=layout_of(self.element_spec),
                      drop_remainder=convert_to_tensor(drop_remainder, dt.bool_))  # fmt: skip

    def group_by_window(
        self,
        key_func: Fn,
        reduce_func: Fn,
        window_size: Any = None,
        window_size_func: Fn | None = None,
        name: Name = None,
    ) -> Dataset:
        if (window_size is None) == (window_size_func is None):
            raise ValueError("Give either window_size or window_size_func.")

        def with_key(element: Any) -> Any:
            key = convert_to_tensor(with_autograph(key_func)(*as_arguments(element)), dt.int64)
            key.shape.assert_has_rank(0)
            size = with_autograph(window_size_func)(key) if window_size_func else window_size
            return key, int64(size), element

        traced = _dataset_function(reduce_func, (_INT64, self.type_spec))
        keyed = self._map_whole(with_key)
        return keyed._flattened(nesting.GroupByWindow, "group_by_window", traced)

    def bucket_by_sequence_length(
        self,
        element_length_func: Fn,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: Name = None,
    ) -> Dataset:
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("bucket_batch_sizes needs one more item than bucket_boundaries.")
        boundaries = np.array(bucket_boundaries, np.int64)

        def bucket_of(*element: Any) -> Any:
            length = raw.Cast(with_autograph(element_length_func)(*element), DstT=dt.int64)
            return raw.Sum(raw.Cast(raw.LessEqual(boundaries, length), DstT=dt.int64), 0)

        def size_of(bucket: Any) -> Any:
            return raw.GatherV2(np.array(bucket_batch_sizes, np.int64), bucket, 0)

        def batches(bucket: Any, window: Dataset) -> Dataset:
            if no_padding:
                return window.batch(size_of(bucket), drop_remainder)
            shapes = padded_shapes
            if pad_to_bucket_boundary:
                problem = "With pad_to_bucket_boundary, lengths must be below the last boundary."
                raw.Assert(bucket < len(boundaries), [convert_to_tensor(problem)])
                limit = raw.GatherV2(boundaries, bucket, 0) - 1
                sizes = arguments.padded_shapes(self.element_spec, padded_shapes)
                limited = [
                    raw.SelectV2(x < 0, limit, x) if -1 in static_value(x) else x for x in sizes
                ]
                shapes = nest.pack_sequence_as(self.element_spec, limited)
            return window.padded_batch(size_of(bucket), shapes, padding_values, drop_remainder)

        return self.group_by_window(bucket_of, batches, window_size_func=size_of)

    # Using a dataset

    def __iter__(self) -> DatasetIterator:
        return fetched(lambda x: [Iteration(*x)], [self.handle], IteratorSpec(self.element_spec))

    def as_numpy_iterator(self) -> NumpyIterator:
        if state.graph is not None:
            raise RuntimeError("as_numpy_iterator() is only supported in eager mode.")
        if any(isinstance(spec, HandleSpec) for spec in nest.flatten(self.element_spec)):
            raise TypeError(f"as_numpy_iterator() cannot give elements of {self.element_spec}.")
        return NumpyIterator(self._stage("as_numpy_iterator()"), self.element_spec)

    def get_single_element(self, name: Name = None) -> Any:
        def only(arrays: list[Any]) -> Any:
            iteration = Iteration(*arrays)
            if (element := iteration.next()) is None:
                raise InvalidArgumentError.because("Dataset was empty.")
            if iteration.next() is not None:
                raise InvalidArgumentError.because("Dataset had more than one element.")
            return element

        return fetched(only, [self.handle], self.element_spec)

    def cardinality(self) -> Any:
        """The number of elements, or INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return fetched(lambda x: [np.array(x[0].cardinality, np.int64)], [self.handle], _INT64)

    def __len__(self) -> int:
        if state.graph is not None:
            raise TypeError("len() of a dataset is only supported eagerly; use cardinality().")
        if (length := self._stage("len()").cardinality) < 0:
            problem = "is infinite" if length == INFINITE else "length is unknown"
            raise TypeError(f"The dataset {problem}.")
        return length

    def __bool__(self) -> bool:
        return True

    def autograph_for(self, *loop: Any) -> None:
        iter(self).autograph_for(*loop)

    autograph_enumerate, autograph_len = enumerate, cardinality

    def autograph_zip(self, *others: Dataset) -> Dataset:
        return Dataset.zip((self, *others))

    def explain(self) -> Explanation:
        """Which stages are vectorised, and why the others are not."""
        return Explanation(self._stage("explain()"))

    def __repr__(self) -> str:
        return f"<Dataset {', '.join(summary(self.handle))}, element_spec={self.element_spec!r}>"

    def _repr_html_(self) -> str:
        return summary_html(self.handle, self.element_spec)


class DatasetSpec(HandleSpec):
    value_type = Dataset

    @staticmethod
    def from_value(value: Dataset) -> DatasetSpec:
        return value.type_spec
