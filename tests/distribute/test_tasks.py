"""A task's queue, without a worker."""

import queue
from collections import deque
from unittest import mock

import pytest

from jtf.distribute.tasks import Step, Task

STEP = Step(("call",), (), True, None)


@pytest.mark.parametrize(
    ("items", "waits"), [([1, 2], True), ([STEP, 1], False), ([1, STEP, 2], False)]
)
def test_only_freeing_waits_for_company(items, waits):
    task, waiting = mock.Mock(), deque()
    task.queue.get.side_effect = [*items, queue.Empty]
    Task._receive(task, waiting)
    assert list(waiting) == items
    assert task.queue.get.call_args.args[0] is waits
