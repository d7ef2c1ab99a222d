"""Loading models: `jtf.load`, and the object tree of a TensorFlow 2 SavedModel."""

from jtf.runtime.loading.model import Model, load
from jtf.runtime.loading.signature import Signature

__all__ = ["Model", "Signature", "load"]
