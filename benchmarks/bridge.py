"""Checks `jtf.to_jax` against TensorFlow on folders of cases, and times it against plain JAX.

    python -m benchmarks.bridge [CASE_FOLDER ...]

For each case with float outputs and no host ops, `jit` and `vmap` must match the direct call, and
`grad` TensorFlow's gradient. With no folders, it times a gradient step.
"""

import argparse
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jtf

TOLERANCE = 1e-3
"""Of the largest magnitude in a tensor, since a gradient sums many terms of either sign."""


class Skipped(Exception):
    pass


def is_float(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.floating)


def compare(what: str, got: Any, want: Any) -> None:
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{what}: {got.dtype}{got.shape}"
    if not is_float(want):
        assert np.array_equal(got, want), f"{what}: values differ"
        return
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    is_close = np.allclose(got, want, rtol=0, atol=TOLERANCE * scale + 1e-6, equal_nan=True)
    assert is_close, f"{what}: off by {np.abs(got - want).max():.3g} in {scale:.3g}"


def weights_for(output: Any) -> np.ndarray:
    """Unequal weights, since the plain sum of a softmax has no gradient."""
    return np.random.default_rng(0).uniform(-1, 1, output.shape).astype(output.dtype)


def load(folder: Path, case: dict[str, Any], signature: str | None = None) -> Any:
    path = folder / case["path"]
    if case["kind"] == "saved_model":
        return jtf.load(path, tags=case["tags"]).signatures[signature or case["signature"]]
    checkpoint = case.get("checkpoint") and folder / case["checkpoint"]
    return jtf.load(path, None, case["inputs"], case["outputs"], checkpoint).default_signature


def _object_gradients(tf: Any, model: Any, case: Any, feeds: Any, weights: Any) -> dict[str, Any]:
    tensors = {key: tf.constant(value) for key, value in feeds.items()}
    sources = {key: tensors[key] for key, value in feeds.items() if is_float(value)}
    signature = model.signatures[case["signature"]]
    names = Counter(variable.name for variable in signature.trainable_variables)
    sources |= {v.name[:-2]: v for v in signature.trainable_variables if names[v.name] == 1}
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = signature(**tensors)
    found = tape.gradient([outputs[key] for key in weights], sources, [*weights.values()])
    return {key: tf.convert_to_tensor(grad) for key, grad in found.items() if grad is not None}


def _graph_gradients(v1: Any, folder: Path, case: Any, feeds: Any, weights: Any) -> dict[str, Any]:
    from google.protobuf import text_format

    path, names = folder / case["path"], {key: key for key in (*feeds, *weights)}
    with v1.Session(graph=v1.Graph(), config=v1.ConfigProto(allow_soft_placement=True)) as session:
        if case["kind"] == "saved_model":
            listed = v1.saved_model.load(session, case["tags"], str(path)).signature_def
            ends = {**listed[case["signature"]].inputs, **listed[case["signature"]].outputs}
            names = {key: info.name for key, info in ends.items()}
        elif case["kind"] == "meta_graph":
            meta = v1.MetaGraphDef.FromString(path.read_bytes())
            for node in meta.graph_def.node:
                node.attr.pop("_output_shapes", None)
            saver = v1.train.import_meta_graph(meta, clear_devices=True)
            saver.restore(session, str(folder / case["checkpoint"]))
        elif path.suffix == ".pbtxt":
            v1.import_graph_def(text_format.Parse(path.read_text(), v1.GraphDef()), name="")
        else:
            v1.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
        tensors = {key: session.graph.as_graph_element(name) for key, name in names.items()}
        fed = [tensors[key] for key in feeds]
        sources = {key: tensors[key] for key, value in feeds.items() if is_float(value)}
        sources |= {variable.op.name: variable for variable in v1.trainable_variables()}
        targets = [tensors[key] for key in weights]
        found = v1.gradients(targets, [*sources.values()], [*weights.values()], stop_gradients=fed)
        dense = {k: v1.convert_to_tensor(g) for k, g in zip(sources, found) if g is not None}
        return session.run(dense, dict(zip(fed, feeds.values()))) if dense else {}


def tensorflow_gradients(folder: Path, case: Any, feeds: Any, weights: Any) -> dict[str, Any]:
    """The gradient for each float input and trainable variable that TensorFlow has one for."""
    import tensorflow as tf

    path = folder / case["path"]
    if case["kind"] == "saved_model" and jtf.load(path, case["tags"]).source.meta_graph.HasField(
        "object_graph_def"
    ):
        model = tf.saved_model.load(str(path), case["tags"])
        return _object_gradients(tf, model, case, feeds, weights)
    return _graph_gradients(tf.compat.v1, folder, case, feeds, weights)


def read_run(path: Path, case: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    if path.with_suffix(".strings.json").exists():
        raise Skipped("strings")
    run = np.load(path)
    inputs = {key: run[f"in{index}"] for index, key in enumerate(case["inputs"])}
    return inputs, {key: run[f"out{index}"] for index, key in enumerate(case["outputs"])}


def check_model(folder: Path, case: dict[str, Any]) -> str:
    feeds, recorded = read_run(folder / "run0.npz", case)
    weights = {key: weights_for(value) for key, value in recorded.items() if is_float(value)}
    if not weights:
        raise Skipped("no float outputs")
    signature = load(folder, case)
    try:
        fn, params = jtf.to_jax(signature)
    except jtf.errors.UnimplementedError as error:
        raise Skipped("host ops") if "only on the host" in str(error) else error from None
    floats = {key: value for key, value in feeds.items() if is_float(value)}

    def call(floats: Any, params: Any) -> Any:
        return fn(params, **(feeds | floats), rng=jax.random.key(0))[0]

    def loss(floats: Any, smooth: Any) -> Any:
        outputs = call(floats, params | smooth)
        return sum(jnp.vdot(outputs[key], value) for key, value in weights.items())

    # Inputs of 64 bits must reach the function whole.
    with jax.enable_x64(any(x.dtype.itemsize == 8 for x in (*floats.values(), *params.values()))):
        # A scalar stays, since it may be a rate of dropout.
        halved = {key: value / 2 if value.ndim else value for key, value in floats.items()}
        direct = [signature(**feeds), load(folder, case)(**(feeds | halved))]
        jitted = jax.jit(call)(floats, params)
        pair = jax.tree.map(lambda *rows: np.stack(rows), floats, halved)
        mapped = jax.jit(jax.vmap(call, (0, None), axis_size=2))(pair, params)
        for key in recorded:
            compare(f"jit {key}", jitted[key], direct[0][key])
            compare(f"vmap {key}", mapped[key], np.stack([row[key] for row in direct]))
        try:
            wanted = tensorflow_gradients(folder, case, feeds, weights)
        except Exception as error:
            return f"jit and vmap; TensorFlow's gradient raises {type(error).__name__}"
        smooth = {name: value for name, value in params.items() if name in wanted}
        of_inputs, of_params = jax.jit(jax.grad(loss, (0, 1)))(floats, smooth)
    found = {key: grad for key, grad in (of_inputs | of_params).items() if key in wanted}
    for key, grad in found.items():
        compare(f"grad {key}", grad, wanted[key])
    return f"jit, vmap and {len(found)} of TensorFlow's {len(wanted)} gradients"


def check_saved_gradient(folder: Path, case: dict[str, Any]) -> str:
    fn, params = jtf.to_jax(load(folder, case, "forward"))
    for path in sorted(folder.glob("run*.npz")):
        feeds, recorded = read_run(path, case)
        total = jax.grad(lambda x, rest: fn(params, **rest, x=x)[0]["y"].sum())
        compare(f"{path.stem} dx", total(feeds.pop("x"), feeds), recorded["dx"])
    return "dx"


def check_all(folders: list[Path]) -> bool:
    totals: Counter[str] = Counter()
    for folder in folders:
        case = json.loads((folder / "case.json").read_text())
        if case["kind"] == "tfrecord":
            continue
        check = check_saved_gradient if "gradients" in case.get("topics", ()) else check_model
        try:
            verdict, detail = "right", check(folder, case)
        except Skipped as reason:
            verdict, detail = "skipped", str(reason)
        except Exception as error:
            verdict, detail = "FAILED", f"{type(error).__name__}: {error}"[:400]
        totals[verdict] += 1
        print(f"{folder.name}: {verdict}: {detail}", flush=True)
        jax.clear_caches()
    print(dict(totals))
    return not totals["FAILED"]


def mlp(ops: Any, weights: list[Any], x: Any) -> Any:
    for matrix in weights[:-1]:
        x = ops.nn.relu(x @ matrix)
    return x @ weights[-1]


def cnn(ops: Any, weights: list[Any], x: Any) -> Any:
    for kernel in weights[:-1]:
        if ops is jtf:
            x = jtf.nn.max_pool2d(jtf.nn.relu(jtf.nn.conv2d(x, kernel, 1, "SAME")), 2, 2, "VALID")
        else:
            layout, window = ("NHWC", "HWIO", "NHWC"), (1, 2, 2, 1)
            x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
            x = jax.lax.reduce_window(jax.nn.relu(x), -np.inf, jax.lax.max, window, window, "VALID")
    return (jtf.reshape if ops is jtf else jnp.reshape)(x, (x.shape[0], -1)) @ weights[-1]


NETWORKS: dict[Any, Any] = {
    mlp: ((128, 784), [(784, 512), (512, 512), (512, 10)]),
    cnn: ((32, 28, 28, 1), [(3, 3, 1, 16), (3, 3, 16, 32), (7 * 7 * 32, 10)]),
}


def step_times(network: Callable[..., Any], clock: Callable[[], float]) -> list[float]:
    """The median seconds of a jitted gradient step through jtf, and in plain JAX."""
    batch, shapes = NETWORKS[network]
    random = np.random.default_rng(0)
    x, *weights = (jnp.asarray(random.normal(0, 0.1, s), np.float32) for s in (batch, *shapes))
    variables = [jtf.Variable(value) for value in weights]
    traced = jtf.function(lambda x: network(jtf, variables, x), [jtf.TensorSpec(batch)], False)
    fn, params = jtf.to_jax(traced)
    steps = [
        (jax.jit(jax.grad(lambda p, x: (fn(p, x)[0] ** 2).mean())), params),
        (jax.jit(jax.grad(lambda p, x: (network(jax, p, x) ** 2).mean())), weights),
    ]
    times = np.zeros((40, len(steps)))
    for row in times:
        for index, (step, state) in enumerate(steps):
            start = clock()
            jax.block_until_ready(step(state, x))
            row[index] = clock() - start
    return list(np.median(times, axis=0))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", type=Path, help="folders that hold a case.json")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    args = parser.parse_args()
    # Where a gradient is ill-conditioned, as that of the log of a spectrum is, TensorFlow's two
    # CPU back ends disagree. This chooses the plain one.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if args.cases:
        return 0 if check_all(args.cases) else 1
    for network in NETWORKS:
        ours, plain = step_times(network, time.process_time if args.cpu_time else time.perf_counter)
        figures = f"to_jax {ours * 1e3:.2f} ms, JAX {plain * 1e3:.2f} ms, {ours / plain:.2f}x"
        print(f"{network.__name__}: {figures}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
