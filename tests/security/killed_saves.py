"""Saves a second time in a child process, which is killed at each step of the save in turn.

`python -m tests.security.killed_saves FOLDER` leaves a folder KIND/STEP for each kill.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

import numpy as np

import jtf as tf

SIZE = 5000
"""Enough that a tensor is written past the file's buffer."""
_EVENTS = {"open", "os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir"}


def state(number):
    """Two saves differ in their values, their shapes and their names."""
    values = np.full(SIZE + number, number, np.int32)
    return tf.train.Checkpoint(a=tf.Variable(values), **{f"b{number}": tf.Variable(values)})


def prepare_model(number, folder):
    root = state(number)
    return lambda: tf.saved_model.save(root, folder)


def prepare_tuned_model(number, folder):
    if not (source := folder.parents[1] / f"source-{number}").exists():
        tf.saved_model.save(state(number), source)
    model = tf.load(source)
    return lambda: tf.saved_model.save(model, folder)


def prepare_checkpoint(number, folder):
    root = state(number)
    return lambda: root.write(folder / "saved")


def prepare_managed(number, folder):
    manager = tf.train.CheckpointManager(state(number), folder, max_to_keep=1)
    assert int(manager.checkpoint.save_counter.assign_add(1))  # Not for the first time in a fork.
    return lambda: manager.save(number)


def prepare_merged(number, folder):
    """As a sharded Saver does."""
    parts = [str(folder / f"part-{index}") for index in range(2)]
    for part, name in zip(parts, ("a", f"b{number}")):
        tf.raw_ops.SaveV2(part, [name], [""], [np.full(SIZE + number, number, np.int32)])
    return lambda: tf.raw_ops.MergeV2Checkpoints(parts, str(folder / "saved"))


KINDS = {
    "model": prepare_model,
    "tuned_model": prepare_tuned_model,
    "checkpoint": prepare_checkpoint,
    "managed": prepare_managed,
    "merged": prepare_merged,
}


def is_killed(save, step):
    if not os.fork():
        steps = itertools.count()

        def count():
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        def on_call(frame, event, function):
            if event == "c_return" and function.__name__ == "write":
                count()

        sys.addaudithook(lambda event, args: event in _EVENTS and count())
        sys.setprofile(on_call)
        save()
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.wait()[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def main(root):
    for kind, prepare in KINDS.items():
        for step in itertools.count():
            prepare(1, folder := Path(root, kind, str(step)))()
            if not is_killed(prepare(2, folder), step):
                break


if __name__ == "__main__":
    main(sys.argv[1])
