"""For each JAX primitive, the ways to run it on equal slices of its operands."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import JaxprEqn


class Link(NamedTuple):
    """Slices along `inputs` (None for a whole operand) give slices of every result along `output`.

    If `output` is a ufunc, they give instead partial results, which it combines.
    """

    inputs: tuple[int | None, ...]
    output: int | np.ufunc


Shapes = list[tuple[int, ...]]
Rule = Callable[..., Iterator[Link]]
"""Takes the shapes of the operands and of the first result, and the equation's parameters."""

_RULES: dict[str, Rule] = {}
_COMBINERS: dict[str, np.ufunc] = {
    "reduce_sum": np.add,
    "reduce_max": np.maximum,
    "reduce_min": np.minimum,
    "reduce_and": np.bitwise_and,
    "reduce_or": np.bitwise_or,
}


def links(equation: Any, count: int) -> Iterator[Link]:
    """Those whose axes divide into `count` slices."""
    if (rule := _RULES.get(equation.primitive.name)) is None:
        return
    shapes, result = [atom.aval.shape for atom in equation.invars], equation.outvars[0].aval
    for link in rule(shapes, result.shape, name=equation.primitive.name, **equation.params):
        sizes = [shape[axis] for shape, axis in zip(shapes, link.inputs) if axis is not None]
        if isinstance(link.output, int):
            sizes.append(result.shape[link.output])
        elif result.dtype.kind not in "biuf" or result.dtype == np.float16:
            # Partial sums of narrow floats would each be rounded.
            continue
        if all(size and size % count == 0 for size in sizes):
            yield link


def sliced_parameters(equation: JaxprEqn, link: Link, count: int) -> dict[str, Any]:
    """The parameters that spell out a size must shrink with the slice."""
    params = dict(equation.params)
    places = dict.fromkeys(("new_sizes", "shape", "limit_indices"), link.output)
    if equation.primitive.name == "gather" and link.inputs[1] is None:
        places["slice_sizes"] = link.inputs[0]  # type: ignore[assignment]
    for name in places.keys() & params.keys():
        params[name] = tuple(
            size // count if axis == places[name] else size
            for axis, size in enumerate(params[name])
        )
    return params


def _rule(names: str) -> Callable[[Rule], Rule]:
    def add(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return add


def _except(rank: int, axes: Any) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]


@_rule("""
    abs acos acosh add add_any and asin asinh atan atan2 atanh ceil clamp convert_element_type copy
    cos cosh div eq erf erf_inv erfc exp exp2 expm1 floor ge gt integer_pow is_finite le lgamma log
    log1p logistic lt max min mul ne neg not or pow rem round rsqrt select_n shift_left
    shift_right_arithmetic shift_right_logical sign sin sinh sqrt square stop_gradient sub tan tanh
    xor
""")
def _elementwise(shapes: Shapes, result: Any, **_: Any) -> Iterator[Link]:
    for axis, size in enumerate(result):
        yield Link(tuple(axis if s and s[axis] == size else None for s in shapes), axis)


@_rule("optimization_barrier bitcast_convert_type")
def _same_shape(shapes: Shapes, result: Any, **_: Any) -> Iterator[Link]:
    if shapes == [result]:
        yield from _elementwise(shapes, result)


@_rule("iota")
def _iota(shapes: Shapes, result: Any, dimension: int, **_: Any) -> Iterator[Link]:
    return (Link((), axis) for axis in _except(len(result), [dimension]))


@_rule("broadcast_in_dim")
def _broadcast(shapes: Shapes, result: Any, broadcast_dimensions: Any, **_: Any) -> Iterator[Link]:
    sources = {to: at for at, to in enumerate(broadcast_dimensions) if shapes[0][at] == result[to]}
    return (Link((sources.get(axis),), axis) for axis in range(len(result)))


@_rule("reshape squeeze")
def _reshape(shapes: Shapes, result: Any, name: str, dimensions: Any, **_: Any) -> Iterator[Link]:
    """Two axes slice the same elements if as many come before each."""
    for source in range(len(shapes[0]) if name == "squeeze" or dimensions is None else 0):
        for axis in range(len(result)):
            if math.prod(shapes[0][:source]) == math.prod(result[:axis]):
                yield Link((source,), axis)


@_rule("transpose")
def _transpose(shapes: Shapes, result: Any, permutation: Any, **_: Any) -> Iterator[Link]:
    return (Link((int(source),), axis) for axis, source in enumerate(permutation))


@_rule("slice")
def _slice(shapes: Shapes, result: Any, **_: Any) -> Iterator[Link]:
    return (Link((axis,), axis) for axis, size in enumerate(result) if size == shapes[0][axis])


@_rule("pad")
def _pad(shapes: Shapes, result: Any, padding_config: Any, **_: Any) -> Iterator[Link]:
    return (Link((axis, None), axis) for axis, edges in enumerate(padding_config) if not any(edges))


@_rule("concatenate split rev cumsum cumprod")
def _along_others(shapes: Shapes, result: Any, **params: Any) -> Iterator[Link]:
    (used,) = (params[key] for key in ("axis", "dimension", "dimensions") if key in params)
    return (Link((axis,) * len(shapes), axis) for axis in _except(len(result), np.ravel(used)))


@_rule("stack")
def _stack(shapes: Shapes, result: Any, axis: int, **_: Any) -> Iterator[Link]:
    return (Link((at,) * len(shapes), to) for at, to in enumerate(_except(len(result), [axis])))


@_rule("reduce_sum reduce_max reduce_min reduce_and reduce_or reduce_prod argmax argmin unstack")
def _reduction(shapes: Shapes, result: Any, name: str, **params: Any) -> Iterator[Link]:
    axes = params["axes"] if "axes" in params else [params["axis"]]
    yield from (Link((at,), to) for to, at in enumerate(_except(len(shapes[0]), axes)))
    if name in _COMBINERS:
        yield from (Link((int(axis),), _COMBINERS[name]) for axis in axes)


@_rule("reduce_window_sum reduce_window_max")
def _window(shapes: Shapes, result: Any, padding: Any, **params: Any) -> Iterator[Link]:
    steps = zip(params["window_dimensions"], params["window_strides"], params["base_dilation"])
    for axis, (step, edges) in enumerate(zip(steps, padding)):
        if step == (1, 1, 1) and not any(edges):
            yield Link((axis,), axis)


@_rule("dot_general")
def _product(shapes: Shapes, result: Any, dimension_numbers: Any, **_: Any) -> Iterator[Link]:
    summed, batch = dimension_numbers
    left, right = (_except(len(shapes[i]), [*summed[i], *batch[i]]) for i in (0, 1))
    kept = [*zip(*batch), *((axis, None) for axis in left), *((None, axis) for axis in right)]
    yield from (Link(inputs, axis) for axis, inputs in enumerate(kept))
    yield from (Link(inputs, np.add) for inputs in zip(*summed))


@_rule("conv_general_dilated")
def _convolution(
    shapes: Shapes, result: Any, dimension_numbers: Any, **params: Any
) -> Iterator[Link]:
    """A filter's gradient is a convolution whose channels are the batch."""
    image, kernel, output = dimension_numbers
    if params["batch_group_count"] == 1:
        yield Link((image[0], None), output[0])
    if params["feature_group_count"] == 1:
        yield Link((image[1], kernel[1]), np.add)


@_rule("gather")
def _gather(
    shapes: Shapes, result: Any, dimension_numbers: Any, slice_sizes: Any, **_: Any
) -> Iterator[Link]:
    numbers = dimension_numbers
    paired = dict(zip(numbers.start_indices_batching_dims, numbers.operand_batching_dims))
    for at, axis in enumerate(_except(len(result), numbers.offset_dims)):
        yield Link((paired.get(at), at), axis)
    kept = _except(len(shapes[0]), [*numbers.collapsed_slice_dims, *numbers.operand_batching_dims])
    for at, axis in zip(kept, numbers.offset_dims):
        if slice_sizes[at] == shapes[0][at] and at not in numbers.start_index_map:
            yield Link((at, None), axis)
