"""The two heuristics, each against the slow way, on seeds that were not used to design them."""

import warnings
from contextlib import suppress

import numpy as np
from scipy.special import expit

import covadjust as ca
import stress
from covadjust.kernels.newton import CONVERGED, climb
from problems import assert_same_paths


def test_screening_takes_the_path_of_testing_every_term():
    compared = assert_same_paths(range(100_000, 106_000))
    print(f"\n{compared} data sets took the same path")
    assert compared >= 5000


def outlying_data(rng):
    n = int(rng.choice([10, 15, 25, 50, 100, 250]))
    makers = [
        lambda: rng.normal(size=n),
        lambda: np.exp(rng.normal(size=n) * rng.uniform(0.7, 2)),
        lambda: rng.random(n) < 0.4,
        lambda: rng.random(n) < 0.07,
        lambda: rng.normal(size=n) * np.where(rng.random(n) < 2 / n, 30, 1),
    ]
    x = np.column_stack([np.ones(n), *(makers[rng.integers(5)]() for _ in range(rng.integers(1, min(8, n // 3))))])
    return rng.random(n) < expit(x @ rng.normal(size=x.shape[1]) * rng.choice([0.5, 1, 2])), x


def test_the_search_finds_the_best_of_150_random_starts():
    fitted = several = missed = 0
    for seed in range(5000):
        rng = np.random.default_rng([1, seed])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ca.MultipleMaximaWarning)
            warnings.filterwarnings("ignore", ".*from the penalty alone", ca.SeparationWarning)
            try:
                optimum = ca.firth(*outlying_data(rng)).optimum
            except ca.InputError:
                continue
        likelihood, heights = optimum.likelihood, []
        free = np.empty((0, likelihood.width))
        for _ in range(150):
            theta = optimum.theta * rng.choice([0, 1, 2, 4, 8])
            theta[: likelihood.rank] += rng.normal(size=likelihood.rank) * rng.choice([0.5, 2, 5, 15])
            status, height = climb(likelihood.problem, likelihood.work(), theta, free, 1e-12, -np.inf, free, False)
            heights += [height] * (status == CONVERGED)
        fitted, several, missed = (
            fitted + 1,
            several + (np.ptp(heights) > 1e-6),
            missed + (max(heights) > optimum.height + 1e-7),
        )
    print(f"\n{fitted} data sets, {several} with several maxima, {missed} where a higher one was missed")
    assert missed <= 0.002 * fitted


def test_the_profile_meets_the_limits():
    statistics = []
    for seed in range(2500):
        data, arguments, model = stress.problem(seed)
        if not model["firth"]:
            continue
        with warnings.catch_warnings(action="ignore", category=ca.CovadjustWarning), suppress(ca.InputError):
            fit = ca.firth(data=data, **arguments)
            for term, limits in fit.conf_int().iterrows():
                statistics += fit.profile(term, limits)["statistic"].tolist()
    gaps = np.array(statistics) - stress.CUTOFF
    short, unreached = np.sum(gaps < -1e-4), np.sum(gaps > 1e-4)
    print(f"\n{len(gaps)} limits: {short} too short, and {unreached} on a branch that the profile misses")
    assert short + unreached <= 0.002 * len(gaps)
