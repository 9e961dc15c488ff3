"""Waiting times and peak memory, each in a fresh process: python benchmarks/resources.py. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import row, seconds  # isort: skip

CABG = str(Path(__file__).parents[1] / "fixtures/data/cabg.csv")
FIT = ["-m", "covadjust", "fit", CABG, "Postoperative.stroke ~ .", "--model", "firth"]
FIRST = "import covadjust as ca; ca.firth('Postoperative.stroke ~ .', ca.load_cabg()).params"
LARGE = """
import resource, time, numpy as np, pandas as pd, covadjust as ca
from inputs import bac_data
ca.firth([0, 1, 0, 1], np.ones((4, 1)))
{prepare}
before, start = resource.getrusage(0).ru_maxrss, time.process_time()
{run}
peak = resource.getrusage(0).ru_maxrss
print(time.process_time() - start, peak * 1024e-9, (peak - before) * 1024e-9)
"""
MILLION = (
    "rng = np.random.default_rng(1); x = rng.standard_normal((10**6, 50)); x[:, 0] = 1; y = rng.random(10**6) < 0.2"
)
TASKS = {
    "`firth`, arrays of 1,000,000 x 50 (0.4 GB)": (MILLION, "ca.firth(y, x).bse"),
    "the same by formula": (
        f"{MILLION}; x[:, 0] = y; d = pd.DataFrame(x, copy=False).add_prefix('x')",
        "ca.firth('x0 ~ .', d).bse",
    ),
    "exact `bac`, continuous exposure, 25 covariates": ("d = bac_data(1378, 25, 5, False)", "ca.bac(d, 'y', 'a', '.')"),
    "exact `bac`, binary exposure, 20 covariates": ("d = bac_data(1378, 20, 5, True)", "ca.bac(d, 'y', 'a', '.')"),
    "`bac` by MCMC, 200 covariates, n = 10,000": (
        "d = bac_data(10**4, 200, 5, True, 15)",
        "ca.bac(d, 'y', 'a', '.', seed=1)",
    ),
    "the same with 100 predictors of exposure": (
        "d = bac_data(10**4, 200, 5, True, 100)",
        "ca.bac(d, 'y', 'a', '.', seed=1)",
    ),
}


def run(*arguments, **environment):
    start = time.perf_counter()
    options = {"env": os.environ | environment, "cwd": Path(__file__).parent, "check": True}
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, **options
    ).stdout, time.perf_counter() - start


if __name__ == "__main__":
    row("wait", "wall time", header=True)
    row("`import covadjust`", seconds(run("-c", "import covadjust")[1]))
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        row("first-ever `firth`, with compilation", seconds(run("-c", FIRST, NUMBA_CACHE_DIR=first)[1]))
        row(
            "first-ever `covadjust fit` (CABG, with p-values and limits)", seconds(run(*FIT, NUMBA_CACHE_DIR=second)[1])
        )
        row("later `covadjust fit`", seconds(run(*FIT, NUMBA_CACHE_DIR=second)[1]))
    print()
    row("task", "CPU time", "peak memory", "of which the call", header=True)
    run(
        "-c",
        LARGE.format(
            prepare="d = bac_data(99, 8, 1, True)", run="for m in 'exact', 'mcmc': ca.bac(d, 'y', 'a', '.', method=m)"
        ),
    )
    for task, (prepare, call) in TASKS.items():
        spent, peak, added = map(float, run("-c", LARGE.format(prepare=prepare, run=call))[0].split())
        row(task, seconds(spent), f"{peak:.2f} GB", f"{added:.2f} GB")
