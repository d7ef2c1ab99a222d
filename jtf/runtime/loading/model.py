"""`jtf.load`, and the model that it returns."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Self

from jtf.core.collector import collector_paused
from jtf.core.errors import OpError
from jtf.core.graph import Function
from jtf.core.progress import working_on
from jtf.formats.wire import reading
from jtf.runtime import display
from jtf.runtime.loading.choosing import default_among
from jtf.runtime.loading.graph_signatures import (
    DEFAULT_SIGNATURE,
    Tensors,
    chosen_signature,
    listed_signature,
    signature_names,
)
from jtf.runtime.loading.signature import Signature, describe, listed
from jtf.runtime.loading.source import PathLike, Source
from jtf.runtime.loading.state import Initializers, restore
from jtf.runtime.loading.variables import graph_gradients, graph_variables
from jtf.runtime.specs import TensorSpec


def load(
    path: PathLike,
    tags: str | Iterable[str] | None = None,
    inputs: Tensors | None = None,
    outputs: Tensors | None = None,
    checkpoint: PathLike | None = None,
    *,
    trusted: bool = False,
) -> "Model":
    """Loads a SavedModel, a GraphDef or a MetaGraph, from a folder, a file or an archive.

    Args:
        tags: Chooses among the MetaGraphs of a SavedModel. By default, the only one or `serve`.
        inputs: The tensors to feed, such as `x:0`. By default, the placeholders that are needed.
        outputs: The tensors to fetch. By default, those that nothing consumes.
        checkpoint: The prefix or folder of a checkpoint. By default, the model's own.
        trusted: Lets the model write files, and read those outside its folder.
    """
    with working_on("Loading the model"), collector_paused():
        return Model(Source(path, tags, trusted), inputs, outputs).restored(checkpoint)


class Signatures(Mapping[str, Any]):
    """Signatures by name. Each is read from the file when it is first asked for."""

    def __init__(self, names: Iterable[str], make: Callable[[str], Any]) -> None:
        self._made: dict[str, Any] = dict.fromkeys(names)
        self._make = make

    def __getitem__(self, name: str) -> Any:
        if name not in self._made:
            raise KeyError(f"no signature is named {name!r}; the model has {list(self)}")
        if self._made[name] is None:
            self._made[name] = self._make(name)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._made

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    def __repr__(self) -> str:
        return f"Signatures({list(self)})"


class Model:
    """A loaded model. Its `signatures` share its tables and its `variables`, a dict by name."""

    def __init__(
        self, source: Source, inputs: Tensors | None = None, outputs: Tensors | None = None
    ) -> None:
        self.source = source
        self.initializers = Initializers(source)
        self.variables = graph_variables(source)
        source.importer.library.gradients = graph_gradients(source)
        names = signature_names(source.meta_graph)
        is_chosen = inputs is not None or outputs is not None
        self.chosen = self.prune(inputs, outputs) if is_chosen else None
        if is_chosen or not (names or source.meta_graph.HasField("object_graph_def")):
            names = sorted({*names, DEFAULT_SIGNATURE})
        self.signatures: Mapping[str, Signature] = Signatures(names, self._signature)

    def restored(self, checkpoint: PathLike | None = None) -> Self:
        path = None if checkpoint is None else Path(checkpoint)
        with reading(self.source.location.file):
            restore(self.source, path)
            self.initializers.run_main()
        return self

    def _signature(self, name: str) -> Signature:
        listed = self.source.meta_graph.signature_def
        if name == DEFAULT_SIGNATURE and (self.chosen or name not in listed):
            return self.chosen or self.prune()
        with reading(f"signature '{name}'"):
            return listed_signature(name, listed[name], self.source.importer, self._prepare)

    def _prepare(self, function: Function) -> None:
        """Being a method, this also keeps the Variables alive for as long as any signature is."""
        self.initializers.run_for(function)

    def _trackable_children(self) -> Mapping[str, Any]:
        return {name: each for name, each in self.variables.items() if each.cell.value is not None}

    def prune(self, inputs: Tensors | None = None, outputs: Tensors | None = None) -> Signature:
        """A signature between any tensors of the graph, named as for `load`."""
        return chosen_signature(inputs, outputs, self.source.importer, self._prepare)

    @cached_property
    def default_signature(self) -> Signature:
        return default_among(self.signatures)

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.default_signature(*args, **kwargs)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a model from jtf.load has no attribute {name!r}. Call it or one of its `signatures`, "
            "or print it to see their inputs. jtf.saved_model.load gives the methods and "
            "attributes that were saved, and jtf.saved_model.save saves it"
        )

    @property
    def variables_summary(self) -> str:
        shapes = [variable.shape for variable in self.variables.values()]
        count = sum(math.prod(shape) for shape in shapes if shape.is_fully_defined())
        return f"{len(shapes):,}, holding {count:,} values"

    def _signature_rows(self, joint: str) -> Iterator[tuple[str, str, str]]:
        """A signature that cannot be read does not hide the others."""
        for name in self.signatures:
            try:
                each = self.signatures[name]
                yield name, listed(each.inputs, joint), listed(each.outputs, joint)
            except OpError as error:
                yield name, "?", f"cannot run: {error.cause}"

    def __repr__(self) -> str:
        lines = ("\n  {}({}) -> {{{}}}".format(*row) for row in self._signature_rows(", "))
        return f"<jtf model: {self.source.kind} {str(self.source.path)!r}{''.join(lines)}>"

    def _repr_html_(self) -> str:
        title = f"{self.source.kind} {self.source.path.name}"
        html = display.table(title, self._signature_rows("\n"), ("signature", "inputs", "outputs"))
        if not self.variables:
            return html
        rows = [
            (name, describe(TensorSpec(each.shape, each.dtype)), "trainable" * each.trainable)
            for name, each in self.variables.items()
        ]
        heading = f"Variables: {self.variables_summary}"
        return html + display.folded(heading, display.table("", rows))
