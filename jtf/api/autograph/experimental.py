"""Directions to AutoGraph: `tf.autograph.experimental`."""

from malt.lang.directives import set_loop_options

from jtf.runtime.autograph import do_not_convert

__all__ = ["do_not_convert", "set_loop_options"]
