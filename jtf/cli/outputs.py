"""A model's results as arrays, and as .npz or JSON files. Nothing is pickled."""

import base64
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jtf.core.errors import InvalidArgumentError
from jtf.formats.files import replacing


def named_arrays(results: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The results as arrays. A sparse or ragged one gives `name/0`, `name/1` and so on."""
    arrays: dict[str, Any] = {}
    for name, result in results.items():
        if spec := getattr(result, "type_spec", None):
            arrays |= {f"{name}/{i}": part for i, part in enumerate(spec.to_components(result))}
        elif result.dtype.is_numpy_compatible:
            arrays[name] = result
        else:
            raise InvalidArgumentError.because(
                f"output '{name}' is a {result.dtype.name} handle, which has no value to show",
                "fetch a tensor that is computed from it",
            )
    return {name: np.asarray(tensor) for name, tensor in arrays.items()}


def require_writable_format(path: Path) -> None:
    if path.suffix not in (".npz", ".json"):
        raise InvalidArgumentError.because(
            f"cannot tell which format to write to {path}", "end its name with .npz or .json"
        )


def write_outputs(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with replacing(path) as file:
        if path.suffix == ".json":
            lists = {name: array.tolist() for name, array in arrays.items()}
            file.write(json.dumps(lists, default=_jsonable).encode() + b"\n")
            return
        # np.savez takes names as keywords, where an output named `file` would collide.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, _storable(name, array), allow_pickle=False)


def _jsonable(item: bytes | complex) -> Any:
    if isinstance(item, complex):
        return [item.real, item.imag]
    try:
        return item.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(item).decode()}


def _storable(name: str, array: np.ndarray) -> np.ndarray:
    if not array.dtype.hasobject:
        # The format has no bfloat16 or 8-bit floats; float32 holds them exactly.
        return array if array.dtype.isbuiltin != 2 else array.astype(np.float32)
    if any(item.endswith(b"\0") for item in array.flat):
        raise InvalidArgumentError.because(
            f"a .npz file would drop the NUL bytes that end strings in '{name}'",
            "write to a .json file",
        )
    return array.astype(bytes)
