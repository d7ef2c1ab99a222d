"""From process start to a first result: python -m benchmarks.startup MODEL_FOLDER"""

import os
import subprocess
import sys
import tempfile
import time

PROGRAM = """
import pathlib, sys, numpy
from benchmarks.engines import ENGINES
folder = pathlib.Path(sys.argv[2])
ENGINES[sys.argv[1]](folder)(dict(numpy.load(folder / "small.npz")))
"""


def first_result(engine, model, cache):
    start = time.perf_counter()
    environment = {**os.environ, "JTF_CACHE_DIR": cache}
    command = [sys.executable, "-c", PROGRAM, engine, model]
    _, status, usage = os.wait4(subprocess.Popen(command, env=environment).pid, 0)
    if status:
        sys.exit(f"{engine} failed")
    return f"{time.perf_counter() - start:.2f} s, peak {usage.ru_maxrss / 1024:.0f} MiB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        for engine, note in (
            ("TensorFlow", ""),
            ("jtf", " (empty cache)"),
            ("jtf", " (warm cache)"),
        ):
            print(f"{engine}{note}: {first_result(engine, sys.argv[1], cache)}")
