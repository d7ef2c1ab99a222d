"""Work for thread pools that is still done when they can take none."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

T = TypeVar("T")


def submitted(pool: Executor, work: Callable[..., T], *args: Any) -> Future[T]:
    """Python closes every pool when the main thread ends, though others may go on serving."""
    try:
        return pool.submit(work, *args)
    except RuntimeError:
        pass
    done: Future[T] = Future()
    try:
        done.set_result(work(*args))
    except Exception as error:
        done.set_exception(error)
    return done
