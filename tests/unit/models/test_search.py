"""Firth's objective where it has several maxima, and the accuracy of fits that stop early."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import covadjust as ca
import stress
from problems import confounded


@pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
@pytest.mark.parametrize("seed", [51, 76, 1151, 1720, 1771, 1980, 2376, 4645])
def test_limits_lie_on_the_highest_branch_of_the_profile(seed):
    data, arguments, _ = stress.problem(seed)
    fit = ca.firth(data=data, **arguments)
    for term, limits in fit.conf_int().iterrows():
        np.testing.assert_allclose(fit.profile(term, limits)["statistic"], stress.CUTOFF, atol=1e-6)


@pytest.mark.filterwarnings("ignore::covadjust.MultipleMaximaWarning")
@pytest.mark.parametrize(("value", "words"), [(0.0, "no events"), (1.0, "only events")])
def test_an_outcome_of_one_class_is_fitted_and_named(value, words):
    with pytest.warns(ca.SeparationWarning, match=f"'y' has {words}"):
        fit = ca.firth("y ~ a + x0 + x1 + x2", confounded(1, 200, 4).assign(y=value))
    assert np.isfinite(fit.tidy().to_numpy()).all()
    assert words in str(fit)


def _restricted(x, y, start, column):
    """The penalised log-likelihood, maximised by SciPy with one coefficient held where it starts."""

    def loss(beta):
        p = expit(x @ beta)
        information = x.T * (p * (1 - p)) @ x
        leverage = p * (1 - p) * np.einsum("ij,ji->i", x, np.linalg.solve(information, x.T))
        score = x.T @ (y - p + leverage * (0.5 - p)) * (np.arange(len(beta)) != column)
        return -np.log(np.where(y > 0, p, 1 - p)).sum() - np.linalg.slogdet(information)[1] / 2, -score

    return -minimize(loss, start, jac=True, method="BFGS", options={"gtol": 1e-7}).fun


@pytest.mark.parametrize("n", [300, 2500, 6000])
def test_limits_and_tests_are_exact_beside_a_rare_category(n):
    data = confounded(n, n, 8, family="binomial").assign(rare=np.arange(n) < 9)
    fit = ca.firth("y ~ .", data)
    x, y, table = fit.design.matrix, data["y"].to_numpy(), fit.tidy()
    for j in (1, 6, len(table) - 1):
        found = []
        for value in (*table.iloc[j][["lower", "upper"]], 0.0):
            found.append(2 * (fit.llf - _restricted(x, y, np.where(np.arange(len(table)) == j, value, fit.params), j)))
        np.testing.assert_allclose(found, [stress.CUTOFF, stress.CUTOFF, fit._ratio_statistics[j]], rtol=0, atol=4e-9)
