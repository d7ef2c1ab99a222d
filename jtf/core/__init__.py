"""Dtypes, shapes, errors, the graph IR and the op and kernel registries."""
