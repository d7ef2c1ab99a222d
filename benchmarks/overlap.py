"""Asynchronous cluster outputs: an early output feeds a host op while the cluster goes on.

    python -m benchmarks.overlap

It compares jtf's way, which splits the launch, with a host callback from inside one launch.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

import jtf
from jtf.compile.program import program_for

LAYERS = 12
CALLS = 30


def best_seconds(*calls):
    """The calls take turns, so that a busy moment on the machine hurts them alike."""
    times = [[] for _ in calls]
    for _ in range(CALLS):
        for call, taken in zip(calls, times):
            start = time.perf_counter()
            for result in call():
                np.asarray(result)
            taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def with_jtf(setting, host_op, x, weights):
    @jtf.function(autograph=False)
    def function(x):
        y = early = jtf.tanh(x)
        sent = jtf.numpy_function(host_op, [early], jtf.float32)
        for _ in range(LAYERS):
            y = jtf.tanh(jtf.matmul(y, weights))
        return sent, y

    jtf.compile.set_async_outputs(setting)
    try:
        program = program_for(function.get_concrete_function(x).function)
        return lambda: program([x])
    finally:
        jtf.compile.set_async_outputs(None)


def with_callback(host_op, x, weights):
    """One launch, in plain JAX, whose callback hands the early output to another thread."""
    pool, pending = ThreadPoolExecutor(1), []

    def send(early):
        pending.append(pool.submit(host_op, np.array(early)))

    @jax.jit
    def function(x, weights):
        y = jnp.tanh(x)
        io_callback(send, None, y)
        for _ in range(LAYERS):
            y = jnp.tanh(jnp.matmul(y, weights, precision="highest"))
        return y

    def call():
        y = function(x, weights).block_until_ready()
        jax.effects_barrier()
        return pending.pop().result(), y

    x, weights = jnp.asarray(x), jnp.asarray(weights)
    return call


def waiting(seconds):
    def host_op(early):
        if seconds:
            time.sleep(seconds)
        return early[0]

    return host_op


def computing(seconds):
    def host_op(early):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            np.sort(early[:64])
        return early[0]

    return host_op


def main():
    rng = np.random.default_rng(0)
    print(f"{'ms, best call':34}{'off':>8}{'default':>9}{'on':>8}{'callback':>10}{'off / on':>10}")
    for size, kinds in ((512, (waiting, computing)), (16, (waiting,))):
        x, weights = rng.standard_normal((2, size, size), np.float32) / np.float32(size**0.5)
        alone = best_seconds(with_jtf(False, waiting(0), x, weights))[0] if size > 16 else 0
        for kind in kinds:
            host_op = kind(alone)
            calls = [with_jtf(setting, host_op, x, weights) for setting in (False, None, True)]
            off, default, on, callback = best_seconds(*calls, with_callback(host_op, x, weights))
            label = f"{size}x{size}, host op {kind.__name__} {alone * 1e3:.0f} ms"
            figures = f"{off * 1e3:8.2f}{default * 1e3:9.2f}{on * 1e3:8.2f}{callback * 1e3:10.2f}"
            print(f"{label:34}{figures}{off / on:10.2f}")


if __name__ == "__main__":
    main()
