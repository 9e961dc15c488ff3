"""Selection, standardisation, the bootstrap and R's random numbers, beside R."""

import time

from timing import cpu_time, ratio, row, seconds  # isort: skip

import numpy as np

import covadjust as ca
from inputs import cohort
from regression import firth_fit, glm_fit
from tasks import Task, in_r, r_peer

REPLICATES = 200


def _kept(selection):
    """The covariates in the selected model, by their numbers."""
    return sorted(int(term[1:]) for term in selection.fit.design.term_columns if term != "a")


def backward_firth():
    peer = r_peer("logistf_select", verb="backward")
    peers = {
        "logistf": lambda given: peer(given) if len(given.covariates) < 50 else (np.inf, None)
    }  # or it takes minutes
    return Task("`backward`, Firth", lambda fit: _kept(ca.backward(fit, "a")), peers, firth_fit)


def _selection_tasks():
    yield backward_firth()
    peers = {"logistf": r_peer("logistf_select", verb="forward")}
    yield Task("`forward`, Firth", lambda fit: _kept(ca.forward(fit, "a")), peers, firth_fit)
    for verb, outcome, family in (
        ("backward", "y", "binomial"),
        ("backward", "z", "gaussian"),
        ("forward", "y", "binomial"),
    ):
        yield Task(
            f"`{verb}` by AIC, {family}",
            lambda fit, verb=verb: _kept(getattr(ca, verb)(fit, "a", criterion="aic")),
            {"step": r_peer("glm_step", outcome=outcome, family=family, verb=verb)},
            lambda given, outcome=outcome: glm_fit(given, outcome),
        )


def _effect(given, **options):
    return ca.standardize(glm_fit(given), "a", **options).tidy().loc["RD"]


def _resampling_tasks():
    peers = {"marginaleffects": r_peer("marginal_effect")}
    yield Task(
        "`glm` and `standardize`",
        _effect,
        peers,
        close=1e-5,
        in_peers_form=lambda d: _effect(d, variance="model")[["estimate", "se"]],
    )
    peers = {"boot with glm.fit": r_peer("boot_standardized", n_boot=REPLICATES)}
    yield Task(
        f"the same, {REPLICATES} replicates",
        lambda d: _effect(d, n_boot=REPLICATES, seed=ca.RRandom(1))["se"],
        peers,
        close=1e-6,
    )
    peers = {"boot": r_peer("boot_mean", n_boot=1000)}
    yield Task(
        "`bootstrap` of `np.mean`, 1,000 replicates",
        lambda z: ca.bootstrap(np.mean, z, 1000, seed=ca.RRandom(1)).tidy()["se"],
        peers,
        lambda given: given.data["z"].to_numpy(),
        close=1e-9,
    )
    yield Task(
        "the same with an integer seed",
        lambda z: ca.bootstrap(np.mean, z, 1000, seed=1).tidy()["se"],
        peers,
        lambda given: given.data["z"].to_numpy(),
        close=0.01,  # other draws
    )
    yield Task(
        "the same for a function of the user's own",
        lambda z: ca.bootstrap(lambda values: values.mean(), z, 1000, seed=1).tidy()["se"],
        peers,
        lambda given: given.data["z"].to_numpy(),
        close=0.01,
    )
    peers = {"R": r_peer("random_numbers")}
    yield Task(
        "`RRandom`: 100 n normals and a sample", _random_numbers, peers, lambda given: len(given.data), close=1e-9
    )


def _random_numbers(n):
    stream = ca.RRandom(1)
    return stream.rnorm(100 * n)[-1], stream.sample(n, 100 * n, replace=True)[-1]


def sizes():
    for task in (*_selection_tasks(), *_resampling_tasks()):
        task.by_size()
    Task(
        "`bootstrap_selection`, 100 replicates",
        lambda fit: ca.bootstrap_selection(fit, "a", n_boot=100).tidy(),
        {},
        firth_fit,
    ).by_size()


def paper_sizes():
    """Elimination at the sizes of Luijken's Experiment 2."""
    sizes = (250, 1000, 1667, 6667)
    row("24 covariates", "fastest peer", *(f"n = {n:,}" for n in sizes), header=True)
    backward_firth().by_shape([cohort(n, 24) for n in sizes])


def cabg():
    fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    theirs, value = in_r("cabg_replicate", data=ca.load_cabg())
    np.testing.assert_allclose(ca.bootstrap_selection(fit, "CT", n_boot=2).bootstrap.draws[0, 1], value, atol=1e-3)
    ours = cpu_time(lambda: ca.bootstrap_selection(fit, "CT").tidy())[0]
    walls = []
    for n_jobs in (1, 2):
        start = time.perf_counter()
        ca.bootstrap_selection(fit, "CT", n_jobs=n_jobs)
        walls.append(time.perf_counter() - start)
    row("task", "ours", "peer", "its time", "ratio", header=True)
    row(
        "CABG, 500 replicates",
        seconds(ours),
        "logistf: one replicate x 500",
        seconds(500 * theirs),
        ratio(500 * theirs, ours, 2),
    )
    row("the same on two threads, wall time", seconds(walls[1]), "one thread", seconds(walls[0]), ratio(*walls, 1.7))
