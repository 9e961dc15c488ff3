import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.parity.cases.glms import NHEFS_COVARIATES
from problems import confounded

ROLES = ("y", "a", ["x0", "x1", "x2", "x3"])
each_estimator = pytest.mark.parametrize("estimator", [ca.ipw, ca.aipw, ca.tmle])


def test_the_effect_of_quitting_smoking_is_hernan_and_robins():
    result = ca.ipw(ca.load_nhefs(), outcome="wt82_71", exposure="qsmk", covariates=NHEFS_COVARIATES)
    assert round(result.tidy().estimate["RD"], 2) == 3.44
    assert "1,566 rows used, 403 of them exposed; 63 left out for missing values (wt82_71 63)" in str(result)


@each_estimator
@pytest.mark.parametrize("options", [{}, {"propensity": "firth", "estimand": "ATT"}, {"trim": 0.15}])
@pytest.mark.filterwarnings("ignore::covadjust.BalanceWarning")
def test_a_replicate_is_the_estimate_on_its_rows(estimator, options):
    data, indices = confounded(1, family="binomial"), np.random.default_rng(1).integers(400, size=(3, 400))
    result = pickle.loads(pickle.dumps(estimator(data, *ROLES, indices=indices, **options)))
    expected = [estimator(data.iloc[rows], *ROLES, **options).tidy().estimate["RD"] for rows in indices]
    np.testing.assert_allclose(result.bootstrap.replicates["RD"], expected, rtol=1e-7)


@each_estimator
def test_given_scores_equal_the_models_and_are_taken_as_known(estimator):
    data = confounded(2)
    fitted = estimator(data, *ROLES)
    for given in (
        estimator(data, *ROLES, propensity=fitted.scores),
        estimator(data.assign(e=fitted.scores), *ROLES, propensity="e"),
    ):
        assert given.tidy().estimate["RD"] == pytest.approx(fitted.tidy().estimate["RD"])
        assert given.tidy().se["RD"] != pytest.approx(fitted.tidy().se["RD"])


def test_bac_scores_are_the_papers_fifth_strategy():
    data = confounded(3)
    strategies = ca.bac_strategies(data, *ROLES, n_boot=30, seed=1).tidy()
    found = ca.ipw(data, *ROLES, propensity="bac", n_boot=30, seed=1).tidy()
    np.testing.assert_allclose(found.loc["RD", ["estimate", "se"]], strategies.loc["ipw_bac_y", ["estimate", "se"]])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_full_strategies_are_the_estimators_in_their_own_right(family):
    data = confounded(4, family=family)
    table = ca.bac_strategies(data, *ROLES, n_boot=20, seed=2, family=family).tidy()[["estimate", "se"]]
    for name, estimator in (("ipw_full", ca.ipw), ("dr_full", ca.aipw)):
        own = estimator(data, *ROLES, n_boot=20, seed=2, family=family).tidy()
        np.testing.assert_allclose(table.loc[name], own.loc["RD", ["estimate", "se"]], rtol=1e-5)
    modelled = ca.standardize(ca.glm("y ~ a + x0 + x1 + x2 + x3", data, family), "a").tidy()
    np.testing.assert_allclose(table.loc["om_full"], modelled.loc["RD", ["estimate", "se"]], rtol=1e-7)


def test_the_posterior_can_be_redone_in_each_replicate():
    data, indices = confounded(5), np.random.default_rng(1).integers(400, size=(3, 400))
    result = ca.bac_strategies(data, *ROLES, redo_posterior=True, indices=indices)
    expected = [ca.bac_strategies(data.iloc[rows], *ROLES, n_boot=0).estimates for rows in indices]
    np.testing.assert_allclose(result.bootstrap.draws, expected, atol=1e-3)  # replicates use 99.9% of the posterior


def test_all_models_share_the_rows_complete_in_the_columns_used():
    data = confounded(6)
    data.loc[:9, "x5"] = data.loc[10:19, "x4"] = data.loc[20:24, "y"] = np.nan
    result = ca.aipw(data, *ROLES, outcome_covariates=["x0", "x4"])
    pd.testing.assert_frame_equal(
        result.tidy(), ca.aipw(data.drop(range(10, 25)), *ROLES, outcome_covariates=["x0", "x4"]).tidy()
    )
    assert "(y 5, x4 10)" in str(result)


def test_text_codings_say_which_level_is_which():
    data = confounded(7, family="binomial")
    result = ca.ipw(data.assign(y=data.y.map({0: "no", 1: "Yes"}), a=data.a == 1), *ROLES)
    np.testing.assert_allclose(result.tidy(), ca.ipw(data, *ROLES).tidy())
    assert "a = TRUE against FALSE" in str(result)
    assert "The event is y = Yes" in str(result)


@pytest.mark.filterwarnings("ignore::covadjust.BalanceWarning")
def test_poor_overlap_is_reported_and_nothing_is_trimmed_unasked():
    data = confounded(8, strength=2.5)
    with pytest.warns(ca.CovadjustWarning, match="Poor overlap.*Effective sample size"):
        result = ca.ipw(data, *ROLES)
    assert (result.weights >= 1).all()
    inside = result.scores.between(0.1, 0.9)
    np.testing.assert_allclose(ca.ipw(data, *ROLES, trim=0.1).tidy(), ca.ipw(data[inside], *ROLES).tidy())


def test_overlap_weights_balance_means_exactly():
    data = confounded(9).assign(g=np.resize(list("pqr"), 400))
    data.loc[0, "y"] = np.nan
    result = ca.ipw(data, "y", "a", ".", estimand="overlap")
    table = ca.balance(result).tidy()
    assert table.smd_after.abs().max() < 1e-9 < 0.3 < table.smd_before.abs().max()
    assert list(table.index[-3:]) == ["g = p", "g = q", "g = r"]
    np.testing.assert_allclose(ca.balance(data, "a", ["x0"], result.weights).tidy(), table.loc[["x0"]], atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"exposure": "x5"}, "two values"),
        ({"covariates": ["x0", "I(a * x1)"]}, "uses 'a'"),
        ({"covariates": ["x 0"]}, "neither a column nor a term"),
        ({"outcome": "Y"}, "Did you mean 'y'"),
        ({"estimand": "overlap"}, "estimand"),
        ({"propensity": "x0"}, "strictly between 0 and 1"),
        ({"propensity": "logit"}, "Choose from 'glm'"),
        ({"trim": 5}, "trim"),
        ({"trim": (0.999, 1)}, "Trim less"),
        ({"family": "binomial"}, "two values"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ca.InputError, match=message):
        ca.aipw(confounded(10), **dict(zip(["outcome", "exposure", "covariates"], ROLES, strict=True)) | arguments)


@each_estimator
def test_an_arm_without_events_has_no_ratios(estimator):
    data = confounded(11, family="binomial")
    with pytest.warns(ca.CovadjustWarning):
        assert list(estimator(data.assign(y=data.y * data.a), *ROLES).tidy().index) == ["RD"]


def test_no_overlap_at_all_is_an_error():
    data = confounded(12)
    with pytest.raises(ca.InputError, match="tell the arms apart completely"):
        ca.ipw(data.assign(a=data.x0 > 0), *ROLES)
