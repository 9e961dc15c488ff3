import numpy as np
import pytest
from scipy import stats

from covadjust.kernels.bayes.trees import probit_log_odds
from covadjust.kernels.bayes.variates import polya_gamma, probit_errors
from covadjust.kernels.rstream import draw_normals

N = 200_000


@pytest.mark.parametrize("eta", [0.0, 1.0, -3.1, 3.2, 12.0, -900.0, 1e8])
def test_polya_gamma_draws_have_their_laplace_transform(eta):
    draws = np.empty(N)
    polya_gamma(np.random.default_rng(1), np.full(N, eta), N, draws)
    for t in np.array([0.2, 1, 4]) / draws.mean():
        low, high = abs(eta) / 2, np.sqrt(eta**2 / 4 + t / 2)
        expected = np.exp(-t / 2 / (low + high)) * (1 + np.exp(-2 * low)) / (1 + np.exp(-2 * high))
        values = np.exp(-t * draws)
        assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(N)


@pytest.mark.parametrize("eta", [2.0, 0.0, -0.4, -0.7, -6.0])
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_probit_errors_are_truncated_normal(eta, sign):
    errors = np.empty(20_000)
    probit_errors(np.random.default_rng(2), np.full(len(errors), sign * eta), np.full(len(errors), sign), errors)
    assert stats.kstest(sign * errors, stats.truncnorm(-eta, np.inf).cdf).pvalue > 0.001


def test_probits_become_log_odds_far_into_the_tails():
    eta, out = np.array([-30, -5, -0.1, 0.3, 9.0]), np.empty(5, np.float32)
    probit_log_odds(eta, out)
    np.testing.assert_allclose(out, stats.norm.logcdf(eta) - stats.norm.logsf(eta), rtol=1e-6)


def test_normal_draws_invert_the_distribution_into_the_far_tails():
    chances = np.concatenate([np.geomspace(1e-17, 0.5, 300), 1 - np.geomspace(1e-15, 0.5, 300)])
    coarse, fine = np.divmod(chances * 2**27, 1)
    out = np.empty(600)
    assert draw_normals(np.column_stack([coarse / 2**27, fine]).ravel(), out, 0) == (1200, 600)
    np.testing.assert_allclose(out, stats.norm.ppf(chances), rtol=2e-15, atol=1e-16)
