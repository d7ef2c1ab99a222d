"""A model's files, parsed and ready to give functions, before any state has been restored."""

import os
from collections.abc import Iterable
from pathlib import Path

import jtf.ops  # noqa: F401  Nodes can only be built once their ops are registered.
from jtf.core.resources import FileAccess, ResourceStore
from jtf.formats.graphs.importer import Importer
from jtf.formats.models.locate import ModelFiles, locate
from jtf.formats.models.messages import read_model
from jtf.formats.models.metagraph import bind_assets
from jtf.formats.wire import reading

PathLike = str | os.PathLike[str]


class Source:
    def __init__(
        self, path: PathLike, tags: str | Iterable[str] | None = None, trusted: bool = False
    ) -> None:
        self.path = Path(os.fsdecode(path))
        self.trusted = trusted
        self.location = locate(path, trusted)
        self.kind, self.meta_graph, self.tag_sets = read_model(self.location.file, tags)
        self.store = ResourceStore(self.access_to(self.location.folder))
        self.importer = Importer(self.meta_graph.graph_def, self.store)
        with reading(self.location.file):
            bind_assets(
                self.meta_graph, self.importer.table, self.location.folder, self.store.files
            )

    def access_to(self, folder: Path) -> FileAccess:
        return FileAccess() if self.trusted else ModelFiles(folder, self.location)
