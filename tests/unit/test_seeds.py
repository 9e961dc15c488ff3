"""Every random result takes any integer type as its seed, and states the seed."""

import re

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.simulation import builtin, simulate
from problems import confounded

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
DATA, WIDE = confounded(1, 150, 4, family="binomial"), confounded(1, 150, 32)
STUDY = (DATA, "y", "a", ["x0", "x1"])
SHORT = {"draws": 20, "warmup": 10, "chains": 2, "thin": 1}
CALLS = {
    "bootstrap": lambda seed: ca.bootstrap(np.mean, DATA["x0"], 5, seed=seed),
    "standardize": lambda seed: ca.standardize(ca.flic("y ~ a + x0", DATA), "a", n_boot=5, seed=seed),
    "bootstrap_selection": lambda seed: ca.bootstrap_selection(ca.flic("y ~ .", DATA), "a", n_boot=5, seed=seed),
    "ipw": lambda seed: ca.ipw(*STUDY, n_boot=5, seed=seed),
    "aipw": lambda seed: ca.aipw(*STUDY, n_boot=5, seed=seed),
    "tmle": lambda seed: ca.tmle(*STUDY, n_boot=5, seed=seed),
    "several methods": lambda seed: ca.effect(*STUDY, ["ipw", "aipw"], n_boot=5, seed=seed),
    "subgroups": lambda seed: ca.ipw(*STUDY, by="x2 > 0", n_boot=5, seed=seed),
    "sampled bac": lambda seed: ca.bac(WIDE, "y", "a", ".", seed=seed),
    "choose_omega": lambda seed: ca.choose_omega(*STUDY, repeats=3, seed=seed),
    "bac_strategies": lambda seed: ca.bac_strategies(*STUDY, n_boot=3, seed=seed),
    "bayes_propensity": lambda seed: ca.bayes_propensity(DATA, "a", ["x0"], seed=seed, **SHORT),
    "bayes_ipw": lambda seed: ca.bayes_ipw(*STUDY, seed=seed, **SHORT),
    "bayes_comparison": lambda seed: ca.bayes_comparison(*STUDY, seed=seed, **SHORT),
    "bpsa": lambda seed: ca.bpsa(*STUDY, seed=seed, **SHORT),
}


def stated_seed(result):
    return int(re.search(r"seed (\d+)", str(result.summary()))[1])


@pytest.mark.parametrize("name", CALLS)
def test_the_stated_seed_gives_the_result_again_as_any_integer_type(name):
    fresh = CALLS[name](None)
    pd.testing.assert_frame_equal(CALLS[name](np.uint64(stated_seed(fresh))).tidy(), fresh.tidy())
    assert stated_seed(CALLS[name](np.int8(127))) == 127


def test_a_simulation_takes_a_numpy_seed():
    def run(seed):
        return simulate(builtin("luijken-1").sample(1, seed=seed), reps=2, seed=seed, n_jobs=1)

    pd.testing.assert_frame_equal(run(np.int8(5)).tidy(), run(5).tidy())
    assert stated_seed(run(np.uint64(5))) == 5
