"""Estimators keep a large factor as codes. Each result must be that of the same call with all columns built."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import covadjust as ca
from covadjust.diagnostics import description
from covadjust.effects import outcome_regression
from covadjust.formula import coding, grouped

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")


def hospitals(n, levels):
    rng = np.random.default_rng(1)
    site, x, code = rng.integers(levels, size=n), rng.normal(size=n), rng.integers(1, 5, n)
    own = rng.normal(size=levels)[site] / 3
    a = 1 * (rng.random(n) < expit(0.4 * x + own + (code == 2)))
    z = a + x + own + 2 * (code == 2) + rng.normal(size=n)
    columns = {"a": a, "x": x, "code": code, "site": pd.Categorical(site), "beds": own, "z": z, "y": 1 * (z > 1)}
    columns |= {"dose": own + rng.normal(size=n), "gaps": np.where(rng.random(n) < 0.1, np.nan, z)}
    return pd.DataFrame(columns).assign(year=rng.integers(4, size=n), region=site % 25)


DATA, COVARIATES = hospitals(1400, 66), ["x", "site", "code"]


def estimate(method, outcome="z", exposure="a", more=(), **options):
    return partial(method, DATA, outcome, exposure, [*COVARIATES, *more], **options)


CALLS = {
    "ipw of a dose": estimate(ca.ipw, exposure="dose"),
    "ipw with lost outcomes": estimate(ca.ipw, "gaps", missing="weight"),
    "aipw with a covariate of the levels": estimate(ca.aipw, more=["beds"]),
    "aipw without some levels": estimate(ca.aipw, cluster="site", n_boot=4, seed=1),
    "clusters across the levels": estimate(ca.aipw, cluster="year"),
    "clusters of levels": estimate(ca.aipw, cluster="region"),
    "tmle": estimate(ca.tmle, "y"),
    "psa": estimate(ca.psa),
    "match": estimate(ca.match, caliper=0.01),
    "effect": estimate(ca.effect, "gaps"),
    "standardize without an intercept": lambda: ca.standardize(ca.glm("z ~ 0 + site + a + x", DATA), "a"),
    "balance": partial(ca.balance, DATA, "a", COVARIATES, estimand="ATT"),
    "balance of a dose": partial(ca.balance, DATA, "dose", COVARIATES),
    "characteristics": partial(ca.characteristics, DATA, "a", COVARIATES, weights="code"),
}


@pytest.mark.parametrize("name", CALLS)
def test_no_column_is_built_and_no_result_changes(name, monkeypatch):
    def refuse(n, width):
        assert n * width < 10 * len(DATA), "the indicators were built"

    with monkeypatch.context() as patch:
        patch.setattr(grouped, "check_size", refuse)
        own = CALLS[name]()
    for module in (coding, grouped, description):
        monkeypatch.setattr(module, "MANY_LEVELS", 10**6)
    built = CALLS[name]()
    pd.testing.assert_frame_equal(own.tidy(), built.tidy(), rtol=1e-7, atol=1e-9)
    assert own.summary().notes == built.summary().notes


def test_a_level_in_one_arm_has_no_prediction_in_the_other():
    data = DATA.assign(a=DATA["a"].mask(DATA["site"] == 7, 1))
    with pytest.raises(ca.InputError, match="cannot predict"):
        ca.aipw(data, "z", "a", COVARIATES, by_arm=True)


def test_the_effect_does_not_vary_with_a_factor_whose_products_are_too_many(monkeypatch):
    monkeypatch.setattr(outcome_regression, "_MOST_PRODUCTS", 1000)
    data = hospitals(6000, 62).assign(rare=lambda d: 1 * (d.index < 6))
    result = ca.effect(data, "z", "a", ["x", "site", "factor(code)", "rare"])
    assert any("'site', which has too many levels" in note for note in result.notes)
    assert result.tidy().loc["RD", "estimate"] == pytest.approx(1, abs=0.1)
