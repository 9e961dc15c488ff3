"""Each kind of weight on Kang and Schafer's (2007) design: python benchmarks/kang_schafer.py [DATA_SETS].

The outcome is linear, and the exposure logistic, in four normal covariates. The analyst with the wrong covariates sees
only curved transforms of them. The exposure has no effect, so every estimand is 0.
"""

import sys
import warnings
from functools import partial

from timing import row  # isort: skip

import numpy as np
import pandas as pd
from scipy.special import expit

import covadjust as ca

N = 1_000
RIGHT, WRONG = ["z1", "z2", "z3", "z4"], ["x1", "x2", "x3", "x4"]
METHODS = {
    "`ipw`": ca.ipw,
    "`ipw`, truncated at 0.05": partial(ca.ipw, truncate=0.05),
    "`ipw`, overlap weights": partial(ca.ipw, estimand="overlap"),
    "`ipw`, entropy balancing": partial(ca.ipw, propensity="entropy"),
    "`match`, with replacement": partial(ca.match, replace=True),
    "`aipw`": ca.aipw,
    "`tmle`": ca.tmle,
}
LEARNED = {"`aipw`, boosting": partial(ca.aipw, propensity="boosting", outcome_model="boosting", seed=1)}


def draw(seed):
    rng = np.random.default_rng([2007, seed])
    z1, z2, z3, z4 = z = rng.normal(size=(4, N))
    x = np.exp(z1 / 2), z2 / (1 + np.exp(z1)) + 10, (z1 * z3 / 25 + 0.6) ** 3, (z2 + z4 + 20) ** 2
    a = rng.random(N) < expit(np.array([-1, 0.5, -0.25, -0.1]) @ z)
    y = 210 + np.array([27.4, 13.7, 13.7, 13.7]) @ z + rng.normal(size=N)
    return pd.DataFrame(dict(zip([*RIGHT, *WRONG], [*z, *x], strict=True)) | {"a": a * 1, "y": y})


def cells(method, covariates, data_sets):
    rows = pd.DataFrame([method(data, "y", "a", covariates).tidy().loc["RD"] for data in data_sets])
    coverage = np.mean((rows["lower"] <= 0) & (rows["upper"] >= 0))
    return f"{rows['estimate'].mean():.2f}", f"{np.sqrt(np.mean(rows['estimate'] ** 2)):.2f}", f"{coverage:.0%}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ca.CovadjustWarning)
    data_sets = list(map(draw, range(int(sys.argv[1]) if sys.argv[1:] else 200)))
    measures = "bias", "RMSE", "coverage"
    row("weights", *(f"{which}: {measure}" for which in ("right", "wrong") for measure in measures), header=True)
    for name, method in METHODS.items():
        row(name, *cells(method, RIGHT, data_sets), *cells(method, WRONG, data_sets))
    for name, method in LEARNED.items():  # which is slow, and meant for covariates whose right form is unknown
        row(name, "", "", "", *cells(method, WRONG, data_sets[: len(data_sets) // 10]))
