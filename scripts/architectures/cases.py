"""A case is a folder with a model, a `case.json` that says how to call it, and recorded runs."""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
Feed = Callable[[int], dict[str, Any]]
"""Makes the inputs for a batch size."""
Case = tuple[dict[str, Any], Feed]
Architecture = Callable[[Path], Case]

ARCHITECTURES: dict[str, Architecture] = {}
BATCH_SIZES = (1, 3)
WORDS = ["the", "cat", "sat", "on", "a", "mat", "dog", "ran", "café", "far"]


def architecture(build: Architecture) -> Architecture:
    ARCHITECTURES[build.__name__] = build
    return build


def floats(*shape: int) -> np.ndarray:
    return np.random.standard_normal(shape).astype(np.float32)


def tokens(batch: int, length: int, vocabulary: int = 12) -> np.ndarray:
    """Rows of different lengths, padded with zeros."""
    ids = np.random.randint(1, vocabulary, (batch, length), np.int32)
    return ids * (np.arange(length) < np.random.randint(2, length + 1, (batch, 1)))


def texts(*shape: int, most_words: int = 1) -> np.ndarray:
    choices = [*WORDS, "The", "zebra!"]
    counts = np.random.randint(1, most_words + 1, np.prod(shape))
    lines = [" ".join(np.random.choice(choices, count)).encode() for count in counts]
    return np.array(lines, object).reshape(shape)


def disturb(weights: Any) -> None:
    """Fresh biases are 0 and fresh scales are 1, which would hide an op that ignores them."""
    for weight in weights:
        if tf.as_dtype(weight.dtype).is_floating and len(weight.shape) == 1:
            weight.assign(weight + np.random.uniform(0, 0.3, weight.shape).astype(np.float32))


def saved_model(feed: Feed, **more: Any) -> Case:
    case = {"kind": "saved_model", "path": "model", "tags": ["serve"]}
    return {**case, "signature": "serving_default", **more}, feed


def _run(folder: Path, case: dict[str, Any], inputs: dict[str, Any]) -> list[np.ndarray]:
    """The first call on a freshly loaded model. Fills in the names of the inputs and outputs."""
    path, case["inputs"] = folder / case["path"], list(inputs)
    with v1.Session(graph=tf.Graph()) as session:
        if case["kind"] == "saved_model":
            meta = v1.saved_model.loader.load(session, case["tags"], str(path))
            signature = meta.signature_def[case["signature"]]
            case["outputs"] = sorted(signature.outputs)
            feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
            return session.run([signature.outputs[name].name for name in case["outputs"]], feeds)
        if case["kind"] == "meta_graph":
            v1.train.import_meta_graph(str(path)).restore(session, str(folder / case["checkpoint"]))
        else:
            tf.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
        return session.run(case["outputs"], inputs)


def _write_run(path: Path, values: dict[str, Any]) -> None:
    arrays = {k: np.asarray(v, object if isinstance(v, bytes) else None) for k, v in values.items()}
    strings = {
        key: {"shape": array.shape, "base64": [base64.b64encode(s).decode() for s in array.flat]}
        for key, array in arrays.items()
        if array.dtype == object
    }
    np.savez(path, **{key: array for key, array in arrays.items() if key not in strings})
    if strings:
        path.with_suffix(".strings.json").write_text(json.dumps(strings))


def export(build: Architecture, folder: Path) -> None:
    folder.mkdir(parents=True)
    keras.utils.set_random_seed(0)
    case, feed = build(folder)
    for index, batch in enumerate(BATCH_SIZES):
        inputs = feed(batch)
        values = {f"in{i}": x for i, x in enumerate(inputs.values())}
        values |= {f"out{i}": y for i, y in enumerate(_run(folder, case, inputs))}
        _write_run(folder / f"run{index}.npz", values)
    (folder / "case.json").write_text(json.dumps(case, indent=1))
