import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca


def each_set(sets):
    return [sets.complete(k) for k in range(sets.m)]


def test_sets_as_data_equal_pooling_by_hand_and_pickle(sets):
    fit = pickle.loads(pickle.dumps(ca.firth("event_seen ~ a + bmi", sets)))
    by_hand = ca.pool(ca.firth("event_seen ~ a + bmi", one) for one in each_set(sets))
    pd.testing.assert_frame_equal(fit.tidy(), by_hand.tidy())
    pd.testing.assert_series_equal(fit.results[3].params, by_hand.results[3].params)


def test_sets_share_their_knots_and_others_are_refused(sets):
    formula = "y_seen ~ ns(bmi, 3)"
    new = pd.DataFrame({"bmi": [20.0, 31.0]})
    fit = ca.glm(formula, sets)
    basis, _ = fit.design.for_new_data(type(fit.design.table)(new))
    np.testing.assert_allclose(fit.predict(new), basis @ fit.params)
    with pytest.raises(ca.InputError, match="other knots"):
        ca.pool([ca.glm(formula, one) for one in each_set(sets)])


def test_ratios_are_pooled_as_logarithms(sets):
    effects = [ca.aipw(one, "event_seen", "a", ["x", "bmi"], variance="stacked") for one in each_set(sets)]
    ratios = pd.DataFrame([effect.tidy().loc["RR"] for effect in effects])
    logs = [
        pd.DataFrame({"estimate": [np.log(row.estimate)], "se": [row.se / row.estimate]}) for row in ratios.itertuples()
    ]
    expected, found = ca.pool(logs).tidy().iloc[0], ca.pool(effects).tidy().loc["RR"]
    limits = ["estimate", "lower", "upper"]
    np.testing.assert_allclose([*np.log(found[limits]), found["p"]], expected[[*limits, "p"]])


def test_with_nothing_missing_the_limits_of_a_rare_outcome_are_its_own(mixed):
    effect = ca.ipw(mixed, "rare", "a", ["x"])
    pd.testing.assert_frame_equal(ca.pool([effect] * 3).conf_int(), effect.conf_int(), rtol=2e-3)


def test_the_p_value_is_where_a_limit_reaches_no_effect(sets):
    pooled = ca.pool([ca.ipw(one, "event_seen", "a", ["x", "bmi"]) for one in each_set(sets)])
    assert pooled.tidy(alpha=pooled.tidy().loc["RD", "p"]).loc["RD", "lower"] == pytest.approx(0, abs=1e-9)


def test_balance_shows_the_mean_and_the_worst_set(sets):
    effects = [ca.ipw(one, "y_seen", "a", ["x", "bmi"]) for one in each_set(sets)]
    after = np.array([effect.balance().tidy().loc["bmi", "smd_after"] for effect in effects])
    row = ca.pool(effects).balance().tidy().loc["bmi"]
    assert [row["smd_after"], abs(row["smd_worst"])] == pytest.approx([after.mean(), np.abs(after).max()])


def test_statsmodels_results_pool_as_ours_do(sets):
    formulas = pytest.importorskip("statsmodels.formula.api")
    theirs = ca.pool([formulas.ols("y_seen ~ a + bmi", one).fit() for one in each_set(sets)])
    np.testing.assert_allclose(theirs.tidy(), ca.glm("y_seen ~ a + bmi", sets).tidy(), rtol=1e-8)


def test_a_warning_of_every_set_is_given_once(sets):
    with pytest.warns(ca.SeparationWarning) as caught:
        fit = ca.glm("I(age > 50) ~ age + bmi", sets, "binomial")
    assert len(caught) == repr(fit).count("Separation") == 1


def test_a_report_has_the_sets_warnings_once(sets):
    with pytest.warns(ca.BalanceWarning):
        result = ca.ipw(sets, "y_seen", "a", ["x", "bmi"], truncate=0.49)
    assert len(result._origin.warnings) == 1


def test_sets_that_were_imputed_without_the_outcome_are_a_warning(data):
    sets = ca.impute(data, 2, 1, seed=1, columns=["bmi", "age"])
    with pytest.warns(ca.CovadjustWarning, match="without the outcome 'died'"):
        ca.glm("died ~ bmi", sets)
    with pytest.warns(ca.CovadjustWarning, match="without the outcome 'died', 'time'"):
        ca.effect(sets, "Surv(time, died)", "a", ["bmi"], horizon=3, by="female")


def test_a_domain_may_rest_on_imputed_values(data):
    sets = ca.impute(ca.survey(data, "weight", "stratum", "psu"), 3, 2, seed=1)
    fit = ca.glm("y_seen ~ a", sets.subset("bmi > 26"))
    assert [one.nobs for one in fit.results] == [(one["bmi"] > 26).sum() for one in each_set(sets)]
    assert fit.pooling()["df"].max() < 17
    assert "the weights and the clusters" in repr(fit)


def test_other_fits_and_robust_errors_pool(sets):
    assert ca.drop1(ca.multinomial("group ~ a + bmi", sets))["df"].tolist() == [2, 2]
    clustered = ca.glm("y_seen ~ a", sets).robust(cluster="stratum")
    assert clustered.pooling()["df"].max() < 11


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (lambda one, two: [ca.glm("y_seen ~ a", one)], "two or more"),
        (lambda one, two: one, "must be a list"),
        (lambda one, two: [1.0, 2.0], "A float cannot be pooled"),
        (lambda one, two: [ca.glm("y_seen ~ a", one), ca.glm("y_seen ~ x", two)], "differ in 'a', 'x'"),
        (lambda one, two: [ca.glm("died ~ a", one), ca.firth("died ~ a", two)], "different kinds"),
        (lambda one, two: [ca.ipw(one, "died", "a", ["x"]), ca.aipw(two, "died", "a", ["x"])], "different things"),
        (lambda one, two: [ca.ipw(one, "died", "a", ["x"]).tidy()] * 2, "as logarithms"),
        (lambda one, two: [ca.backward(ca.glm("y_seen ~ a + x", one))] * 2, "Selection cannot be pooled"),
        (lambda one, two: [ca.backward(ca.glm("y_seen ~ a + x", one)).fit] * 2, "Selection cannot be pooled"),
    ],
)
def test_what_cannot_be_pooled_is_refused(sets, results, message):
    with pytest.raises(ca.InputError, match=message):
        ca.pool(results(sets.complete(0), sets.complete(1)))
