"""The README and the manual: their examples run, and what they point to exists.

A page's `python` and `sh` blocks run in order, in a new folder that has only `jtf/` in it. Use a
`text` block for what cannot run. A script that takes arguments needs a test of its own.
"""

import importlib.util
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)

# Installs are tried by .ci/run, and benchmarks take minutes.
TOO_SLOW = re.compile(r"^(pip |source |python -m (benchmarks|scripts)\b).*", re.M)
SHELL = """
set -euo pipefail
python() { "$PYTHON" "$@"; }
jtf() { python -m jtf "$@"; }
make() { command make --dry-run -C "$PYTHONPATH" "$@"; }
"""


def each(paths):
    return pytest.mark.parametrize("page", paths, ids=lambda path: path.name)


def read(page):
    return page.read_text(encoding="utf-8")


def program_of(page):
    """One Python program, in which each example has the line numbers that it has in the page."""
    text, program = read(page), ""
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "sh":
            command = ["bash", "-c", SHELL + TOO_SLOW.sub("", code)]
            code = f"__import__('subprocess').run({command!r}, check=True)\n"
        if language in ("sh", "python") and "sys.argv" not in code:
            program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n")) + code
    return program


@each([page for page in PAGES if program_of(page)])
def test_examples_run(page, tmp_path):
    (tmp_path / "jtf").symlink_to(ROOT / "jtf")
    (tmp_path / "page.py").write_text(program_of(page), encoding="utf-8")
    settings = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=settings, check=True)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and anchor of each link within the project."""
    found = re.findall(r"\[[^\]\n]+\]\(([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", read(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


@each(PAGES + NOTEBOOKS)
def test_what_it_names_exists(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
    extras = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    for names in re.findall(r'install \\?"\.\[([\w,]+)\]', read(page)):
        assert set(names.split(",")) <= set(extras)
    for module in re.findall(r"python -m ((?:benchmarks|scripts)[\w.]*\w)", read(page)):
        assert importlib.util.find_spec(module)
    for language, _ in BLOCK.findall(read(page)):
        assert language in ("python", "sh", "text")


def test_the_readme_links_every_page():
    linked = {target for target, _ in links_of(ROOT / "README.md")}
    assert set(PAGES + NOTEBOOKS) - linked == {ROOT / "README.md"}
