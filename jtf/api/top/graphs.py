"""Graphs and their operations."""

from jtf.runtime.graphs.elements import Operation
from jtf.runtime.graphs.graph import Graph
from jtf.runtime.graphs.importing import import_graph_def

__all__ = ["Graph", "Operation", "import_graph_def"]
