"""The shortcuts that string ops take on large tensors. Each mirrors a module beside this folder."""

from jtf.core.packed import takes_packed

takes_packed("Identity", "Reshape", "ExpandDims", "EnsureShape", "Shape", "Size", "Rank")
