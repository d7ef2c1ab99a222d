"""Turns the more involved arguments of Dataset's methods into what their stages take."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jtf.api.random.seeds import seed_attrs
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.errors import InvalidArgumentError, OpError, UnimplementedError, UnknownError
from jtf.core.shapes import TensorShape
from jtf.data.blocks import Element
from jtf.data.functions import Traced, as_arguments
from jtf.data.structure import common_spec, normalized
from jtf.runtime import nest
from jtf.runtime.composite import TypeSpec
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import changed
from jtf.runtime.structures import components, specs_of
from jtf.runtime.tensor import Tensor


def int64(value: Any, default: int | None = None) -> Any:
    """An int64 scalar."""
    if isinstance(value, Tensor) and value.dtype is dt.int32:
        value = raw.Cast(value, DstT=dt.int64)
    tensor = convert_to_tensor(default if value is None else value, dt.int64)
    tensor.shape.assert_has_rank(0)
    return tensor


def seeds(seed: Any) -> dict[str, Any]:
    """The settings `seed` and `seed2`. While tracing, the seed may be a tensor."""
    if not isinstance(seed, Tensor) or static_value(seed) is not None:
        return seed_attrs(static_value(seed))
    # The second of the pair for zero is what stands in for it, since two zeros mean no seed.
    for_zero, second = seed_attrs(0), int64(seed) % dt.int32.max
    stand_in = np.int64(for_zero["seed2"])
    return for_zero | {"seed2": raw.SelectV2(second == 0, stand_in, second)}


def generator_specs(types: Any, shapes: Any, signature: Any) -> Any:
    if signature is not None:
        if types is not None or shapes is not None:
            raise TypeError("Give output_signature, or output_types and output_shapes, not both.")
        if not all(isinstance(spec, TypeSpec) for spec in nest.flatten(signature)):
            raise TypeError(f"output_signature must be a nest of TypeSpecs: {signature!r}")
        return signature
    if types is None:
        raise TypeError("from_generator needs output_signature or output_types.")
    dtypes = nest.flatten(types)
    shapes = [None] * len(dtypes) if shapes is None else nest.flatten_up_to(types, shapes)
    return nest.pack_sequence_as(types, [*map(TensorSpec, shapes, dtypes)])


def generated_elements(generator: Callable[..., Any], specs: Any) -> Callable[..., Iterator[Any]]:
    """The generator, yielding checked elements, and errors in place of those that do not fit."""
    leaves = nest.flatten(specs)
    # TensorFlow casts as NumPy does, unless a leaf is composite or the only one has no rank.
    casts = all(isinstance(spec, TensorSpec) for spec in leaves) and (
        nest.is_nested(specs) or specs.shape.rank is not None
    )

    def checked(value: Any) -> Element | OpError:
        try:
            with changed(graph=None, tapes=()):
                if casts:
                    parts = map(_cast, nest.flatten_up_to(specs, value), leaves)
                    value = nest.pack_sequence_as(specs, [*parts])
                found = nest.flatten(normalized(value, specs))
        except (TypeError, ValueError, OverflowError) as error:
            return InvalidArgumentError.because(
                f"the generator yielded {value!r:.200}, which does not fit {specs}: {error}"
            )
        if not all(spec.is_compatible_with(leaf) for spec, leaf in zip(leaves, found)):
            return InvalidArgumentError.because(
                f"the generator yielded an element of type {specs_of(found)}, not {specs}"
            )
        return [tensor.known_value() for tensor in components(found)]

    def elements(*arguments: np.ndarray) -> Iterator[Element | OpError]:
        try:
            yield from map(checked, generator(*(array.copy()[()] for array in arguments)))
        except OpError:
            raise
        except Exception as error:
            kind: type[OpError] = UnknownError
            if isinstance(error, TypeError | ValueError):
                kind = InvalidArgumentError
            elif isinstance(error, NotImplementedError):
                kind = UnimplementedError
            raise kind.because(f"the generator raised {type(error).__name__}: {error}") from error

    return elements


def _cast(value: Any, spec: TensorSpec) -> Any:
    is_number = spec.dtype.is_numeric or spec.dtype.is_bool
    return np.asarray(value, spec.dtype.numpy) if is_number and value is not None else value


def padded_shapes(specs: Any, given: Any) -> list[Any]:
    """An int64 vector for each leaf, with -1 for a size that each batch decides."""
    leaves = nest.flatten(specs)
    if not all(isinstance(spec, TensorSpec) for spec in leaves):
        raise TypeError(f"padded_batch needs dense tensors, but the elements are {specs}.")
    if given is None and any(spec.shape.rank is None for spec in leaves):
        raise ValueError("Give padded_shapes, since the rank of a component is unknown.")
    shapes = [spec.shape for spec in leaves] if given is None else nest.flatten_up_to(specs, given)
    return [*map(_padded_shape, leaves, shapes)]


def _padded_shape(spec: TensorSpec, given: Any) -> Any:
    if isinstance(given, Tensor):
        if (known := static_value(given)) is None:
            return raw.Cast(given, DstT=dt.int64)
        given = known.tolist()
    if given is None:
        raise ValueError("A padded shape is a list of sizes, such as [None] or [], and not None.")
    sizes = [given] if isinstance(given, int | np.integer) else list(given)
    shape = TensorShape([None if size is None or size == -1 else int(size) for size in sizes])
    if spec.shape.rank not in (None, shape.rank) or any(
        None not in pair and pair[0] > pair[1] for pair in zip(spec.shape.dims or (), shape)
    ):
        raise ValueError(f"The padded shape {shape} does not fit the component's, {spec.shape}.")
    return convert_to_tensor(np.array([-1 if size is None else size for size in shape], np.int64))


def padded_spec(spec: TensorSpec, shape: Any) -> TensorSpec:
    known = static_value(shape)
    sizes = [-1] * shape.shape[0] if known is None else known.tolist()
    return TensorSpec([None if size < 0 else size for size in sizes], spec.dtype)


def padding_values(specs: Any, given: Any) -> list[Any]:
    leaves = nest.flatten(specs)
    values = nest.flatten_up_to(specs, given) if nest.is_nested(given) else [given] * len(leaves)
    paddings = []
    for spec, value in zip(leaves, values):
        padding = convert_to_tensor(
            dt.blank(spec.dtype) if value is None else value, None, spec.dtype
        )
        if padding.shape.rank:
            raise ValueError(f"A padding value must be a scalar, not of shape {padding.shape}.")
        if padding.dtype is not spec.dtype:
            raise TypeError(f"A padding value is {padding.dtype.name}, not {spec.dtype.name}.")
        paddings.append(padding)
    return paddings


def traced_with_state(
    function: Callable[..., Any], initial: Any, element_spec: Any, has_output: bool
) -> tuple[Traced, Any]:
    """Traces a scan or reduction, with a state whose shapes are general enough for every step."""
    specs = specs_of(initial)
    while True:
        traced = Traced(function, (specs, element_spec))
        after = traced.output_specs
        if has_output:
            if not (isinstance(after, Sequence) and len(after) == 2):
                raise TypeError(f"scan_func must return a state and an output, but gave {after}.")
            after = after[0]
        if (relaxed := common_spec(specs, after)) == specs:
            return traced, specs
        specs = relaxed


def scalar_function(function: Callable[..., Any], element_spec: Any, dtype: dt.DType) -> Traced:
    traced = Traced(function, as_arguments(element_spec))
    if not TensorSpec([], dtype).is_compatible_with(traced.output_specs):
        raise ValueError(
            f"{traced.name} must return a scalar {dtype.name} tensor, but its return type is "
            f"{traced.output_specs}."
        )
    return traced


def path_names(value: Any) -> Any:
    """File names as a string tensor."""
    if isinstance(value, os.PathLike | list | tuple):
        value = nest.map_structure(
            lambda x: os.fspath(x) if isinstance(x, os.PathLike) else x, value
        )
    return convert_to_tensor(value, dtype_hint=dt.string)


def weighted(datasets: Sequence[Any], weights: Any) -> tuple[Sequence[Any], Any]:
    """The datasets that can be drawn, and their logits as one row."""
    if weights is None:
        return datasets, np.ones((1, len(datasets)), np.float32)
    tensor = convert_to_tensor(weights)
    if not tensor.shape.is_compatible_with([len(datasets)]):
        raise ValueError(f"Each of the {len(datasets)} datasets needs one weight: {weights!r}")
    if tensor.dtype not in (dt.float32, dt.float64):
        raise TypeError(f"weights must be float32 or float64, but are {tensor.dtype.name}.")
    if not isinstance(weights, Tensor):
        drawn = [at for at, weight in enumerate(weights) if weight > 0]
        datasets = [datasets[at] for at in drawn] or [datasets[0].take(0)]
        tensor = raw.GatherV2(tensor, drawn or [0], 0)
    return datasets, raw.ExpandDims(raw.Log(tensor), 0)
