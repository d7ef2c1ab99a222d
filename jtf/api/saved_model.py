"""`tf.saved_model`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jtf.core.progress import working_on
from jtf.formats.models import metagraph
from jtf.formats.models.locate import SAVED_MODEL_FILES
from jtf.formats.models.messages import SERVE
from jtf.runtime import nest
from jtf.runtime.loading.graph_signatures import DEFAULT_SIGNATURE
from jtf.runtime.loading.model import Model
from jtf.runtime.loading.objects import load_objects
from jtf.runtime.loading.source import PathLike, Source
from jtf.runtime.objects.tracking import Asset, is_trackable
from jtf.runtime.saving.export import PREDICT, export
from jtf.runtime.saving.refresh import can_refresh, refresh
from jtf.runtime.state import state

SERVING, TRAINING, GPU, TPU = SERVE, "train", "gpu", "tpu"
DEFAULT_SERVING_SIGNATURE_DEF_KEY = DEFAULT_SIGNATURE
PREDICT_INPUTS, PREDICT_OUTPUTS, PREDICT_METHOD_NAME = "inputs", "outputs", PREDICT
CLASSIFY_INPUTS, CLASSIFY_METHOD_NAME = "inputs", "tensorflow/serving/classify"
CLASSIFY_OUTPUT_CLASSES, CLASSIFY_OUTPUT_SCORES = "classes", "scores"
REGRESS_INPUTS, REGRESS_OUTPUTS = "inputs", "outputs"
REGRESS_METHOD_NAME = "tensorflow/serving/regress"
SAVED_MODEL_FILENAME_PB, SAVED_MODEL_FILENAME_PBTXT = SAVED_MODEL_FILES
ASSETS_DIRECTORY = metagraph.ASSETS_FOLDER
VARIABLES_DIRECTORY, VARIABLES_FILENAME = metagraph.VARIABLES_PREFIX.split("/")

__all__ = [
    "ASSETS_DIRECTORY",
    "CLASSIFY_INPUTS",
    "CLASSIFY_METHOD_NAME",
    "CLASSIFY_OUTPUT_CLASSES",
    "CLASSIFY_OUTPUT_SCORES",
    "DEFAULT_SERVING_SIGNATURE_DEF_KEY",
    "GPU",
    "PREDICT_INPUTS",
    "PREDICT_METHOD_NAME",
    "PREDICT_OUTPUTS",
    "REGRESS_INPUTS",
    "REGRESS_METHOD_NAME",
    "REGRESS_OUTPUTS",
    "SAVED_MODEL_FILENAME_PB",
    "SAVED_MODEL_FILENAME_PBTXT",
    "SERVING",
    "TPU",
    "TRAINING",
    "VARIABLES_DIRECTORY",
    "VARIABLES_FILENAME",
    "Asset",
    "LoadOptions",
    "SaveOptions",
    "contains_saved_model",
    "load",
    "save",
]  # fmt: skip


@dataclass
class LoadOptions:
    experimental_io_device: str | None = None
    trusted: bool = False
    """Lets the model write files, and read those outside its folder. Only jtf has this option."""


@dataclass
class SaveOptions:
    experimental_io_device: str | None = None
    experimental_custom_gradients: bool = True


def contains_saved_model(export_dir: PathLike) -> bool:
    return any(Path(os.fsdecode(export_dir), name).is_file() for name in SAVED_MODEL_FILES)


class LoadedGraph:
    """A TF1 SavedModel, which has a graph in place of objects."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.signatures = model.signatures
        self.variables = list(model.variables.values())
        self.trainable_variables = [each for each in self.variables if each.trainable]

    def _trackable_children(self) -> Mapping[str, Any]:
        return self.model._trackable_children()

    def prune(self, feeds: Any, fetches: Any) -> Any:
        """A function from the named tensors, by position, to a nest like `fetches`."""
        wanted = nest.flatten(fetches)
        signature = self.model.prune(nest.flatten(feeds), wanted)

        def pruned(*args: Any, **kwargs: Any) -> Any:
            results = signature(*args, **kwargs)
            return nest.pack_sequence_as(fetches, [*map(results.get, wanted)])

        return pruned


def load(
    export_dir: PathLike,
    tags: str | Iterable[str] | None = None,
    options: LoadOptions | None = None,
) -> Any:
    """The object that was saved, with its variables, functions and `signatures`."""
    with working_on("Loading the model"):
        source = Source(export_dir, tags, trusted=bool(options and options.trusted))
        if source.meta_graph.object_graph_def.nodes:
            return load_objects(source)
        return LoadedGraph(Model(source).restored())


def save(
    obj: Any, export_dir: PathLike, signatures: Any = None, options: SaveOptions | None = None
) -> None:
    """Writes a SavedModel of a Module, a function, or a model that was loaded."""
    if state.graph is not None:
        raise AssertionError("tf.saved_model.save is not supported inside a traced function.")
    if not is_trackable(obj):
        raise ValueError(f"Expected a tf.Module or another trackable object to save, got {obj!r}.")
    model, folder = (
        obj.model if isinstance(obj, LoadedGraph) else obj,
        Path(os.fsdecode(export_dir)),
    )
    is_whole = isinstance(model, Model) and model.chosen is None and signatures is None
    if is_whole and can_refresh(model.source):
        refresh(model.source, folder)
    else:
        export(obj, folder, signatures, (options or SaveOptions()).experimental_custom_gradients)
