"""Cross-fitted AIPW against DoubleML's interactive regression model, on the same folds."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import covadjust as ca

doubleml = pytest.importorskip("doubleml")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("estimand", "score"), [("ATE", "ATE"), ("ATT", "ATTE")])
def test_forests_give_doublemls_estimate_and_error(estimand, score):
    covariates = ["sex", "race", "age", "smokeyrs", "wt71"]
    data = ca.load_nhefs()[["wt82_71", "qsmk", *covariates]].dropna().astype(float).reset_index(drop=True)
    settings = {"n_estimators": 30, "min_samples_leaf": 20, "random_state": 1}
    outcome, scores = RandomForestRegressor(**settings), RandomForestClassifier(**settings)
    folds = np.arange(len(data)) % 5

    theirs = doubleml.DoubleMLIRM(doubleml.DoubleMLData(data, "wt82_71", "qsmk"), outcome, scores, score=score)
    theirs.set_sample_splitting([(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)])
    theirs.fit()
    learners = {"propensity": scores, "outcome_model": outcome, "by_arm": True, "folds": folds, "truncate": 0.01}
    ours = ca.aipw(data, "wt82_71", "qsmk", covariates, estimand=estimand, variance="stacked", **learners)
    np.testing.assert_allclose(ours.tidy().loc["RD", ["estimate", "se"]], [theirs.coef[0], theirs.se[0]], rtol=1e-10)
