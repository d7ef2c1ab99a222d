"""The command's inputs, from text, .npy, .npz and JSON. Nothing is unpickled."""

import base64
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError
from jtf.formats.files import opened
from jtf.runtime.loading import Signature

_SUFFIXES = (".npy", ".npz", ".json")
_UNREADABLE = (ValueError, TypeError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error)


def read_inputs(words: Sequence[str], signature: Signature) -> dict[str, Any]:
    """The values that the command's INPUT arguments give, by the names of the inputs."""
    values: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or name.startswith(tuple('{["@')) or _is_data_file(word):
            name, text = "", word
        value = os.fsencode(text) if _is_plain_text(name, text, signature) else _read(text)
        if name or not isinstance(value, dict):
            value = {name or _only_input(signature, text): value}
        if repeated := values.keys() & value.keys():
            raise InvalidArgumentError.because(f"input '{min(repeated)}' was given twice")
        values |= value
    bound = signature.bind(**values)
    return {key: _with_rank(value, signature.inputs[key]) for key, value in bound.items()}


def _is_data_file(word: str) -> bool:
    return word.lower().endswith(_SUFFIXES) and Path(word).is_file()


def _is_plain_text(name: str, text: str, signature: Signature) -> bool:
    """Text for a string input needs no quotes, unless it could be JSON or a file's name."""
    spec = signature.inputs.get(name) or signature.inputs.get(f"{name}:0")
    if spec is None or spec.dtype is not dt.string:
        return False
    is_file = text == "-" or text.lower().endswith(_SUFFIXES) or os.path.isfile(text)
    return not (is_file or text.lstrip().startswith(tuple('{["@')))


def _only_input(signature: Signature, text: str) -> str:
    if len(signature.inputs) != 1:
        raise InvalidArgumentError.because(
            f"it is not clear which input {text} is for",
            f"write NAME={text} for each input of {signature}",
        )
    return next(iter(signature.inputs))


def _with_rank(value: Any, spec: Any) -> Any:
    """One string or number is a batch of one where the model wants a batch."""
    if isinstance(value, int | float):
        return np.array(value, object, ndmin=spec.shape.rank or 0).tolist()
    if isinstance(value, bytes):
        return np.array(value, object, ndmin=spec.shape.rank or 0)
    return value


def _read(text: str) -> Any:
    try:
        if text == "-":
            return _from_json(sys.stdin.buffer.read())
        if not (text.startswith("@") or text.lower().endswith(_SUFFIXES)):
            return _from_json(text)
        with opened(Path(text.removeprefix("@"))) as file:
            if text.startswith("@"):
                return file.read()
            if text.lower().endswith(".json"):
                return _from_json(file.read())
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except _UNREADABLE as error:
        raise InvalidArgumentError.because(
            f"cannot read the input {text[:80]}: {error}",
            "give a .npy, .npz or .json file, JSON such as '[[1, 2]]' or '[\"a\"]', or @FILE",
        ) from None


def _from_json(text: str | bytes) -> Any:
    def bytes_or_dict(item: dict[str, Any]) -> Any:
        return base64.b64decode(item["b64"], validate=True) if set(item) == {"b64"} else item

    return json.loads(text, object_hook=bytes_or_dict)
