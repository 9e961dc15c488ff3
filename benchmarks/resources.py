"""Time and peak memory on the largest inputs, each in a fresh process."""

import sys
from pathlib import Path

from timing import row, seconds  # isort: skip

from commands import run

LARGE = """
from timing import high_water
import time, numpy as np, pandas as pd, covadjust as ca
from averaging import roles
from inputs import claims, cohort
for method in "exact", "mcmc":
    ca.bac(*roles(cohort(99, 8)), method=method)
{prepare}
before, start = high_water(), time.process_time()
{call}
peak = high_water()
print(time.process_time() - start, peak * 1e-9, (peak - before) * 1e-9)
"""
MILLION = (
    "rng = np.random.default_rng(1); x = rng.standard_normal((10**6, 50)); x[:, 0] = 1; y = rng.random(10**6) < 0.2"
)
CLAIMS = "d, x = claims(8718, 495); ca.bayes_ipw(d, 'y', 'a', x[:, :2], {0!r}, draws=10, warmup=0, thin=1)"
SITES = "from large import with_sites; d = with_sites(10**6, 5000); ca.glm(d.formula(), d.data[:50_000], 'poisson')"
TASKS = {
    "logistic `glm`, 1,000,000 rows, 10 columns and 5,000 levels": (
        SITES,
        "ca.glm(d.formula(), d.data, 'binomial').bse",
    ),
    "`firth`, arrays of 1,000,000 x 50 (0.4 GB)": (MILLION, "ca.firth(y, x).bse"),
    "the same by formula": (
        f"{MILLION}; x[:, 0] = y; d = pd.DataFrame(x, copy=False).add_prefix('x')",
        "ca.firth('x0 ~ .', d).bse",
    ),
    "exact `bac`, continuous exposure, 25 covariates": ("d = cohort(1378, 25)", "ca.bac(*roles(d, 'z', 'b'))"),
    "exact `bac`, binary exposure, 20 covariates": ("d = cohort(1378, 20)", "ca.bac(*roles(d))"),
    "`bac` by MCMC, 200 covariates, n = 10,000": ("d = cohort(10**4, 200)", "ca.bac(*roles(d), seed=1)"),
    "default `bayes_ipw`, n = 8,718, 495 sparse covariates": (
        CLAIMS.format("horseshoe"),
        "ca.bayes_ipw(d, 'y', 'a', x, seed=1)",
    ),
    "the same with BART": (CLAIMS.format("bart"), "ca.bayes_ipw(d, 'y', 'a', x, 'bart', seed=1)"),
}


def large_inputs():
    row("task", "CPU time", "peak memory", "of which the call", header=True)
    for task, (prepare, call) in TASKS.items():
        output = run(sys.executable, "-c", LARGE.format(prepare=prepare, call=call), cwd=Path(__file__).parent)
        spent, peak, added = map(float, output.split())
        row(task, seconds(spent), f"{peak:.2f} GB", f"{added:.2f} GB")
