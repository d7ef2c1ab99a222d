"""How compiling scales: python -m benchmarks.compiling [MODEL_FOLDER]

Times a first call as graphs grow. Given a model, counts its compiles over batch sizes 1 to 64.
"""

import os
import sys
import time
from pathlib import Path

import jax
import numpy as np

import jtf as tf
from jtf.compile.clients import COMPILE_EVENT


def first_call_seconds(nodes):
    rng = np.random.default_rng(0)

    def network(x):
        for _ in range(nodes // 6):
            w, b = (rng.normal(size=shape).astype(np.float32) / 8 for shape in ((32, 32), 32))
            x = x + tf.tanh(tf.matmul(x, w) + b)
        return x

    function = tf.function(network, autograph=False).get_concrete_function(tf.TensorSpec([4, 32]))
    start = time.perf_counter()
    function(tf.ones([4, 32]))
    return time.perf_counter() - start


def compiles_while_serving(folder):
    model = tf.load(folder).signatures["serving_default"]
    row = dict(np.load(folder / "small.npz"))
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    for rows in range(1, 65):
        model(**{name: np.repeat(x, rows, 0) for name, x in row.items()})
    return events.count(COMPILE_EVENT)


if __name__ == "__main__":
    os.environ["JTF_CACHE_DIR"] = ""
    for nodes in (2_000, 6_000, 20_000):
        print(f"{nodes} nodes: {first_call_seconds(nodes):.1f} s", flush=True)
    for folder in map(Path, sys.argv[1:]):
        print(f"{folder.name}: {compiles_while_serving(folder)} compiles")
