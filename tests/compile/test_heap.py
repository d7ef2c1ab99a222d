import platform
import subprocess
import sys

import pytest

PROGRAM = """
import resource, numpy as np
from jtf.compile.heap import Reserve, reuse_small_blocks

def pages_touched():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    bytearray(b"x") * (100 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20

reuse_small_blocks()
without, start = pages_touched(), resident()
reserve = Reserve(100 << 20)
reserve.claim()
assert resident() - start < 40
pages_touched()
assert pages_touched() < without / 10
del reserve
assert resident() - start < 70
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators differ")
def test_a_reserve_is_reused_and_then_given_back():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
