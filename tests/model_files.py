"""Models for tests: the fixtures that TensorFlow wrote, and small graphs written as text."""

import shutil
from pathlib import Path

import numpy as np

FIXTURES = Path(__file__).parent / "fixtures" / "tensorflow"
"""Written by scripts/make_fixtures.py, which says what each model computes."""
EMBEDDING = np.arange(12, dtype=np.float32).reshape(6, 2)

FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"


def copy_of(name, folder):
    return Path(shutil.copytree(FIXTURES / name, folder / name))


def node(name, op, *inputs, attrs=FLOAT):
    edges = " ".join(f"input: '{edge}'" for edge in inputs)
    return f"node {{ name: '{name}' op: '{op}' {edges} {attrs} }}\n"


def placeholder(name, shape="unknown_rank: true", dtype="DT_FLOAT"):
    attrs = (
        f"attr {{ key: 'dtype' value {{ type: {dtype} }} }} "
        f"attr {{ key: 'shape' value {{ shape {{ {shape} }} }} }}"
    )
    return node(name, "Placeholder", attrs=attrs)


def constant(name, values, dtype="DT_FLOAT"):
    attrs = (
        f"attr {{ key: 'dtype' value {{ type: {dtype} }} }} "
        f"attr {{ key: 'value' value {{ tensor {{ dtype: {dtype} {values} }} }} }}"
    )
    return node(name, "Const", attrs=attrs)


def write_graph(folder, *nodes, producer=1000):
    path = folder / "graph.pbtxt"
    path.write_text("".join(nodes) + f"versions {{ producer: {producer} }}\n")
    return path


DIFFERENCE = (
    placeholder("a"),
    placeholder("b"),
    node("gap", "Sub", "a", "b"),
    node("squared", "Square", "gap"),
)
"""squared = (a - b) ** 2"""
