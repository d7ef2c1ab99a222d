"""`tf.experimental`."""

from collections.abc import Iterator
from contextlib import contextmanager

from jtf.api.experimental import dlpack
from jtf.runtime.placement import placers
from jtf.runtime.state import changed


@contextmanager
def async_scope() -> Iterator[None]:
    """A block whose remote ops return before they have run. Its end waits for them."""
    with changed(is_async=True):
        yield
    async_wait()


def async_wait() -> None:
    """Waits for all queued remote work, and raises its first error."""
    for placer in placers:
        placer.wait()


def async_clear_error() -> None:
    """Lets new work run after queued work has failed."""
    for placer in placers:
        placer.clear_error()


__all__ = ["async_clear_error", "async_scope", "async_wait", "dlpack"]
