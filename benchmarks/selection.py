"""Elimination, standardisation and the bootstrap beside R: python benchmarks/selection.py"""

import time

from timing import cpu_time, in_r, ratio, row, seconds, versus  # isort: skip

import numpy as np

import covadjust as ca
from covadjust.reference.session import RSession
from inputs import logistic_data


def elimination(session, n, event_share):
    data = logistic_data(n, 24, seed=1000 + n, event_share=event_share)
    formula = "y ~ " + " + ".join(data.columns[1:])
    fit, theirs = ca.firth(formula, data), in_r(session, "logistf_backward", data=data, formula=formula)
    assert set(ca.backward(fit, "a").fit.params.index) == set(theirs["value"])
    versus(
        f"`backward`, Firth, n = {n:,}",
        lambda: ca.backward(fit, "a").fit.params,
        "logistf::backward",
        theirs["time"],
        1000,
    )
    versus(
        "... with the selected model's limits", lambda: ca.backward(fit, "a").fit.tidy(), "the same", theirs["time"], 2
    )
    for family in ("binomial", "gaussian") if n == 1000 else ():
        model, theirs = (
            ca.glm(formula, data, family),
            in_r(session, "glm_step", data=data, formula=formula, family=family),
        )
        assert set(ca.backward(model, "a", criterion="aic").fit.params.index) == set(theirs["value"])
        versus(
            f"`backward` by AIC, {family}, n = {n:,}",
            lambda m=model: ca.backward(m, "a", criterion="aic"),
            "step",
            theirs["time"],
            2,
        )


def cabg(session):
    fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    theirs = in_r(session, "cabg_replicate", data=ca.load_cabg())
    np.testing.assert_allclose(
        ca.bootstrap_selection(fit, "CT", n_boot=2).bootstrap.draws[0, 1], theirs["value"], atol=1e-3
    )
    ours = cpu_time(lambda: ca.bootstrap_selection(fit, "CT").tidy())
    row(
        "CABG, 500 replicates",
        seconds(ours),
        "logistf: one replicate x 500",
        seconds(500 * theirs["time"]),
        ratio(500 * theirs["time"], ours, 1000),
    )
    walls = []
    for n_jobs in (1, 2):
        start = time.perf_counter()
        ca.bootstrap_selection(fit, "CT", n_jobs=n_jobs)
        walls.append(time.perf_counter() - start)
    row("... on two threads, wall time", seconds(walls[1]), "one thread", seconds(walls[0]), ratio(*walls, 1.7))


def standardisation(session, n):
    data = logistic_data(n, 10, seed=2000 + n)

    def effect(**options):
        return ca.standardize(ca.glm("y ~ .", data, "binomial"), "a", **options).tidy().loc["RD"]

    theirs = in_r(session, "marginal_effect", data=data)
    np.testing.assert_allclose(effect()["estimate"], theirs["value"], rtol=1e-5)
    versus(f"`glm` and `standardize`, n = {n:,}", effect, "marginaleffects", theirs["time"], 2)
    theirs = in_r(session, "boot_standardized", data=data, n_boot=200)
    np.testing.assert_allclose(effect(n_boot=200, seed=ca.RRandom(1))["se"], theirs["value"], rtol=1e-5)
    versus("... with 200 replicates", lambda: effect(n_boot=200, seed=1), "boot with glm.fit", theirs["time"], 2)


if __name__ == "__main__":
    row("task", "ours", "peer", "its time", "ratio", header=True)
    with RSession(timeout=3600) as r:
        for size, share in ((250, 0.2), (1000, 0.2), (1667, 0.03), (6667, 0.03)):
            elimination(r, size, share)
        cabg(r)
        for size in (300, 20_000):
            standardisation(r, size)
