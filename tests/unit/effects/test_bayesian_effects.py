import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.weighting.spline import spline

FEW = ["age", "stay", "female", "dx1", "dx2", "dx3", "dx5", "dx9"]


@pytest.fixture(scope="module")
def claims():
    return load_fixture("data/claims")


def test_equal_scores_give_the_plain_beta_posteriors(claims):
    result = ca.bayes_ipw(claims, "died", "treated", [], scores=np.full(600, 0.4), debias=False, seed=1)
    for arm, rows in claims.groupby("treated")["died"]:
        exact = stats.beta(1 + rows.sum(), 1 + (1 - rows).sum())
        assert stats.kstest(result.draws.values["mean"][..., arm].ravel(), exact.cdf).pvalue > 0.001
    risks, table = result.draws.values["mean"].reshape(-1, 2), result.tidy()
    odds = risks / (1 - risks)
    for name, values in (("RD", risks @ [-1, 1]), ("RR", risks[:, 1] / risks[:, 0]), ("OR", odds[:, 1] / odds[:, 0])):
        np.testing.assert_allclose(table.loc[name, ["lower", "upper"]], np.quantile(values, [0.025, 0.975]), rtol=1e-5)


@pytest.mark.parametrize("estimand", ["ATE", "ATT", "overlap"])
@pytest.mark.filterwarnings("ignore::covadjust.BalanceWarning")
def test_one_draw_of_the_scores_is_close_to_ipw_and_has_its_balance(claims, estimand):
    plain = ca.ipw(claims, "cost", "treated", FEW, estimand=estimand, variance="plain")
    drawn = ca.bayes_ipw(claims, "cost", "treated", FEW, scores=plain.scores, estimand=estimand, debias=False, seed=1)
    (estimate, se), ours = plain.tidy().loc["RD", ["estimate", "se"]], drawn.tidy().loc["RD"]
    assert ours["estimate"] == pytest.approx(estimate, abs=0.06 * se)
    arms = [(claims["cost"][own], plain.weights[own]) for own in (claims["treated"] == 0, claims["treated"] == 1)]
    kish = sum(np.cov(y, aweights=w) * (w @ w) / w.sum() ** 2 for y, w in arms)
    assert ours["se"] == pytest.approx(np.sqrt(kish), rel=0.04)
    columns = ["mean_exposed", "smd_before", "smd_after"]
    np.testing.assert_allclose(drawn.balance().tidy()[columns], plain.balance().tidy()[columns], atol=1e-9)


@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC", "overlap"])
def test_shrunk_scores_leave_no_bias_in_an_outcome_that_is_linear_in_them(claims, estimand):
    z = ca.psa(claims, "cost", "treated", FEW).log_odds
    data, shrunk = claims.assign(y=z + 2 * claims["treated"]), 1 / (1 + np.exp(-0.5 * z))
    effects = [
        ca.bayes_ipw(data, "y", "treated", [], scores=shrunk, estimand=estimand, debias=debias, seed=1).tidy()
        for debias in (True, False)
    ]
    assert effects[0].loc["RD", "estimate"] == pytest.approx(2, abs=0.01)
    assert effects[1].loc["RD", "estimate"] > 2.3


@pytest.mark.filterwarnings("ignore::covadjust.BalanceWarning")
def test_a_fit_its_matrix_and_one_call_agree(claims):
    data = claims.assign(age=claims["age"].where(claims.index != 3))
    fit, whole = ca.bayes_propensity(data, "treated", FEW, seed=5), ca.bayes_ipw(data, "died", "treated", FEW, seed=5)
    matrix = np.insert(fit.scores, 3, np.nan, axis=1).reshape(4, 1000, 600)
    for scores, covariates in ((fit, FEW), (matrix, FEW), (matrix, sparse.csr_array(data[FEW].to_numpy()))):
        again = ca.bayes_ipw(data, "died", "treated", covariates, scores=scores, seed=5)
        np.testing.assert_allclose(again.tidy(), whole.tidy(), rtol=1e-9)
        np.testing.assert_allclose(again.balance().tidy(), whole.balance().tidy(), atol=1e-9)
    at_mean = ca.bayes_ipw(data, "died", "treated", FEW, scores=fit, integrate=False, size="arm", seed=5)
    assert at_mean.tidy().loc["RD", "se"] < whole.tidy().loc["RD", "se"]
    assert str(pickle.loads(pickle.dumps(whole)).balance()) == str(whole.balance())
    fewer = ca.bayes_ipw(data.assign(died=data["died"].where(data.index > 9)), "died", "treated", FEW, scores=fit)
    pd.testing.assert_series_equal(fewer.scores, fit.mean_scores.loc[10:])
    with pytest.raises(ca.InputError, match="other rows"):
        ca.bayes_ipw(data[::-1], "died", "treated", FEW, scores=fit)


def test_the_comparison_holds_each_estimator(claims):
    table = ca.bayes_comparison(claims, "died", "treated", FEW, draws=300, seed=1).tidy(measure="RR")
    risks = claims.groupby("treated")["died"].mean()
    assert table.loc["naive", "estimate"] == pytest.approx(risks[1] / risks[0])
    expected = {"tmle": ca.tmle(claims, "died", "treated", FEW)}
    expected["bart"] = ca.bayes_ipw(claims, "died", "treated", FEW, "bart", draws=300, seed=1)
    for name, result in expected.items():
        np.testing.assert_allclose(table.loc[name], result.tidy().loc["RR", table.columns])


def test_the_comparison_goes_on_where_maximum_likelihood_has_no_answer(claims):
    x = np.random.default_rng(1).normal(size=(40, 45))
    with pytest.warns(ca.CovadjustWarning):
        result = ca.bayes_comparison(claims[:40], "died", "treated", x, draws=200, thin=2, seed=1)
    assert result.tidy()["estimate"].isna().tolist() == [False, True, True, False, False, False]
    assert "ipw has no answer" in str(result)


def test_the_cut_is_near_psa_and_its_score_ignores_the_outcome(claims):
    table = ca.bpsa(claims, "died", "treated", FEW, prior="wide", seed=1).coefficients()
    assert table.index.tolist() == ["treated", "(Intercept)", *FEW]
    assert ((table["BPSA", "estimate"] - table["PSA", "estimate"]).abs() < 0.35 * table["PSA", "se"]).all()
    np.testing.assert_allclose(table["BPSA", "se"], table["PSA", "se"], rtol=0.1)
    other = ca.bpsa(claims.assign(died=claims["died"].to_numpy()[::-1]), "died", "treated", FEW, prior="wide", seed=1)
    gap = other.coefficients()["BPSA", "estimate"] - table["BPSA", "estimate"]
    assert (gap.abs() < 0.1 * table["BPSA", "se"])[1:].all()


def test_a_continuous_effect_has_the_t_posterior_of_least_squares_on_each_draw(claims):
    result = ca.bpsa(claims, "cost", "treated", FEW, debias=False, draws=250, seed=1)
    a, gammas, fits = claims["treated"].to_numpy(), result.draws.values["gamma"].reshape(1000, -1), []
    for gamma in gammas:
        terms = spline(gamma[0] + claims[FEW].to_numpy() @ gamma[1:], result.psa.knots)
        fit = ca.glm(claims["cost"].to_numpy(), np.column_stack([np.ones(600), a, terms]))
        fits.append((fit.params["x1"], fit.bse["x1"]))
    slopes, errors = np.transpose(fits)
    standardised = (result.draws.values["RD"].ravel() - slopes) / errors
    assert stats.kstest(standardised, stats.t(596).cdf).pvalue > 0.001


def test_feedback_trades_balance_in_treatment_for_balance_in_the_outcome(claims):
    result = ca.bpsa(claims, "died", "treated", FEW, feedback=True, seed=1)
    variance = result.balance().spread()["variance"]
    assert variance["treatment", "PSA"] < variance["treatment", "BPSA"] < variance["treatment", "crude"]
    assert variance["outcome", "BPSA"] < variance["outcome", "PSA"]
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert str(ca.bpsa(claims, "died", "treated", FEW, feedback=True, seed=1, n_jobs=1)) == str(result)


def test_units_do_not_matter_to_bpsa_unless_asked(claims):
    year = claims.assign(age=2020 + claims["age"] / 365)
    tables = [ca.bpsa(data, "died", "treated", FEW, seed=1).tidy() for data in (claims, year)]
    np.testing.assert_allclose(*tables, rtol=1e-5)
    literal = ca.bpsa(year, "died", "treated", FEW, seed=1, rescale=False).coefficients()
    assert abs(literal.loc["age", ("BPSA", "estimate")]) < 0.01 * -literal.loc["age", ("PSA", "estimate")]


def test_a_separated_score_comes_from_firth_and_infinite_balance_is_left_out(claims):
    data = claims.assign(rare=(claims.index < 12) & (claims["treated"] == 1))
    with pytest.warns(ca.SeparationWarning, match="Firth"):
        result = ca.psa(data, "died", "treated", [*FEW, "rare"])
    expected = ca.firth(f"treated ~ {' + '.join(FEW)} + rare", data).predict(scale="link")
    np.testing.assert_allclose(result.log_odds, expected, atol=1e-8)
    lost = result.balance().tidy()["estimate"].isna()
    assert set(lost[lost].index.get_level_values("covariate")) == {"rare = TRUE"}


def test_quintiles_of_tied_scores_are_the_covariate_patterns(claims):
    strata = ca.psa(claims, "died", "treated", ["dx2"], adjust="quintiles", by_arm=False).tidy().loc[["RD", "RR", "OR"]]
    direct = ca.standardize(ca.glm("died ~ treated + dx2", claims, "binomial"), "treated").tidy()
    np.testing.assert_allclose(strata, direct, rtol=1e-8)


@pytest.mark.parametrize(
    ("method", "arguments", "words"),
    [
        ("psa", {"covariates": ["dx2"]}, "quartiles are tied"),
        ("psa", {"covariates": ["dx9"], "adjust": "quintiles"}, "share one score"),
        ("psa", {"adjust": "deciles"}, "adjust="),
        ("bpsa", {"prior": "flat"}, "prior="),
        ("bpsa", {"prior": "wide", "debias": True}, "takes no prior"),
        ("bpsa", {"outcome": "cost", "feedback": True}, "with feedback a binary"),
        ("bpsa", {"covariates": np.ones((599, 2))}, "599 rows"),
        ("bayes_ipw", {"scores": np.ones((600, 3)) / 2}, "Transpose"),
        ("bayes_ipw", {"scores": np.ones((3, 600))}, "strictly between"),
        ("bayes_ipw", {"scores": np.ones((3, 600)) / 2, "draws": 50}, "Leave out 'draws'"),
        ("bayes_ipw", {"size": "n"}, "size="),
    ],
)
def test_bad_input_is_named(claims, method, arguments, words):
    with pytest.raises(ca.InputError, match=words):
        getattr(ca, method)(claims, **{"outcome": "died", "exposure": "treated", "covariates": FEW} | arguments)
