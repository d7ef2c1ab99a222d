"""Writes docs/names.md: which of TensorFlow's public names jtf has. Needs TensorFlow."""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import tensorflow as tf

import jtf

PAGE = Path(__file__).parents[1] / "docs" / "names.md"
MOST_LISTED = 80
# These repeat other namespaces, or belong to Keras.
LEFT_OUT = {"compat.v2", "keras", "initializers", "losses", "metrics", "optimizers"}

HEADER = """# Which of TensorFlow's names exist

`scripts/list_names.py` writes this page from TensorFlow {version}. A name counts if it exists; see
[the front end](front-end.md) for what differs. Keras is out of scope. A namespace that lacks more
than {most} names has only its count; for those, ask `hasattr`.

| Namespace | jtf has | Missing |
| --- | --- | --- |
"""


def rows(path: str, theirs: Any, ours: Any, absent: list[str]) -> Iterator[str]:
    public = {name: getattr(theirs, name) for name in dir(theirs) if not name.startswith("_")}
    inner = {name for name, value in public.items() if isinstance(value, ModuleType)}
    names = sorted(public.keys() - inner)
    missing = [name for name in names if not hasattr(ours, name)]
    listed = " ".join(missing) if len(missing) <= MOST_LISTED else f"({len(missing)} names)"
    if names:
        yield f"| `{path}` | {len(names) - len(missing)} of {len(names)} | {listed} |\n"
    for name in sorted(inner) if path != "tf.compat.v1" else ():
        if f"{path}.{name}".removeprefix("tf.") in LEFT_OUT:
            continue
        if not hasattr(ours, name):
            absent.append(f"`{path}.{name}`")
        elif path.count(".") < 2:
            yield from rows(f"{path}.{name}", public[name], getattr(ours, name), absent)


def main() -> None:
    absent: list[str] = []
    table = "".join(rows("tf", tf, jtf, absent))
    header = HEADER.format(version=tf.__version__, most=MOST_LISTED)
    PAGE.write_text(f"{header}{table}\nNamespaces that jtf lacks: {', '.join(absent)}.\n")


if __name__ == "__main__":
    main()
