"""Sampling the classes that a sampled loss compares with the true ones."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.api._shared.wrapping import named
from jtf.api.random.seeds import seed_attrs
from jtf.core.emit import raw
from jtf.runtime.tensor import TensorLike


def _candidate_sampler(op: str, public_name: str) -> Callable[..., Any]:
    @named(f"{public_name}_candidate_sampler")
    def sample(
        true_classes: TensorLike,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Any:
        sizes = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
        return getattr(raw, op)(true_classes, unique=unique, **sizes, **seed_attrs(seed), name=name)

    return sample


uniform_candidate_sampler = _candidate_sampler("UniformCandidateSampler", "uniform")
log_uniform_candidate_sampler = _candidate_sampler("LogUniformCandidateSampler", "log_uniform")
learned_unigram_candidate_sampler = _candidate_sampler(
    "LearnedUnigramCandidateSampler", "learned_unigram"
)


def fixed_unigram_candidate_sampler(
    true_classes: TensorLike,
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
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    return raw.FixedUnigramCandidateSampler(
        true_classes,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=unigrams,
        **seed_attrs(seed),
        name=name,
    )


def all_candidate_sampler(
    true_classes: TensorLike,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    sizes = {"num_true": num_true, "num_sampled": num_sampled}
    return raw.AllCandidateSampler(
        true_classes, unique=unique, **sizes, **seed_attrs(seed), name=name
    )
