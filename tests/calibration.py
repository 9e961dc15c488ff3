"""Simulation-based calibration (Talts et al. 2018): a truth drawn from the prior has a uniform rank among the draws."""

import importlib.util
import inspect
import warnings

import numpy as np
from numba import njit
from scipy import stats
from scipy.special import expit, log_expit, ndtr

import covadjust as ca
from covadjust.kernels.bayes.hamiltonian import draw_outcome_models
from covadjust.mcmc.sampler import ChainSettings
from covadjust.weighting.joint import INNER_STEPS, PRIORS, ScoreAndOutcome, Target
from covadjust.weighting.spline import spline

DRAWS = 49
KNOTS = np.array([-1.0, 0.0, 1.5])


def _run(random, thin):
    return {"chains": 1, "draws": DRAWS, "thin": thin, "warmup": 300, "n_jobs": 1, "seed": int(random.integers(2**32))}


def _with_fit(theta, eta, y):
    """The parameters, and the log-likelihood, which shows faults that no one parameter does."""
    return np.column_stack([theta, log_expit((2 * y - 1) * eta).sum(axis=1)])


def shrinkage(random, model, **options):
    """Columns 0 and 1 are near duplicates, and column 3 is sparse."""
    x = random.normal(size=(40, 4))
    x[:, 1] = -x[:, 0] + 0.2 * x[:, 1]
    x /= 2 * x.std(axis=0, ddof=1)
    x[:, 3] = np.arange(40) < 5
    tau = abs(random.standard_cauchy())
    beta = (
        tau * random.standard_cauchy(4) * random.normal(size=4) if model == "horseshoe" else 3 * random.standard_t(3, 4)
    )
    truth = np.r_[10 * random.normal() - x.mean(axis=0) @ beta, beta]
    a = 1 * (random.random(40) < expit(truth[0] + x @ beta))
    if not 2 < a.sum() < 38:  # choosing data sets by their data leaves each posterior as it is
        return None
    draws = ca.bayes_propensity({"a": a}, "a", x, model, **_run(random, 30), **options).draws.values
    theta = np.vstack([truth, draws["coefficients"][0]])
    values = _with_fit(theta, theta[:, :1] + theta[:, 1:] @ x.T, a)
    return np.column_stack([values, np.r_[tau, draws["tau"][0]]]) if model == "horseshoe" else values


def _tree(random, x, rows, depth, ranges):
    """Each row's value in a tree from the prior; NaN if a leaf is empty."""
    if not rows.any():
        return np.full(len(rows), np.nan)
    if depth == 7 or random.random() > 0.95 / (1 + depth) ** 2:
        return random.normal() * rows
    j = random.integers(x.shape[1])
    low, high = ranges[j]
    if low > high:
        return np.full(len(rows), np.nan)
    cut = random.integers(low, high + 1)
    left = x[:, j] <= x[:, j].min() + np.ptp(x[:, j]) * (cut + 1) / 101
    sides = ((left, (low, cut - 1)), (~left, (cut + 1, high)))
    return sum(_tree(random, x, rows & side, depth + 1, ranges | {j: span}) for side, span in sides)


def bart(random, **options):
    x, trees = np.column_stack([random.normal(size=(60, 2)), random.random(60) < 0.3]), []
    while len(trees) < 3:
        tree = _tree(random, x, np.ones(60, dtype=bool), 0, dict.fromkeys(range(3), (0, 99)))
        trees += [] if np.isnan(tree).any() else [tree]
    truth = ndtr(sum(trees) * 1.5 / np.sqrt(3))
    a = 1 * (random.random(60) < truth)
    if not 0 < a.sum() < 60:
        return None
    fit = ca.bayes_propensity({"a": a}, "a", x, "bart", trees=3, **_run(random, 150), **options)
    scores = np.vstack([truth, fit.scores])
    fitted = np.log(np.where(a == 1, scores, 1 - scores)).sum(axis=1)
    pieces = [len(np.unique(row.round(5))) + random.random() for row in stats.norm.ppf(scores.clip(1e-4, 1 - 1e-4))]
    return np.column_stack([scores[:, :3], fitted, pieces])


def _from_prior(random, prior, size):
    sd, bound = PRIORS[prior]
    return random.uniform(-bound, bound, size) if bound else sd * random.normal(size=size)


def bpsa(random, part, prior, sampled_under=None):
    """`part` is "joint", "exposure" or "outcome": the cut's two stages. The knots are fixed, as a model's must be."""
    x = np.column_stack([np.ones(80), random.normal(size=80) / 2, random.random(80) < 0.3]) / (
        1 + 3 * (prior == "uniform")
    )
    truth = _from_prior(random, prior, 7)
    a = 1.0 * (random.random(80) < expit(x @ truth[:3]))

    def outcome_eta(theta):
        return theta[3] * a + theta[4] + spline(x @ theta[:3], KNOTS) @ theta[5:7]

    y, prior = 1.0 * (random.random(80) < expit(outcome_eta(truth))), sampled_under or prior
    model = ScoreAndOutcome(Target.of(x, a, prior), y, KNOTS, prior)
    if part == "outcome":
        states, outcome = (
            np.tile(np.r_[truth[:3], np.zeros(6)], (DRAWS, 1)),
            Target.of(np.c_[a, np.ones((80, 3))], y, prior),
        )
        draw_outcome_models(random, model.exposure.own(), outcome.own(), KNOTS, INNER_STEPS, states)
    else:
        modes, sampler = (
            model.joint_modes(random) if part == "joint" else model.own_mode(),
            ChainSettings(**_run(random, 10), progress=False).sampler(),
        )
        chain, states = model.start(modes, 0, sampler.generator(0)), np.empty((DRAWS, 9))
        for _ in range(6):
            chain(states[:1], 50, True)
        chain(states, sampler.thin, False)
    theta = np.vstack([truth, states[:, :7]])
    if part == "exposure":
        return _with_fit(theta[:, :3], theta[:, :3] @ x.T, a)
    return _with_fit(theta[:, 3 * (part == "outcome") :], np.array([outcome_eta(row) for row in theta]), y)


def p_value(simulate, count, *arguments, **options):
    """Bonferroni's, over the quantities, of tests on the ranks' centre, their spread and their histogram."""
    random, ranks = np.random.default_rng(2018), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ca.CovadjustWarning)  # so few draws cannot pass the diagnostics
        while len(ranks) < count:
            if (values := simulate(random, *arguments, **options)) is not None:
                ranks.append(np.sum(values[1:] < values[0], axis=0))
    found = []
    for column in np.transpose(ranks):
        z = stats.norm.ppf((column + random.random(count)) / (DRAWS + 1))
        spread = stats.chi2(count).cdf(z @ z)
        found += [2 * stats.norm.sf(abs(z.sum()) / np.sqrt(count)), 2 * min(spread, 1 - spread)]
        found.append(stats.chisquare(np.bincount(column // 5, minlength=10)).pvalue)
    return min(min(found) * len(found), 1.0)


def mutant(module, old, new, folder):
    """A copy of a module with a fault planted in its source."""
    source = inspect.getsource(module)
    assert source.count(old) == 1
    (path := folder / "mutant.py").write_text(source.replace(old, new).replace("@kernel", "@uncached"))
    spec = importlib.util.spec_from_file_location("mutant", path)
    copy = importlib.util.module_from_spec(spec)
    copy.uncached = njit(error_model="numpy")
    spec.loader.exec_module(copy)
    return copy
