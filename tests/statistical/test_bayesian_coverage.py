"""Coverage of the risk difference by the Bayesian defaults, beside the published variants.

Each fit is one short chain. That adds a little noise to the limits, and changes nothing else.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import covadjust as ca

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
STRENGTHS = {"weak": 0.3, "moderate": 0.7, "strong": 1.2}
SHORT = {"chains": 1, "draws": 250, "warmup": 200, "thin": 1, "n_jobs": 1}
CONFOUNDERS = 18
OUTCOMES = ("rare", "common", "continuous")


def draw(random, n, k, strength):
    """Every other covariate is binary. The confounders' sum has an sd near `strength`, and drives all models."""
    x = random.normal(size=(n, k))
    x[:, 1::2] = 2 * (x[:, 1::2] > 0.5)
    centred = x[:, :CONFOUNDERS] - np.resize([0, 0.617], CONFOUNDERS)
    score = strength * centred @ np.linspace(1.5, 0.5, CONFOUNDERS) / np.sqrt(CONFOUNDERS)
    a = 1 * (random.random(n) < expit(score))
    data, truth = {"a": a, "continuous": 0.8 * score - 0.4 * a + random.normal(size=n)}, {"continuous": -0.4}
    for name, eta in (("rare", 0.8 * score - 2.2), ("common", score)):
        data[name], truth[name] = 1 * (random.random(n) < expit(eta - 0.4 * a)), np.mean(expit(eta - 0.4) - expit(eta))
    return data, x, truth


def coverage(name, n, k, analyse, replicates):
    random, rows = np.random.default_rng([2009, k]), []
    truth = draw(random, 1_000_000, CONFOUNDERS, STRENGTHS[name])[2]
    for seed in range(replicates):
        for method, outcome, result in analyse(*draw(random, n, k, STRENGTHS[name])[:2], seed):
            estimate, _, lower, upper = result.tidy().iloc[0, :4] - truth[outcome]
            rows.append((method, outcome, estimate, upper - lower, lower < 0 < upper))
    table = pd.DataFrame(rows, columns=["method", "outcome", "bias", "width", "coverage"])
    table = table.groupby(["method", "outcome"], sort=False).mean()
    print(f"\n{name} confounding, {replicates} data sets\n{table.unstack(sort=False).round(3).to_string()}")
    return table["coverage"]


@pytest.mark.parametrize("name", STRENGTHS)
@pytest.mark.parametrize(("model", "replicates"), [("horseshoe", 400), ("student_t", 200), ("bart", 200)])
def test_bayes_ipw_covers(model, replicates, name):
    variants = {"default": {}, "kish": {"debias": False}, "published": {"size": "arm", "debias": False}}
    variants["published, mean score"] = variants["published"] | {"integrate": False}

    def analyse(data, x, seed):
        fit = ca.bayes_propensity(data, "a", x, model, seed=seed, **SHORT | {"thin": 5 if model == "bart" else 1})
        for method, how in variants.items():
            for outcome in (
                OUTCOMES if method == "default" or model == "horseshoe" else OUTCOMES[:2] * (method == "published")
            ):
                yield method, outcome, ca.bayes_ipw(data, outcome, "a", [], scores=fit, seed=seed, **how)

    print(f"\n{model}", end="")
    assert coverage(name, 1000, 100, analyse, replicates)["default"].min() >= 0.92


@pytest.mark.parametrize("name", STRENGTHS)
def test_bpsa_covers(name):
    def analyse(data, x, seed):
        frame, names = pd.DataFrame(x).add_prefix("x").assign(**data), [f"x{j}" for j in range(x.shape[1])]
        for outcome in OUTCOMES:
            cut = ca.bpsa(frame, outcome, "a", names, seed=seed, **SHORT)
            yield from (("default", outcome, cut), ("psa", outcome, cut.psa))
            if outcome == "common":
                yield "plain cut", outcome, ca.bpsa(frame, outcome, "a", names, debias=False, seed=seed, **SHORT)
            if outcome != "continuous":
                yield "published", outcome, ca.bpsa(frame, outcome, "a", names, feedback=True, seed=seed, **SHORT)

    assert coverage(name, 2000, 21, analyse, 400)["default"].min() >= 0.92
