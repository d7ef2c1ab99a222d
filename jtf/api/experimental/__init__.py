"""`tf.experimental`."""

from jtf.api.experimental import dlpack

__all__ = ["dlpack"]
