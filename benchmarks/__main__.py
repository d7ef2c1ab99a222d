"""Times jtf beside its peers, each in a process of its own, and prints a table.

A time counts only if the engine's result agrees with TensorFlow's.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.engines import ENGINES, SIZES


def measured(engine, models):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "results.npz")
        command = [sys.executable, "-m", "benchmarks.engines", engine, out, *models]
        subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
        return dict(np.load(out))


def agrees(results, reference, row):
    if row not in results:
        return False
    got, want = results[f"{row} y"], reference[f"{row} y"]
    return got.shape == want.shape and np.allclose(got, want, 1e-3, 1e-3 * np.abs(want).max())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/architectures"))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    args = parser.parse_args()
    if not args.folder.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.architectures", args.folder], check=True)
    models = sorted(path for path in args.folder.iterdir() if path.is_dir())
    engines = dict.fromkeys(["jtf", "TensorFlow", *args.engines])
    results = {engine: measured(engine, models) for engine in engines}
    print(
        f"| Model, ms | {' | '.join(engines)} | vs TensorFlow |\n{'| --- ' * (len(engines) + 2)}|"
    )
    ratios = []
    for row in (f"{model.name} {size}" for model in models for size in SIZES):
        times = {e: r[row] for e, r in results.items() if agrees(r, results["TensorFlow"], row)}
        if "jtf" not in times:
            sys.exit(f"jtf failed on {row}")
        ratios.append(times["TensorFlow"] / times["jtf"])
        cells = [f"{times[engine]:.3g}" if engine in times else "-" for engine in engines]
        print(f"| {row} | {' | '.join(cells)} | {ratios[-1]:.2f}x |")
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}x TensorFlow")


main()
