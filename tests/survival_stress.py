"""Hard random problems for Cox's model and for curves. Where R differs, a plain referee says which side is right."""

import warnings
from collections import Counter

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import covadjust as ca
from covadjust.data.shipped import R_REFERENCE
from covadjust.parity.comparison import compare_values
from covadjust.parity.survival_quantities import cox_diagnostics, cox_quantities, curve_quantities

SCRIPTS = [R_REFERENCE / name for name in ("model.R", "survival.R")]
AGREE = "agree"
CUTOFF = 3.841458820694124


def problem(seed):
    """Data, and the arguments of a fit."""
    rng = np.random.default_rng([18, seed])
    n, p = int(np.exp(rng.uniform(np.log(12), np.log(300)))), int(rng.integers(1, 6))
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.random(n) < 0.5,
        lambda: rng.random(n) < 0.08,
        lambda: rng.standard_t(1.5, n),
        lambda: rng.lognormal(0, 1.5, n),
    ]
    x = np.array([kinds[rng.integers(len(kinds))]() for _ in range(p)], dtype=float).T
    x[rng.integers(n, size=p), np.arange(p)] += 1
    if p > 1 and rng.random() < 0.15:
        x[:, -1] = x[:, 0] + rng.choice([0, 1e-2, 1e-3]) * rng.normal(size=n)
    eta = x / np.maximum(x.std(axis=0), 1e-3) @ rng.normal(0, rng.choice([0.3, 1, 2]), p)
    event_time = rng.exponential(size=n) / np.exp(np.clip(eta - eta.mean(), -6, 6))
    censoring = rng.exponential(rng.choice([0.3, 2, 100]), n)
    stop, status = np.minimum(event_time, censoring), (event_time <= censoring) * 1
    status[np.argsort(stop)[:2]] = 1
    ranks = stop.argsort().argsort() + 1.0
    stop = np.ceil(ranks / rng.choice([1, 1, 3, n / 4])) * rng.choice([1, 0.1, 365.25])
    x = x * 10.0 ** rng.choice([0, 0, 0, -4, 4], p) + rng.choice([0, 0, 0, 100], p)

    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    terms, options = list(data), {"ties": str(rng.choice(["efron", "breslow"]))}
    start = stop * rng.choice([0, 0.25, 0.5, 0.75], n)
    data = data.assign(start=start, stop=stop, status=status, g=rng.integers(rng.integers(2, 5), size=n))
    data = data.assign(o=rng.normal(size=n), id=np.arange(n) % max(n // 3, 8))
    data["fate"] = pd.Categorical.from_codes(status * (1 + np.arange(n) % 2), ["censored", "a", "b"])
    data["w"] = rng.integers(1, 5, n) * 1.0 if rng.random() < 0.5 else rng.lognormal(0, 1, n)
    terms += ["strata(g)"] * (rng.random() < 0.3) + ["offset(o)"] * (rng.random() < 0.2)
    if rng.random() < 0.35:
        options["weights"] = "w"
    if rng.random() < 0.2:
        options["cluster"] = "id"
    outcome = "Surv(start, stop, status)" if rng.random() < 0.35 else "Surv(stop, status)"
    return data, {"formula": f"{outcome} ~ {' + '.join(terms)}", **options}


class Referee:
    """The partial likelihood from its definition, with every risk set written out, in extended precision."""

    def __init__(self, data, model, columns):
        formula, n = model["formula"], len(data)
        x = data[list(columns)].to_numpy(dtype=np.longdouble)
        self.x = x - x.mean(axis=0)
        self.w = data["w"].to_numpy() if "weights" in model else np.ones(n)
        self.offset = data["o"].to_numpy() * ("offset" in formula)
        stop, died = data["stop"].round(9).to_numpy(), data["status"].to_numpy() > 0
        start = data["start"].round(9).to_numpy() if "start" in formula else np.full(n, -1)
        strata = data["g"].to_numpy() * ("strata" in formula)
        self.deaths = np.flatnonzero(died)
        together = strata == strata[died, None]
        self.at_risk = together & (start < stop[died, None]) & (stop >= stop[died, None])
        tied = together & died & (stop == stop[died, None])
        earlier = (tied & (np.arange(n) < self.deaths[:, None])).sum(axis=1)
        self.shares = self.at_risk - (model["ties"] == "efron") * tied * (earlier / tied.sum(axis=1))[:, None]
        self.event_weights = tied @ self.w / tied.sum(axis=1)
        self.averaging = tied[:, died] / tied.sum(axis=1, keepdims=True)
        self.clusters = data["id"].to_numpy() if "cluster" in model else np.arange(n)

    def _chances(self, beta):
        """The linear predictor; and for each death, each row's chance of being the one, and the log of their total."""
        eta = self.x @ beta + self.offset
        shift = np.where(self.at_risk, eta, -np.inf).max(axis=1)
        risks = self.shares * self.w * np.exp(np.minimum(eta - shift[:, None], 0))
        return eta, risks / risks.sum(axis=1, keepdims=True), np.log(risks.sum(axis=1)) + shift

    def sandwich_terms(self, beta):
        """Each cluster's score."""
        chances = self._chances(beta)[1]
        means = chances @ self.x
        scores = -np.einsum("d,di,dij->ij", self.event_weights, chances, self.x - means[:, None])
        scores[self.deaths] += self.w[self.deaths, None] * (self.x[self.deaths] - self.averaging @ means)
        return ((np.unique(self.clusters)[:, None] == self.clusters) @ scores).astype(float)

    def errors(self, beta, robust):
        covariance = self.covariance(beta)
        return (
            np.linalg.norm(self.sandwich_terms(beta) @ covariance, axis=0) if robust else covariance.diagonal() ** 0.5
        )

    def score_test(self, robust):
        zero = np.zeros(self.x.shape[1])
        if not robust:
            return self.distance(zero) ** 2
        return np.sum(np.linalg.qr(self.sandwich_terms(zero))[0].sum(axis=0) ** 2)

    def at(self, beta):
        """The log-likelihood, the score and the information."""
        eta, chances, log_totals = self._chances(beta)
        means, w = chances @ self.x, self.w[self.deaths]
        value = w @ eta[self.deaths] - self.event_weights @ log_totals
        gaps = self.x - means[:, None]
        information = np.einsum("d,di,dij,dik->jk", self.event_weights, chances, gaps, gaps)
        return float(value), (w @ self.x[self.deaths] - self.event_weights @ means).astype(float), information

    def covariance(self, beta):
        information = self.at(beta)[2]
        units = np.outer(*[np.sqrt(information.diagonal())] * 2)
        return np.linalg.inv((information / units).astype(float)) / units.astype(float)

    def distance(self, beta):
        """From the maximum, in standard errors."""
        score = self.at(beta)[1]
        return np.sqrt(abs(score @ self.covariance(beta) @ score))

    def penalised(self, beta):
        return self.at(beta)[0] - np.linalg.slogdet(self.covariance(beta))[1] / 2

    def differences(self):
        """Between each death and each row at risk for it."""
        death, row = np.nonzero(self.at_risk)
        pairs = (self.x[self.deaths[death]] - self.x[row]).astype(float)
        return pairs / np.maximum(np.abs(pairs).max(axis=0), 1e-300)

    def rank(self):
        return np.linalg.matrix_rank(self.differences(), tol=1e-7)

    def is_monotone(self):
        pairs = self.differences()
        return -linprog(-pairs.sum(axis=0), -pairs, np.zeros(len(pairs)), bounds=(-1, 1)).fun > 1e-6


def _ask(r, function, data, arguments):
    try:
        return r.call(SCRIPTS, function, {"data": data, **arguments}).decoded
    except ca.RError:
        return None


def _differences(theirs, ours):
    return compare_values(theirs, ours).failures()


def judge_cox(r, data, model):
    fit = ca.cox(data=data, **model)
    beta = fit.params.dropna()
    assert fit.rank == Referee(data, model, fit.params.index).rank()
    if not fit.rank:
        return "no column varies among those at risk"
    referee = Referee(data, model, beta.index)
    assert bool(fit.optimum.separation) == referee.is_monotone()
    theirs = _ask(r, "cox_summary", data, model)
    if fit.optimum.separation:
        if theirs is not None and np.isfinite(theirs["coef"].fillna(0)).all():
            reached = Referee(data, model, fit.params.index).at(theirs["coef"].fillna(0).to_numpy())[0]
            assert reached <= fit.llf + 1e-6
        return "monotone, by a linear program on all pairs"
    assert referee.distance(beta.to_numpy()) < 1e-7
    if theirs is None or _differences(theirs, cox_quantities(fit, limits=False)):
        robust = fit.cov_type != "model"
        np.testing.assert_allclose(fit.bse.dropna(), referee.errors(beta.to_numpy(), robust), rtol=1e-7)
        np.testing.assert_allclose(fit.llf, referee.at(beta.to_numpy())[0], rtol=1e-9)
        np.testing.assert_allclose(fit.tests().loc["score", "statistic"], referee.score_test(robust), rtol=1e-7)
        if theirs is None or theirs["coef"].isna().tolist() != fit.params.isna().tolist():
            return "R fails or drops another column; the referee confirms ours"
        if all(line.startswith("score") for line in _differences(theirs, cox_quantities(fit, limits=False))):
            return "R's score test drops the offset or a column, or rounds; the referee confirms ours"
        return "R stops short or rounds; the referee confirms ours"
    if fit.rank == len(fit.params) and (theirs := _ask(r, "cox_diagnostics", data, model)):
        ours = cox_diagnostics(fit)
        for kind in ("martingale", "score", "dfbeta", "schoenfeld"):
            if np.any(np.abs(ours[kind] - theirs[kind]) > 1e-6 * np.abs(theirs[kind]).max(axis=0) + 1e-9):
                assert kind in ("score", "dfbeta")
                plain = Referee(data, {name: model[name] for name in model.keys() - {"cluster"}}, beta.index)
                right = plain.sandwich_terms(beta.to_numpy()) / plain.w[:, None]
                assert np.all(np.abs(fit.residuals("score").to_numpy() - right) <= 1e-9 * np.abs(right).max(axis=0))
                return "R's residuals lose digits; the referee confirms ours"
    return AGREE


def judge_firth(r, data, model):
    model = {name: value for name, value in model.items() if name != "cluster"}
    referee = Referee(data, model, [name for name in data if name.startswith("x")])
    if referee.rank() < referee.x.shape[1]:
        try:
            ca.cox(data=data, firth=True, **model)
        except ca.InputError:
            return "refused, as the information is singular"
        raise AssertionError("a singular model was fitted")
    fit = ca.cox(data=data, firth=True, **model)
    table, ours = fit.tidy(), cox_quantities(fit, limits=False)
    assert np.all((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"]))
    height = referee.penalised(fit.params.to_numpy())
    np.testing.assert_allclose(fit.llf, height, rtol=1e-8, atol=1e-7)
    theirs = _ask(r, "firth_cox_summary", data, model | {"limits": False})
    if theirs is not None and not _differences(theirs, ours):
        return AGREE
    axes = 1e-3 * np.linalg.cholesky(referee.covariance(fit.params.to_numpy())).T
    assert all(referee.penalised(fit.params.to_numpy() + step) < height + 1e-9 for step in (*axes, *-axes))
    if theirs is None:
        return "R fails; the referee confirms a maximum"
    gap = height - referee.penalised(theirs["coef"].to_numpy())
    assert gap > -1e-8
    if gap > 1e-6:
        return "R is at a lower maximum"
    assert np.all(ours["p"] >= theirs["p"] * (1 - 1e-4))  # a higher restricted maximum gives a larger p
    return "R's numerical derivatives are inexact, or its restricted fit is lower"


def judge_curves(r, data, model):
    outcome, competing = model["formula"].partition(" ~")[0], len(data) % 3 == 0
    options = {name: model[name] for name in ("weights", "cluster") if name in model}
    if competing:
        outcome = "Surv(stop, fate)"
    if options:
        options = options | {"robust": True} | ({"cluster": "id"} if "start" in outcome else {})
    curves = ca.kaplan_meier(f"{outcome} ~ g", data, **options)
    if competing != curves.has_competing_events:
        return "one cause only"
    times = np.linspace(0.1037, 0.9973, 5) * data.groupby("g")["stop"].max().min()
    theirs = _ask(r, "curve_summary", data, {"formula": f"{outcome} ~ g", "times": times, **options})
    ours = curve_quantities(curves, times)
    if "start" in outcome:  # between its own times, R counts those who enter later
        at_risk = (data["start"].to_numpy() < times[:, None] - 1e-9) & (data["stop"].to_numpy() > times[:, None] - 1e-9)
        weights = pd.get_dummies(data["g"]).mul(data["w"] if "weights" in model else 1, axis=0)
        theirs["at_risk"] = (at_risk @ weights.to_numpy(dtype=float)).T.ravel()
    for name in ("estimate", "events", *(() if competing else ("at_risk",))):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-8, atol=1e-12, err_msg=name)
    inside = (ours["estimate"] > 1e-12) & (ours["estimate"] < 1 - 1e-12)
    for name in ("se", "lower", "upper"):
        np.testing.assert_allclose(ours[name][inside], theirs[name][inside], rtol=1e-8, atol=1e-12, err_msg=name)
    if competing:
        return AGREE
    differs = ~np.isclose(ours["medians"][:, 0], theirs["medians"][:, 0], rtol=1e-8, atol=0, equal_nan=True)
    if differs.any():
        first = curves.tidy().groupby("group").first().loc[np.array(curves.groups)[differs]]
        assert np.all(first["estimate"] == 0)
        np.testing.assert_allclose(ours["medians"][differs, 0], first["time"])
        return "the curve is 0 from its first event on, and R's median is later"
    return AGREE


def tally(r, seeds):
    """How each problem ended, by model. Anything unexplained raises."""
    counts = Counter()
    for seed in seeds:
        data, model = problem(seed)
        judges = {"cox": judge_cox, "curves": judge_curves} | ({"firth": judge_firth} if seed % 4 == 0 else {})
        for name, judge in judges.items():
            with warnings.catch_warnings(action="ignore"):
                try:
                    counts[name, judge(r, data, model)] += 1
                except Exception as error:
                    error.add_note(f"{name}, seed {seed}: {model}")
                    raise
    return counts
