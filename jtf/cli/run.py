"""`jtf run`: one call, with its results summarised or written to a file."""

import textwrap
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from jtf.cli.choose import load_signature
from jtf.cli.inputs import read_inputs
from jtf.cli.outputs import named_arrays, require_writable_format, write_outputs
from jtf.core.dtypes import as_dtype
from jtf.core.errors import InvalidArgumentError

_SHOWN_IN_FULL = 64
_LONGEST_STRING = 80


def run(options: Namespace) -> None:
    if options.output:
        require_writable_format(Path(options.output))
    signature = load_signature(options)
    inputs = read_inputs(options.values, signature)
    if options.cluster:
        from jtf.cli.cluster import run_on_cluster  # Most runs need none of what this imports.

        arrays = named_arrays(run_on_cluster(signature, inputs, options))
    elif options.batch is not None:
        raise InvalidArgumentError.because("--batch needs --cluster")
    else:
        arrays = named_arrays(signature(**inputs))
    if options.output:
        write_outputs(Path(options.output), arrays)
    for name, array in arrays.items():
        print(f"{name}: {as_dtype(array.dtype).name}{list(array.shape)}{_statistics(array)}")
        if not options.output:
            print(textwrap.indent(_values(array), "  "))
    if options.output:
        print(f"Wrote {options.output}")


def _statistics(array: np.ndarray) -> str:
    dtype = as_dtype(array.dtype)
    if array.size <= _SHOWN_IN_FULL or not (dtype.is_floating or dtype.is_integer):
        return ""
    with np.errstate(invalid="ignore", over="ignore"):
        wide = array.astype(np.float64)
        return f"  min {wide.min():.6g}  mean {wide.mean():.6g}  max {wide.max():.6g}"


def _values(array: np.ndarray) -> str:
    def brief(item: Any) -> str:
        return repr(item[:_LONGEST_STRING]) + ("..." if len(item) > _LONGEST_STRING else "")

    return np.array2string(
        array, 96, precision=6, threshold=_SHOWN_IN_FULL, formatter={"object": brief}
    )
