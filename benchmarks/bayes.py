"""The Bayesian methods. nutpie runs in the Python that NUTPIE_PYTHON names, by default this one."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import once, ratio, row  # isort: skip

import numpy as np
from scipy import sparse, special

import covadjust as ca
from averaging import roles
from covadjust.effects.bpsa import both_models
from covadjust.mcmc.convergence import effective_size
from inputs import claims, cohort
from tasks import Task, in_r

ONE_CHAIN = {"chains": 1, "n_jobs": 1, "seed": 1}


def _nutpie(a, x, rows, warmup, draws):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "run.npz"), a=a, x=x, rows=rows)
        command = [os.environ.get("NUTPIE_PYTHON", sys.executable), Path(__file__).with_name("nutpie_peer.py")]
        subprocess.run([*command, path, str(warmup), str(draws)], check=True)
        return float(np.load(path)["time"]), np.load(path)["eta"]


def _versus(task, ours, peers, summarise=np.median):
    """Each side is a time and (draws, quantities). Their means must agree, to within the posterior's own spread."""
    rates = {
        name: summarise(effective_size(draws[None])) / time for name, (time, draws) in {"ours": ours, **peers}.items()
    }
    for name, (_, draws) in peers.items():
        gaps = (draws.mean(axis=0) - ours[1].mean(axis=0)) / ours[1].std(axis=0)
        assert np.sqrt(np.mean(gaps**2)) < 0.4, (task, name, gaps)
    theirs = ", ".join(f"{name} {rates[name]:,.1f}" for name in peers)
    row(task, f"{rates['ours']:,.0f}", theirs, ratio(rates["ours"], max(map(rates.get, peers)), 2))


def _scores(n, k):
    data, x = claims(n, k)
    large = k > 100
    dense = x.toarray() if sparse.issparse(x) else x
    size = f"n = {n:,}, k = {k}"

    def ours(model, draws, thin):
        time, fit = once(
            lambda: ca.bayes_propensity(data, "a", x, model, draws=draws, thin=thin, warmup=500, **ONE_CHAIN)
        )
        return time, fit.draws.values["log_odds"][0], np.array(fit.draws.labels["log_odds"])

    for model in ("horseshoe", "bart"):
        ours(model, 10, 1)
    *horseshoe, rows = ours("horseshoe", 4000, 1)
    lengths = {"warmup": 150, "draws": 150} if large else {"warmup": 400, "draws": 600}
    peers = {"nutpie": _nutpie(data["a"], dense, rows, **lengths)}
    peers["rstanarm"] = in_r("stan_horseshoe", a=data["a"], x=dense, rows=rows + 1, **lengths)
    _versus(f"horseshoe, {size}", horseshoe, peers)
    thin, draws = 5, 2000
    time, log_odds, _ = ours("bart", draws, thin)
    theirs = in_r("dbarts_sweeps", a=data["a"], x=dense, rows=rows + 1, warmup=500, draws=draws, thin=thin)
    _versus(f"BART, {size}", (time, special.ndtri(special.expit(log_odds))), {"dbarts": theirs})
    sweeps = (draws * thin + 500) / time, draws * thin / theirs[0]
    row("the same, in sweeps", f"{sweeps[0]:,.0f}", f"dbarts {sweeps[1]:,.0f}", ratio(*sweeps, 2))


def _joint():
    given = cohort(6969, 21)
    ca.bpsa(*roles(given, "y"), feedback=True, draws=10, thin=1, **ONE_CHAIN)
    time, result = once(lambda: ca.bpsa(*roles(given, "y"), feedback=True, draws=4000, thin=1, **ONE_CHAIN))
    model, origins, units = both_models(result.psa, "paper", True)
    values = result.draws.values
    gamma = values["gamma"][0] * units
    gamma[:, 0] += values["gamma"][0] @ origins
    draws = np.column_stack([gamma, values["log_cOR"][0], values["xi"][0]])
    inputs = {
        "a": given.data["a"].to_numpy(),
        "y": given.y,
        "x": model.exposure.data.z[:, :6969].T,
        "knots": model.knots,
    }
    theirs = in_r("metropolis_joint", **inputs, start=draws.mean(axis=0), draws=5000, thin=10)
    _versus("joint BPSA, n = 6,969, k = 21; worst parameter", (time, draws), {"mcmc::metrop": theirs}, np.min)


def samplers():
    row("effective draws a CPU second", "ours", "peers", "ratio", header=True)
    _scores(1000, 100)
    _scores(8718, 495)
    _joint()


def sizes():
    """Whole default analyses, with their diagnostics. `samplers` compares them with their peers."""
    options = {"seed": 1, "n_jobs": 1}
    for name, function, more in (
        (
            "`bayes_propensity`, Student-t",
            lambda d, _, *rest, **o: ca.bayes_propensity(d, *rest, **o),
            {"model": "student_t"},
        ),
        ("`bayes_ipw`, horseshoe", ca.bayes_ipw, {}),
        ("`bayes_comparison`, 1 chain", ca.bayes_comparison, {"chains": 1, "thin": 1}),
        ("`bpsa`", ca.bpsa, {}),
        ("`bpsa` with feedback", ca.bpsa, {"feedback": True}),
    ):
        Task(name, lambda d, f=function, more=more: f(*roles(d, "y"), **options, **more).tidy()).by_size()
