"""From process start to a first result: python -m benchmarks.startup MODEL_FOLDER"""

import os
import subprocess
import sys
import tempfile
import time

PROGRAM = """
import pathlib, resource, sys, time, numpy
from benchmarks.engines import ENGINES
folder = pathlib.Path(sys.argv[2])
ENGINES[sys.argv[1]](folder)(dict(numpy.load(folder / "small.npz")))
print(time.time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
ROUNDS = 3


def first_result(engine, model, cache):
    """The seconds until then, and the peak memory in MiB."""
    environment = {**os.environ, "JTF_CACHE_DIR": cache}
    command, start = [sys.executable, "-c", PROGRAM, engine, model], time.time()
    end, peak = map(float, subprocess.check_output(command, env=environment).split())
    return end - start, peak / 1024


def main(model):
    rows = {"TensorFlow": [], "jtf, empty cache": [], "jtf, warm cache": []}
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as cache:
            for name, results in rows.items():
                results.append(first_result(name.partition(",")[0], model, cache))
    for name, results in rows.items():
        print("{}: {:.2f} s, peak {:.0f} MiB".format(name, *min(results)))


if __name__ == "__main__":
    main(sys.argv[1])
