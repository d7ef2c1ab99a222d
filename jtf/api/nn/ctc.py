"""Connectionist temporal classification: its loss, its decoders and helpers for labels."""

from typing import Any

from jtf.api._shared.sizes import sizes_of
from jtf.api.nn.arguments import at_least_single
from jtf.api.top.arrays_creation import sequence_mask
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import TensorLike


def ctc_loss(
    labels: TensorLike | SparseTensor,
    logits: TensorLike,
    label_length: TensorLike,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Operand:
    """The negative log probability of each label sequence.

    Labels that cannot fit their logits raise an error or give an infinite loss. `unique` is a hint
    for another algorithm, and does not change the result.
    """
    given = convert_to_tensor(logits)
    x = at_least_single(given if logits_time_major else raw.Transpose(given, [1, 0, 2]))
    classes = sizes_of(x)[2]
    if blank_index is None and isinstance(labels, SparseTensor):
        raise ValueError("blank_index must be given when labels is a SparseTensor.")
    blank = blank_index or 0
    if isinstance(classes, int) and not -classes <= blank < classes:
        raise ValueError(f"blank_index {blank} is not one of {classes} classes.")
    blank = blank + classes if blank < 0 else blank

    def renumbered(values: Operand) -> Operand:
        values = cast(values, dt.int32)
        return values - cast(values >= blank, dt.int32)

    if isinstance(labels, SparseTensor):
        indices, values = labels.indices, renumbered(labels.values)
    else:
        # TensorFlow's dense form never leaves log space; float32 probabilities would underflow.
        x = cast(x, dt.float64)
        # The op needs a label in every row, and reads its blank there as an empty sequence.
        padded = raw.Pad(renumbered(convert_to_tensor(labels)), [[0, 0], [0, 1]])
        lengths, width = convert_to_tensor(label_length), sizes_of(padded)[1]
        indices = raw.Where(sequence_mask(raw.Maximum(lengths, 1), width))
        values = raw.GatherNd(
            raw.SelectV2(sequence_mask(lengths, width), padded, classes - 1), indices
        )
    blank_last = raw.ConcatV2([x[..., :blank], x[..., blank + 1 :], x[..., blank : blank + 1]], 2)
    steps = cast(convert_to_tensor(logit_length), dt.int32)
    return cast(raw.CTCLoss(blank_last, indices, values, steps, name=name)[0], given.dtype)


def ctc_greedy_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    merge_repeated: bool = True,
    blank_index: int | None = None,
) -> tuple[list[SparseTensor], Operand]:
    """The best class at each step, without blanks, and the negated sum of those logits."""
    blank = -1 if blank_index is None else blank_index
    indices, values, shape, scores = raw.CTCGreedyDecoder(
        inputs, sequence_length, merge_repeated=merge_repeated, blank_index=blank
    )
    return [SparseTensor(indices, values, shape)], scores


def ctc_beam_search_decoder(
    inputs: TensorLike, sequence_length: TensorLike, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Operand]:
    """The most probable label sequences, and their log probabilities. The last class is blank."""
    return beam_search(inputs, sequence_length, beam_width, top_paths, merge_repeated=False)


def beam_search(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Operand]:
    """TF1's decoder, which also merges equal neighbours that a blank had kept apart."""
    *parts, scores = raw.CTCBeamSearchDecoder(
        inputs,
        sequence_length,
        beam_width=beam_width,
        top_paths=top_paths,
        merge_repeated=merge_repeated,
    )
    return [SparseTensor(*path) for path in zip(*parts)], scores


def _packed_left(labels: Operand, keep: Operand, width: Any) -> Operand:
    """The kept labels at the start of each row, followed by zeros."""
    kept = raw.Where(keep)
    columns = raw.GatherNd(raw.Cumsum(cast(keep, dt.int64), 1, exclusive=True), kept)
    shape = cast(convert_to_tensor([sizes_of(labels)[0], width]), dt.int64)
    return raw.ScatterNd(raw.Pack([kept[:, 0], columns], axis=1), raw.GatherNd(labels, kept), shape)


def collapse_repeated(
    labels: TensorLike, seq_length: TensorLike, name: str | None = None
) -> tuple[Operand, Operand]:
    """Merges each run of equal labels into one. Also returns the new lengths."""
    labels, lengths = convert_to_tensor(labels), convert_to_tensor(seq_length)
    changes = raw.PadV2(raw.NotEqual(labels[:, 1:], labels[:, :-1]), [[0, 0], [1, 0]], True)
    keep = changes & sequence_mask(lengths, sizes_of(labels)[1])
    counts = raw.Sum(cast(keep, dt.int32), 1)
    return _packed_left(labels, keep, raw.Max(counts, 0)), cast(counts, lengths.dtype)


def ctc_unique_labels(labels: TensorLike, name: str | None = None) -> list[Operand]:
    """Each row's distinct labels, padded with zeros, and where each label is among them."""
    labels = convert_to_tensor(labels)
    width = sizes_of(labels)[1]
    same = cast(raw.Equal(labels[:, :, None], labels[:, None, :]), dt.int32)
    first = raw.ArgMax(same, 2, output_type=dt.int32)
    is_first = raw.Equal(first, raw.Range(0, width, 1))
    ranks = raw.Cumsum(cast(is_first, dt.int32), 1, exclusive=True)
    distinct = _packed_left(cast(labels, dt.int64), is_first, width)
    return [distinct, raw.GatherV2(ranks, first, 1, batch_dims=1)]
