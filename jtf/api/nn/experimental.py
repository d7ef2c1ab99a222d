"""`tf.nn.experimental`."""

from jtf.api.nn.dropouts import general_dropout, stateless_dropout

__all__ = ["general_dropout", "stateless_dropout"]
