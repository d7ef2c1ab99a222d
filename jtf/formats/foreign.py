"""Recognises the files of other frameworks, which people often pass for TensorFlow's."""

from pathlib import Path

from jtf.core.errors import InvalidArgumentError

_KERAS = (
    "a Keras model",
    "run it on Keras's JAX back end, or write a SavedModel with `model.export(folder)`",
)
_TFLITE = ("a TensorFlow Lite model", "run it with LiteRT, or load the SavedModel it came from")
_ONNX = ("an ONNX model", "run it with ONNX Runtime, or load the SavedModel it came from")
_PYTORCH = ("a PyTorch model", "run it with PyTorch")
_WEIGHTS = ("a file of weights without a graph", "load the model's SavedModel instead")
FOREIGN = {
    ".h5": _KERAS,
    ".hdf5": _KERAS,
    ".keras": _KERAS,
    ".tflite": _TFLITE,
    ".onnx": _ONNX,
    ".pt": _PYTORCH,
    ".pth": _PYTORCH,
    ".safetensors": _WEIGHTS,
}


def refuse_foreign(path: Path, head: bytes) -> None:
    found = FOREIGN.get(path.suffix.lower())
    if head.startswith(b"\x89HDF"):
        found = _KERAS
    elif head[4:8] == b"TFL3":
        found = _TFLITE
    if found:
        raise InvalidArgumentError.because(
            f"{path} is {found[0]} ({path.suffix}), not a TensorFlow SavedModel, graph or "
            "checkpoint",
            found[1],
        )
