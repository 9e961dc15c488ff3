from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import covadjust as ca

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
ROLES = "y", "a", ["x", "z"]


def draw(n):
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, n))
    a = (rng.random(n) < 1 / (1 + np.exp(0.5 - x * z))) * 1
    y = a + 2 * x * z + rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "a": a, "y": y, "event": (y > 1) * 1, "site": np.arange(n) % 12})


def test_the_estimate_is_that_of_the_definition():
    data = draw(300).assign(fold=np.arange(300) % 3)
    x, a, y = data[["x", "z"]].to_numpy(), data["a"].to_numpy(), data["y"].to_numpy()
    terms = np.empty(300)
    for fold in range(3):
        out = data["fold"].to_numpy() == fold
        p = LogisticRegression().fit(x[~out], a[~out]).predict_proba(x[out])[:, 1]
        m0, m1 = (LinearRegression().fit(x[~out & (a == k)], y[~out & (a == k)]).predict(x[out]) for k in (0, 1))
        terms[out] = m1 - m0 + a[out] * (y[out] - m1) / p - (1 - a[out]) * (y[out] - m0) / (1 - p)
    learners = {"propensity": LogisticRegression(), "outcome_model": LinearRegression(), "by_arm": True}
    row = ca.aipw(data, *ROLES, **learners, folds="fold", variance="stacked").tidy().loc["RD"]
    np.testing.assert_allclose(row[["estimate", "se"]], [terms.mean(), terms.std() / np.sqrt(300)])


@pytest.mark.parametrize("method", [ca.aipw, ca.tmle])
def test_a_flexible_learner_removes_what_a_glm_leaves(method):
    data = draw(2000)
    assert method(data, *ROLES).tidy().loc["RD", "lower"] > 1.5
    scores, outcome = (make_pipeline(PolynomialFeatures(), last) for last in (LogisticRegression(), LinearRegression()))
    lower, upper = method(data, *ROLES, propensity=scores, outcome_model=outcome, seed=1).conf_int().loc["RD"]
    assert 0.8 < lower < 1 < upper < 1.2


def test_a_seed_repeats_the_result_and_the_users_estimator_is_untouched():
    data, tree = draw(300), make_pipeline(StandardScaler(), DecisionTreeClassifier(max_features=1))
    before = tree.get_params()
    first, again, other = (
        ca.tmle(data, "event", *ROLES[1:], propensity=tree, outcome_model=tree, seed=seed) for seed in (1, 1, 2)
    )
    assert first.tidy().equals(again.tidy())
    assert not first.tidy().equals(other.tidy())
    assert 0 < first.scores.min() < first.scores.max() < 1  # though the tree's own are all 0 or 1
    assert tree.get_params() == before
    assert not hasattr(tree[-1], "tree_")


class Spy(BaseEstimator):
    overlaps: ClassVar[list] = []

    def fit(self, x, y):
        self.seen_ = set(x[:, 0])
        return self

    def predict(self, x):
        self.overlaps.append(self.seen_ & set(x[:, 0]))
        return np.zeros(len(x))


def test_no_cluster_is_predicted_by_a_fit_to_any_of_its_rows():
    ca.aipw(draw(300), "y", "a", ["site"], outcome_model=Spy(), cluster="site", folds=4, n_boot=3, seed=1)
    assert len(Spy.overlaps) > 12
    assert not any(Spy.overlaps)


def test_three_levels_named_learners_and_subgroups():
    data = draw(300).assign(a=lambda d: np.where(d["site"] < 4, "c", d["a"]))
    tree = DecisionTreeRegressor(max_depth=2)
    result = ca.aipw(data, *ROLES, propensity=tree, outcome_model=tree, by="x > 0", folds=2, seed=1)
    assert result.interaction().index.tolist() == ["RD 1", "RD c"]
    named = ca.tmle(draw(200), *ROLES, propensity="boosting", outcome_model="forest", folds=2, seed=1)
    assert "RandomForestRegressor, cross-fitted in 2 folds with the seed 1" in str(named)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (ca.ipw, {"propensity": LogisticRegression()}, "Use aipw or tmle"),
        (ca.aipw, {"propensity": LogisticRegression}, "not its class"),
        (ca.aipw, {"propensity": RidgeClassifier()}, "gives no probabilities"),
        (ca.aipw, {"propensity": DecisionTreeClassifier(), "truncate": 0}, "no chance of their own exposure"),
        (ca.aipw, {"outcome_model": LogisticRegression()}, "Pass a regressor"),
        (ca.aipw, {"outcome_model": "trees"}, "Choose from 'glm', 'forest'"),
        (ca.aipw, {"outcome_model": "forest", "folds": 1}, "folds must be a whole number"),
        (ca.aipw, {"outcome_model": "forest", "folds": "event", "cluster": "site"}, "splits a cluster"),
        (ca.aipw, {"outcome_model": "forest", "folds": "a"}, "too few to cross-fit"),
    ],
)
def test_bad_input_is_named(method, options, message):
    with pytest.raises(ca.InputError, match=message):
        method(draw(100), *ROLES, **options)
