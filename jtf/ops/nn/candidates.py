"""Samplers of the classes that sampled softmax and noise-contrastive estimation compare against."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jtf.core.errors import NotFoundError
from jtf.core.graph import Attrs
from jtf.core.resources import FileAccess, ResourceStore
from jtf.ops.common import check_indices, require_rank
from jtf.ops.declare import HOST, Effect, TensorShape, no_gradient, op, require
from jtf.ops.random.draws import SimplePhilox
from jtf.ops.random.streams import Stream

_BLOCKS_PER_CANDIDATE = 512


class Distribution(NamedTuple):
    draw: Callable[[SimplePhilox], int]
    probability: Callable[[np.ndarray], Any]


class Sampler(Stream):
    """A node's random stream, and what it has loaded or learned about its classes."""

    files: FileAccess
    memory: Any = None

    def for_call_site(self) -> Self:
        copy = super().for_call_site()
        copy.files = self.files
        return copy


def _own_sampler(store: ResourceStore, node_name: str, attrs: Attrs) -> Sampler:
    sampler = Sampler(node_name, attrs["seed"], attrs["seed2"])
    sampler.files = store.files
    return sampler


def _uniform(classes: int, *_: Any) -> Distribution:
    return Distribution(lambda rng: rng.uniform64(classes), lambda ids: 1 / classes)


def _log_uniform(classes: int, *_: Any) -> Distribution:
    span = math.log1p(classes)
    return Distribution(
        lambda rng: (int(math.exp(rng.rand_double() * span)) - 1) % classes,
        lambda ids: np.log((ids + 2.0) / (ids + 1.0)) / span,
    )


def _learned(classes: int, own: Sampler, true_classes: np.ndarray) -> Distribution:
    """Proportional to one more than the times that each class was true in earlier calls."""
    require(classes <= 2**30, f"range_max {classes} is more than 2**30")
    counts = np.ones(classes, np.int64) if own.memory is None else own.memory
    own.memory = counts + np.bincount(true_classes.reshape(-1), minlength=classes)
    ends = np.cumsum(counts)
    return Distribution(
        lambda rng: int(ends.searchsorted(rng.uniform(int(ends[-1])), "right")),
        lambda ids: counts[ids] / ends[-1],
    )


def _weighted(weights: np.ndarray) -> Distribution:
    """Walker's alias method: each slot holds part of its own class, topped up from one other."""
    count, total = len(weights), weights.sum(dtype=np.float64)
    shares, aliases = ((weights * np.float32(count)) / total).tolist(), list(range(count))
    small = [slot for slot in aliases if shares[slot] < 1]
    large = [slot for slot in aliases if shares[slot] >= 1]
    while small and large:
        taker, giver = small.pop(), large.pop()
        aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        (small if shares[giver] < 1 else large).append(giver)

    def draw(rng: SimplePhilox) -> int:
        height, slot = rng.rand_float(), rng.uniform(count)
        return slot if height < np.float32(shares[slot]) else aliases[slot]

    return Distribution(draw, lambda ids: weights[ids] / total)


def _require_true_classes(true_classes: np.ndarray, num_true: int) -> None:
    require_rank(true_classes, 2, "true_classes")
    require(true_classes.shape[1] == num_true, f"true_classes must have {num_true} columns")


def sample_candidates(
    true_classes: np.ndarray,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    distribution: Callable[..., Distribution],
    own: Sampler,
) -> tuple[np.ndarray, ...]:
    """Sampled classes, and how often each true and each sampled class is expected among them."""
    _require_true_classes(true_classes, num_true)
    require(min(num_sampled, range_max) > 0, "num_sampled and range_max must be positive")
    require(not unique or num_sampled <= range_max, f"{range_max} classes are too few to be unique")
    check_indices(true_classes, range_max, "true class")
    draw, probability = distribution(range_max, own, true_classes)
    rng = SimplePhilox(own.reserve(_BLOCKS_PER_CANDIDATE * num_sampled))
    drawn = [draw(rng) for _ in range(num_sampled)]
    distinct, tries = dict.fromkeys(drawn), num_sampled
    while unique and len(distinct) < num_sampled:
        distinct[draw(rng)] = None
        tries += 1

    def expected_counts(ids: np.ndarray) -> np.ndarray:
        chance = np.broadcast_to(probability(ids), ids.shape)
        counts = chance * tries if tries == num_sampled else -np.expm1(tries * np.log1p(-chance))
        return counts.astype(np.float32)

    sampled = np.array(list(distinct) if unique else drawn, np.int64)
    return sampled, expected_counts(true_classes), expected_counts(sampled)


def _vocabulary_counts(files: FileAccess, name: str) -> list[float]:
    try:
        lines = files.readable(name).read_bytes().splitlines()
    except FileNotFoundError:
        raise NotFoundError.because(f"vocab_file {name!r} does not exist") from None
    return [float(line.rpartition(b",")[2]) for line in lines if line]


def sample_fixed_unigrams(
    true_classes: np.ndarray,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    own: Sampler,
) -> tuple[np.ndarray, ...]:
    """Samples classes in proportion to a power of their given counts."""
    if own.memory is None:
        require(bool(vocab_file) != bool(unigrams), "give exactly one of vocab_file and unigrams")
        require(0 <= shard < num_shards, f"shard {shard} is not in [0, {num_shards})")
        counts = np.array(unigrams or _vocabulary_counts(own.files, vocab_file), np.float32)
        reserved = len(range(shard, num_reserved_ids, num_shards))
        weights = np.pad(counts[(shard - reserved) % num_shards :: num_shards], (reserved, 0))
        weights[reserved:] **= np.float32(distortion)
        require(len(weights) == range_max, f"range_max is {range_max}, for {len(weights)} classes")
        possible = np.count_nonzero(weights > 0)
        require(possible >= (num_sampled if unique else 1), f"only {possible} classes have weight")
        own.memory = _weighted(weights)
    return sample_candidates(
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        distribution=lambda *_: own.memory,
        own=own,
    )


def all_candidates(
    true_classes: np.ndarray, *, num_true: int, num_sampled: int, unique: bool
) -> tuple[np.ndarray, ...]:
    """Every class, once."""
    _require_true_classes(true_classes, num_true)
    check_indices(true_classes, num_sampled, "true class")
    counts = np.ones(true_classes.shape, np.float32), np.ones(num_sampled, np.float32)
    return np.arange(num_sampled, dtype=np.int64), *counts


def _sampler_shapes(true_classes: Any, *, num_true: int, num_sampled: int) -> tuple[Any, ...]:
    sampled = TensorShape([num_sampled])
    return sampled, TensorShape([true_classes.shape.with_rank(2)[0], num_true]), sampled


def _declare(kind: str, body: Callable[..., Any], **fixed: Any) -> None:
    state: dict[str, Any] = {"effects": Effect.RANDOM, "owns": _own_sampler}
    op(
        f"{kind}CandidateSampler(true_classes: int64) -> sampled_candidates: int64,"
        " true_expected_count: float32, sampled_expected_count: float32",
        runs=HOST,
        fixed=fixed,
        infer_shapes=_sampler_shapes,
        seed=0,
        seed2=0,
        **({} if body is all_candidates else state),
    )(body)
    no_gradient(f"{kind}CandidateSampler")


_declare("Uniform", sample_candidates, distribution=_uniform)
_declare("LogUniform", sample_candidates, distribution=_log_uniform)
_declare("LearnedUnigram", sample_candidates, distribution=_learned)
_declare("ThreadUnsafeUnigram", sample_candidates, distribution=_learned)
_declare("FixedUnigram", sample_fixed_unigrams)
_declare("All", all_candidates)


@op(
    "ComputeAccidentalHits(true_classes: int64, sampled_candidates: int64)"
    " -> indices: int32, ids: int64, weights: float32",
    runs=HOST,
    infer_shapes=lambda *_: (TensorShape([None]),) * 3,
    seed=0,
    seed2=0,
)
def compute_accidental_hits(
    true_classes: np.ndarray, sampled: np.ndarray, *, num_true: int
) -> tuple[np.ndarray, ...]:
    """Each row whose true class was sampled, where it last was, and a logit that removes it."""
    _require_true_classes(true_classes, num_true)
    require_rank(sampled, 1, "sampled_candidates")
    rows, columns = np.nonzero(np.isin(true_classes, sampled))
    order = np.argsort(sampled, kind="stable")
    places = order[sampled[order].searchsorted(true_classes[rows, columns], "right") - 1]
    return rows.astype(np.int32), places, np.full(len(rows), np.finfo(np.float32).min, np.float32)


no_gradient("ComputeAccidentalHits")
