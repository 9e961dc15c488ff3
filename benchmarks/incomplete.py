"""Imputation, pooling, survey fits and multinomial regression, beside mice, survey and nnet."""

from functools import partial

from timing import cpu_time, peak_memory, ratio, row, seconds  # isort: skip

import numpy as np
import pandas as pd

import covadjust as ca
from tasks import in_r

SIZES = (500, 5_000, 20_000)
SETS = 5
TERMS = " + ".join(["a", *(f"x{j}" for j in range(20))])


def complete(n):
    """An outcome, an exposure, 13 numbers, 6 binary factors and one of three levels."""
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, 20)) + 0.6 * rng.normal(size=(n, 1))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(20)])
    for j in (3, 4, 12, 13, 14, 15):
        data[f"x{j}"] = pd.Categorical(np.where(x[:, j] > 0, "yes", "no"))
    data["x5"] = pd.cut(x[:, 5], [-np.inf, -0.5, 0.5, np.inf], labels=["low", "mid", "high"], ordered=False)
    data["a"] = (rng.logistic(size=n) < 0.5 * x[:, 0]).astype(int)
    data["y"] = (rng.logistic(size=n) < 0.5 * (data["a"] + x[:, 0] - x[:, 1]) - 1).astype(int)
    return data


def with_gaps(n):
    """A fifth is missing of three numbers, two binary factors and the factor of three levels."""
    data, rng = complete(n), np.random.default_rng(1)
    return data.assign(**{f"x{j}": data[f"x{j}"].mask(rng.random(n) < 0.2) for j in range(6)})


def imputing(n):
    data = with_gaps(n)
    theirs = in_r("mice_set", data=data)
    return lambda: ca.impute(data, SETS, seed=1), (SETS * theirs[0], None)


def pooling(n):
    sets, formula = ca.impute(with_gaps(n), SETS, 2, seed=1), f"y ~ {TERMS}"
    theirs = in_r("mice_pooled", data=sets.long(), formula=formula, m=SETS)
    return lambda: ca.glm(formula, sets, "binomial").tidy().loc["a", "se"], theirs


def survey_fit(outcome, family, n):
    rng = np.random.default_rng(2)
    columns = {"stratum": rng.integers(30, size=n), "psu": rng.integers(2, size=n), "weight": rng.uniform(1, 9, n)}
    data, formula = complete(n).assign(**columns, z=rng.exponential(size=n)), f"{outcome} ~ {TERMS}"
    design = ca.survey(data, "weight", "stratum", "psu")
    fitter = ca.cox if family == "cox" else partial(ca.glm, family=family)
    return lambda: fitter(formula, design).bse["a"], in_r("survey_fit", data=data, formula=formula, family=family)


def multinomial(n):
    data, formula = complete(n), f"x5 ~ {TERMS.replace(' + x5', '')}"
    return lambda: ca.multinomial(formula, data).bse.iloc[1], in_r("multinomial_fit", data=data, formula=formula)


TASKS = {
    f"`impute`, {SETS} sets": (imputing, "mice"),
    f"logistic `glm` on {SETS} sets, pooled": (pooling, "glm and mice::pool"),
    "survey `glm`, Gaussian": (partial(survey_fit, "z", "gaussian"), "svyglm"),
    "survey `glm`, logistic": (partial(survey_fit, "y", "quasibinomial"), "svyglm"),
    "survey `cox`": (partial(survey_fit, "Surv(z, y)", "cox"), "svycoxph"),
    "`multinomial`, 3 levels": (multinomial, "nnet::multinom"),
}


def sizes():
    row("22 columns", "peer", *(f"n = {n:,}" for n in SIZES), "memory", header=True)
    for name, (task, peer) in TASKS.items():
        cells = []
        for n in SIZES:
            work, (peer_time, theirs) = task(n)
            work()
            time, value = cpu_time(work)
            if theirs is not None:
                np.testing.assert_allclose(value, theirs, rtol=1e-3, err_msg=name)
            cells.append(f"{seconds(time)}, {ratio(peer_time, time, 2)}")
        row(name, peer, *cells, f"{peak_memory(work) / 1e6:,.1f} MB")
