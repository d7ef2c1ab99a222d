"""`tf.version`: the TensorFlow whose behaviour jtf has. `jtf.__version__` is jtf's own."""

from jtf.formats.graphs.exporter import PRODUCER

VERSION = "2.22.0"
GRAPH_DEF_VERSION = PRODUCER

__all__ = ["GRAPH_DEF_VERSION", "VERSION"]
