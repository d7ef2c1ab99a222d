"""Resampling along one axis, as a table of source positions and weights made while tracing."""

from typing import NamedTuple

import numpy as np

from jtf.ops.declare import Array, xp

ABSENT = -1
_MOST_UNROLLED = 8


class Taps(NamedTuple):
    """For each output position, a row of source positions (or ABSENT) and one of weights."""

    sources: np.ndarray
    weights: np.ndarray

    def transposed(self, size: int) -> "Taps":
        """The table that carries gradients back to an axis of `size`, with no scatter."""
        outputs, columns = np.nonzero(self.sources != ABSENT)
        order = np.argsort(self.sources[outputs, columns], kind="stable")
        outputs, columns = outputs[order], columns[order]
        rows = self.sources[outputs, columns]
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        shape = (size, slots.max(initial=0) + 1)
        sources, weights = np.full(shape, ABSENT), np.zeros(shape, self.weights.dtype)
        sources[rows, slots], weights[rows, slots] = outputs, self.weights[outputs, columns]
        return Taps(sources, weights)

    def apply(self, images: Array, axis: int) -> Array:
        count = self.sources.shape[1]
        if count > _MOST_UNROLLED:
            return xp.sum(self._terms(images, axis, slice(None)), axis + 1, dtype=images.dtype)
        terms = [self._terms(images, axis, column) for column in range(count)]
        return sum(terms[1:], terms[0])

    def _terms(self, images: Array, axis: int, columns: int | slice) -> Array:
        sources = self.sources[:, columns]
        shape = sources.shape + (1,) * (images.ndim - axis - 1)
        weights = self.weights[:, columns].reshape(shape).astype(images.dtype)
        terms = take(images, sources, axis) * weights
        absent = (sources == ABSENT).reshape(shape)
        # A zero weight would not stop an infinity or a NaN.
        return xp.where(absent, np.zeros((), images.dtype), terms) if absent.any() else terms


def take(values: Array, indices: Array, axis: int) -> Array:
    return xp.take(values, indices.astype(np.int32), axis=axis, mode="clip")


def resample(images: Array, rows: Taps, columns: Taps) -> Array:
    """Applies both tables to NHWC images, the one that leaves less data first."""
    if len(rows.sources) * images.shape[2] <= len(columns.sources) * images.shape[1]:
        return columns.apply(rows.apply(images, 1), 2)
    return rows.apply(columns.apply(images, 2), 1)


def resample_backprop(grads: Array, rows: Taps, columns: Taps, size: tuple[int, ...]) -> Array:
    """The gradient of `resample` with respect to images of the given height and width."""
    return resample(grads, rows.transposed(size[0]), columns.transposed(size[1]))
