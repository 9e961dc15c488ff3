"""Whole scripts against their golden files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from port_pairs import EXPECTED, ONLY_LIVE, assert_as_expected, copy_pairs


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - ONLY_LIVE))
def test_each_planted_fault_is_found(cli, tmp_path, name):
    assert_as_expected(cli, tmp_path, name, "--replay")


def test_no_fault_planted_in_a_right_port_passes(tmp_path):
    command = [sys.executable, Path(__file__).parents[2] / "mutants.py", copy_pairs(tmp_path), "200", "1"]
    right, *mutants = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    faulty = [mutant for mutant in mutants if mutant["faulty"]]
    assert (right["status"], len(faulty)) == (0, 200)
    assert [mutant for mutant in faulty if mutant["status"] != 1] == []


def test_replaying_a_port_that_agrees_loads_no_compiler(tmp_path):
    code = (
        "import sys, covadjust as ca\n"
        "assert ca.compare_scripts('whole.R', 'whole.py', replay=True).ok\n"
        "assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=copy_pairs(tmp_path), check=False).returncode == 0
