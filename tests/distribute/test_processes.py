"""The manual's training script, on two processes that `jax.distributed` joins."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("psutil")

MANUAL = Path(__file__).parents[2] / "docs" / "distribute.md"

# JAX has no setting for where its collectives listen: they take the address of the host's name.
BEFORE = """
import functools
from jaxlib import _jax
_jax.make_gloo_tcp_collectives = functools.partial(
    _jax.make_gloo_tcp_collectives, hostname="127.0.0.1"
)
"""
AFTER = """
import json, psutil
look_up, _ = tf.to_jax(lambda i: tf.gather([1.0, 2.0], i), checks="return")
indices = jax.make_array_from_process_local_data(by_rows, np.int32([5 * index]))
try:
    error = look_up.check(jax.jit(look_up)({}, indices)[2])
except tf.errors.InvalidArgumentError as raised:
    error = str(raised)
sockets = psutil.Process().net_connections()
print(json.dumps({
    "w": w.numpy().tolist(), "x": X.tolist(), "y": Y.tolist(), "devices": jax.device_count(),
    "error": error,
    "hosts": sorted({each.laddr.ip.removeprefix("::ffff:") for each in sockets}),
}))
"""


def test_training_on_two_processes_matches_one_device():
    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (script,) = [block for block in blocks if "jax.distributed.initialize" in block]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-c", BEFORE + script + AFTER, address, "2"]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu"}
    processes = [subprocess.Popen([*command, n], env=env, stdout=subprocess.PIPE) for n in "01"]
    try:
        printed = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    for found in (json.loads(each.splitlines()[-1]) for each in printed):
        x, y, expected = np.array(found["x"]), np.array(found["y"]), np.zeros(3)
        for _ in range(10):
            expected -= 0.1 * 2 * (x @ expected - y) @ x / len(x)
        np.testing.assert_allclose(found["w"], expected, 1e-5)
        assert (found["devices"], found["hosts"]) == (2, ["127.0.0.1"])
        assert "5" in found["error"], "only the second process has the bad index"
