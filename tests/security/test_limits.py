"""Past each stated limit comes a clear refusal, before much memory or time has gone."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.security.hostile import CASES

EXPECTED = {
    "huge_constant": "ResourceExhaustedError.*limit of 2 GiB",
    "constant_beyond_memory": "ResourceExhaustedError.*does not fit in memory",
    "many_large_constants": "ResourceExhaustedError.*repeat a value",
    "huge_fill": "ResourceExhaustedError",
    "huge_list_of_outputs": "InvalidArgumentError.*limit of 131072",
    "many_outputs_within_the_limit": "gives 65536",
    "many_long_lists_of_outputs": "ResourceExhaustedError.*limit of 1,048,576",
    "many_long_lists_of_objects": "DataLossError.*limit of 4,194,304",
    "recursion": "ResourceExhaustedError.*100",
    "recursion_in_a_branch": "ResourceExhaustedError.*calls itself too deeply",
    "deep_calls": "ResourceExhaustedError.*limit of 100",
    "calls_within_the_limit": "gives -1.0",
    "deep_branches": "ResourceExhaustedError.*limit of 32",
    "branches_within_the_limit": "gives -1.0",
    "doubling_calls": "ResourceExhaustedError.*limit of 2,000,000 nodes",
    "endless_instances": "ResourceExhaustedError.*limit of 100",
    "deep_text": "ResourceExhaustedError.*limit of 100",
    "text_deeper_than_the_stack": "ResourceExhaustedError.*limit of 100",
    "deep_binary": "DataLossError",
    "huge_variable": "ResourceExhaustedError.*limit of 256 GiB",
    "variable_beyond_its_shard": "DataLossError.*cut short",
    "parts_that_share_their_bytes": "DataLossError.*same bytes",
    "keys_that_repeat": "DataLossError.*repeat",
    "huge_record": "DataLossError.*limit of 2 GiB",
    "huge_member": "ResourceExhaustedError.*unpacks to more",
    "huge_tar_header": "ResourceExhaustedError.*for a header",
    "many_large_tar_headers": "ResourceExhaustedError.*limit of 256 MiB",
    "huge_sparse_map": "ResourceExhaustedError.*for a header",
    "many_members": "ResourceExhaustedError.*20000 files",
    "zip_that_understates_its_size": "UnimplementedError.*deflate",
}


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    command = [sys.executable, "-m", "tests.security.hostile", tmp_path_factory.mktemp("hostile")]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize("name", CASES)
def test_refuses(child, name):
    outcomes = dict(map(json.loads, child.stdout.splitlines()))
    assert name in outcomes, f"the process ended with {child.returncode}: {child.stderr}"
    assert re.match(EXPECTED[name], outcomes[name]), outcomes[name]
