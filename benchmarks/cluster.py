"""Times remote ops and copies on two local workers."""

import time

import numpy as np

import jtf as tf

FIRST, SECOND = "/job:worker/task:0", "/job:worker/task:1"


def best_ms(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def main():
    with tf.distribute.local_cluster(workers=2):
        with tf.device(FIRST):
            small, large = tf.identity([1.0, 2.0]), tf.identity(np.ones(2**26, np.float32))

        def chain():
            x = small
            with tf.experimental.async_scope(), tf.device(FIRST):
                for _ in range(1000):
                    x = x + small

        def sync_call():
            with tf.device(FIRST):
                return small + small

        def copy():
            with tf.device(FIRST):
                unmirrored = tf.identity(large)
            with tf.device(SECOND):
                return tf.identity(unmirrored)

        print(f"1,000 chained async ops    {best_ms(chain, 5):8.1f} ms")
        print(f"one sync op                {best_ms(sync_call, 100):8.1f} ms")
        print(f"256 MB, worker to worker   {best_ms(copy, 3):8.1f} ms")


if __name__ == "__main__":
    main()
