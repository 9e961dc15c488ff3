"""The default intervals of `bayes_ipw` and `bpsa`, on the kinds of data where the published forms fail."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit

import covadjust as ca
from covadjust.effects.outcome_draws import draw_outcomes
from covadjust.mcmc.sampler import ChainSettings
from covadjust.study.study import build_study

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
SHORT = {"chains": 1, "draws": 250, "warmup": 100, "thin": 1, "seed": 1}
METHODS = [ca.bayes_ipw, ca.bpsa]


def cohort(n, on_exposure, outcome, level=0.0, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, len(on_exposure)))
    a = 1 * (rng.random(n) < expit(level + x @ on_exposure))
    return pd.DataFrame(x).add_prefix("x").assign(a=a, y=outcome(x, a) + rng.normal(size=n))


def difference(method, data, **options):
    return method(data, "y", "a", ".", **SHORT | options).tidy().loc["RD"]


@pytest.mark.parametrize("method", METHODS)
def test_a_well_predicted_outcome_narrows_the_interval(method):
    data = cohort(1000, [0.3, -0.3, 0, 0], lambda x, a: a + x @ [0.3, 0.3, 2, 1], level=-1)
    efficient = ca.aipw(data, "y", "a", ".").tidy().loc["RD", "se"]
    assert 0.85 * efficient < difference(method, data)["se"] < 1.4 * efficient
    assert difference(method, data, debias=False)["se"] > 1.9 * efficient


@pytest.mark.parametrize("method", METHODS)
def test_an_effect_that_varies_is_averaged_over_everyone(method):
    data = cohort(3000, [1, 0], lambda x, a: a * (1 + x[:, 0]) + x.sum(axis=1), level=-1.5)
    found = difference(method, data)
    assert abs(found["estimate"] - 1) < 3 * found["se"] < 0.3  # the effect in the exposed is 1.7


def test_weak_confounders_that_the_score_shrinks_away_leave_no_bias():
    def mean_error(**options):
        slopes = [0.6] * 3 + [0.12] * 10 + [0] * 47
        samples = (cohort(500, slopes, lambda x, a: x[:, 3:13].sum(axis=1), seed=seed) for seed in range(8))
        return np.mean([difference(ca.bayes_ipw, data, **options)["estimate"] for data in samples])

    assert abs(mean_error()) < 0.12  # three of its errors
    assert mean_error(debias=False) > 0.35


def test_no_prior_pulls_a_rare_risk_and_an_arm_without_events_keeps_wide_limits():
    even = {"a": [1] * 50 + [0] * 950, "y": [1] + [0] * 49 + [1] * 19 + [0] * 931}
    assert abs(ca.bayes_ipw(even, "y", "a", [], seed=1).tidy().loc["RD", "estimate"]) < 1e-9
    none_of_19 = {"a": [1] * 19 + [0] * 447, "y": [0] * 453 + [1] * 13, "x": np.random.default_rng(1).normal(size=466)}
    for method in METHODS:
        result = method(none_of_19, "y", "a", ["x"], seed=1)
        table = result.tidy()
        assert table.loc["RD", "lower"] < 0 < 0.05 < table.loc["RD", "upper"]
        assert table.loc["RR", "lower"] < 1 < table.loc["RR", "upper"]
        assert 0 < result.means()["lower"].min() < result.means()["upper"].max() < 1
    assert "too few events" in str(result)


def test_the_linear_sampler_gives_the_posterior_of_least_squares_where_the_signal_is_strong():
    data = cohort(400, [0.5, 0], lambda x, a: 1000 + 5 * a + x @ [3, -4])
    study = build_study(data, "y", "a", ".")
    drawn = draw_outcomes(study, study.covariates, ChainSettings(16, 250, None, None, 1, 1, False))
    for arm, rows in data.groupby("a"):
        fit, draws = ca.glm("y ~ x0 + x1", rows), drawn.coefficients[arm]
        np.testing.assert_allclose((draws.mean(axis=0) - fit.params) / fit.bse, 0, atol=0.1)
        np.testing.assert_allclose(draws.std(axis=0), fit.bse, rtol=0.05)
        assert stats.normaltest(draws[:, 1]).pvalue > 0.001


def test_more_sparse_columns_than_rows_give_the_dense_answer():
    data = cohort(80, [0.5], lambda x, a: 3 * a)
    x = 1.0 * (np.random.default_rng(2).random((80, 150)) < 0.1)
    dense, packed = (ca.bayes_ipw(data, "y", "a", m, **SHORT).tidy() for m in (x, sparse.csr_array(x)))
    np.testing.assert_allclose(packed, dense, rtol=1e-6)
    assert dense.loc["RD", "lower"] < 3 < dense.loc["RD", "upper"] < 4


def test_a_small_samples_bootstrap_is_as_wide_as_psa_and_has_no_absurd_draw():
    for seed in range(20):
        data = cohort(60, [0.5] * 4, lambda x, a: a + x.sum(axis=1) / 2, level=-0.5, seed=seed)
        result = ca.bpsa(data, "y", "a", ".", seed=1)
        own, beside = (np.ptp(effect.conf_int().loc["RD"].to_numpy()) for effect in (result, result.psa))
        assert own > 0.999 * beside
        assert result.tidy().loc["RD", "se"] < 0.6 * own
