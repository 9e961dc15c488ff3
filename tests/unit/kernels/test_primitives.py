import mpmath
import numpy as np
import pytest
from scipy import special, stats

import covadjust as ca
from covadjust.kernels import elementary, linalg
from covadjust.kernels.enumeration import sum_over_pairs
from covadjust.kernels.objective import SCORE, evaluate
from covadjust.kernels.screening import strength


def test_exp_and_log_are_good_to_the_last_places():
    rng = np.random.default_rng(1)
    for x in np.concatenate([-rng.random(300) * 590, -rng.random(300), [0.0, -1e-300]]):
        assert abs(elementary.exp_negative(x) / mpmath.exp(x) - 1) < 4e-16
    for x in np.concatenate([rng.random(600), 10.0 ** -rng.integers(1, 250, 50), [1.0]]):
        assert abs(elementary.log1p_unit(x) / mpmath.log1p(x) - 1) < 6e-16
    assert elementary.expit(-30.0) == pytest.approx(special.expit(-30.0), rel=1e-15)


@pytest.mark.parametrize(("n", "p"), [(1, 1), (17, 2), (256, 13), (513, 14), (1100, 15), (700, 16), (900, 47)])
def test_gram_and_inverse_at_block_edges(n, p):
    rng = np.random.default_rng(n)
    z, v = linalg.aligned_zeros(p, n), linalg.aligned_zeros(1, n)[0]
    z[:, :n], v[:n] = rng.normal(size=(p, n)), rng.random(n)
    product, root = linalg.gram(z, v), linalg.square(p)
    np.testing.assert_allclose(product[:p, :p], z * v @ z.T, atol=1e-11)
    assert not product[:p, p:].any()
    assert linalg.inverse_root(product, p, root) > 0
    np.testing.assert_allclose((root.T @ root)[:p, :p], np.linalg.inv(product[:p, :p]), atol=1e-11)


def test_exact_hessian_is_the_derivative_of_the_score(mixed):
    optimum = ca.firth("rare ~ x + z + g", mixed).optimum
    likelihood, work = optimum.likelihood, optimum.likelihood.work()

    def score(step):
        evaluate(likelihood.problem, work, optimum.theta + step, False)
        return work.vectors[SCORE, :5].copy()

    hessian = [(score(-step) - score(step)) / 2e-5 for step in 1e-5 * np.eye(likelihood.width)[:5]]
    root = optimum.exact_peak.root[:5, :5]
    np.testing.assert_allclose(np.linalg.inv(root.T @ root), hessian, atol=1e-6)


@pytest.mark.parametrize("df", [1, 2, 3, 8, 31])
def test_strength_is_minus_log_p(df):
    for statistic in (0.0, 1e-4, 2.0, 40.0, 900.0):
        assert strength(statistic, df, np.nan) == pytest.approx(-stats.chi2.logsf(statistic, df), abs=1e-10)


@pytest.mark.parametrize("logs", [False, True])
def test_sum_over_pairs_is_the_double_sum(logs):
    values = np.random.default_rng(2).random(64)
    expected = [
        sum(v * 0.3 ** (t & ~s).bit_count() * 0.7 ** (s & ~t).bit_count() for t, v in enumerate(values))
        for s in range(64)
    ]
    scale = np.log if logs else np.array
    found = scale(values)
    sum_over_pairs(found, float(scale(0.3)), float(scale(0.7)), logs)
    np.testing.assert_allclose(found, scale(expected))
