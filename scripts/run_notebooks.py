"""Runs notebooks and stores their outputs: python -m scripts.run_notebooks [NOTEBOOK...]"""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def executed(path):
    """The notebook with fresh outputs. Its kernel has an empty folder, and no network ports."""
    notebook = nbformat.read(path, nbformat.NO_CONVERT)
    with tempfile.TemporaryDirectory() as scratch:
        manager = AsyncKernelManager(transport="ipc", ip=f"{scratch}/kernel")
        settings = {"PYTHONPATH": str(ROOT), "IPYTHONDIR": scratch, "TQDM_DISABLE": "1"}
        client = NotebookClient(
            notebook, manager, timeout=300, record_timing=False, coalesce_streams=True
        )
        client.execute(cwd=scratch, env=os.environ | settings, cleanup_kc=True)
    return notebook


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        text = nbformat.writes(executed(path))
        path.write_text(text.replace(f"{ROOT}/", "") + "\n", encoding="utf-8")
