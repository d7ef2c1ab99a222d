"""Einstein summation of one or two tensors, as transposes around one batched product."""

import functools
import math
import string
from typing import NamedTuple

import numpy as np

from jtf.ops.backprop import conj, unbroadcast
from jtf.ops.common import widened
from jtf.ops.declare import (
    ANY,
    COMPLEX,
    PORTABLE,
    REAL,
    Applied,
    Array,
    Gradients,
    Operand,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.math.products import matmul

_ELLIPSIS = "..."


class _Plan(NamedTuple):
    """One letter for each axis of the inputs and of the output."""

    inputs: list[str]
    output: str


def _split(equation: str) -> tuple[list[str], str]:
    sides = equation.split("->")
    require(len(sides) == 2, f"Expecting exactly one '->' in einsum equation: {equation}")
    return sides[0].split(","), sides[1]


def _unique(labels: str) -> str:
    return "".join(dict.fromkeys(labels))


@functools.lru_cache(maxsize=1024)
def _plan(equation: str, shapes: tuple[tuple[int, ...], ...]) -> _Plan:
    terms, result = _split(equation)
    require(len(terms) == len(shapes) <= 2, f"'{equation}' does not fit {len(shapes)} inputs")
    for term in (*terms, result):
        require("." not in term.replace(_ELLIPSIS, "", 1), f"'{term}' has a stray '.'")
    named = _unique("".join(terms).replace(".", ""))
    require(set(result) <= set(named + "."), f"the output of '{equation}' has a label of its own")
    hidden = [len(shape) - len(term.replace(".", "")) for term, shape in zip(terms, shapes)]
    for term, shape, count in zip(terms, shapes, hidden):
        fits = count >= 0 if _ELLIPSIS in term else count == 0
        require(fits, f"'{term}' does not fit an input of shape {list(shape)}")
    require(_ELLIPSIS in result or not any(hidden), f"the output of '{equation}' needs an ellipsis")
    letters = str.maketrans(named, string.ascii_letters[: len(named)])
    broadcast = string.ascii_letters[len(named) : len(named) + max(hidden)]
    inputs = [
        term.translate(letters).replace(_ELLIPSIS, broadcast[len(broadcast) - count :])
        for term, count in zip(terms, hidden)
    ]
    sizes: dict[str, int] = {}
    for labels, shape in zip(inputs, shapes):
        for label, size in zip(labels, shape):
            require(
                label in broadcast or sizes.setdefault(label, size) == size,
                f"'{equation}' gives one label to different sizes in {list(map(list, shapes))}",
            )
    return _Plan(inputs, result.translate(letters).replace(_ELLIPSIS, broadcast))


def _rearranged(x: Array, labels: str, wanted: str) -> Array:
    """Takes diagonals, sums and transposes, so that the axes are the distinct `wanted` ones."""
    if len(labels) == len(wanted):
        return x.transpose([labels.index(label) for label in wanted])
    return xp.einsum(f"{labels}->{wanted}", widened(x)).astype(x.dtype)


def _contracted(inputs: list[Array], plan: _Plan) -> tuple[Array, str]:
    left, right = map(_unique, plan.inputs)
    batch = "".join([a for a in _unique(plan.output) if a in left and a in right])
    summed = "".join([a for a in left if a in right and a not in batch])
    rows = "".join([a for a in left if a in plan.output and a not in right])
    columns = "".join([a for a in right if a in plan.output and a not in left])
    x = _rearranged(inputs[0], plan.inputs[0], batch + rows + summed)
    y = _rearranged(inputs[1], plan.inputs[1], batch + summed + columns)
    start = len(batch)
    heights, widths = x.shape[start : start + len(rows)], y.shape[start + len(summed) :]
    depth = math.prod(x.shape[start + len(rows) :])
    x = x.reshape(*x.shape[:start], math.prod(heights), depth)
    y = y.reshape(*y.shape[:start], depth, math.prod(widths))
    product = matmul(x, y) if summed else x * y
    return product.reshape(product.shape[:start] + heights + widths), batch + rows + columns


def _inflated(x: Array, labels: str, output: str) -> Array:
    """Puts `x` on the diagonals that repeated output labels describe."""
    shape = [x.shape[labels.index(label)] for label in output]
    firsts = [output.index(label) for label in output]
    grid = np.indices(shape, sparse=True)
    on_diagonal = functools.reduce(xp.logical_and, [g == grid[i] for g, i in zip(grid, firsts)])
    spread = x.reshape([size if firsts[i] == i else 1 for i, size in enumerate(shape)])
    return xp.where(on_diagonal, spread, 0)


@op("Einsum(inputs: N*T) -> output: T", runs=PORTABLE, T=ANY, kernel_types={"T": REAL | COMPLEX})
def einsum(inputs: list[Array], *, equation: str) -> Array:
    plan = _plan(equation, tuple([x.shape for x in inputs]))
    x, labels = _contracted(inputs, plan) if len(inputs) == 2 else (inputs[0], plan.inputs[0])
    distinct = _unique(plan.output)
    x = _rearranged(x, labels, distinct)
    return x if distinct == plan.output else _inflated(x, distinct, plan.output)


def _input_gradient(x: Operand, term: str, sources: list[Operand], terms: list[str]) -> Operand:
    """`sources` are the output's gradient and any other input, and `terms` their subscripts."""
    given = ",".join(terms)
    named = _unique(term.replace(".", ""))
    kept = "".join(label for label in named if label in given)
    layout = _ELLIPSIS + kept if _ELLIPSIS in term else kept
    if _ELLIPSIS in given:
        grad = raw.Einsum(sources, equation=f"{given}->{_ELLIPSIS}{kept}")
        like = x if layout == term else raw.Einsum([x], equation=f"{term}->{layout}")
        grad = unbroadcast(grad, like)
    else:
        grad = raw.Einsum(sources, equation=f"{given}->{kept}")
    if kept != named:
        return raw.Einsum([grad, raw.OnesLike(x)], equation=f"{layout},{term}->{term}")
    return grad if layout == term else raw.Einsum([grad], equation=f"{layout}->{term}")


@gradient("Einsum")
def einsum_gradient(applied: Applied, grad: Operand) -> Gradients:
    terms, result = _split(applied.attrs["equation"])
    gradients = []
    for index, (x, needed) in enumerate(zip(applied.inputs, applied.needs)):
        others = [other for other in range(len(terms)) if other != index and needed]
        sources = [grad, *(conj(applied.inputs[other]) for other in others)]
        given = [result, *(terms[other] for other in others)]
        gradients.append(_input_gradient(x, terms[index], sources, given) if needed else None)
    return gradients
