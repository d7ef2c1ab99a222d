"""The names that TensorFlow keeps in `tf.data.experimental`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from jtf.api import lacking
from jtf.core.devices import DeviceName
from jtf.core.errors import InvalidArgumentError
from jtf.data.arguments import int64
from jtf.data.csv import CsvDataset, make_csv_dataset
from jtf.data.cursors.prefetching import Prefetch
from jtf.data.cursors.sequences import AssertCardinality
from jtf.data.dataset import Dataset, staged
from jtf.data.options import AutoShardPolicy
from jtf.data.stages import AUTOTUNE
from jtf.data.stages import INFINITE as INFINITE_CARDINALITY
from jtf.data.stages import UNKNOWN as UNKNOWN_CARDINALITY
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.function import with_autograph
from jtf.runtime.loops import emit_map
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tracing import Graph

Transformation = Callable[[Dataset], Dataset]


def _applied_later(method: Callable[..., Dataset]) -> Callable[..., Transformation]:
    """A method of Dataset, in the form that `Dataset.apply` takes."""
    return lambda *args, **kwargs: lambda dataset: method(dataset, *args, **kwargs)


bucket_by_sequence_length = _applied_later(Dataset.bucket_by_sequence_length)
dense_to_ragged_batch = _applied_later(Dataset.ragged_batch)
group_by_window = _applied_later(Dataset.group_by_window)
ignore_errors = _applied_later(Dataset.ignore_errors)
scan = _applied_later(Dataset.scan)
take_while = _applied_later(Dataset.take_while)
unbatch = _applied_later(Dataset.unbatch)
unique = _applied_later(Dataset.unique)
cardinality, get_single_element = Dataset.cardinality, Dataset.get_single_element
choose_from_datasets = Dataset.choose_from_datasets
sample_from_datasets = Dataset.sample_from_datasets
Counter = Dataset.counter


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Gives a dataset a cardinality, which iteration checks."""
    expected = int64(expected_cardinality)
    return lambda dataset: staged(
        AssertCardinality, "assert_cardinality", dataset.element_spec, dataset, expected=expected
    )


def prefetch_to_device(device: str, buffer_size: Any = None) -> Transformation:
    """Prefetches onto a local device such as "/gpu:1". It must be the last stage."""
    name = DeviceName.parse(device)
    try:
        target = jax.local_devices(backend=(name.type or "CPU").lower())[int(name.ordinal or 0)]
    except (RuntimeError, IndexError):
        raise ValueError(f"There is no local device {device!r}.") from None
    size = int64(buffer_size, AUTOTUNE)
    return lambda dataset: staged(
        Prefetch, "prefetch_to_device", dataset.element_spec, dataset, buffer_size=size,
        device=target,
    )  # fmt: skip


def map_defun(
    fn: Callable[..., Any],
    elems: Sequence[Any],
    output_dtypes: Sequence[Any],
    output_shapes: Sequence[Any],
) -> list[Any]:
    """Applies `fn` to each row of the `elems` as one MapDefun, and stacks each of its results."""
    if not all(isinstance(each, list) for each in (elems, output_dtypes, output_shapes)):
        raise ValueError("elems, output_dtypes and output_shapes must be lists.")
    if len(output_dtypes) != len(output_shapes):
        raise InvalidArgumentError.because("each of output_dtypes needs one of output_shapes")
    tensors = [*map(convert_to_tensor, elems)]
    if any(tensor.shape.rank == 0 for tensor in tensors):
        raise ValueError("Each of elems must have rank 1 or more.")
    graph = Graph("map_defun", is_inline=True)
    rows = [graph.placeholder(tensor.dtype, tensor.shape[1:]) for tensor in tensors]
    with graph.as_default():
        results = [
            graph.capture(convert_to_tensor(x)) for x in nest.flatten(with_autograph(fn)(*rows))
        ]
    declared = [TensorSpec(*pair) for pair in zip(output_shapes, output_dtypes)]
    return emit_map(graph, results, tensors, declared)


__getattr__ = lacking("data.experimental")
__all__ = [
    "AUTOTUNE", "INFINITE_CARDINALITY", "UNKNOWN_CARDINALITY", "AutoShardPolicy", "Counter",
    "CsvDataset", "assert_cardinality", "bucket_by_sequence_length", "cardinality",
    "choose_from_datasets", "dense_to_ragged_batch", "get_single_element", "group_by_window",
    "ignore_errors", "make_csv_dataset", "map_defun", "prefetch_to_device", "sample_from_datasets",
    "scan", "take_while", "unbatch", "unique",
]  # fmt: skip
