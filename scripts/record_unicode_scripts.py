"""Rewrites the table behind UnicodeScript from TensorFlow's answers. Needs the `oracle` extra."""

import sys
import textwrap
from pathlib import Path

import numpy as np
import tensorflow as tf

HEADER = """\
# The Script property of the Unicode Character Database, numbered as in ICU's UScriptCode.
# Each entry is the first code point of a run, in hexadecimal, and the script of that run.
# Written by scripts/record_unicode_scripts.py.
"""

scripts = tf.strings.unicode_script(tf.range(sys.maxunicode + 2)).numpy()
starts = np.flatnonzero(np.diff(scripts, prepend=-1))
runs = " ".join(f"{start:x}:{scripts[start]}" for start in starts)
table = Path(__file__).parent.parent / "jtf/ops/strings/unicode_scripts.txt"
table.write_text(f"{HEADER}{textwrap.fill(runs, 100)}\n")
