"""TensorFlow's results, kept in one file for each test module."""

import base64
import gzip
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

_TESTS = Path(__file__).parent


class Raised(NamedTuple):
    error: str


def plain(value):
    """A nest of either library's values as lists, dicts, arrays and plain Python values."""
    kind = type(value).__name__
    if kind in ("SparseTensor", "SparseTensorValue"):
        return {name: plain(getattr(value, name)) for name in ("indices", "values", "dense_shape")}
    if kind == "RaggedTensor":
        return {"values": plain(value.values), "row_splits": plain(value.row_splits)}
    if kind == "TensorShape":
        return None if value.rank is None else value.as_list()
    if kind == "DType":
        return value.name
    if kind == "IndexedSlices":
        dense = np.zeros(plain(value.dense_shape), plain(value.values).dtype)
        np.add.at(dense, plain(value.indices), plain(value.values))
        return dense
    if hasattr(value, "numpy"):
        value = value.numpy()
    if isinstance(value, bytes | np.ndarray | np.generic):
        array = np.asarray(value, object if isinstance(value, bytes) else None)
        return array.view(array.dtype[0]) if array.dtype.names else array
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if kind == "Operation" else value


def _encode(array):
    if array.dtype == object:
        data = [base64.b64encode(item).decode() for item in array.flat]
    else:
        data = base64.b64encode(array.tobytes()).decode()
    return {"__array__": array.dtype.name, "shape": array.shape, "data": data}


def _decode(item):
    if "__array__" not in item:
        return item
    if (name := item["__array__"]) == "object":
        flat = np.array([base64.b64decode(each) for each in item["data"]], object)
    else:
        flat = np.frombuffer(base64.b64decode(item["data"]), getattr(ml_dtypes, name, name))
    return flat.reshape(item["shape"])


class Recording:
    def __init__(self, module, is_recording):
        name = "-".join(module.relative_to(_TESTS).with_suffix("").parts)
        self.path = _TESTS / "recordings" / f"{name}.json.gz"
        self.is_recording, self.fresh = is_recording, set()
        self.entries = {}
        if self.path.exists():
            self.entries = json.loads(gzip.decompress(self.path.read_bytes()), object_hook=_decode)

    def of(self, key, run):
        if self.is_recording and key not in self.fresh:
            self.fresh.add(key)
            # oneDNN's kernels differ from TensorFlow's own in what they refuse.
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
            import tensorflow

            try:
                self.entries[key] = {"gives": plain(run(tensorflow))}
            except (tensorflow.errors.OpError, ValueError, TypeError, LookupError) as error:
                print(f"TensorFlow raises {error!r}")
                self.entries[key] = {"raises": type(error).__name__}
        if key not in self.entries:
            pytest.fail(f"{key} has no recording: run pytest --record with TensorFlow installed")
        entry = self.entries[key]
        return Raised(entry["raises"]) if "raises" in entry else entry["gives"]

    def save(self):
        if self.fresh:
            text = json.dumps(self.entries, default=_encode, sort_keys=True)
            self.path.parent.mkdir(exist_ok=True)
            self.path.write_bytes(gzip.compress(text.encode(), mtime=0))
