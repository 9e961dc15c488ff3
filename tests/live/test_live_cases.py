import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from covadjust.parity.case import GOLDEN
from covadjust.parity.cases import all_cases
from covadjust.parity.validation import installed_packages, run_cases, select_cases
from covadjust.rbridge.golden import write_golden

CRAN_ONLY = {"BACprior", "bacr", "coxphf", "WeightIt", "cobalt", "rootSolve", "riskRegression"}
GROUPS = dict.fromkeys(case.name.partition("/")[0] for case in all_cases())
SLOW = {"horizon"}  # tests/statistical runs these


@pytest.mark.parametrize("group", [group for group in GROUPS if group not in SLOW])
def test_todays_r_agrees_with_us_and_with_the_files(r, group):
    for outcome in run_cases(select_cases([group]), r):
        assert outcome.comparison is not None, (outcome.case.name, outcome.error)
        assert outcome.comparison.ok, (outcome.case.name, outcome.comparison.failures())
        assert set(outcome.lacking) <= CRAN_ONLY


def test_drift_between_r_and_a_file_is_caught(r, tmp_path):
    (case,) = select_cases(["firth/simple"])
    case.record(r, tmp_path)
    assert case.check(r, tmp_path).ok
    other = replace(case, arguments={"formula": "event ~ x + a", "weights": "w"})
    write_golden(tmp_path / "firth/simple.json", other.ask_r(r), case.hashes(), ())
    assert any(line.startswith("drift.coef") for line in case.check(r, tmp_path).failures())


def test_a_fault_that_r_has_mended_is_noticed(r, tmp_path):
    (case,) = select_cases(["difference/firth-lower-maximum"])
    shutil.copytree(GOLDEN / "difference", tmp_path / "difference")
    harmless = replace(case, data="cases/flac-one-predictor/data")
    harmless.record(r, tmp_path)
    assert harmless.check(folder=tmp_path).failures() == ["fault: R no longer shows this fault"]


def test_the_commands_find_r(r, cli):
    assert f"logistf: {installed_packages(r)['logistf']}" in cli("doctor")[1]
    assert cli("validate", "--live", "flac/simple")[0] == 0


def test_the_examples_that_need_r_run():
    pages = [Path(__file__).parents[2] / "README.md", *(Path(__file__).parents[2] / "docs").glob("*.md")]
    blocks = [
        block
        for page in pages
        for block in re.findall(r"```python\n(# needs R.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]
    assert blocks
    for block in blocks:
        exec(block, {})  # noqa: S102
