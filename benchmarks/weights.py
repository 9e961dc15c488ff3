"""Entropy balancing, three arms, doses, matching and cross-fitting, each with its errors."""

from timing import cpu_time, marked, peak_memory, row, seconds  # isort: skip

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import covadjust as ca
from tasks import Task, r_peer

COVARIATES = [f"x{j + 1}" for j in range(20)]
SIZES = (500, 5_000)


@dataclass(frozen=True)
class Exposures:
    """One cohort with an exposure of two levels, one of three, and a dose."""

    data: pd.DataFrame
    weights = None

    @classmethod
    def of(cls, n):
        rng = np.random.default_rng(1)
        x = rng.normal(size=(n, len(COVARIATES)))
        risk = x @ rng.normal(size=len(COVARIATES)) / 8
        a = (rng.random(n) < expit(risk - 1)).astype(int)
        arm = np.where(a == 1, "b", np.where(rng.random(n) < 0.5, "a", "c"))
        columns = {"a": a, "arm": pd.Categorical(arm), "dose": risk / 2 + rng.normal(size=n)}
        return cls(pd.DataFrame(x, columns=COVARIATES).assign(**columns, y=a + risk + rng.normal(size=n)))

    def formula(self, outcome):
        return ""


def difference(method, exposure="a", **options):
    return lambda given: method(given.data, "y", exposure, COVARIATES, **options).tidy()["estimate"].iloc[0]


def weightit(method, exposure):
    return {"WeightIt": r_peer("weightit_effect", method=method, exposure=exposure)}


def tasks():
    line = {"values": (0, 1), "dose_df": 1}
    matchit = {"MatchIt": r_peer("matchit_effect"), "MatchIt, without errors": r_peer("matchit_pairs")}
    return [
        Task("entropy balancing", difference(ca.ipw, propensity="entropy"), weightit("ebal", "a")),
        Task("three arms", difference(ca.ipw, "arm"), weightit("glm", "arm")),
        Task("three arms, entropy", difference(ca.ipw, "arm", propensity="entropy"), weightit("ebal", "arm")),
        Task("a dose", difference(ca.ipw, "dose", **line), weightit("glm", "dose")),
        Task("a dose, entropy", difference(ca.ipw, "dose", propensity="entropy", **line), weightit("ebal", "dose")),
        Task("matching", difference(ca.match), matchit),
    ]


def sizes():
    inputs = list(map(Exposures.of, SIZES))
    row("task", "peer", *(f"n = {n:,}" for n in SIZES), header=True)
    for task in tasks():
        task.by_shape(inputs)


def million():
    data = Exposures.of(1_000_000).data
    row("matching 1,000,000 rows", "time", "memory", header=True)
    for options in ({}, {"ratio": 2, "replace": True}):
        ca.match(data[:500], "y", "a", COVARIATES, **options)

        def work(options=options):
            return ca.match(data, "y", "a", COVARIATES, **options).tidy()

        time = cpu_time(work)[0]
        words = ", ".join(f"{name}={value}" for name, value in options.items()) or "the default"
        row(words, marked(seconds(time), time >= 10), f"{peak_memory(work) / 1e6:,.0f} MB")


def cross_fitting():
    """Beside scikit-learn's own loop over the folds, on arrays that are ready."""
    from sklearn import ensemble, linear_model
    from sklearn.base import clone

    data = Exposures.of(5_000).data
    x, a, y = np.ascontiguousarray(data[COVARIATES]), data["a"].to_numpy(), data["y"].to_numpy()
    folds = np.arange(len(data)) % 5
    learners = {
        "logistic and linear regression": (linear_model.LogisticRegression(), linear_model.LinearRegression()),
        "gradient boosting": (
            ensemble.HistGradientBoostingClassifier(max_depth=2),
            ensemble.HistGradientBoostingRegressor(max_depth=2),
        ),
    }

    def alone(scores, outcome):
        for fold in range(5):
            training, held_out = folds != fold, x[folds == fold]
            clone(scores).fit(x[training], a[training]).predict_proba(held_out)
            fitted = clone(outcome).fit(np.column_stack([x[training], a[training]]), y[training])
            for arm in (0, 1):
                fitted.predict(np.column_stack([held_out, np.full(len(held_out), arm)]))

    row("learners, n = 5,000", "alone", "in `aipw`", "added", header=True)
    for name, (scores, outcome) in learners.items():
        own = cpu_time(lambda: alone(scores, outcome), budget=3)[0]  # noqa: B023
        work = difference(ca.aipw, propensity=scores, outcome_model=outcome, seed=1)
        ours = cpu_time(lambda: work(Exposures(data)), budget=3)[0]  # noqa: B023
        row(name, seconds(own), seconds(ours), marked(f"{ours / own - 1:.0%}", ours / own >= 1.1))
