"""Seeded hard problems, fitted here and in R. `verdict` says why the two differ, and fails if the fault is ours."""

import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import covadjust as ca
from covadjust.data.shipped import R_REFERENCE
from covadjust.models.profiling import Profiler
from covadjust.rbridge.codec import decode
from referee import Referee

SCRIPTS = [*(R_REFERENCE / name for name in ("model.R", "glm.R", "logistf.R")), Path(__file__).with_suffix(".R")]
MODELS = [("gaussian", "identity"), ("binomial", "logit"), ("binomial", "probit"), ("poisson", "log"), ("Gamma", "log")]
CLOSE = 1e-6  # in standard errors
CUTOFF = stats.chi2(1).ppf(0.95)
AGREE = "agree"


def problem(seed):
    """Tiny samples, separation, rare levels, collinearity, extreme units, weights, offsets and missing values."""
    rng, firth = np.random.default_rng([9, seed]), seed % 5 < 2
    (family, link), n = MODELS[1 if firth else rng.integers(5)], int(rng.choice([4, 7, 12, 25, 50, 100]))
    columns, eta = {}, np.full(n, rng.choice([0, 0, -1.5]))
    for j in range(rng.integers(1, min(2 + n // 4, 6))):
        kind, x = rng.choice(["normal", "skewed", "binary", "rare", "factor", "twin"]), rng.normal(size=n)
        numbers = [column for column in columns.values() if column.dtype == float]
        if kind == "factor":
            columns[f"x{j}"] = rng.choice(list("pqrs"), n, p=[0.55, 0.3, 0.1, 0.05])
            continue
        x = {"skewed": np.exp(x), "binary": 1.0 * (x > 0), "rare": 1.0 * (rng.permutation(n) < rng.integers(1, 4))}.get(
            kind, x
        )
        if kind == "twin" and numbers and numbers[-1].std():
            x = numbers[-1] / numbers[-1].std() + x * rng.choice([0, 1e-6, 1e-3, 0.1])
        eta = eta + (x - x.mean()) * rng.choice([0, 0.5, 1, 4] if family == "binomial" else [0, 0.3]) * rng.choice(
            [-1, 1]
        )
        columns[f"x{j}"] = (x + 2000 * (rng.random() < 0.1)) * 10.0 ** (rng.integers(-8, 9) * (rng.random() < 0.3))
    data, terms = pd.DataFrame(columns), list(columns)
    if rng.random() < 0.25:
        data["o"] = rng.normal(size=n)
        eta, terms = eta + data["o"], [*terms, "offset(o)"]
    draws = {
        "gaussian": lambda: rng.normal(eta),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "Gamma": lambda: rng.gamma(2, np.exp(eta) / 2),
    }
    data["y"] = 1.0 * draws.get(family, lambda: rng.random(n) < special.expit(eta))()
    data["w"] = rng.choice([rng.integers(1, 5, n), rng.gamma(2, 0.5, n), rng.integers(firth, 3, n)])
    if rng.random() < 0.25:
        data = data.mask(rng.random(data.shape) < 0.03)
    arguments = {"formula": f"y ~ {' + '.join(terms)}", "weights": "w" if rng.random() < 0.3 else None}
    return data, arguments, {"family": family, "link": link, "firth": firth}


def _same(ours, theirs, se):
    with np.errstate(invalid="ignore"):
        near = np.abs(ours - theirs) <= CLOSE * np.nan_to_num(se) + 1e-9 * np.abs(ours)
    return bool(np.all(near | (np.isnan(ours) & np.isnan(theirs))))


def _certify(referee, beta, se=None):
    """Our estimates are a maximum, with the standard errors that it has."""
    point = referee.at(beta)
    assert point.distance < 10 * CLOSE, f"we stopped {point.distance:.2g} standard errors short"
    assert se is None or _same(point.se, se, 10 * point.se), f"our standard errors are {se}, not {point.se}"
    return point.value


def _refusal(error, referee, theirs):
    assert isinstance(error, ca.InputError), error
    if "Earlier columns determine" in str(error):
        assert referee.residuals(np.ones(referee.x.shape[1])).min() < 1e-10
    elif "error" not in theirs:
        raise error
    return "both refuse" if "error" in theirs else "R answers though Firth's penalty is undefined"


def _estimates(fit, referee, theirs):
    beta, se = fit.params.to_numpy(), fit.bse.to_numpy()
    assert np.all(referee.residuals(~np.isnan(beta))[np.isnan(beta)] < 1e-10) if np.isnan(beta).any() else True
    if separation := fit.optimum.separation:
        gaps = np.abs(referee.y - fit.family.means(referee.x @ fit.coefficients + referee.offset)[0])
        assert gaps[separation.rows].max() < 1e-4
        assert "error" in theirs or referee.value(beta) > referee.value(np.atleast_1d(theirs["coef"])) - 1e-6
        return "separation: we name it, and R gives numbers or stops"
    if "error" in theirs:
        _certify(referee, beta, se)
        return "R stops with an error"
    other, other_se = np.atleast_1d(theirs["coef"]), np.atleast_1d(theirs["se"])
    exact_fit = fit.df_resid == 0 or (fit.model == "glm" and fit.deviance < 1e-20)
    if _same(beta, other, se) and (exact_fit or _same(se, other_se, se)):
        return AGREE
    if np.any(extra := np.isnan(beta) & ~np.isnan(other)) and not np.any(~np.isnan(beta) & np.isnan(other)):
        assert referee.residuals(~np.isnan(beta))[extra].max() < 1e-12
        return "R keeps a column that only rounding tells from the others"
    ours = _certify(referee, beta, None if exact_fit and fit.family.has_dispersion else se)
    if not np.isfinite(other[~np.isnan(beta)]).all():
        return "R drops a column that can be estimated"
    if _same(beta, other, se):
        return "R's standard errors are off"
    assert ours > referee.value(other) - 1e-12, "R has the higher objective"
    return (
        "R is at a lower maximum"
        if ours > referee.value(other) + 1e-6 and referee.at(other).distance < 1e-4
        else "R stops short of the maximum"
    )


def _statistic(fit, referee, value):
    """The likelihood-ratio statistic against a value of the last coefficient, at the best point that we find for it."""
    j, likelihood = fit.rank - 1, fit.optimum.likelihood
    theta = Profiler(fit.optimum)._search(likelihood.constraints([j]), np.array([value]))[1]
    point = referee.at(theta[: fit.rank] @ likelihood.transform, fixed=j)
    assert point.distance < 1e-3
    return float(2 * (referee.value(fit.coefficients) - point.value))


def _inference(fit, referee, theirs):
    row = fit.tidy().iloc[-1]
    limits, found = row[["lower", "upper"]].to_numpy(), AGREE
    for side, ours, other, end in zip((-1, 1), limits, theirs["limits"], theirs["ends"], strict=True):
        if not _same(ours, other, row["se"]):
            assert abs(_statistic(fit, referee, ours) - CUTOFF) < 10 * CLOSE, "our limit is off the profile"
            if side * (other - ours) > 0 and np.isfinite(end).all():
                assert 2 * (referee.value(fit.coefficients) - referee.value(end)) > CUTOFF + 1e-9, (
                    "R's limit is further out"
                )
            found = "R's profile limit is off"
    if not abs(row["p"] - theirs["p"]) < 10 * CLOSE:
        assert abs(stats.chi2(1).sf(max(_statistic(fit, referee, 0.0), 0)) - row["p"]) < 10 * CLOSE
        assert not theirs["p"] > row["p"], f"R's restricted fit is higher: p is {theirs['p']}, not {row['p']}"
        found = "R's p-value is off" if found == AGREE else found
    return found


def _corrections(data, arguments, referee, theirs):
    if np.ptp(referee.y) == 0:
        return AGREE
    found, flic, flac = AGREE, ca.flic(data=data, **arguments), ca.flac(data=data, **arguments)
    if isinstance(theirs["flic"], dict) or not _same(flic.coefficients, theirs["flic"], flic.bse.to_numpy()):
        slopes = referee.x[:, 1:] @ flic.coefficients[1:] + referee.offset
        _certify(Referee(referee.x[:, :1], referee.y, referee.w, slopes), flic.coefficients[:1])
        found = "glm.fit fails on FLIC's or FLAC's second step"
    if isinstance(theirs["flac"], dict) or not _same(flac.coefficients, theirs["flac"][:-1], flac.bse.to_numpy()):
        stacked = flac.optimum.likelihood
        _certify(Referee(stacked.x, stacked.y, stacked.w, np.tile(referee.offset, 2)), flac.optimum.beta)
        found = "glm.fit fails on FLIC's or FLAC's second step"
    return found


def verdict(r, seed):
    """The model, and how the problem ended."""
    data, arguments, model = problem(seed)
    reply, name = (
        decode(r.call(SCRIPTS, "solve_problem", {"data": data, **arguments, **model}).value),
        "Firth" if model["firth"] else "glm",
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ca.CovadjustWarning)
        try:
            fit = (
                ca.firth(data=data, **arguments)
                if model["firth"]
                else ca.glm(data=data, family=model["family"], link=model["link"], **arguments)
            )
        except ca.CovadjustError as error:
            fit = error
        if "error" in reply or not np.any(reply["w"][0]):
            assert isinstance(fit, ca.InputError), reply
            return name, "both refuse"
        y, w, offset = (np.atleast_1d(reply[part][0]) for part in ("y", "w", "offset"))
        x, theirs = np.reshape(reply["x"][0], (-1, len(y))).T, reply["fit"]
        referee = Referee(x[w > 0], y[w > 0], w[w > 0], offset[w > 0], **model)
        if isinstance(fit, Exception):
            return name, _refusal(fit, referee, theirs)
        assert list(fit.design.names) == list(reply["columns"])
        np.testing.assert_array_equal(fit.design.matrix, x)
        found = _estimates(fit, referee, theirs)
        if model["firth"] and found != AGREE:  # the limits must hold on their own
            assert all(
                abs(_statistic(fit, referee, end) - CUTOFF) < 10 * CLOSE
                for end in fit.tidy().iloc[-1][["lower", "upper"]]
            )
        elif model["firth"] and (found := _inference(fit, referee, theirs)) == AGREE:
            found = _corrections(data, arguments, referee, theirs)
        return name, found


def tally(r, seeds):
    """How the problems ended. A failure names its seed."""
    counts = Counter()
    for seed in seeds:
        try:
            counts[verdict(r, seed)] += 1
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    return counts
