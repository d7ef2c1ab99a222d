"""Run-time checks as data: compiled code returns a *failure*, and the executor raises it.

A failure is an array, or None where no check could have failed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.core.context import Array, Message, render
from jtf.core.errors import OpError

_WORDS = 32


class Site(NamedTuple):
    message: Message
    error: type[OpError]
    remedy: str
    place: str


class Alarm:
    """Tells only whether a check failed, which costs almost nothing."""

    def nothing(self) -> Array:
        return jnp.asarray(False)

    def has_failed(self, failure: Array) -> Array:
        return failure

    def first(self, earlier: Array | None, later: Array | None) -> Array | None:
        if earlier is None or later is None:
            return later if earlier is None else earlier
        return jnp.where(self.has_failed(earlier), earlier, later)

    def first_of_rows(self, failures: Array) -> Array:
        return jnp.any(failures)


class Report(Alarm):
    """Tells which check failed first, and on what values: a site number, then their bits."""

    def __init__(self) -> None:
        self._sites: list[tuple[Site, list[np.dtype[Any]]]] = []

    def nothing(self) -> Array:
        return jnp.zeros(1 + _WORDS, np.int64)

    def failure(self, ok: Array, values: Sequence[Any], site: Site) -> Array:
        ok = jnp.asarray(ok)
        first = jnp.argmin(ok.reshape(-1))
        culprits = [
            jnp.broadcast_to(lax.stop_gradient(jnp.asarray(value)), ok.shape).reshape(-1)[first]
            for value in values
        ]
        self._sites.append((site, [culprit.dtype for culprit in culprits]))
        words = [jnp.asarray(len(self._sites), np.int64)]
        words += [word for culprit in culprits for word in _encoded(culprit)][:_WORDS]
        padded = jnp.pad(jnp.stack(words), (0, 1 + _WORDS - len(words)))
        return jnp.where(jnp.all(ok), 0, padded)

    def has_failed(self, failure: Array) -> Array:
        return failure[..., 0] != 0

    def first_of_rows(self, failures: Array) -> Array:
        return failures[jnp.argmax(self.has_failed(failures))]

    def error(self, failure: Array | None) -> OpError | None:
        if failure is None or not (failure := np.asarray(failure))[0]:
            return None
        site, dtypes = self._sites[failure[0] - 1]
        words = list(failure[1:])
        values = [_decoded(words, dtype) for dtype in dtypes]
        return site.error.because(render(site.message, values), site.remedy).at(site.place)


def _encoded(value: Array) -> list[Array]:
    if jnp.iscomplexobj(value):
        return [*_encoded(value.real), *_encoded(value.imag)]
    if jnp.issubdtype(value.dtype, np.floating):
        return [lax.bitcast_convert_type(value.astype(np.float64), np.int64)]
    return [value.astype(np.int64)]


def _decoded(words: list[np.int64], dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "c":
        real, imaginary = (_decoded(words, np.finfo(dtype).dtype) for _ in range(2))
        return "..." if isinstance(imaginary, str) else dtype.type(complex(real, imaginary))
    if not words:
        return "..."
    word = words.pop(0)
    return (word.view(np.float64) if jnp.issubdtype(dtype, np.floating) else word).astype(dtype)
