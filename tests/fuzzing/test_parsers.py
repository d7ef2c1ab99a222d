"""The fuzzer's targets without atheris: on what it has found, and on seeded changes."""

import gzip
import random
from pathlib import Path

import pytest

from tests.fuzzing.targets import TARGETS

FINDINGS = sorted(Path(__file__).parent.glob("findings/*/*.gz"))
ROUNDS = {"checkpoint": 600, "records": 600, "tensor": 2000, "graph": 800, "saved_model": 200}


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_findings_raise_only_our_errors(tmp_path, path):
    TARGETS[path.parent.name](tmp_path).run(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("name", TARGETS)
def test_changed_inputs_raise_only_our_errors(tmp_path, name):
    target, generator = TARGETS[name](tmp_path), random.Random(0)
    seeds = list(target.seeds())
    assert sum(map(target.run, seeds)) > 0.9 * len(seeds)
    inputs = (target.mutated(generator.choice(seeds), generator) for _ in range(ROUNDS[name]))
    accepted = sum(map(target.run, inputs))
    # Otherwise the changes all miss the parser, or all stop at its first check.
    assert 0.05 < accepted / ROUNDS[name] < 0.95
