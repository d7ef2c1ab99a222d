"""Writes docs/op-list.md from the registry: python -m scripts.list_ops"""

import textwrap
from pathlib import Path

from jtf.cli.ops import supported_ops

INTRODUCTION = """\
# The ops

jtf has {count:,} of TensorFlow's ops. `jtf ops` prints a line for each, and
`python -m scripts.list_ops` writes this page. An op that compiles still runs on the host when it is
given strings. `to_jax` takes only ops that compile.
"""
GRADIENTS = {
    "rule": "with a gradient",
    "jax": "with JAX's derivative as the gradient, which cannot be saved",
    "stops": "and stop gradients",
    "none": "with no gradient",
}


def page():
    ops = supported_ops()
    sections = [INTRODUCTION.format(count=len(ops))]
    for compiles, where in ((True, "Compile"), (False, "Run on the host")):
        for gradient, phrase in GRADIENTS.items():
            if names := [row.op for row in ops if row[1:] == (compiles, gradient)]:
                listed = textwrap.fill(", ".join(names), 100)
                sections.append(f"## {where}, {phrase} ({len(names)})\n\n{listed}\n")
    return "\n".join(sections)


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs" / "op-list.md").write_text(page())
