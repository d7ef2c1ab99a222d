"""Eager calls beside TensorFlow's, at two sizes: python -m benchmarks.host_ops [PATTERN ...]

Every `benchmarks/*_cases.py` has a table `CASES`, from a name to a function `case(tf, n)`. That
takes either library and a number of elements, builds its inputs, and returns the call to time.
`op_case` makes one from a raw op. A pattern is a regular expression for `table/name`.
"""

import argparse
import importlib
import re
import time
from pathlib import Path

import numpy as np

from jtf.compile.eager import LARGE, SMALL_CALLS_BEFORE_COMPILING

SIZES = (10**3, 10**6)
_LIMIT = 3


def op_case(op, arguments):
    """`arguments(rng, n)` gives the op's keywords. Arrays, and lists of them, become tensors."""

    def case(tf, n):
        def converted(value):
            if isinstance(value, list):
                return list(map(converted, value))
            return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value

        keywords = {k: converted(v) for k, v in arguments(np.random.default_rng(0), n).items()}
        function = getattr(tf.raw_ops, op)
        return lambda: function(**keywords)

    return case


def _finish(tf, result):
    """Waits for the results that XLA is still computing."""
    for tensor in tf.nest.flatten(result, expand_composites=True):
        if getattr(tensor, "dtype", None) == tf.string:
            continue
        if hasattr(array := getattr(tensor, "array", None), "block_until_ready"):
            array.block_until_ready()


def _mean_seconds(tf, call, count):
    start = time.perf_counter()
    for _ in range(count):
        result = call()
    _finish(tf, result)
    return (time.perf_counter() - start) / count


def seconds(tf, call, budget, is_small):
    """The best of several rounds, after enough calls for jtf to compile what it will."""
    times = [_mean_seconds(tf, call, 1) for _ in range(2)]
    if times[-1] > 1:
        return times[-1]
    for _ in range(SMALL_CALLS_BEFORE_COMPILING if is_small else 1):
        call()
    last = _mean_seconds(tf, call, 1)
    count = max(1, int(budget / 3 / last))
    return min(last, *(_mean_seconds(tf, call, count) for _ in range(3 if last < budget else 1)))


def selected(patterns):
    for path in sorted(Path(__file__).parent.glob("*_cases.py")):
        for name, case in importlib.import_module(f"benchmarks.{path.stem}").CASES.items():
            full = f"{path.stem.removesuffix('_cases')}/{name}"
            if any(re.search(pattern, full) for pattern in patterns):
                yield name, case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--budget", type=float, default=0.03, help="seconds for one timing")
    args = parser.parse_args()
    libraries = [importlib.import_module(name) for name in ("jtf", "tensorflow")]
    heads = [f"{n:,}: jtf, µs | TensorFlow | ratio" for n in args.sizes]
    print(f"| Case | {' | '.join(heads)} |\n{'| --- ' * (1 + 3 * len(heads))}|")
    ratios = []
    for name, case in selected(args.patterns):
        cells = []
        for n in args.sizes:
            ours, theirs = (seconds(tf, case(tf, n), args.budget, n < LARGE) for tf in libraries)
            ratios.append(ours / theirs)
            ratio = f"**{ratios[-1]:.1f}**" if ratios[-1] > _LIMIT else f"{ratios[-1]:.1f}"
            cells += [f"{ours * 1e6:.0f}", f"{theirs * 1e6:.0f}", ratio]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    slow = sum(ratio > _LIMIT for ratio in ratios)
    print(f"{slow} of {len(ratios)} timings are over {_LIMIT} times TensorFlow's.")


if __name__ == "__main__":
    main()
