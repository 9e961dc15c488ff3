"""Comparing ports against the example's golden file, with no R."""

import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from covadjust.ports.findings import CAUSES
from faulty_ports import EXAMPLE, FAULTS, assert_diagnosed, copy_example


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("COVADJUST_R_ENV", str(tmp_path / "no R here"))
    return copy_example(tmp_path)


@pytest.fixture
def replay(cli, folder):
    def run(port, *options, settings=""):
        (folder / "port.py").write_text(port)
        (folder / "covadjust.toml").write_text(settings)
        status, out, err = cli("compare", folder / "analysis.R", folder / "port.py", "--replay", *options)
        return status, out + err

    return run


@pytest.mark.parametrize("port", ["port_covadjust.py", "port_statsmodels.py"])
def test_a_correct_port_agrees(replay, port):
    status, out = replay((EXAMPLE / port).read_text())
    assert (status, "Python agrees with R: 16 compared." in out) == (0, True), out


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_port_gets_its_cause(cli, folder, cause):
    assert_diagnosed(cli, folder, cause, "--replay")


def test_every_cause_is_documented():
    page = (EXAMPLE.parents[1] / "docs/porting.md").read_text()
    assert set(CAUSES) == set(FAULTS) | {"coding", "r-fault"}
    assert all(f"`{cause}`" in page for cause in CAUSES)


def test_a_default_golden_file_holds_none_of_the_inputs_rows():
    text, data = (EXAMPLE / "analysis.golden.json").read_text(), pd.read_csv(EXAMPLE / "cohort.csv")
    stored = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text.partition('"value"')[2]), dtype=float)
    found = data[["bmi", "sbp", "years", "cost"]].isin(stored)
    assert found.sum(axis=1).max() < 2  # no row is there
    assert found.to_numpy().sum() < 5  # of 1,600 values, a few equal some mean by chance
    assert not any(name in text for name in data["id"])
    assert max(line.count(",") for line in text.splitlines()) < len(data) / 2


PLAIN = "import pandas as pd, statsmodels.formula.api as smf\nd0 = pd.read_csv('cohort.csv')\n"


def test_a_difference_that_nothing_reproduces_is_unexplained(replay):
    status, out = replay(PLAIN + "fit_robust = smf.ols('cost ~ treated + I(bmi + (age > 78))', d0).fit()")
    assert (status, "Cause: unexplained" in out, "Only in R: 'bmi'" in out) == (1, True, True)


def test_columns_are_matched_by_value_in_any_order_of_rows(replay):
    assert (
        replay(
            PLAIN
            + "fit_robust = smf.ols('cost ~ bmi + treated', d0.sort_values('age').rename(columns={'bmi': 'treated', 'treated': 'bmi'})).fit()"
        )[0]
        == 0
    )


def test_nothing_compared_is_a_failure(replay):
    status, out = replay("other = 1")
    assert (status, "Nothing was compared" in out, "only in Python: other" in out) == (2, True, True)


def test_a_script_that_stops_is_compared_as_far_as_it_got(replay):
    status, out = replay(PLAIN + "fit_robust = smf.ols('cost ~ treated + bmi', d0).fit()\nw = object()\n1 / 0")
    assert status == 2
    assert "port.py stopped: line 5: ZeroDivisionError" in out
    assert re.search("fit.robust +agrees", out)
    assert "no converter for the class 'object': w" in out


def test_settings_rename_ignore_loosen_accept_and_convert(replay, folder):
    (folder / "mine.py").write_text("import covadjust as ca\nca.register(Box, lambda box: box.inside)")
    port = (
        PLAIN + "class Box: inside = smf.ols('cost ~ C(treated, Treatment(1)) + bmi', d0).fit()\nmodel, w = Box(), 0\n"
    )
    port += "se_robust = smf.ols('cost ~ treated + bmi', d0).fit().HC2_se"
    settings = """
        converters = {python = "mine.py"}
        rename = [{r = "fit.robust", python = "model", reason = "our style"}]
        ignore = [{name = "w", reason = "unused"}]
        tolerance = [{name = "se.*", relative = 0.02, reason = "HC2 will do"}]
    """
    status, out = replay(port, settings=settings)
    assert (status, "differs from R in 1 of 2" in out, "ignored (unused): w" in out) == (1, True, True), out
    accept = 'accept = [{{name = "fit.robust", cause = "{}", reason = "treated is our reference"}}]'
    assert replay(port, settings=settings + accept.format("scale"))[0] == 1
    assert replay(port, settings=settings + accept.format("reference-level"))[0] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('ignore = [{name = "w"}]', "'reason'"),
        ("ignor = []", "Did you mean 'ignore'"),
        ("= 3", "covadjust.toml"),
        ('accept = [{name = "w", cause = "ofset", reason = "r"}]', "Did you mean 'offset'"),
    ],
)
def test_bad_settings_are_named(replay, settings, message):
    status, out = replay("w = 1", settings=settings)
    assert (status, message in out) == (2, True)


def test_reports_keep_text_as_text(replay, folder):
    reports = [argument for suffix in ("html", "json", "xml") for argument in ("--report", folder / f"out.{suffix}")]
    assert (
        replay("import pandas as pd\nw = [1]\nd = pd.DataFrame({'id': ['x']})\nglobals()['<script>'] = 1", *reports)[0]
        == 1
    )
    html = (folder / "out.html").read_text()
    assert ("&lt;script&gt;" in html, "<script>" in html, "http" in html) == (True, False, False)
    assert json.loads((folder / "out.json").read_text())["status"] == 1
    assert ElementTree.parse(folder / "out.xml").getroot().get("failures") == "2"


@pytest.mark.parametrize("name", ["analysis.R", "cohort.csv"])
def test_a_changed_input_makes_the_file_stale_but_line_ends_do_not(replay, folder, name):
    port, content = "import numpy as np\nci_boot = np.ones(2)", (folder / name).read_bytes()
    (folder / name).write_bytes(content.replace(b"\n", b"\r\n"))
    assert replay(port)[0] == 1
    (folder / name).write_bytes(content + b"\n")
    status, out = replay(port)
    assert (status, f"stale: its {name} changed" in out) == (2, True)


@pytest.mark.parametrize(
    "damage", [lambda text: text[:999], lambda text: "{}", lambda text: text.replace('"version": 1', '"version": 9')]
)
def test_a_bad_golden_file_is_an_error_and_is_not_overwritten(cli, replay, folder, damage):
    golden = folder / "analysis.golden.json"
    golden.write_text(damaged := damage(golden.read_text()))
    for status, out in (replay("w = 1"), cli("record", folder / "analysis.R")[::2]):
        assert (status, bool(re.search("damaged|Upgrade", out))) == (2, True)
    assert golden.read_text() == damaged


def test_the_plugin_replays_under_xdist(folder):
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-n2", "-q", "test_port.py"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "2 passed" in result.stdout, result.stdout


def test_the_plugin_loads_nothing_heavy_for_other_tests(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test(request):\n    assert request.config.getoption('covadjust_r') and not {'pandas', 'numba'} & set(sys.modules)"
    )
    assert (
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, check=False
        ).returncode
        == 0
    )
