"""Checks that jtf reads recorded TFRecord files as TensorFlow did.

    python scripts/replay_records.py FOLDER

Each case is a subfolder whose case.json has `"kind": "tfrecord"`, the file's `path` and
`compression`, and the number of `records` and the `sha256` of them all.
"""

import hashlib
import json
import sys
from pathlib import Path

import jtf


def matches(folder: Path, case: dict) -> bool:
    compression = "" if case["compression"] == "none" else case["compression"].upper()
    dataset = jtf.data.TFRecordDataset(folder / case["path"], compression)
    records = list(dataset.as_numpy_iterator())
    found = len(records), hashlib.sha256(b"".join(records)).hexdigest()
    is_right = found == (case["records"], case["sha256"])
    print(f"{'right' if is_right else 'WRONG'}  {folder.name}: {len(records)} records")
    return is_right


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    paths = sorted(Path(sys.argv[1]).glob("*/case.json"))
    cases = [(path.parent, json.loads(path.read_text())) for path in paths]
    results = [matches(folder, case) for folder, case in cases if case["kind"] == "tfrecord"]
    if not (results and all(results)):
        sys.exit(f"{sum(results)} of {len(results)} TFRecord cases match")


if __name__ == "__main__":
    main()
