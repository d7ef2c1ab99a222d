"""Compiles jtf/proto/*.proto into the descriptor set that jtf loads. Needs grpcio-tools."""

import sys
from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

FOLDER = Path(__file__).resolve().parent.parent / "jtf" / "proto"


def main() -> int:
    sources = sorted(path.name for path in FOLDER.glob("*.proto"))
    return protoc.main(
        [
            "protoc",
            f"--proto_path={FOLDER}",
            f"--proto_path={files('grpc_tools') / '_proto'}",
            f"--descriptor_set_out={FOLDER / 'descriptors.binpb'}",
            "--include_imports",
            *sources,
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
