"""Remote ops and copies on two workers beside TensorFlow's, and how `map` scales. Needs Linux.

    python -m benchmarks.cluster [ops] [map]

TensorFlow's servers listen on every interface and ask for no credentials, so each engine runs in a
network namespace that has only loopback. They do not encrypt, so jtf runs with and without TLS.
"""

import contextlib
import json
import operator
import os
import socket
import statistics
import subprocess
import sys
import time

import numpy as np

FIRST, SECOND = "/job:worker/task:0", "/job:worker/task:1"
SERVERS = {"worker": ["127.0.0.1:2301", "127.0.0.1:2302"]}
SCHEDULER = "tcp://127.0.0.1:2300"
THIS = [sys.executable, "-m", "benchmarks.cluster"]
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def milliseconds(work, expected, repeats):
    """The best and the median. Reading the result is timed too, as TensorFlow may defer its ops."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = work().numpy()
        times.append(1e3 * (time.perf_counter() - start))
        assert result == expected
    return min(times[1:]), statistics.median(times[1:])


def time_ops(tf):
    with tf.device(FIRST):
        one, large = tf.add(0.5, 0.5), tf.add(tf.ones([2**26]), 1.0)

    def chain():
        x = one
        with tf.experimental.async_scope(), tf.device(FIRST):
            for _ in range(1000):
                x = x + one
        return x

    def sync_call():
        with tf.device(FIRST):
            return one + one

    def copy():
        with tf.device(FIRST):
            unmirrored = tf.reshape(large, [-1])
        with tf.device(SECOND):
            return tf.identity(unmirrored)[-1]

    return {
        "1,000 chained async ops": milliseconds(chain, 1001, 15),
        "One sync op, and reading it": milliseconds(sync_call, 2, 200),
        "256 MB from worker to worker": milliseconds(copy, 2, 9),
    }


@contextlib.contextmanager
def running(*commands):
    processes = [subprocess.Popen(command) for command in commands]
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def tensorflow_server(index):
    import tensorflow as tf

    tf.distribute.Server(tf.train.ClusterSpec(SERVERS), "worker", int(index)).join()


def tensorflow_ops():
    with running(*([*THIS, "--part", "tensorflow_server", index] for index in "01")):
        import tensorflow as tf

        tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec(SERVERS))
        return time_ops(tf)


def jtf_ops():
    import jtf

    with jtf.distribute.local_cluster(workers=2):
        return time_ops(jtf)


def jtf_ops_without_tls():
    import distributed

    import jtf

    dask, host = [sys.executable, "-m", "dask"], ["--host=127.0.0.1", "--no-dashboard"]
    worker = [*dask, "worker", SCHEDULER, "--no-nanny", *host]
    with (
        running([*dask, "scheduler", "--port=2300", *host], worker, worker),
        distributed.Client(SCHEDULER, timeout=60) as client,
    ):
        client.wait_for_workers(2)
        with jtf.distribute.connect(client):
            return time_ops(jtf)


def part(name, *args):
    assert [interface for _, interface in socket.if_nameindex()] == ["lo"]
    print(json.dumps(globals()[name](*args)), flush=True)
    os._exit(0)  # TensorFlow would wait for its servers.


def compare_ops():
    def measured(engine):
        command = [*ISOLATED, *THIS, "--part", engine.__name__]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(done.stdout.splitlines()[-1])

    theirs, *ours = map(measured, (tensorflow_ops, jtf_ops, jtf_ops_without_tls))
    print("| Best / median, ms | TensorFlow | jtf | jtf without TLS |\n" + "| --- " * 4 + "|")
    for row, (best, median) in theirs.items():
        cells = [
            f"{a:.3g} / {b:.3g} ({best / a:.2f}x / {median / b:.2f}x)"
            for a, b in (each[row] for each in ours)
        ]
        print(f"| {row} | {best:.3g} / {median:.3g} | {' | '.join(cells)} |")


def compare_map(depth, count):
    """Dense layers on batches of 256 rows. The first time also sends and compiles them."""
    import psutil

    import jtf as tf

    random = np.random.default_rng(0)
    layers = [tf.Variable(random.normal(0, 1 / 16, (512, 512)).astype("f")) for _ in range(depth)]
    batches = [random.normal(size=(256, 512)).astype("f")] * count

    @tf.function(autograph=False)
    def model(x):
        for weights in layers:
            x = tf.nn.relu(x @ weights)
        return tf.nn.softmax(x[:, :10])

    expected, seconds = model(batches[0]), {1: [], 2: []}
    cores = sorted(os.sched_getaffinity(0))
    # In turns, since the machine's speed drifts.
    for workers, times in [*seconds.items()] * 3:
        with tf.distribute.local_cluster(workers) as cluster:
            for process, core in zip(cluster.processes.values(), cores):
                for thread in psutil.Process(process.pid).threads():
                    os.sched_setaffinity(thread.id, {core})
            for _ in range(3):
                start = time.perf_counter()
                results = list(tf.distribute.map(model, batches, progress=False))
                times.append(time.perf_counter() - start)
                np.testing.assert_allclose(results, [expected] * count, 1e-3, 1e-6)
    for label, pick in (("first", operator.itemgetter(0)), ("best", min)):
        one, two = map(pick, seconds.values())
        print(f"map of {depth} layers, {label}: {one:.2f} s on one single-core worker, ", end="")
        print(f"{two:.2f} s on two ({one / two:.2f}x)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--part"]:
        part(*sys.argv[2:])
    words = sys.argv[1:] or ("ops", "map")
    if "ops" in words:
        compare_ops()
    if "map" in words:
        compare_map(depth=8, count=150)
        compare_map(depth=32, count=60)
