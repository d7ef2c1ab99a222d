"""The JAX settings under which kernels are traced, and the device that they are chosen for."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import jax

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def exact_jax() -> Iterator[None]:
    """TensorFlow's arithmetic in this thread, whatever the user has configured."""
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision("highest"),
    ):
        yield


def cpu_precision() -> AbstractContextManager[Any]:
    """A CPU multiplies in full precision anyway. Asked for it, JAX 0.12 is 20 times as slow on
    the product of a vector and a matrix."""
    return jax.default_matmul_precision("default")


def default_device_type() -> str:
    return jax.default_backend().upper()
