"""`tf.print`."""

import pprint
import sys
from typing import Any

from jtf.api.top.python import py_function
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.runtime import nest
from jtf.runtime.operators import Operators
from jtf.runtime.tensor import Tensor

_MARK = "\N{OBJECT REPLACEMENT CHARACTER}"


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """Prints tensors and Python values each time that the code runs, to stderr by default."""
    streams = {id(sys.stdout): "stdout", id(sys.stderr): "stderr", id(None): "stderr"}
    stream = streams.get(id(output_stream), output_stream)
    if not isinstance(stream, str):
        raise ValueError("output_stream must be sys.stdout, sys.stderr or 'file://' and a path.")
    first = inputs[0] if len(inputs) == 1 else None
    if isinstance(first, Tensor) and first.dtype is dt.string and first.shape.rank == 0:
        text = first
    else:
        parts = [_formatted(value, summarize) for value in inputs or [""]]
        text = raw.StringJoin(parts, separator=sep)
    raw.PrintV2(text, output_stream=stream, end=end, name=name)


def _formatted(value: Any, summarize: int) -> Any:
    """One argument of `print` as a string, or a scalar string tensor."""
    if isinstance(value, str):
        return value
    if hasattr(value, "ragged_rank"):
        return py_function(lambda x: _ragged_text(x.to_list(), summarize), [value], dt.string)
    tensors: list[Any] = []

    def marked(leaf: Any) -> Any:
        if hasattr(leaf, "dense_shape"):
            tensors.extend([leaf.indices, leaf.values, leaf.dense_shape])
            return f"{type(leaf).__name__}(indices={_MARK}, values={_MARK}, shape={_MARK})"
        if isinstance(leaf, Operators):
            tensors.append(_formatted(leaf, summarize) if hasattr(leaf, "ragged_rank") else leaf)
            return _MARK
        return leaf

    template = pprint.pformat(nest.map_structure(marked, value)).replace(f"'{_MARK}'", _MARK)
    return raw.StringFormat(tensors, template=template, placeholder=_MARK, summarize=summarize)


def _ragged_text(rows: Any, summarize: int) -> str:
    if not isinstance(rows, list):
        return f"'{rows.decode(errors='replace')}'" if isinstance(rows, bytes) else f"{rows:g}"
    parts = [_ragged_text(row, summarize) for row in rows]
    if 0 <= 2 * summarize < len(parts):
        parts[summarize : len(parts) - summarize] = ["..."]
    return f"[{', '.join(parts)}]"


__all__ = ["print"]
