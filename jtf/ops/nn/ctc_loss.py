"""The connectionist temporal classification loss (Graves et al., 2006).

A label sequence becomes a chain of states with a blank before, between and after its labels. The
loss is the negative log of the total probability of the paths along that chain.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from jtf.core.errors import InvalidArgumentError, OpError
from jtf.ops.common import check_indices, require_rank, require_shape
from jtf.ops.cpu.fusion import written_out
from jtf.ops.declare import (
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    check,
    context,
    dt,
    gradient,
    kernel,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.nn.softmax import softmax

CTC_TYPES = types(dt.float32, dt.float64).default(dt.float32)

Apart = Callable[[Array], Array]
"""Gives the same value. On a CPU it keeps moves out of exponentials, which XLA then vectorises."""


def check_sequences(logits: Array, lengths: Array, too_long: type[OpError]) -> None:
    """Checks time-major logits against the length of each sequence."""
    require_rank(logits, 3, "inputs")
    require_shape(lengths, logits.shape[1:2], "sequence_length")
    require(len(logits) > 0, "inputs must have at least one time step")
    require(logits.shape[2] > 0, "inputs must have at least one class")
    check(lengths >= 0, "sequence length {} is negative", lengths)
    check(
        lengths <= len(logits), f"length {{}} exceeds {len(logits)} steps", lengths, error=too_long
    )


def _label_rows(indices: Array, values: Array, batch: int, steps: int) -> tuple[Array, Array]:
    """Sparse labels as a matrix, and each row's length. Rows too long to matter are cut short."""
    require_rank(values, 1, "labels_values")
    require_shape(indices, (len(values), 2), "labels_indices")
    require(len(values) >= batch > 0, "there must be a batch, and a label for each of its items")
    rows, columns = indices[:, 0], indices[:, 1]
    check_indices(rows, batch, "label row")
    check(columns >= 0, "label column {} is negative", columns)
    ordered = (rows[1:] > rows[:-1]) | (rows[1:] == rows[:-1]) & (columns[1:] > columns[:-1])
    check(ordered, "labels_indices are repeated or out of order in row {}", rows[1:])
    starts = xp.searchsorted(rows, xp.arange(batch + 1))
    counts = xp.diff(starts)
    check(counts > 0, "batch item {} has no labels", xp.arange(batch))
    width = min(steps, len(values) - batch + 1) if context().tracing else counts.max()
    return values[xp.minimum(starts[:-1, None] + xp.arange(width), len(values) - 1)], counts


def _real_labels(labels: Array, counts: Array, blank: int, collapse: bool) -> tuple[Array, Array]:
    """Drops the null labels that may end a row and, with `collapse`, the repeats."""
    present = xp.arange(labels.shape[1]) < counts[:, None]
    check(~present | (labels >= 0), "label {} is negative", labels)
    keep = present & (labels < blank)
    check(keep[:, :-1] | ~keep[:, 1:], f"a label follows one of {blank} or more, which ends a row")
    if collapse:
        keep &= xp.diff(labels, axis=1, prepend=-1) != 0
        labels = xp.take_along_axis(labels, xp.argsort(~keep, axis=1, stable=True), axis=1)
    return xp.clip(labels, 0, blank), keep.sum(axis=1)


class Chain(NamedTuple):
    """Each state's class, and log weights (0 or -inf) for what a path may do there."""

    classes: Array
    stay: Array
    skip_to: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, labels: Array, counts: Array, blank: int, merge: bool, dtype: Any) -> "Chain":
        states = xp.arange(2 * labels.shape[1] + 1)
        is_label, last = states % 2 == 1, 2 * counts[:, None]
        classes = xp.where(is_label, labels[:, (states - 1) // 2], blank)
        repeats = classes == xp.roll(classes, 2, axis=1)
        allowed = (
            ~is_label | merge,
            is_label & ~(repeats & merge),
            states <= xp.minimum(last, 1),
            (states == last) | (states == last - 1),
        )
        return cls(classes, *(xp.where(each, 0, -np.inf).astype(dtype) for each in allowed))


def _moved(scores: Array, distance: int) -> Array:
    """Scores moved along the chain, forwards or backwards."""
    edge = xp.full_like(scores[:, : abs(distance)], -np.inf)
    parts = (edge, scores[:, :-distance]) if distance > 0 else (scores[:, -distance:], edge)
    return xp.concatenate(parts, axis=1)


def _log_sum(a: Array, b: Array, c: Array) -> Array:
    top = xp.maximum(xp.maximum(a, b), xp.maximum(c, np.finfo(c.dtype).min))
    return top + xp.log(xp.exp(a - top) + xp.exp(b - top) + xp.exp(c - top))


def _states_before(step: Callable[..., Array], state: Array, *inputs: Array) -> Array:
    """The state on entry to each step."""
    if context().tracing:
        return lax.scan(lambda old, given: (step(old, *given), old), state, inputs)[1]
    states = [state]
    for given in zip(*inputs):
        states.append(step(states[-1], *given))
    return np.stack(states[:-1])


def _path_scores(chain: Chain, emitted: Array, lengths: Array, apart: Apart) -> Array:
    """For each time and state, the log probability of all the paths through it."""

    def advance(arriving: Array, emission: Array) -> Array:
        here = arriving + emission
        ways = here + chain.stay, _moved(here, 1), _moved(here, 2) + chain.skip_to
        return _log_sum(*map(apart, ways))

    def retreat(leaving: Array, emission: Array, is_live: Array) -> Array:
        here = leaving + emission
        ways = here + chain.stay, _moved(here, -1), _moved(here + chain.skip_to, -2)
        return xp.where(is_live, _log_sum(*map(apart, ways)), chain.end)

    live = (xp.arange(len(emitted))[:, None] < lengths)[..., None]
    to_end = _states_before(retreat, chain.end, emitted[::-1], live[::-1])[::-1]
    return _states_before(advance, chain.start, emitted) + emitted + to_end


@jax.custom_jvp
def _with_slope(logits: Array, loss: Array, slope: Array) -> Array:
    return loss


@_with_slope.defjvp
def _with_slope_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return primals[1], (primals[2] * tangents[0]).sum((0, 2))


_SIGNATURE = (
    "(inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32)"
    " -> loss: T, gradient: T"
)


@kernel("CTCLoss", "CPU", runs=PORTABLE, fixed={"blank_first": False, "on_cpu": True})
@kernel("CTCLossV2", "CPU", runs=PORTABLE, fixed={"blank_first": True, "on_cpu": True})
@op(
    f"CTCLoss{_SIGNATURE}",
    runs=PORTABLE,
    fixed={"blank_first": False, "on_cpu": False},
    T=CTC_TYPES,
)
@op(
    f"CTCLossV2{_SIGNATURE.replace('T', 'float32')}",
    runs=PORTABLE,
    fixed={"blank_first": True, "on_cpu": False},
)
def ctc_loss(
    logits: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    blank_first: bool,
    on_cpu: bool,
) -> tuple[Array, Array]:
    """Each sequence's loss, and its derivative. The blank is the last class; in V2, the first."""
    check_sequences(logits, lengths, InvalidArgumentError)
    steps, batch, classes = logits.shape
    labels, counts = _label_rows(indices, values - int(blank_first), batch, steps)
    fits = counts <= lengths
    if not ignore_longer_outputs_than_inputs:
        remedy = "set ignore_longer_outputs_than_inputs to give such items no loss"
        check(fits, "{} labels do not fit in {} time steps", counts, lengths, remedy=remedy)
    labels, counts = _real_labels(labels, counts, classes - 1, preprocess_collapse_repeated)
    chain = Chain.of(labels, counts, classes - 1, ctc_merge_repeated, logits.dtype)
    emits = (chain.classes + int(blank_first)) % classes

    probabilities = softmax(held(logits))
    emitted = xp.log(xp.take_along_axis(probabilities, emits[None], axis=2))
    apart: Apart = written_out if on_cpu and context().tracing else lambda x: x
    scores = _path_scores(chain, emitted, lengths, apart)
    total = xp.logaddexp(scores[0, :, 0], scores[0, :, 1])
    visits = xp.where(total[:, None] == -np.inf, 0, xp.exp(scores - total[:, None]))
    is_class = (emits[..., None] == xp.arange(classes)).astype(logits.dtype)
    slope = probabilities - (visits.swapaxes(0, 1) @ is_class).swapaxes(0, 1)

    counted = fits & (xp.arange(steps)[:, None] < lengths)
    loss, slope = xp.where(fits, -total, 0), xp.where(counted[..., None], slope, 0)
    return _with_slope(logits, loss, slope) if context().tracing else loss, slope


@gradient("CTCLoss", "CTCLossV2")
def ctc_loss_gradient(applied: Applied, grad: Operand, _: Operand) -> Gradients:
    slope = raw.PreventGradient(applied.outputs[1], message="CTC loss has no second derivative")
    return raw.ExpandDims(grad, -1) * slope, None, None, None
