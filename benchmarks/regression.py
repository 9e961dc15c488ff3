"""glm, Firth's methods and their tests, beside R, statsmodels and firthmodels."""

from dataclasses import replace

from timing import cpu_time, row  # isort: skip

import numpy as np
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from firthmodels.adapters.statsmodels import FirthLogit

import covadjust as ca
from covadjust.kernels.objective import evaluate
from inputs import cohort, nhefs, separated
from tasks import Task, python_peer, r_peer


def exposure(fit):
    """The exposure's estimate and standard error, as a user would ask for them."""
    return np.asarray(fit.params)[1], np.asarray(fit.bse)[1]


def limits(fit):
    return fit.tidy().to_numpy()[1, 2:4]


def glm_fit(given, outcome="y"):
    return ca.glm(
        given.formula(outcome), given.data, "binomial" if outcome == "y" else "gaussian", weights=given.weights
    )


def firth_fit(given):
    return ca.firth(given.formula(), given.data, given.weights)


def _firthmodels(given):
    return FirthLogisticRegression(backend="numba").fit(given.slopes, given.y, sample_weight=given.w)


def _firthmodels_formula(given):
    model = FirthLogit.from_formula(given.formula(), given.data)
    return model.fit(pl=False).params[model.exog_names.index("a")]


def _statsmodels_formula(given):
    fit = sm.GLM.from_formula(given.formula(), given.data, family=sm.families.Binomial(), freq_weights=given.w).fit()
    return fit.params["a"], fit.bse["a"]


def _glm_tasks():
    arrays = python_peer(lambda d: exposure(sm.GLM(d.y, d.x, sm.families.Binomial(), freq_weights=d.w).fit()))
    peers = {"statsmodels": arrays, "glm.fit": r_peer("glm_matrix")}
    yield Task("`glm`, logistic, arrays", lambda d: exposure(ca.glm(d.y, d.x, "binomial", weights=d.w)), peers)
    peers = {"statsmodels": python_peer(_statsmodels_formula), "glm": r_peer("glm_formula", family="binomial")}
    yield Task("`glm`, logistic, formula", lambda d: exposure(glm_fit(d)), peers)
    peers = {"statsmodels": python_peer(lambda d: exposure(sm.OLS(d.data["z"].to_numpy(), d.x).fit()))}
    peers["glm.fit"] = r_peer("glm_matrix", outcome="z", family="gaussian")
    yield Task("`glm`, Gaussian, arrays", lambda d: exposure(ca.glm(d.data["z"].to_numpy(), d.x)), peers)
    peers = {"glm": r_peer("glm_limits")}
    yield Task("`glm` with profile limits, formula", lambda d: limits(glm_fit(d)), peers)


def _firth_tasks():
    peers = {"firthmodels": python_peer(lambda d: _firthmodels(d).coef_[0]), "logistf": r_peer("logistf_fit")}
    yield Task("`firth`, arrays", lambda d: exposure(ca.firth(d.y, d.x, d.w))[0], peers)
    by_formula = python_peer(_firthmodels_formula)
    peers = {"firthmodels": lambda d: (np.inf, None) if d.weights else by_formula(d), "logistf": r_peer("logistf_fit")}
    yield Task("`firth`, formula", lambda d: exposure(firth_fit(d))[0], peers)
    peers = {"firthmodels": python_peer(lambda d: _firthmodels(d).lrt().conf_int(method="pl")[0])}
    yield Task("`firth` with p and limits, arrays", lambda d: limits(ca.firth(d.y, d.x, d.w)), peers)
    yield Task("the same, formula", lambda d: limits(firth_fit(d)), {"logistf": r_peer("logistf_all")})


def _other_tasks():
    for name in ("flic", "flac"):
        peers = {"logistf": r_peer("logistf_corrected", method=name)}
        yield Task(
            f"`{name}` with p and limits, formula",
            lambda d, name=name: limits(getattr(ca, name)(d.formula(), d.data)),
            peers,
        )
    for name, fit, peer in (("glm", glm_fit, "drop1"), ("Firth", firth_fit, "logistf")):
        peers = {peer: r_peer("single_terms", model=name, verb="drop1")}
        yield Task(f"`drop1`, {name}", lambda fit: ca.drop1(fit)["p"].to_numpy(), peers, fit)
    peers = {"add1": r_peer("single_terms", model="glm", verb="add1")}
    yield Task(
        "`add1`, glm",
        lambda both: ca.add1(*both)["p"].to_numpy(),
        peers,
        lambda d: (ca.glm("y ~ a", d.data, "binomial"), d.covariates),
    )
    peers = {"anova": r_peer("single_terms", model="glm", verb="anova")}
    yield Task("`anova`, glm", lambda fit: ca.anova(fit)["p"].dropna().to_numpy(), peers, glm_fit)
    peers = {"predict": r_peer("glm_predictions")}
    yield Task(
        "`predict` with limits",
        lambda both: both[0].predict(both[1], alpha=0.05)["se"],
        peers,
        lambda d: (glm_fit(d), d.data),
    )


def sizes():
    for task in (*_glm_tasks(), *_firth_tasks(), *_other_tasks()):
        task.by_size()


def shapes(more_tasks=()):
    inputs = {
        "8 factors of 5 levels, n = 1,900": cohort(1900, 11, factors=8),
        "2% events, n = 3,100": cohort(3100, 13, events=0.02),
        "70 columns, n = 640": cohort(640, 68),
        "weights, n = 1,900": cohort(1900, 13, weights="w"),
        "separation, n = 90": separated(90, 6),
        "NHEFS": nhefs(),
    }
    row("task", "fastest peer", *inputs, header=True)
    for task in (*list(_glm_tasks())[:2], *_firth_tasks(), *more_tasks):
        task.by_shape(list(inputs.values()))


def separation():
    """Firth's methods where a rare covariate predicts the event, so that they search for other maxima."""
    sizes = ((40, 3), (60, 4), (120, 6), (300, 10), (3000, 13))
    row("separated data", "fastest peer", *(f"n = {n:,}, {k + 2} columns" for n, k in sizes), header=True)
    fit, _, inference, by_formula = _firth_tasks()
    for task in (fit, inference, by_formula):
        task.by_shape([separated(n, k) for n, k in sizes])


def grid():
    """The main fits, by rows and columns. logistf would take minutes on the largest."""
    glm, *_ = _glm_tasks()
    fit, _, inference, by_formula = _firth_tasks()
    glm = replace(glm, peers={"statsmodels": glm.peers["statsmodels"]})
    fit = replace(fit, peers={"firthmodels": fit.peers["firthmodels"]})
    logistf = by_formula.peers["logistf"]
    by_formula = replace(by_formula, peers={"logistf": lambda d: logistf(d) if d.x.size < 1e6 else (np.inf, None)})
    sizes = (250, 1000, 6667, 100_000)
    row("task", "peer", *(f"n = {n:,}" for n in sizes), header=True)
    for columns in (5, 25, 50):
        for task in (glm, fit, inference, by_formula):
            replace(task, name=f"{columns} columns: {task.name}").by_shape([cohort(n, columns - 2) for n in sizes])


def kernel_rate():
    """One evaluation of Firth's objective needs 2 n p^2 operations: half for the information, half for leverages."""
    square = np.random.default_rng(1).normal(size=(1024, 1024))
    peak = 2 * 1024**3 / cpu_time(lambda: square @ square, 1)[0]
    row("Firth kernel", "Gflop/s", f"share of the matrix-multiply rate, {peak / 1e9:.0f} Gflop/s", header=True)
    for n, k in ((230, 13), (1900, 13), (1900, 39), (19_000, 39), (19_000, 120)):
        optimum = firth_fit(cohort(n, k)).optimum
        arguments = optimum.likelihood.problem, optimum.likelihood.work(), optimum.theta, False
        rate = 2 * n * (k + 2) ** 2 / cpu_time(lambda arguments=arguments: evaluate(*arguments))[0]
        row(f"n = {n:,}, {k + 2} columns", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}")
