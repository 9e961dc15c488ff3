"""BAC and the weighting estimators beside R: python benchmarks/averaging.py. R needs BACprior and bacr."""

from timing import in_r, row, versus  # isort: skip

import numpy as np

import covadjust as ca
from covadjust.effects.strategies import Mixtures
from covadjust.reference.session import RSession
from covadjust.selection.omega import OMEGAS
from covadjust.selection.posterior import REPLICATE_MASS
from inputs import bac_data

ROLES = ("y", "a", ".")
PAPER_ITERATIONS, TIMED_ITERATIONS = 150_000, 1_000


def continuous(session):
    data = bac_data(1378, 16, seed=41, binary_exposure=False)
    theirs = in_r(session, "bacprior_grid", data=data)
    np.testing.assert_allclose(
        ca.bac(data, *ROLES, OMEGAS).tidy()["estimate"], theirs["value"], rtol=0.05
    )  # its cutoff
    versus("`bac`, 11 omegas", lambda: ca.bac(data, *ROLES, OMEGAS).tidy(), "BACprior.lm", theirs["time"], 200)


def binary(session, predictors):
    data = bac_data(1378, 16, seed=42, binary_exposure=True, predictors=predictors)
    theirs = in_r(session, "bacr_iterations", data=data, iterations=TIMED_ITERATIONS)
    np.testing.assert_allclose(ca.bac(data, *ROLES).estimate, theirs["value"], atol=0.02)
    scaled = theirs["time"] * PAPER_ITERATIONS / TIMED_ITERATIONS
    task = f"`bac`, binary exposure with {predictors} predictors"
    versus(task, lambda: ca.bac(data, *ROLES).tidy(), "bacr: 1,000 iterations x 150", scaled, 1000)
    mixtures = Mixtures.of([ca.bac(data, *ROLES, omega).posteriors[0] for omega in (1, np.inf)], REPLICATE_MASS)
    theirs = in_r(session, "strategy_refits", data=data, exposure=mixtures.exposure[0], outcome=mixtures.outcome[0])
    task = (
        f"... `bac_strategies`, 1,000 replicates of {len(mixtures.exposure[0]):,} + {len(mixtures.outcome[0]):,} models"
    )
    versus(
        task,
        lambda: ca.bac_strategies(data, *ROLES, seed=1),
        "glm.fit, lm.fit: one replicate x 1,000",
        1000 * theirs["time"],
        30,
    )


def weighting(session, n):
    data = bac_data(n, 16, seed=43, binary_exposure=True)
    for estimator, function, peer in ((ca.ipw, "survey_ipw", "glm and svyglm"), (ca.tmle, "package_tmle", "tmle")):
        theirs = in_r(session, function, data=data)
        np.testing.assert_allclose(estimator(data, *ROLES).tidy()["estimate"], theirs["value"], atol=1e-3)
        versus(
            f"`{estimator.__name__}`, n = {n:,}", lambda e=estimator: e(data, *ROLES).tidy(), peer, theirs["time"], 2
        )


if __name__ == "__main__":
    row("task", "ours", "peer", "its time", "ratio", header=True)
    with RSession(timeout=3600) as r:
        continuous(r)
        binary(r, 4)
        binary(r, 13)
        weighting(r, 1378)
        weighting(r, 100_000)
