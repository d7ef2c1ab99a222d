"""Losses that compare the true classes with a sample of the rest."""

from typing import Any

from jtf.api.nn.embeddings import embedding_lookup
from jtf.api.nn.losses import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits
from jtf.api.random.candidates import log_uniform_candidate_sampler
from jtf.api.random.seeds import seed_attrs
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

Sample = tuple[Operand, Operand, Operand]
"""The sampled classes, and the expected counts of the true and of the sampled classes."""


def compute_accidental_hits(
    true_classes: TensorLike,
    sampled_candidates: TensorLike,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> tuple[Operand, Operand, Operand]:
    """The rows and sample positions where a true class was sampled, and logits that remove them."""
    inputs = true_classes, sampled_candidates
    return raw.ComputeAccidentalHits(*inputs, num_true=num_true, **seed_attrs(seed), name=name)


def _sampled_logits(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    sizes: tuple[int, int, int],
    sample: Sample | None,
    remove_hits: bool,
    seed: int | None,
) -> tuple[Operand, Operand]:
    """Targets and logits for the true classes followed by the sampled ones."""
    num_true, num_sampled, classes = sizes
    x, labels = convert_to_tensor(inputs), cast(convert_to_tensor(labels), dt.int64)
    if sample is None:
        sample = log_uniform_candidate_sampler(labels, num_true, num_sampled, True, classes, seed)
    sampled, true_counts, sampled_counts = (raw.StopGradient(each) for each in sample)
    labels, sampled = raw.Reshape(labels, [-1, num_true]), cast(sampled, dt.int64)

    def rows(table: Any, ids: Operand) -> Operand:
        return cast(embedding_lookup(table, ids), x.dtype)

    true = raw.Sum(x[:, None] * rows(weights, labels), 2) + rows(biases, labels)
    other = raw.MatMul(x, rows(weights, sampled), transpose_b=True) + rows(biases, sampled)
    if remove_hits:
        examples, places, penalties = compute_accidental_hits(labels, sampled, num_true)
        hits = raw.Pack([examples, cast(places, dt.int32)], axis=1)
        other += raw.TensorScatterUpdate(raw.ZerosLike(other), hits, cast(penalties, x.dtype))
    true -= cast(raw.Log(true_counts), x.dtype)
    other -= cast(raw.Log(sampled_counts), x.dtype)
    share = raw.Fill(shape_of(true), convert_to_tensor(1 / num_true, x.dtype))
    return raw.ConcatV2([share, raw.ZerosLike(other)], 1), raw.ConcatV2([true, other], 1)


def nce_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sample | None = None,
    remove_accidental_hits: bool = False,
    name: str = "nce_loss",
) -> Operand:
    """Each example's noise-contrastive estimation loss."""
    sizes = num_true, num_sampled, num_classes
    targets, logits = _sampled_logits(
        weights, biases, labels, inputs, sizes, sampled_values, remove_accidental_hits, None
    )
    return raw.Sum(sigmoid_cross_entropy_with_logits(targets, logits), 1, name=name)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sample | None = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str = "sampled_softmax_loss",
) -> Operand:
    """Each example's softmax cross entropy over its true classes and a sample of the others."""
    sizes = num_true, num_sampled, num_classes
    targets, logits = _sampled_logits(
        weights, biases, labels, inputs, sizes, sampled_values, remove_accidental_hits, seed
    )
    return softmax_cross_entropy_with_logits(targets, logits, name=name)
