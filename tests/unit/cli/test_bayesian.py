import base64
import io
import re

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.shipped import FIXTURES

CLAIMS = FIXTURES / "data/claims.csv"
COVARIATES = ["age", "stay", "dx1", "dx2"]
ROLES = ("died", "treated", COVARIATES)
SHORT = {"chains": 2, "draws": 400, "warmup": 200, "seed": 1}


@pytest.fixture
def claims():
    return ca.read(CLAIMS)


@pytest.fixture
def effect(cli):
    def run(method, data=CLAIMS, **options):
        words = ["--outcome", "died", "--exposure", "treated", "--covariates", *COVARIATES, "--method", method]
        for name, value in options.items():
            option = name.replace("_", "-")
            words += [f"--{'no-' * (not value)}{option}"] if isinstance(value, bool) else [f"--{option}", value]
        return cli("effect", data, *words, "--format", "csv")

    return run


def numbers(outcome):
    assert outcome[0] == 0, outcome[2]
    return pd.read_csv(io.StringIO(outcome[1]), index_col=0).select_dtypes("number")


@pytest.mark.parametrize(
    ("method", "function", "options"),
    [
        (
            "bayes-ipw",
            "bayes_ipw",
            SHORT | {"prior_scale": 0.5, "size": "arm", "debias": False, "estimand": "ATT", "thin": 2},
        ),
        ("bayes-ipw", "bayes_ipw", SHORT | {"model": "student_t", "integrate": False}),
        ("bayes-ipw", "bayes_ipw", SHORT | {"model": "bart", "trees": 20}),
        ("psa", "psa", {"adjust": "quintiles"}),
        ("bpsa", "bpsa", SHORT | {"feedback": True, "prior": "wide"}),
        ("bpsa", "bpsa", SHORT | {"rescale": False}),
    ],
)
def test_each_option_reaches_the_library(effect, claims, method, function, options):
    np.testing.assert_allclose(
        numbers(effect(method, **options)), getattr(ca, function)(claims, *ROLES, **options).tidy()
    )


def test_both_balance_checks_are_tables(effect, claims):
    check = ca.psa(claims, *ROLES).balance(0.1)
    np.testing.assert_allclose(numbers(effect("psa", table="balance")), check.spread())
    np.testing.assert_allclose(numbers(effect("psa", table="associations", alpha=0.1)), check.tidy())


def test_draws_pass_through_a_file_by_their_rows(effect, claims, tmp_path):
    claims["age"] = claims["age"].mask(claims.index % 50 == 3)
    claims.to_csv(data := tmp_path / "data.csv", index=False)
    (draws := tmp_path / "draws.csv").write_text(effect("scores", data, table="draws", **SHORT)[1])
    fit = ca.bayes_propensity(claims, "treated", COVARIATES, **SHORT)
    scores = numbers(effect("scores", data, table="scores", **SHORT))["score"]
    assert scores.to_dict() == pytest.approx({row + 1: score for row, score in fit.mean_scores.items()})
    expected = ca.bayes_ipw(claims, *ROLES, scores=fit, integrate=False, seed=2).tidy()
    np.testing.assert_allclose(numbers(effect("bayes-ipw", data, scores=draws, integrate=False, seed=2)), expected)
    assert numbers(effect("bayes-ipw", scores=draws, table="rows")).loc["used", "count"] == len(scores) == 588
    draws.write_text("a,b\n0.5,0.5\n")
    assert "must have the data's 600 rows" in effect("bayes-ipw", scores=draws)[2]


@pytest.mark.parametrize(
    ("method", "options", "tables", "figures"),
    [
        ("scores", SHORT, "estimates balance diagnostics", 4),
        ("bayes-ipw", SHORT, "results balance overlap estimates means diagnostics", 5),
        ("comparison", SHORT | {"measure": "rr"}, "results balance overlap estimates", 4),
        ("psa", {}, "results balance estimates means coefficients associations", 3),
        ("bpsa", SHORT, "results balance estimates means coefficients associations diagnostics", 5),
    ],
)
def test_each_has_a_report(effect, tmp_path, method, options, tables, figures):
    assert effect(method, report=tmp_path / "out.html", **options)[0] == 0
    page = (tmp_path / "out.html").read_text("utf-8")
    assert (re.findall(r'<table id="table-(\w+)"', page)[2:], page.count("<img")) == (tables.split(), figures)
    if "results" in tables:  # one forest plot has a panel for the difference and one for the ratio
        forest = re.search('base64,([^"]*)" alt="Crude and adjusted', page)[1]
        assert re.findall(rb">Risk (difference|ratio)", base64.b64decode(forest)) == [b"difference", b"ratio"]
    assert ("<dt>Seed</dt><dd>1</dd>" in page) == ("seed" in options)


def test_a_model_must_suit_the_method(effect):
    assert "Choose from 'horseshoe'" in effect("bayes-ipw", model="flic")[2]
    assert "Choose from 'glm'" in effect("standardize", model="bart")[2]
