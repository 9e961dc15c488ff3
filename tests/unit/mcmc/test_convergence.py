import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import covadjust as ca
from covadjust.mcmc.convergence import rank_diagnostics
from covadjust.mcmc.sampler import ChainSettings, NamedDraws


@pytest.mark.parametrize("correlation", [-0.4, 0, 0.8, 0.99])
def test_diagnostics_are_those_of_arviz(correlation):
    draws = lfilter([1], [1, -correlation], np.random.default_rng(3).standard_t(3, (4, 400, 5)), axis=1)
    draws[0, :, 1] += 2
    draws[1, :, 2] *= 4
    draws[..., 3] = draws[..., 3].round()
    axes = {"chain_axis": 0, "draw_axis": 1}
    expected = [array_stats.rhat(draws, method="rank", **axes), array_stats.ess(draws, method="bulk", **axes)]
    np.testing.assert_allclose(rank_diagnostics(draws), np.transpose(expected), rtol=1e-9)


def test_a_constant_has_converged_and_stuck_chains_have_not():
    assert NamedDraws({"x": np.ones((4, 100))}).converged
    assert not NamedDraws({"x": np.ones((4, 100)) * np.arange(4)[:, None]}).converged


def _run(correlation, thin=None, progress=None):
    def start(random):
        last = [0.0]

        def advance(out, thin, warming):
            path = lfilter([1], [1, -correlation], random.normal(size=len(out) * thin), zi=[correlation * last[0]])[0]
            out[:, 0], last[0] = path[thin - 1 :: thin], path[-1]

        return advance

    sampler = ChainSettings(4, 1000, None, thin, 1, -1, progress).sampler()
    return sampler.run(start, 1, lambda states: NamedDraws({"x": states[..., 0]}), "test")[1:]


def test_slow_chains_go_on_until_they_agree():
    draws, note = _run(0.995)
    assert draws.converged
    assert "one from every 16 iterations, after 5,500 to warm up" in note
    assert "one from every" not in _run(0.2)[1]


def test_chains_that_still_disagree_warn():
    draws, _ = _run(0.995, thin=1)
    with pytest.warns(ca.CovadjustWarning, match="have not converged"):
        draws.verdict("x")


def test_a_progress_bar_counts_the_iterations(capsys):
    _run(0.2, progress=True)
    assert "100%" in capsys.readouterr().err
