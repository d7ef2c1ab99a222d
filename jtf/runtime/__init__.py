"""Tensors, variables, eager dispatch, tracing, the tape, loaded models and the bridge to JAX."""

import jtf.ops  # noqa: F401  (registers the ops)
from jtf.core.emit import RawOps
from jtf.runtime.raw_ops import raw_op

RawOps.resolve = raw_op
