import io
import json

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.analysis.methods import METHODS
from covadjust.cli.method_options import split_list
from covadjust.data.shipped import FIXTURES

MIXED = FIXTURES / "data/mixed.csv"
EFFECT = ("effect", MIXED, "--outcome", "event", "--exposure", "a")


def test_fit_prints_the_librarys_result_in_each_format(cli, mixed):
    expected = ca.firth("event ~ x + g", mixed).tidy()
    outputs = {
        form: cli("fit", MIXED, "event ~ x + g", "--model", "firth", "--format", form)
        for form in ("table", "csv", "json")
    }
    assert {status for status, _, _ in outputs.values()} == {0}
    assert "gplacebo" in outputs["table"][1]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(outputs["csv"][1]), index_col="term"), expected)
    np.testing.assert_allclose(pd.DataFrame(json.loads(outputs["json"][1])["table"]).set_index("term"), expected)


def test_json_is_strict_and_warnings_go_to_standard_error(cli):
    status, out, err = cli(
        "fit", MIXED, "event ~ I(event * (k == 1)) + x + I(-x)", "--family", "binomial", "--format", "json"
    )
    table = json.loads(out, parse_constant=pytest.fail)["table"]
    assert (status, table[1]["upper"], table[3]["estimate"]) == (0, "Inf", None)
    assert "warning: Separation" in err


def test_a_dot_leaves_out_the_columns_of_an_outcome_that_balance_never_sees(cli):
    roles = ("--outcome", "Surv(years, died)", "--exposure", "treated", "--covariates", ". - fate - months")
    status, out, _ = cli("effect", FIXTURES / "data/cohort.csv", *roles, "--method", "balance", "--format", "csv")
    rows = set(pd.read_csv(io.StringIO(out), index_col=0).index)
    assert (status, "age" in rows, rows & {"years", "died"}) == (0, True, set())


def test_fit_reads_its_column_of_clusters_as_it_reads_the_others(cli, mixed, tmp_path):
    wards = np.resize(["North", "north", "East", "West"], len(mixed))
    mixed.assign(ward=wards).to_csv(tmp_path / "wards.csv", index=False)
    status, _, err = cli("fit", tmp_path / "wards.csv", "y ~ x", "--cluster", "WARD")
    assert (status, "has both 'North' and 'north'" in err) == (2, True)


@pytest.mark.parametrize("method", METHODS)
def test_effect_runs_every_method(cli, method):
    few = ("--n-boot", 50) if method in ("backward", "forward", "strategies", "omega") else ()
    few += ("--draws", 200) if method in ("scores", "bayes-ipw", "comparison", "bpsa") else ()
    status, out, _ = cli(
        *EFFECT,
        "--covariates",
        "x",
        "ns(z, 2),g",
        "body mass",
        "--method",
        method,
        "--seed",
        1,
        "--format",
        "json",
        *few,
    )
    assert status == 0
    assert "a = 1 against 0" in json.loads(out)["title"]


@pytest.mark.filterwarnings("ignore::covadjust.BalanceWarning")
def test_effect_gives_the_librarys_numbers(cli, mixed):
    out = cli(
        *EFFECT, "--covariates", "x,g", "--method", "tmle", "--estimand", "att", "--truncate", "0.45", "--format", "csv"
    )[1]
    expected = ca.tmle(mixed, "event", "a", ["x", "g"], estimand="ATT", truncate=0.45).tidy()
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out), index_col=0), expected)


def test_lists_split_only_at_top_level():
    assert split_list(["a, ns(b, 2)", "`c,d`,I(e == ',')"]) == ["a", "ns(b, 2)", "`c,d`", "I(e == ',')"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "absent.csv", "y ~ x"), "Cannot read absent.csv"),
        (("fit", MIXED, "y ~ xx"), "Did you mean 'x'"),
        (("fit", MIXED, "count ~ x", "--model", "firth", "--family", "poisson"), "always logistic"),
        (("fit", MIXED, "y ~ x", "--model", "probit"), "probit"),
        ((*EFFECT, "--covariates", "x", "--omega", "2"), "does not apply to --method standardize"),
        (("validate", "frith"), "No case"),
    ],
)
def test_what_cannot_run_exits_with_2(cli, arguments, message):
    status, _, err = cli(*arguments)
    assert status == 2
    assert message in err
    assert "Traceback" not in err


def test_validate_exits_with_1_if_we_differ(cli, monkeypatch):
    assert cli("validate", "flic")[0] == 0
    monkeypatch.setattr("covadjust.models.estimation._flic_shift", lambda optimum: 0.0)
    status, out, _ = cli("validate", "flic/simple")
    assert (status, "DIFFERS" in out, "at [(Intercept)]" in out) == (1, True, True)


def test_without_r_doctor_advises_and_live_cannot_run(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("COVADJUST_R_ENV", str(tmp_path))
    status, out, _ = cli("doctor")
    assert (status, "conda create" in out) == (0, True)
    assert cli("validate", "--live", "flic")[0] == 2
