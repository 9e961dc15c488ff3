"""A large factor is eliminated. Each result must be that of the same model with all its columns built."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import covadjust as ca
from covadjust.formula import coding, grouped
from covadjust.models.grouped.optimum import GroupedOptimum
from covadjust.models.profiling import Profiler

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")


def hospitals(n=2500, levels=70, risk=0.0, seed=1):
    rng = np.random.default_rng(seed)
    site = rng.integers(levels, size=n)
    own = rng.normal(size=levels)
    x = rng.normal(size=n) + 0.5 * own[site]
    a = 1 * (rng.random(n) < expit(0.4 * x))
    eta = risk + 0.3 * own[site] + 0.5 * x + 0.4 * a
    columns = {"y": 1 * (rng.random(n) < expit(eta)), "z": eta + rng.normal(size=n), "k": rng.poisson(np.exp(eta))}
    columns |= {"a": a, "x": x, "year": rng.integers(2010, 2020, n), "w": rng.integers(4, size=n), "beds": own[site]}
    columns |= {"site": [f"h{code:04}" for code in site], "region": [f"r{code % 4}" for code in site]}
    return pd.DataFrame(columns).assign(cost=np.exp(columns["z"]), t=rng.normal(size=n) / 4)


DATA = hospitals()


@pytest.fixture
def both(monkeypatch):
    """The values of a function with the factor eliminated, and with its columns built."""

    def run(function):
        own = function()
        with monkeypatch.context() as patch:
            patch.setattr(coding, "MANY_LEVELS", 10**6)
            patch.setattr(grouped, "MANY_LEVELS", 10**6)
            return own, function()

    return run


def assert_same(own, built, tolerance=1e-7):
    assert list(own.index) == list(built.index)
    np.testing.assert_allclose(own.to_numpy(float), built.to_numpy(float), rtol=tolerance, atol=tolerance)


def is_eliminated(fit):
    """And nothing has fallen back on the whole matrix."""
    optimum = fit.optimum
    return isinstance(optimum, GroupedOptimum) and "whole" not in vars(optimum.likelihood)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + site + x + year", {"family": "binomial"}),
        ("y ~ 0 + site + x", {"family": "binomial", "link": "probit"}),
        ("y ~ site", {"family": "quasibinomial", "link": "cloglog", "weights": "w"}),
        ("z ~ a * x + site", {"weights": "w"}),
        ("I(1e9 * z) ~ a + site", {}),
        ("k ~ a + x + site + offset(t)", {"family": "poisson"}),
        ("cost ~ a + x + site", {"family": "Gamma", "link": "log"}),
        ("y ~ beds + region + a + site + x", {"family": "binomial"}),  # the last levels are aliased
        ("y ~ beds + site + region + x + I(x + beds)", {"family": "binomial"}),
        ("z ~ a + site", {"weights": 1.0 * ~DATA["site"].isin(["h0000", "h0007"])}),  # even the reference is empty
    ],
)
def test_a_glm_is_the_same(both, formula, options):
    own, built = both(lambda: ca.glm(formula, DATA, **options))
    assert_same(own.tidy(method="wald"), built.tidy(method="wald"))
    assert_same(own.cov_params(), built.cov_params())
    assert_same(own.predict(DATA[:50]), built.predict(DATA[:50]))
    assert_same(own.residuals(), built.residuals())
    terms = own.params.index[[0, 1, 30, -1]].tolist()
    assert_same(own.conf_int(terms=terms), built.conf_int(terms=terms), 1e-6)
    assert_same(own.robust().bse, built.robust().bse)
    assert (own.deviance, own.null_deviance, own.rank) == pytest.approx(
        (built.deviance, built.null_deviance, built.rank)
    )
    assert is_eliminated(own)
    assert not is_eliminated(built)


@pytest.mark.parametrize("method", [ca.firth, ca.flic, ca.flac])
@pytest.mark.parametrize("data", [DATA, hospitals(700, risk=-2)], ids=["common", "rare"])
def test_firths_methods_are_the_same(both, method, data):
    own, built = both(lambda: method("y ~ a + x + site", data))
    assert_same(own.params, built.params)
    assert_same(own.bse, built.bse)
    assert_same(ca.drop1(own, ["a", "x"]), ca.drop1(built, ["a", "x"]), 1e-6)
    terms = ["a", "siteh0003"]
    assert_same(own.conf_int(terms=terms), built.conf_int(terms=terms), 1e-6)
    assert is_eliminated(own)
    assert (own.llf, own.llr) == pytest.approx((built.llf, built.llr))


def test_a_small_levels_higher_peak_is_found():
    pair = pd.DataFrame({"y": [0, 0, 1], "x": [-9.0, -8.0, 9.0], "site": "pair"})
    data = pd.concat([DATA[["y", "x", "site"]], pair], ignore_index=True)
    fit = ca.firth("y ~ x + site", data)
    eta = fit.params["(Intercept)"] + fit.params["x"] * pair["x"].to_numpy() + np.arange(-12, 12, 0.01)[:, None]
    risks = expit(eta)
    heights = np.log(np.where(pair["y"], risks, 1 - risks)).sum(axis=1) + np.log((risks * (1 - risks)).sum(axis=1)) / 2
    assert np.sum((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])) == 2
    assert fit.params["sitepair"] == pytest.approx(np.arange(-12, 12, 0.01)[heights.argmax()], abs=0.3)
    assert is_eliminated(fit)


@pytest.mark.parametrize("without_events", ["site == 'h0005'", "site == 'h0000'", "rare == 1"])
def test_separation_is_named_and_the_finite_estimates_stay(both, without_events):
    data = DATA.assign(rare=1 * (np.arange(len(DATA)) % 200 == 0))
    data["y"] *= ~data.eval(without_events)
    own, built = both(lambda: ca.glm("y ~ a + x + rare + site", data, "binomial"))
    assert own.notes == built.notes != ()
    assert_same(own.tidy(method="wald").loc[["a", "x"]], built.tidy(method="wald").loc[["a", "x"]], 1e-6)
    terms = ["a", "rare", "siteh0005"]
    assert_same(own.conf_int(terms=terms), built.conf_int(terms=terms), 1e-5)
    assert is_eliminated(own)


@pytest.mark.parametrize("options", [{}, {"cluster": "region"}, {"n_boot": 20, "seed": 1}])
@pytest.mark.parametrize("method", ["standardize", "ipw", "aipw", "tmle"])
def test_an_effect_is_the_same(both, method, options):
    assert_same(*both(lambda: ca.effect(DATA, "y", "a", ["x", "site"], method, **options).tidy()), 1e-6)


def test_tests_selection_and_arrays_are_the_same(both):
    def fit():
        return ca.glm("y ~ a + year + site + x", DATA, "binomial")

    assert_same(*both(lambda: ca.drop1(fit())))
    assert_same(*both(lambda: ca.anova(fit())))
    assert_same(*both(lambda: ca.backward(fit()).fit.params))
    on_arrays = ca.glm(DATA["y"], fit().design.matrix, "binomial")
    np.testing.assert_allclose(on_arrays.bse, fit().bse)
    assert is_eliminated(on_arrays)


@pytest.mark.parametrize("cluster", [None, "site", "region", "year", "ward", "a", "own"])
@pytest.mark.parametrize("formula", ["k ~ a + x + rare + site", "k ~ 0 + site + x"])
def test_robust_errors_are_the_same_and_so_are_those_that_it_cannot_give(both, formula, cluster):
    data = DATA.assign(ward=DATA["site"] + DATA["year"].astype(str), rare=1 * (DATA.index % 500 == 7))
    data["own"] = np.where(data["rare"], -1, DATA.index % 90)
    data.loc[3, ["site", "k"]] = "alone", 2
    own, built = both(lambda: ca.glm(formula, data, "poisson", weights=data["w"] + 1).robust("HC1", cluster))
    assert_same(own.cov_params(), built.cov_params())
    assert_same(own.predict(data[:40], alpha=0.05), built.predict(data[:40], alpha=0.05))
    assert own.bse.isna().any()
    assert is_eliminated(own)


def test_nested_fits_are_compared_without_the_columns(both):
    def fits(*formulas):
        return [ca.glm(formula, DATA, "binomial", weights="w") for formula in formulas]

    own, built = both(lambda: fits("y ~ region", "y ~ x + site", "y ~ poly(x, 2) + year + site"))
    assert_same(ca.anova(*own), ca.anova(*built))
    assert_same(
        ca.backward(own[2], keep="site").steps.set_index("term"),
        ca.backward(built[2], keep="site").steps.set_index("term"),
        1e-6,
    )
    assert is_eliminated(own[2])
    with pytest.raises(ca.InputError, match="not nested"):
        ca.anova(*fits("y ~ a + site", "y ~ x + year + site"))


def test_new_rows_may_lack_a_level_but_not_bring_one():
    fit = ca.glm("z ~ x + site", DATA)
    predicted = fit.predict({"x": [0.0, 0.0], "site": ["h0001", None]})
    assert predicted[0] == pytest.approx(fit.params["(Intercept)"] + fit.params["siteh0001"])
    assert np.isnan(predicted[1])
    with pytest.raises(ca.InputError, match="new levels 'elsewhere'"):
        fit.predict({"x": [0.0], "site": ["elsewhere"]})


def test_memory_does_not_grow_with_rows_times_levels():
    ca.glm("y ~ a + x + site", DATA, "binomial")  # compiles
    data = hospitals(200_000, 6000)
    tracemalloc.start()
    fit = ca.glm("y ~ a + x + site", data, "binomial")
    table = fit.tidy(method="wald")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert abs(table.loc["a", "estimate"] - 0.4) < 0.05
    with pytest.raises(ca.InputError, match="needs a column for each level"):
        _ = fit.design.matrix


def test_the_limit_of_a_level_without_events_is_sought_near_it(monkeypatch):
    data = DATA.assign(y=DATA["y"] * (DATA["site"] != "h0005"))
    tried, search = [], Profiler._search

    def noting(profiler, constraints, targets, starts=()):
        tried.extend(targets)
        return search(profiler, constraints, targets, starts)

    monkeypatch.setattr(Profiler, "_search", noting)
    limits = ca.glm("y ~ a + x + site", data, "binomial").conf_int(terms="siteh0005").iloc[0]
    assert limits["lower"] == -np.inf
    assert limits["upper"] < max(tried) < limits["upper"] + 15


def test_covariances_of_too_many_levels_are_refused():
    fit = ca.glm("z ~ x + site", hospitals(60_000, 16_000))
    assert np.isfinite(fit.bse).all()
    for step in (fit.robust, fit.cov_params, lambda: fit.predict(alpha=0.05)):
        with pytest.raises(ca.InputError, match="the limit is 15,000"):
            step()
