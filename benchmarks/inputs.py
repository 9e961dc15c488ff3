"""Seeded data for the benchmarks."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

import covadjust as ca

SEED = 20270102


@dataclass(frozen=True, eq=False)
class Input:
    """A binary y, a continuous z, a binary exposure a, a continuous one b, weights w, and covariates x1, x2, ..."""

    data: pd.DataFrame
    weights: str | None = None

    @cached_property
    def covariates(self):
        return [name for name in self.data if name.startswith("x")]

    def formula(self, outcome="y"):
        return f"{outcome} ~ {' + '.join(['a', *self.covariates])}"

    @cached_property
    def slopes(self):
        return np.ascontiguousarray(pd.get_dummies(self.data[["a", *self.covariates]], drop_first=True), dtype=float)

    @cached_property
    def x(self):
        return np.column_stack([np.ones(len(self.data)), self.slopes])

    @cached_property
    def y(self):
        return self.data["y"].to_numpy()

    @cached_property
    def w(self):
        return self.data[self.weights].to_numpy() if self.weights else None


@cache
def cohort(n, k, events=0.25, factors=0, weights=None):
    """Correlated covariates, every third of them binary. Half of them matter, most of those a little."""
    rng = np.random.default_rng([SEED, n, k])
    x = np.sqrt(0.75) * rng.normal(size=(n, k)) + np.sqrt(0.25) * rng.normal(size=(n, 1))
    x[:, 2::3] = x[:, 2::3] > 0.4
    to_exposure, to_outcome = (
        (x - x.mean(axis=0)) @ (rng.normal(size=k) * (np.arange(k) < k / 2)) / np.sqrt(k) for _ in "ay"
    )
    a = 1.0 * (rng.random(n) < expit(to_exposure - 0.3))
    y = 1.0 * (rng.random(n) < expit(np.log(events / (1 - events)) - 0.3 + 0.4 * a + to_outcome))
    b = to_exposure + rng.normal(size=n)
    columns = {"y": y, "z": 0.4 * a + 0.3 * b + to_outcome + rng.normal(size=n), "a": a, "b": b}
    columns |= {"w": 1.0 + rng.poisson(1, n)} | {f"x{j + 1}": x[:, j] for j in range(k)}
    for j in range(factors):
        columns[f"x{j + 1}"] = pd.Categorical(
            np.array(list("pqrst"))[np.searchsorted([-0.9, -0.3, 0.2, 1], x[:, j] + rng.normal(size=n))]
        )
    return Input(pd.DataFrame(columns), weights)


def separated(n, k):
    """The last covariate is rare, and all who have it have the event."""
    data = cohort(n, k).data
    rare = data["y"] * (np.random.default_rng([SEED, n]).random(n) < 0.2)
    return Input(data.assign(**{f"x{k}": rare}))


@cache
def nhefs():
    names = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    roles = {"death": "y", "wt82_71": "z", "qsmk": "a"} | {name: f"x{j + 1}" for j, name in enumerate(names)}
    return Input(ca.load_nhefs()[list(roles)].rename(columns=roles).dropna().reset_index(drop=True))


def claims(n, k):
    """An exposure and a matrix of covariates. The larger size is 6% dense, like diagnosis codes."""
    rng = np.random.default_rng([SEED, n, k])
    shares = np.clip(np.exp(rng.normal(-3.5, 1.25, k)), 0.002, 0.5) if k > 100 else rng.uniform(0.05, 0.5, k)
    x = 1.0 * (rng.random((n, k)) < shares)
    measured = 4 if k > 100 else k // 2
    x[:, :measured] = rng.normal(size=(n, measured))
    x[:, :measured] = (x[:, :measured] - x[:, :measured].mean(axis=0)) / (2 * x[:, :measured].std(axis=0, ddof=1))
    signal = (x - x.mean(axis=0)) @ (0.7 * rng.normal(size=k) * (rng.random(k) < (0.08 if k > 100 else 0.18)))
    a = 1.0 * (rng.random(n) < expit(signal))
    return {"a": a, "y": 1.0 * (rng.random(n) < expit(0.5 * signal - 2.2))}, sparse.csc_array(x) if k > 100 else x
