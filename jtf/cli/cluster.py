"""`jtf run --cluster`: the rows of the inputs, shared out among workers."""

from argparse import Namespace
from typing import Any

import numpy as np

from jtf import distribute
from jtf.core.errors import FailedPreconditionError, InvalidArgumentError
from jtf.runtime.loading import Signature
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import EagerTensor


def run_on_cluster(signature: Signature, inputs: dict[str, Any], options: Namespace) -> Any:
    batches = [inputs] if options.batch is None else _batches(signature, inputs, options.batch)
    try:
        if options.cluster.isdecimal():
            cluster: distribute.Cluster = distribute.local_cluster(int(options.cluster))
        else:
            cluster = distribute.connect(options.cluster, insecure=options.insecure)
    except (ImportError, ValueError) as error:
        raise FailedPreconditionError.because(str(error)) from None
    with cluster:
        results = list(distribute.map(signature, batches))
    if len(results) == 1:
        return results[0]
    return {name: _joined(name, [each[name] for each in results]) for name in results[0]}


def _batches(signature: Signature, inputs: dict[str, Any], size: int) -> list[dict[str, Any]]:
    """Every batch gets the scalars whole."""
    specs = [*signature.inputs.values(), *signature.outputs.values()]
    if not size or not all(isinstance(spec, TensorSpec) for spec in specs):
        raise InvalidArgumentError.because("--batch needs 1 or more rows, and dense tensors")
    arrays = dict(zip(signature.inputs, map(np.asarray, signature.tensors_for(**inputs))))
    counts = {len(array) for array in arrays.values() if array.ndim}
    if len(counts) != 1:
        raise InvalidArgumentError.because(
            f"--batch needs inputs with one number of rows, not {sorted(counts)}"
        )
    return [
        {name: x[start : start + size] if x.ndim else x for name, x in arrays.items()}
        for start in range(0, counts.pop() or 1, size)
    ]


def _joined(name: str, parts: list[Any]) -> EagerTensor:
    try:
        return EagerTensor(np.concatenate([part.array for part in parts]), parts[0].dtype)
    except ValueError:
        raise InvalidArgumentError.because(
            f"the batches' values of output '{name}' are not rows of one array",
            "leave out --batch, or fetch other outputs",
        ) from None
