"""The estimators under a survey, with lost outcomes and with imputed values."""

import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.parity.cases.glms import NHEFS_COVARIATES

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.errors.BalanceWarning")
DESIGN = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
METHODS = ["standardize", "ipw", "aipw", "tmle"]
FEW = {"missing": "impute", "imputations": 3, "seed": 1}


@pytest.fixture
def data():
    return load_fixture("data/sampled")


@pytest.fixture
def design(data):
    return ca.survey(data, **DESIGN)


def test_hernan_and_robins_weights_for_censoring():
    result = ca.ipw(ca.load_nhefs(), "wt82_71", "qsmk", NHEFS_COVARIATES, missing="weight")
    assert round(result.tidy().loc["RD", "estimate"], 2) == 3.50
    assert "the 1,629 rows with exposure and covariates, including 63 without an outcome" in repr(result)
    assert (result.weights > 0).sum() == 1566


def test_hernan_and_robins_standardised_means():
    arguments = ca.load_nhefs(), "wt82_71", "qsmk", [*NHEFS_COVARIATES, "qsmk:smokeintensity"]
    assert ca.effect(*arguments).means()["estimate"].round(2).tolist() == [1.66, 5.18]
    assert "the 1,566 complete rows" in repr(ca.effect(*arguments, missing="drop"))


@pytest.mark.parametrize("by_arm", [False, True])
def test_standardisation_averages_the_complete_rows_model_over_all(data, by_arm):
    fit = ca.glm(f"event_seen ~ a {'*' if by_arm else '+'} (x + age)", data, "binomial")
    expected = [fit.predict(data.assign(a=level)).mean() for level in (0, 1)]
    result = ca.effect(data, "event_seen", "a", ["x", "age"], by_arm=by_arm, model="glm")
    assert result.means()["estimate"].tolist() == pytest.approx(expected)


def test_a_level_that_only_lost_rows_have_leaves_the_population(data):
    is_odd = data["y_seen"].isna() & (data["age"] > 70)
    result = ca.effect(data.assign(group=data["group"].mask(is_odd, "z")), "y_seen", "a", ["x", "group"])
    pd.testing.assert_frame_equal(result.tidy(), ca.effect(data[~is_odd], "y_seen", "a", ["x", "group"]).tidy())
    assert f"{is_odd.sum()} rows without an outcome are left out" in repr(result)


def test_a_group_that_was_never_followed_is_a_warning(data):
    data = data.assign(y=data["y"].mask(data["group"] == "c"))
    with pytest.warns(ca.OverlapWarning, match="probability under 0.05 of having an outcome"):
        ca.ipw(data, "y", "a", ["x", "group"], missing="weight")


@pytest.mark.parametrize("method", METHODS)
def test_with_nothing_lost_weighting_changes_nothing(data, method):
    tables = [ca.effect(data, "y", "a", ["x"], method, missing=way).tidy() for way in ("drop", "weight")]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("method", METHODS)
def test_the_error_with_lost_outcomes_is_the_jackknifes(data, method):
    data = data[::3].reset_index(drop=True)

    def estimate(rows):
        return ca.effect(rows, "y_seen", "a", ["x"], method, missing="weight", by_arm=None if method == "ipw" else True)

    left_out = [estimate(data.drop(row)).values[-1] for row in data.index]
    assert estimate(data).errors[-1] == pytest.approx(np.std(left_out) * np.sqrt(len(data) - 1), rel=0.04)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("estimand", ["ATE", "ATT"])
def test_survey_weights_count_as_repeated_rows(data, method, estimand):
    counts = 1 + data["visits"].clip(upper=3)
    options = {"estimand": estimand, "missing": "weight"}
    weighted = ca.effect(ca.survey(data, counts), "event_seen", "a", ["x"], method, **options)
    repeated = ca.effect(data.loc[data.index.repeat(counts)], "event_seen", "a", ["x"], method, **options)
    np.testing.assert_allclose(weighted.values, repeated.values, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "standardize"},
        {"method": "tmle"},
        {"method": "ipw", "propensity": "entropy"},
        {"method": "ipw", "exposure": "group"},
        {"method": "ipw", "exposure": "age"},
    ],
    ids=str,
)
def test_linearisation_agrees_with_rao_and_wus_bootstrap(design, options):
    arguments = {"outcome": "y", "exposure": "a", "covariates": ["x", "female"]} | options
    domain = design.subset("age > 30")
    linearised, resampled = ca.effect(domain, **arguments), ca.effect(domain, **arguments, n_boot=400, seed=1)
    np.testing.assert_allclose(linearised.errors, resampled.errors, rtol=0.15)
    assert "Rao and Wu" in repr(resampled)


def test_a_bootstrap_of_a_total_has_the_designs_variance(data, design):
    result = ca.bootstrap(lambda part: part.weights @ part.data["y"], design, 1000, seed=1)
    totals = (data["weight"] * data["y"]).groupby([data["stratum"], data["psu"]]).sum().groupby("stratum")
    error = np.sqrt(totals.var() @ totals.size())
    assert result.errors[0] == pytest.approx(error, rel=0.06)
    assert np.ptp(result.conf_int(method="normal").to_numpy()) == pytest.approx(2 * 2.1098 * result.errors[0], rel=1e-4)


def test_subgroups_of_a_survey_are_domains_whose_covariance_counts(design):
    result = ca.ipw(design, "y", "a", [], by="female", variance="stacked")
    domain = ca.ipw(design.subset("female == 1"), "y", "a", [], variance="stacked")
    np.testing.assert_allclose(result.tidy().loc["RD female = 1"], domain.tidy().loc["RD"])
    test = ca.drop1(ca.glm("y ~ a * female", design))
    assert result.interaction().loc["RD", "F"] == pytest.approx(test["statistic"].iloc[0])


def test_subgroups_of_imputed_sets_share_their_imputations(data):
    sets = ca.impute(ca.survey(data.drop(columns="y"), **DESIGN), 5, 2, seed=1)
    result = ca.ipw(sets, "y_seen", "a", [], by="female", variance="stacked")
    test = ca.drop1(ca.glm("y_seen ~ a * female", sets))
    assert result.interaction().loc["RD", "F"] == pytest.approx(test["statistic"].iloc[0], rel=0.15)


def test_balance_in_a_survey_starts_from_its_weights(data, design):
    table = ca.balance(design, "a", ["x"]).tidy()
    exposed = data.query("a == 1")
    assert table.loc["x", "mean_exposed"] == pytest.approx(np.average(exposed["x"], weights=exposed["weight"]))
    pd.testing.assert_frame_equal(ca.balance(design, "a", ["x"], ca.ipw(design, "y", "a", ["x"]).weights).tidy(), table)


def test_a_dot_leaves_out_the_designs_columns(data):
    design = ca.survey(data[["y", "a", "x", *DESIGN.values()]], **DESIGN)
    assert ca.glm("y ~ .", design).formula == "y ~ a + x"
    assert ca.ipw(design, "y", "a", ".").balance().tidy().index.tolist() == ["x"]


@pytest.mark.parametrize("method", [*METHODS, "psa"])
def test_imputing_pools_each_sets_own_effect(data, method):
    result = pickle.loads(pickle.dumps(ca.effect(data, "event_seen", "a", ["x", "log(bmi)"], method, **FEW)))
    assert result.imputed.tidy().index.tolist() == ["event_seen", "bmi"]
    each = [ca.effect(result.imputed.complete(k), "event_seen", "a", ["x", "log(bmi)"], method) for k in range(3)]
    logs = np.log([one.tidy()["estimate"][1:] for one in each]).mean(axis=0)
    np.testing.assert_allclose(np.log(result.tidy()["estimate"][1:]), logs)
    assert result.e_value().index[0] == "RD"


def test_imputing_keeps_an_effect_that_varies():
    generator = np.random.default_rng(1)
    x = generator.normal(size=6000)
    a = generator.logistic(size=6000) < x
    y = 2 * x * (2 * a - 1) + generator.normal(size=6000)
    data = {"a": a, "y": y, "x": np.where(generator.logistic(size=6000) < y / 2, np.nan, x)}
    assert ca.effect(data, "y", "a", ["x"], **FEW).tidy().loc["RD", "estimate"] == pytest.approx(4 * x.mean(), abs=0.15)


def test_a_fit_to_imputed_sets_is_standardised_in_each(data):
    sets = ca.impute(data, 3, 1, seed=1, columns=["y_seen", "a", "bmi"])
    fit = ca.glm("y_seen ~ a + bmi", sets)
    found = ca.standardize(fit, "a", variance="model").tidy().loc["RD", ["estimate", "se"]]
    np.testing.assert_allclose(found, fit.tidy().loc["a", ["estimate", "se"]])


def test_methods_side_by_side_say_if_their_populations_differ(data):
    with pytest.warns(ca.MissingRowsWarning):
        assert "Only standardisation counts" in repr(ca.effect(data, "y_seen", "a", ["x"], ["standardize", "ipw"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing": "fill"}, "Choose from 'drop', 'weight', 'impute'"),
        ({"imputations": 5}, "number of sets that missing='impute' makes"),
        ({"missing": "impute", "imputations": 0}, "imputations must be a whole number from 2"),
        ({"missing": "impute", "covariates": np.ones((489, 1))}, "covariates as columns"),
        ({"missing": "impute", "method": "bac"}, "missing does not apply to method bac"),
        ({"missing": "impute", "method": "backward"}, "missing does not apply to method backward"),
        ({"missing": "impute", "method": ["ipw", "bac"]}, "bac does not take missing"),
        ({"missing": "weight", "method": "psa"}, "psa has no weights for lost outcomes"),
        ({"missing": "weight", "method": "ipw", "exposure": "age"}, "A dose has no weights for lost outcomes"),
        ({"missing": "weight", "method": "ipw", "propensity": "bac"}, "takes no survey and no weights"),
        ({"missing": "weight", "method": "ipw", "outcome": "ifelse(a == 1, NA, y)"}, "level 1 has an outcome"),
        ({"missing": "weight", "method": "ipw", "outcome": "y + NA"}, "missing in every row"),
    ],
)
def test_bad_ways_with_missing_values_are_refused(data, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.effect(data, **{"outcome": "y_seen", "exposure": "a", "covariates": ["x"]} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "psu"}, "brings its own clusters"),
        ({"method": "ipw", "n_boot": 10, "strata": "female"}, "follows its design. Leave out strata"),
        ({"model": "flic", "variance": "model"}, "would ignore the survey's design"),
        *(({"method": name}, f"{name} takes no survey design") for name in ("bac", "backward", "psa", "bayes-ipw")),
        ({"method": "psa", "by": "female"}, "psa takes no survey design"),
        ({"method": "psa", "subset": "female == 1"}, "psa takes no survey design"),
        ({"method": "psa", **FEW}, "psa takes no survey design"),
    ],
)
def test_what_would_ignore_the_design_is_refused(design, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.effect(design, "event", "a", ["x"], **options)


@pytest.mark.parametrize("method", ["standardize", "ipw", "aipw"])
def test_survival_curves_are_pooled_as_the_risks_are(design, method):
    result = ca.effect(design, "Surv(time, died)", "a", ["x", "bmi"], method, horizon=5, **FEW)
    at_horizon = result.curves([5])[["estimate", "se", "lower", "upper"]]
    np.testing.assert_allclose(at_horizon[["estimate", "se"]], result.means()[["estimate", "se"]])
    np.testing.assert_allclose(at_horizon, result.means(), rtol=0.03)
    assert np.diff(result.restricted_means()["estimate"]) == pytest.approx(result.tidy().loc["RMST", "estimate"])
    assert "Risk by time 5" in repr(result)


def test_survey_weights_count_as_repeated_rows_at_a_horizon(data):
    data = data.assign(time=data["time"] + np.arange(len(data)) * 1e-5, counts=1 + data["female"] + (data["x"] > 0))
    arguments = {"outcome": "Surv(time, died)", "exposure": "a", "covariates": ["x"], "horizon": 5}
    weighted = ca.ipw(ca.survey(data, "counts"), **arguments, censoring_covariates=[])
    repeated = ca.ipw(data.loc[data.index.repeat(data["counts"])], **arguments, censoring_covariates=[])
    np.testing.assert_allclose(weighted.means()["estimate"], repeated.means()["estimate"], rtol=1e-3)


def test_an_imputed_dose_has_the_same_quartiles_in_every_set_and_a_pooled_curve(data):
    result = ca.ipw(data, "y", "bmi", ["female"], **FEW)
    curve = result.dose_response([float(level) for level in result.contrasts.levels])
    np.testing.assert_allclose(curve, result.means(), rtol=0.01)
