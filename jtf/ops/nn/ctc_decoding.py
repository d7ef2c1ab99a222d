"""Greedy and beam-search decoding of CTC logits. The lengths of the results depend on the data."""

import bisect
import heapq
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core.errors import FailedPreconditionError
from jtf.ops.declare import HOST, TensorShape, no_gradient, op, require
from jtf.ops.nn.ctc_loss import CTC_TYPES, check_sequences
from jtf.ops.nn.softmax import log_softmax
from jtf.ops.ragged.partitions import sparse_rows
from jtf.ops.strings.common import lengths_of

_NEVER = -math.inf
_MOST_TRANSPOSED_CLASSES = 48
_LOGITS_IN_CACHE = 1 << 16
_SPARSE_SHAPES = TensorShape([None, 2]), TensorShape([None]), TensorShape([2])


def _best_classes(logits: np.ndarray) -> np.ndarray:
    """`argmax` of the last axis. NumPy's makes a call for each row, which short rows feel."""
    classes = logits.shape[-1]
    if classes > _MOST_TRANSPOSED_CLASSES or logits.size < _LOGITS_IN_CACHE:
        return logits.argmax(axis=-1)
    from_end, found = np.arange(classes, 0, -1, dtype=np.uint8)[:, None], []
    for rows in np.array_split(logits.reshape(-1, classes), logits.size // _LOGITS_IN_CACHE):
        columns = rows.T.copy()
        is_best = (columns == columns.max(axis=0)) | np.isnan(columns)
        found.append(classes - (is_best.view(np.uint8) * from_end).max(axis=0))
    return np.concatenate(found).reshape(logits.shape[:-1])


def _batch_size(logits: Any) -> int | None:
    return logits.shape.with_rank(3)[1]


@op(
    "CTCGreedyDecoder(inputs: T, sequence_length: int32)"
    " -> decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T",
    runs=HOST,
    infer_shapes=lambda logits, _: (*_SPARSE_SHAPES, TensorShape([_batch_size(logits), 1])),
    T=CTC_TYPES,
)
def ctc_greedy_decoder(
    logits: np.ndarray, lengths: np.ndarray, *, merge_repeated: bool = False, blank_index: int = -1
) -> tuple[np.ndarray, ...]:
    """The best class at each step without the blanks, and the negated sum of the best logits."""
    check_sequences(logits, lengths, FailedPreconditionError)
    steps, _, classes = logits.shape
    require(-classes <= blank_index < classes, f"blank_index {blank_index} is not a class")
    best = _best_classes(logits)
    best_logits = logits.take(np.arange(0, logits.size, classes).reshape(best.shape) + best).T
    best, live = best.T, np.arange(steps) < lengths[:, None]
    keep = live & (best != blank_index % classes)
    if merge_repeated:
        keep[:, 1:] &= best[:, 1:] != best[:, :-1]
    scores = -np.where(live, best_logits, 0).sum(axis=1, keepdims=True)
    return *sparse_rows(best[keep].astype(np.int64, copy=False), keep.sum(axis=1)), scores


def _log_add(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high if low == _NEVER else high + math.log1p(math.exp(low - high))


class Prefix:
    """A label sequence, with the log probabilities of its paths that end in a blank or a label."""

    __slots__ = ("blank", "children", "label", "last", "parent", "total", "was_blank", "was_total")

    def __init__(self, parent: "Prefix | None", last: int) -> None:
        self.parent, self.last = parent, last
        self.children: dict[int, Prefix] = {}
        self.blank = self.label = self.total = self.was_blank = self.was_total = _NEVER

    def leading_to(self, label: int) -> float:
        """The paths of the previous step that `label` makes longer, rather than merges into."""
        return self.was_blank if label == self.last else self.was_total

    def stay(self, log_probabilities: Sequence[float]) -> None:
        if self.parent:
            if self.parent.total > _NEVER:
                self.label = _log_add(self.label, self.parent.leading_to(self.last))
            self.label += log_probabilities[self.last]
        self.blank = self.was_total + log_probabilities[-1]
        self.total = _log_add(self.blank, self.label)

    def labels(self, merge_repeated: bool) -> list[int]:
        labels, prefix = [], self
        while prefix.parent:
            labels.append(prefix.last)
            prefix = prefix.parent
        labels.reverse()
        return [label for label, _ in itertools.groupby(labels)] if merge_repeated else labels


class Beam:
    """The best prefixes so far.

    Extensions are offered one by one, and each can push out a prefix that has yet to be extended.
    The order of the offers is TensorFlow's, because it decides which prefixes survive.
    """

    def __init__(self, width: int) -> None:
        root = Prefix(None, -1)
        root.blank = root.total = 0.0
        self.width = width
        self.arrivals = itertools.count(step=-1)
        self.heap = [(root.total, next(self.arrivals), root)]

    def ranked(self) -> list[Prefix]:
        return [prefix for *_, prefix in sorted(self.heap, reverse=True)]

    def bar(self) -> float:
        """What a prefix must beat to get in."""
        return self.heap[0][0] if len(self.heap) == self.width else _NEVER

    def advance(self, scores: list[float], by_score: list[int], shortfalls: list[float]) -> None:
        """`by_score` has the labels, best first, and `shortfalls` their negated scores."""
        prefixes = self.ranked()
        for prefix in prefixes:
            prefix.was_blank, prefix.was_total = prefix.blank, prefix.total
        for prefix in prefixes:
            prefix.stay(scores)
        self.heap = sorted((prefix.total, next(self.arrivals), prefix) for prefix in prefixes)
        rivals: dict[Prefix | None, list[int]] = {}
        for prefix in prefixes:
            rivals.setdefault(prefix.parent, []).append(prefix.last)
        for prefix in prefixes:
            if (needed := self.bar() - prefix.was_total) < 0:
                labels = rivals.get(prefix, [])
                labels += by_score[: bisect.bisect_left(shortfalls, -needed)]
                for label in sorted(set(labels)):
                    self._offer(prefix, label, prefix.leading_to(label) + scores[label])

    def _offer(self, parent: Prefix, label: int, score: float) -> None:
        child = parent.children.get(label)
        if child and child.total > _NEVER:
            return
        if score <= self.bar():
            if child:
                child.was_blank = child.was_total = _NEVER
            return
        child = child or parent.children.setdefault(label, Prefix(parent, label))
        child.blank, child.label, child.total = _NEVER, score, score
        heapq.heappush(self.heap, (score, next(self.arrivals), child))
        if len(self.heap) > self.width:
            worst = heapq.heappop(self.heap)[2]
            worst.blank = worst.label = worst.total = _NEVER


def _beam_shapes(logits: Any, _: Any, *, top_paths: int) -> tuple[Any, ...]:
    lists = ([shape] * top_paths for shape in _SPARSE_SHAPES)
    return *lists, TensorShape([_batch_size(logits), top_paths])


@op(
    "CTCBeamSearchDecoder(inputs: T, sequence_length: int32) -> decoded_indices: top_paths*int64,"
    " decoded_values: top_paths*int64, decoded_shape: top_paths*int64, log_probability: T",
    runs=HOST,
    infer_shapes=_beam_shapes,
    T=CTC_TYPES,
)
def ctc_beam_search_decoder(
    logits: np.ndarray,
    lengths: np.ndarray,
    *,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool = True,
) -> tuple[Any, ...]:
    """The most probable label sequences, and their log probabilities. The last class is blank."""
    check_sequences(logits, lengths, FailedPreconditionError)
    require(1 <= top_paths <= beam_width, f"top_paths {top_paths} is not in [1, {beam_width}]")
    log_probabilities = log_softmax(logits.astype(np.float64))
    scores = np.zeros((len(lengths), top_paths), logits.dtype)
    paths: list[list[list[int]]] = [[] for _ in range(top_paths)]
    for item, length in enumerate(lengths):
        beam = Beam(beam_width)
        steps = log_probabilities[:length, item]
        by_score = np.argsort(-steps[:, :-1])
        for step in zip(steps, by_score, -np.take_along_axis(steps, by_score, 1)):
            beam.advance(*map(np.ndarray.tolist, step))
        ranked = beam.ranked()
        require(len(ranked) >= top_paths, f"only {len(ranked)} of {top_paths} paths exist")
        for place, prefix in enumerate(ranked[:top_paths]):
            scores[item, place] = prefix.total
            paths[place].append(prefix.labels(merge_repeated))
    decoded = [
        sparse_rows(np.array([*itertools.chain(*rows)], np.int64), lengths_of(rows))
        for rows in paths
    ]
    return *map(list, zip(*decoded)), scores


no_gradient("CTCGreedyDecoder", "CTCBeamSearchDecoder")
