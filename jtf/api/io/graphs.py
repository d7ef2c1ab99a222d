"""Writing graphs to files."""

import os
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from jtf.formats.files import replacing
from jtf.runtime.loading.source import PathLike


def write_message(message: Any, path: PathLike, as_text: bool) -> None:
    with replacing(Path(path)) as file:
        text = text_format.MessageToString(message) if as_text else ""
        file.write(text.encode() if as_text else message.SerializeToString())


def write_graph(graph_or_graph_def: Any, logdir: PathLike, name: str, as_text: bool = True) -> str:
    os.makedirs(logdir, exist_ok=True)
    graph, path = graph_or_graph_def, os.path.join(logdir, name)
    write_message(graph.as_graph_def() if hasattr(graph, "as_graph_def") else graph, path, as_text)
    return path
