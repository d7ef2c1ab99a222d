"""Times one engine in this process: python -m benchmarks.engines ENGINE OUT.npz MODEL...

Each engine is a function from a SavedModel's folder to a function from NumPy to NumPy.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SIZES = ("small", "large")


def with_jtf(folder):
    import jtf

    model = jtf.load(folder).signatures["serving_default"]
    return lambda batch: model(**batch)["y"].numpy()


def with_tensorflow(folder, jit_compile=False):
    import tensorflow as tf

    loaded = tf.saved_model.load(str(folder))

    def call(**batch):
        return loaded.signatures["serving_default"](**batch)["y"]

    run = tf.function(call, jit_compile=True) if jit_compile else call
    return lambda batch: run(**tf.nest.map_structure(tf.constant, batch)).numpy()


def with_tf2jax(folder):
    import jax
    import tensorflow as tf
    import tf2jax

    loaded = tf.saved_model.load(str(folder))
    function, params = tf2jax.convert(loaded.serve, **np.load(folder / "small.npz"))
    params, run = jax.device_put(params), jax.jit(function)
    return lambda batch, loaded=loaded: np.asarray(run(params, **batch)[0]["y"])


def with_onnx_runtime(folder):
    import onnxruntime

    if not (file := folder.with_suffix(".onnx")).exists():
        convert = [sys.executable, "-m", "tf2onnx.convert", "--opset", "17"]
        subprocess.run([*convert, "--saved-model", folder, "--output", file], check=True)
    session = onnxruntime.InferenceSession(file)
    return lambda batch: session.run(None, batch)[0]


ENGINES = {
    "jtf": with_jtf,
    "TensorFlow": with_tensorflow,
    "XLA mode": lambda folder: with_tensorflow(folder, jit_compile=True),
    "tf2jax": with_tf2jax,
    "ONNX Runtime": with_onnx_runtime,
}


def milliseconds(run, batch, seconds=0.5):
    marks = [time.perf_counter()]
    while len(marks) < 8 or marks[-1] - marks[0] < seconds:
        run(batch)
        marks.append(time.perf_counter())
    return statistics.median(np.diff(marks)) * 1e3


def main(engine, out, *folders):
    results = {}
    for folder in map(Path, folders):
        try:
            run = ENGINES[engine](folder)
            batches = {size: dict(np.load(folder / f"{size}.npz")) for size in SIZES}
            results |= {f"{folder.name} {size} y": run(b) for size, b in batches.items()}
            results |= {
                f"{folder.name} {size}": milliseconds(run, b) for size, b in batches.items()
            }
        except Exception as error:
            print(f"{engine} cannot run {folder.name}: {type(error).__name__}")
    np.savez(out, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
