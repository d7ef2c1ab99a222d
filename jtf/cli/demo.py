"""`jtf demo`: reads some freshly drawn digits with the SavedModel that comes with jtf."""

import shlex
from argparse import Namespace

import numpy as np

from jtf.cli.bench import call_times
from jtf.demo import MODEL
from jtf.demo.drawings import SIZE, draw_digits
from jtf.runtime.explain.parts import duration
from jtf.runtime.loading import load

_SHADES = " .:+#"
_COUNT, _SHOWN = 500, 4


def run(options: Namespace) -> None:
    signature = load(MODEL).default_signature
    print(f"A SavedModel that TensorFlow trained, running on JAX:\n  {signature}\n")
    images, digits = draw_digits(_COUNT, seed=2)
    results = signature(images=images)
    read, certainty = results["digit"].numpy(), results["probabilities"].numpy().max(axis=1)
    # A character is twice as tall as it is wide, so each line shows two rows of pixels.
    lines = images[:_SHOWN].reshape(_SHOWN, SIZE // 2, 2, SIZE).mean(axis=2).swapaxes(0, 1)
    for line in np.rint(lines * (len(_SHADES) - 1) - 0.2).astype(int):
        print("  " + "  ".join("".join(_SHADES[level] for level in row) for row in line))
    captions = (f"{digit} ({share:.1%})" for digit, share in zip(read[:_SHOWN], certainty))
    print("  " + "  ".join(caption.center(SIZE) for caption in captions))
    warm = float(np.median(call_times(signature, {"images": images}, seconds=0.2)))
    print(
        f"\nIt read {np.sum(read == digits)} of {_COUNT} new drawings right, in {duration(warm)}."
    )
    print(f"Next: jtf inspect {shlex.quote(str(MODEL))}")
