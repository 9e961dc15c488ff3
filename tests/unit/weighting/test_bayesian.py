import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import calibration
import covadjust as ca
from covadjust.data.examples import load_fixture

MODELS = ["horseshoe", "student_t", "bart"]
CODES = ["age", "stay", *(f"dx{j}" for j in range(1, 21))]
QUICK = {"draws": 400, "warmup": 200, "seed": 1}


@pytest.fixture(scope="module")
def claims():
    return load_fixture("data/claims")


@pytest.mark.parametrize("model", MODELS)
def test_workers_storage_and_units_do_not_change_the_draws(claims, model):
    fit = ca.bayes_propensity(claims, "treated", CODES, model, n_jobs=1, **QUICK)
    assert fit.scores.shape == (1600, 600)
    assert np.array_equal(fit.scores, ca.bayes_propensity(claims, "treated", CODES, model, n_jobs=2, **QUICK).scores)
    other = claims[CODES].assign(age=claims["age"] * 1024, dx7=claims["dx7"] * 2)
    for x in (other, other.to_numpy(), sparse.csr_matrix(other.to_numpy())):
        np.testing.assert_allclose(
            ca.bayes_propensity(claims, "treated", x, model, **QUICK).scores, fit.scores, atol=1e-6
        )
    np.testing.assert_allclose(fit.mean_scores, fit.scores.mean(axis=0))
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)
    assert fit.to_arviz().posterior["log_odds"].shape == (4, 400, 100)


@pytest.mark.parametrize("model", MODELS)
def test_more_columns_than_rows(model):
    random = np.random.default_rng(4)
    x = random.normal(size=(60, 90))
    a = (2 * x[:, 0] + random.logistic(size=60) > 0) * 1
    fit = ca.bayes_propensity({"a": a}, "a", x, model, seed=2)
    assert fit.converged
    assert np.corrcoef(fit.mean_scores, x[:, 0])[0, 1] > 0.5


@pytest.mark.parametrize("model", MODELS[:2])
def test_duplicate_columns_share_their_effect_without_longer_chains(claims, model):
    data = claims.assign(copy=claims["age"], square=claims["age"] ** 2, none=0)
    fit = ca.bayes_propensity(data, "treated", ["age", "copy", "square", "none", "dx1"], model, seed=3, thin=1)
    table = fit.tidy()
    assert table.loc["age", "estimate"] == pytest.approx(
        table.loc["copy", "estimate"], abs=0.15 * table.loc["age", "se"]
    )
    assert (table.loc["none", "estimate"], table["ess"].min() > 400) == (0, True)


@pytest.mark.parametrize("model", MODELS)
def test_without_covariates_every_score_is_the_share_exposed(claims, model):
    scores = ca.bayes_propensity(claims, "treated", [], model, seed=1).scores
    share = claims["treated"].mean()
    assert scores.mean() == pytest.approx(share, abs=0.002)
    assert scores[:, 0].std() == pytest.approx(np.sqrt(share * (1 - share) / 600), rel=0.06)


def test_rows_with_a_missing_cell_in_a_matrix_are_left_out(claims):
    x = claims[CODES].to_numpy()
    x[5, 3] = np.nan
    for given in (x, sparse.coo_array(x)):
        fit = ca.bayes_propensity(claims, "treated", given, **QUICK)
        assert 5 not in fit.mean_scores.index
        assert "1 left out" in str(fit)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"model": "lasso"}, "Choose from 'horseshoe'"),
        ({"exposure": "stay", "covariates": ["age"]}, "two values"),
        ({"covariates": np.ones((5, 2))}, "has 5 rows"),
        ({"covariates": np.full((600, 1), np.inf)}, "'x1' has infinite"),
        ({"covariates": pd.DataFrame({"treated": np.ones(600)})}, "the outcome or the exposure"),
        ({"covariates": pd.DataFrame({"x": np.ones(600)}, range(1, 601))}, "by index"),
        ({"covariates": sparse.csc_array((600, 200_000))}, "limits are"),
        ({"draws": 1}, "draws must be"),
        ({"draws": 5_000_000, "model": "bart"}, "Lower draws"),
        ({"prior_scale": 0}, "prior_scale"),
        ({"trees": 5}, "only to model='bart'"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(claims, arguments, words):
    with pytest.raises(ca.InputError, match=words):
        ca.bayes_propensity(claims, **{"exposure": "treated", "covariates": CODES} | arguments)


@pytest.mark.parametrize("model", MODELS[:2])
def test_a_short_calibration(model):
    assert calibration.p_value(calibration.shrinkage, 150, model) > 0.001


def test_a_short_calibration_of_trees_and_of_the_cut():
    assert calibration.p_value(calibration.bart, 80) > 0.001
    assert calibration.p_value(calibration.bpsa, 150, "outcome", "paper") > 0.001
    assert calibration.p_value(calibration.bpsa, 800, "outcome", "paper", sampled_under="wide") < 1e-6
