"""TF1's way of working: a graph that is built first, and whose parts sessions then run."""

from jtf.runtime.graphs import variables  # noqa: F401  (lets `Variable` join a graph)
