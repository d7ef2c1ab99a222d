"""AutoGraph: Python's control flow on tensors, as ops.

The library malt rewrites a function's source so that its `if`, `while`, `for`, `and`, `or`, `not`
and calls go through functions, which this package supplies.
"""

from jtf.runtime.autograph.conversion import converted, do_not_convert

__all__ = ["converted", "do_not_convert"]
