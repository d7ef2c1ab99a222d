"""Exports each architecture to its own folder. Needs the `oracle` extra.

python -m scripts.architectures FOLDER [NAME ...]
"""

import argparse
import os
import shutil
from importlib import import_module
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    # TensorFlow reads these as it is imported. TF1's RNN cells and layers now live in tf-keras.
    os.environ.update(TF_USE_LEGACY_KERAS="1", TF_ENABLE_ONEDNN_OPTS="0")
    for family in ("tf1", "tf2", "keras2", "keras3"):
        import_module(f"{__package__}.{family}")
    from scripts.architectures.cases import ARCHITECTURES, export

    for name in args.names or ARCHITECTURES:
        shutil.rmtree(args.folder / name, ignore_errors=True)
        export(ARCHITECTURES[name], args.folder / name)
        print(name, flush=True)


main()
