"""BAC and the propensity-score estimators, beside R. R needs BACprior and bacr."""

import numpy as np

import covadjust as ca
from covadjust.averaging.omega import OMEGAS
from covadjust.averaging.posterior import REPLICATE_MASS
from covadjust.effects.bac_strategies import Mixtures
from tasks import Task, in_r, r_peer

REPLICATES = 100


def roles(given, outcome="z", exposure="a"):
    return given.data, outcome, exposure, given.covariates


def _refits(given):
    mixtures = Mixtures.of([ca.bac(*roles(given), omega).posteriors[0] for omega in (1, np.inf)], REPLICATE_MASS)
    time, _ = in_r("strategy_refits", data=given.data, exposure=mixtures.exposure[0], outcome=mixtures.outcome[0])
    return REPLICATES * time, None


def _bac_tasks():
    peers = {"BACprior": r_peer("bacprior_grid")}
    yield Task(
        "`bac`, 11 omegas",
        lambda d: ca.bac(*roles(d, "z", "b"), OMEGAS).tidy()["estimate"],
        peers,
        close=0.02,  # BACprior's cutoff
    )
    peers = {"bacr: 300 iterations x 500": r_peer("bacr_iterations", times=500, iterations=300)}
    yield Task("`bac`, binary exposure", lambda d: ca.bac(*roles(d)).tidy()["estimate"], peers, close=0.1)
    peers = {"BACprior.CV: 1 split x 20": r_peer("bacprior_split", times=20)}
    yield Task("`choose_omega`, 20 splits", lambda d: ca.choose_omega(*roles(d, "z", "b"), repeats=20, seed=1), peers)
    peers = {"glm.fit, lm.fit: 1 replicate x 100": _refits}
    yield Task("`bac_strategies`, 100 replicates", lambda d: ca.bac_strategies(*roles(d), REPLICATES, seed=1), peers)


def _score_tasks():
    for name, function, peer in (
        ("ipw", "survey_ipw", "glm, svyglm"),
        ("aipw", "plain_aipw", "glm, lm"),
        ("tmle", "package_tmle", "tmle"),
    ):
        estimator = getattr(ca, name)
        yield Task(
            f"`{name}`", lambda d, f=estimator: f(*roles(d)).tidy()["estimate"], {peer: r_peer(function)}, close=2e-3
        )
    yield Task(
        "`psa`",
        lambda d: ca.psa(*roles(d)).tidy(),
        {"glm, lm": r_peer("plain_psa")},
        close=2e-3,
        in_peers_form=lambda d: ca.psa(*roles(d), by_arm=False).tidy()["estimate"],
    )
    peers = {"glm, cov.wt": r_peer("plain_balance")}
    yield Task(
        "`balance`", lambda d: ca.balance(d.data, "a", d.covariates).tidy()["smd_after"].iloc[0], peers, close=1e-6
    )


def sizes():
    for task in _bac_tasks():
        task.by_size(wider=16 / 13)
    for task in _score_tasks():
        task.by_size()
