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
    assert (status, "10 of 10 R results checked: 10 agree." in out) == (0, True), out


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_port_gets_its_cause(cli, folder, cause):
    assert_diagnosed(cli, folder, cause, "--replay")


def test_every_cause_is_documented():
    page = (EXAMPLE.parents[1] / "docs/porting.md").read_text()
    assert [cause for cause in CAUSES if f"`{cause}`" not in page] == []


@pytest.mark.parametrize("version", [1, 2])
def test_a_golden_file_of_each_format_replays_whole(replay, version):
    golden = EXAMPLE.parents[1] / f"tests/stored/record-v{version}.json"
    status, out = replay((EXAMPLE / "port_statsmodels.py").read_text(), "--golden", golden)
    assert (status, out.count("agrees: ")) == (0, 15 + version), out


def test_a_default_golden_file_holds_none_of_the_inputs_rows():
    text, data = (EXAMPLE / "analysis.golden.json").read_text(), pd.read_csv(EXAMPLE / "cohort.csv")
    stored = np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text.partition('"value"')[2]), dtype=float)
    found = data[["bmi", "sbp", "years", "cost"]].isin(stored)
    assert found.sum(axis=1).max() < 2  # no row is there
    assert found.to_numpy().sum() < 5  # of 1,600 values, a few equal some mean by chance
    assert not any(name in text for name in data["id"])
    assert max(line.count(",") for line in text.splitlines()) < len(data) / 2


PLAIN = "import pandas as pd, statsmodels.formula.api as smf\nd0 = pd.read_csv('cohort.csv')\n"
OTHER_FITS = [
    "fit.ps",
    "fit.ipw",
    "fit.stroke",
    "fit.falls",
    "fit.cost",
    "fit.plain",
    "fit.firth",
    "boot.cost",
    "line 19",
]
ONLY_ROBUST = "".join(f'[[ignore]]\nname = "{name}"\nreason = "not ported yet"\n' for name in OTHER_FITS)


def test_a_difference_that_nothing_reproduces_is_unexplained(replay):
    status, out = replay(
        PLAIN + "fit_robust = smf.ols('cost ~ treated + I(bmi + (age > 78))', d0).fit()", settings=ONLY_ROBUST
    )
    assert (status, "Cause: unexplained" in out, "Only in R: 'bmi'" in out) == (1, True, True), out


def test_columns_are_matched_by_value_in_any_order_of_rows(replay):
    renamed = "d0.sort_values('age').rename(columns={'bmi': 'mass', 'treated': 'arm'})"
    assert replay(PLAIN + f"smf.ols('cost ~ mass + arm', {renamed}).fit()", settings=ONLY_ROBUST)[0] == 0


def test_a_result_with_no_counterpart_fails(replay):
    status, out = replay(PLAIN + "smf.ols('cost ~ treated + bmi', d0).fit()")
    assert (status, out.partition("\n")[0]) == (1, "3 of 10 R results checked: 3 agree, 7 unchecked.")


def test_ignoring_everything_is_no_pass(replay):
    status, out = replay("other = 1", settings='ignore = [{name = "*", reason = "all"}]')
    assert (status, "Nothing was compared" in out) == (2, True)


def test_a_script_that_stops_is_compared_as_far_as_it_got(replay):
    status, out = replay(PLAIN + "fit_robust = smf.ols('cost ~ treated + bmi', d0).fit()\nw = object()\n1 / 0")
    assert status == 2
    assert "port.py stopped at line 5: ZeroDivisionError" in out
    assert "agrees: fit.robust" in out
    assert "no converter for the class 'object'" in out


def test_settings_rename_ignore_loosen_accept_and_convert(replay, folder):
    (folder / "mine.py").write_text("import covadjust as ca\nca.register(Box, lambda box: box.inside)")
    port = PLAIN + "fit = smf.ols('cost ~ C(treated, Treatment(1)) + bmi', d0).fit()\n"
    port += "class Box: inside = fit.HC2_se.set_axis(['Intercept', 'treated', 'bmi'])\nerrors, w = Box(), [0.5] * 400\n"
    settings = """
        converters = {python = "mine.py"}
        rename = [{r = "se.robust", python = "errors", reason = "our style"}]
        tolerance = [{name = "se.*", relative = 0.1, reason = "HC2 will do"}]
    """
    settings += ONLY_ROBUST + '[[ignore]]\nname = "w"\nreason = "unused"\n'
    status, out = replay(port, settings=settings)
    assert (status, "differs (reference-level): fit.robust" in out, "ignored: w" in out) == (1, True, True), out
    accept = '[[accept]]\nname = "fit.robust"\ncause = "{}"\nreason = "treated is our reference"'
    assert replay(port, settings=settings + accept.format("scale"))[0] == 1
    status, out = replay(port, settings=settings + accept.format("reference-level"))
    assert (status, "agrees: se.robust" in out) == (0, True), out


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


def test_reports_follow_the_verdict_and_keep_text_as_text(replay, folder):
    reports = [argument for suffix in ("html", "json", "xml") for argument in ("--report", folder / f"out.{suffix}")]
    settings = 'ignore = [{name = "fit.ps", reason = "<script>"}]'
    assert replay(PLAIN + "smf.ols('cost ~ treated + bmi', d0).fit()", *reports, settings=settings)[0] == 1
    html = (folder / "out.html").read_text()
    assert ("&lt;script&gt;" in html, "<script>" in html, "http" in html) == (True, False, False)
    coverage = json.loads((folder / "out.json").read_text())["coverage"]
    assert [coverage[count] for count in ("r_results", "agree", "differ", "unchecked")] == [10, 3, 0, 7]
    assert ElementTree.parse(folder / "out.xml").getroot().get("failures") == "6"


@pytest.mark.parametrize("name", ["analysis.R", "cohort.csv"])
def test_a_changed_input_makes_the_file_stale_but_line_ends_do_not(replay, folder, name):
    port, content = "import numpy as np\nci_boot = np.ones(2)", (folder / name).read_bytes()
    (folder / name).write_bytes(content.replace(b"\n", b"\r\n"))
    assert replay(port)[0] == 1
    (folder / name).write_bytes(content + b"\n")
    status, out = replay(port)
    assert (status, f"stale: its {name} changed" in out) == (2, True)


@pytest.mark.parametrize(
    "damage", [lambda text: text[:999], lambda text: "{}", lambda text: text.replace('"version": 2', '"version": 9')]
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
