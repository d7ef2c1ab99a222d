"""`tf.graph_util`."""

from jtf.runtime.graphs.importing import import_graph_def

__all__ = ["import_graph_def"]
