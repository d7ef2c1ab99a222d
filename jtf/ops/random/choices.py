"""Random classes and permutations."""

from typing import Any

import numpy as np
from jax import lax

from jtf.ops.array.scattering import scatter_rows
from jtf.ops.common import require_rank, require_scalar
from jtf.ops.declare import (
    ANY,
    INDEX,
    PORTABLE,
    REAL,
    STRUCTURAL,
    Array,
    DType,
    context,
    dt,
    kernel,
    no_gradient,
    op,
    require,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.portable import take
from jtf.ops.random.basic import KEYED, SEED, keyed_state, stateful_op
from jtf.ops.random.distributions import uniform
from jtf.ops.random.loops import until_done
from jtf.ops.random.philox import first_words, stateless_state
from jtf.ops.random.streams import BLOCKS_PER_OUTPUT, Stream

_CLASSES: dict[str, Any] = {"T": REAL, "output_dtype": INDEX.default(dt.int64)}
_MOST_SWAPPED_IN_PYTHON = 2048


def _sample_count(logits: Array, num_samples: np.ndarray) -> int:
    require_rank(logits, 2, "logits")
    require_scalar(num_samples, "num_samples")
    require(num_samples >= 0, f"num_samples must not be negative, but is {num_samples}")
    require(logits.shape[1] > 0, "num_classes must be positive")
    return int(num_samples)


def _categorical(state: Array, logits: Array, count: int) -> Array:
    """The rows draw from one stream in turn, as they do in TensorFlow on one thread."""
    batch, classes = logits.shape
    finite = xp.where(xp.isfinite(logits), logits.astype(np.float64), -np.inf)
    peak = xp.max(finite, axis=1, keepdims=True, initial=np.finfo(np.float64).min)
    totals = xp.cumsum(xp.exp(finite - peak), axis=1)
    targets = uniform(state, (batch, count), dt.float64) * totals[:, -1:]
    # A binary search for how many totals do not exceed each target.
    found, row_starts = xp.zeros((batch, count), np.int64), xp.arange(batch)[:, None] * classes
    for bit in reversed(range(classes.bit_length()) if batch else ()):
        tried = xp.minimum(found + 2**bit, classes)
        found = xp.where(take(totals.reshape(-1), row_starts + tried - 1) <= targets, tried, found)
    return found


@stateful_op(
    "Multinomial(logits: T, num_samples: static int32) -> output: output_dtype", **_CLASSES
)
def multinomial(
    logits: Array, num_samples: np.ndarray, *, own: Stream, output_dtype: DType
) -> Array:
    count = _sample_count(logits, num_samples)
    state = own.reserve(len(logits) * -(-count // 4) * 8 * BLOCKS_PER_OUTPUT)
    return _categorical(state, logits, count).astype(output_dtype.numpy)


@op("StatelessMultinomial(logits: T, num_samples: static int32, seed: Tseed)"
    " -> output: output_dtype", runs=PORTABLE, Tseed=SEED, **_CLASSES)  # fmt: skip
def stateless_multinomial(
    logits: Array, num_samples: np.ndarray, seed: Array, *, output_dtype: DType
) -> Array:
    count = _sample_count(logits, num_samples)
    return _categorical(stateless_state(seed), logits, count).astype(output_dtype.numpy)


def _swapped_in_turn(targets: Array) -> Array:
    """The order left by Fisher and Yates's swaps of each place with its target."""
    if not context().tracing:
        order = list(range(len(targets)))
        for step, target in enumerate(targets.tolist()):
            order[step], order[target] = order[target], order[step]
        return np.fromiter(order, np.int64, len(order))

    # Each step reads for the next. If it read before it wrote, XLA would copy the whole order.
    def swap(step: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        order, here, there = state
        order = order.at[step].set(there).at[targets[step]].set(here)
        following = xp.minimum(step + 1, len(order) - 1)
        return order, order[following], order[targets[following]]

    start = xp.arange(len(targets), dtype=np.uint32)
    targets = targets.astype(np.uint32)
    return lax.fori_loop(0, len(start), swap, (start, start[0], targets[0]))[0]


def _swapped_at_once(targets: Array) -> Array:
    """The same order, worked out without making the swaps one by one.

    Step `i` swaps place `i` with a later `target`, and so keeps what the last step with that target
    left there. What a step leaves is what its own place held, which an earlier step may have left.
    """
    size = len(targets)
    steps = xp.arange(size, dtype=np.int64)
    givers = scatter_rows(
        xp.full(size, -1, np.int64), targets, xp.where(targets > steps, steps, -1), "max"
    )

    def follow(place: Array) -> tuple[Array, tuple[Array]]:
        giver = take(givers, place)
        return giver < 0, (xp.where(giver < 0, place, giver),)

    (left,) = until_done(follow, (), (steps,), done=givers < 0)
    keys = xp.sort(targets * size + steps)
    target = keys // size
    step = keys - target * size
    kept = xp.where(target[1:] == target[:-1], take(left, step[:-1]), target[1:])
    return scatter_rows(steps, step, xp.concatenate([target[:1], kept]), "set")


def _shuffled(value: Array, state: Array, on_cpu: bool) -> Array:
    size = len(value)
    steps = xp.arange(size, dtype=np.int64)
    targets = steps + first_words(state, size) % (size - steps).astype(np.uint32)
    in_turn = on_cpu if context().tracing else size <= _MOST_SWAPPED_IN_PYTHON
    return take(value, _swapped_in_turn(targets) if in_turn else _swapped_at_once(targets))


def _has_order(value: Array) -> bool:
    return value.size > 1 and len(value) > 1


@kernel("RandomShuffle", "CPU", runs=STRUCTURAL, fixed={"on_cpu": True})
@stateful_op(
    "RandomShuffle(value: T) -> output: T", runs=STRUCTURAL, fixed={"on_cpu": False}, T=ANY
)
def random_shuffle(value: Array, *, own: Stream, on_cpu: bool) -> Array:
    value = held(value)
    if not _has_order(value):
        return value
    return _shuffled(value, own.reserve((len(value) + 2) // 4), on_cpu)


@kernel("StatelessShuffle", "CPU", runs=STRUCTURAL, fixed={"on_cpu": True})
@op(
    f"StatelessShuffle(value: T, {KEYED}) -> output: T",
    runs=STRUCTURAL,
    fixed={"on_cpu": False},
    T=ANY,
)
def stateless_shuffle(value: Array, *key: Array, on_cpu: bool) -> Array:
    state = keyed_state(*key)
    return _shuffled(value, state, on_cpu) if _has_order(value) else value


no_gradient("Multinomial", "RandomShuffle", "StatelessMultinomial")
