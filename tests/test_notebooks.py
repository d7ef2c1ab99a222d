"""The notebooks run, and read well as they are stored."""

import re

import nbformat
import pytest

from scripts.run_notebooks import NOTEBOOKS, executed

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def pictures_in(notebook):
    kinds = [kind for output in outputs_of(notebook) for kind in output.get("data", ())]
    return [kind for kind in kinds if kind.startswith("image/")]


@each_notebook
def test_it_is_stored_with_clean_outputs(path):
    notebook = nbformat.read(path, nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert pictures_in(notebook)
    assert not [output for output in outputs_of(notebook) if output.get("name") == "stderr"]
    assert not re.search(r"[\s'\"(]/(home|Users|root|tmp|opt|work|var|usr)/", path.read_text())
    assert path.stat().st_size < 200_000


@each_notebook
def test_it_runs_and_draws_its_pictures(path):
    stored = nbformat.read(path, nbformat.NO_CONVERT)
    assert pictures_in(executed(path)) == pictures_in(stored)
