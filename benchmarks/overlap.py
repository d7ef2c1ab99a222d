"""Asynchronous cluster outputs: an early output feeds a host op while the cluster goes on.

    python -m benchmarks.overlap

It compares jtf's way, which splits the launch, with a host callback from inside one launch.
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

import jtf

LAYERS = 12
CALLS = 15


def median_seconds(call):
    for _ in range(5):
        call()
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        jax.block_until_ready([np.asarray(result) for result in call()])
        times.append(time.perf_counter() - start)
    return statistics.median(times)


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
        tensor = jtf.constant(x)
        return median_seconds(lambda: function(tensor))
    finally:
        jtf.compile.set_async_outputs(None)


def with_callback(host_op, x, weights):
    """One launch, in plain JAX, whose callback hands the early output to another thread."""
    pending = []

    with ThreadPoolExecutor(1) as pool:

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
        return median_seconds(call)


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
    print(f"{'ms a call':34}{'off':>8}{'default':>9}{'on':>8}{'callback':>10}{'off / on':>10}")
    for size, kinds in ((512, (waiting, computing)), (16, (waiting,))):
        x, weights = rng.standard_normal((2, size, size), np.float32) / np.float32(size**0.5)
        alone = with_jtf(False, waiting(0), x, weights) if size > 16 else 0
        for kind in kinds:
            host_op = kind(alone)
            off, default, on = (with_jtf(s, host_op, x, weights) for s in (False, None, True))
            callback = with_callback(host_op, x, weights)
            label = f"{size}x{size}, host op {kind.__name__} {alone * 1e3:.0f} ms"
            figures = f"{off * 1e3:8.2f}{default * 1e3:9.2f}{on * 1e3:8.2f}{callback * 1e3:10.2f}"
            print(f"{label:34}{figures}{off / on:10.2f}")


if __name__ == "__main__":
    main()
