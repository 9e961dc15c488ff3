"""Cox models, curves and effects at a horizon, beside R, the Rust-backed `survival` and firthmodels."""

import sys
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from timing import cpu_time, ratio, row, seconds  # isort: skip

import numpy as np
import pandas as pd

import covadjust as ca
from commands import run
from inputs import SEED, cohort
from tasks import in_r

HORIZON = 1.0
OUTCOME = "Surv(time, status)"


@dataclass(frozen=True, eq=False)
class Followed:
    """A cohort with a `time`, a `status`, and a `fate` of two causes. About 55% have an event, with no ties."""

    data: pd.DataFrame

    @cached_property
    def covariates(self):
        return [name for name in self.data if name.startswith("x")]

    @property
    def formula(self):
        return f"{OUTCOME} ~ {' + '.join(['a', *self.covariates])}"

    @cached_property
    def fit(self):
        return ca.cox(self.formula, self.data)


@cache
def followed(n, columns):
    given, rng = cohort(n, columns - 1), np.random.default_rng([SEED, n])
    event = rng.exponential(size=n) / np.exp(0.2 * (given.data["z"] - given.data["z"].mean())) / 0.6
    censoring = rng.exponential(2, n)
    status = (event <= censoring).astype(int)
    fate = pd.Categorical.from_codes(status * rng.integers(1, 3, n), ["censored", "first", "second"])
    data = given.data[["a", *given.covariates]]
    return Followed(data.assign(time=np.minimum(event, censoring), status=status, fate=fate))


def in_hospitals(n, levels):
    """With 10 covariates, and a factor of so many levels."""
    data, rng = followed(n, 10).data, np.random.default_rng([SEED, levels])
    hospital = rng.integers(levels, size=n)
    time = data["time"] * rng.lognormal(0, 0.3, levels)[hospital]
    return Followed(data.assign(time=time, x_hospital=pd.Categorical(hospital).rename_categories("h{}".format)))


def _r(function, **arguments):
    return lambda given: in_r(function, data=given.data, **(arguments or {"formula": given.formula}))


def _python(function):
    return lambda given: (function(followed(200, 3)), cpu_time(lambda: function(given)))[1]


def _cox(given):
    fit = ca.cox(given.formula, given.data)
    return fit.params.iloc[0], fit.bse.iloc[0]


def _rust(given):
    import survival

    return survival.coef(survival.coxph(given.formula, given.data))[0]


def _firthmodels(given):
    from firthmodels import FirthCoxPH

    data = given.data
    fit = FirthCoxPH(backend="numba").fit(data[["a", *given.covariates]], (data["status"] == 1, data["time"]))
    return fit.lrt().conf_int(method="pl")[0]


def _firth(given):
    return ca.cox(given.formula, given.data, ties="breslow", firth=True).tidy().to_numpy()[0, 2:4]


def _errors(formula):
    def errors(given):
        table = ca.kaplan_meier(formula, given.data).tidy([0.5, 1])
        return (table[table["cause"] == "first"] if "cause" in table else table)["se"]

    return errors


def _difference(effect):
    return effect.tidy().to_numpy()[0, :2]


def _weighted(method):
    return lambda given: _difference(method(given.data, OUTCOME, "a", given.covariates, horizon=HORIZON))


def _ate(estimator):
    return _r("risks_at_horizon", estimator=estimator, horizon=HORIZON)


def _curves(formula):
    return _errors(formula), {"survfit": _r("curves_at", formula=formula, times=[0.5, 1])}, USUAL, 1e-6


USUAL = (500, 11), (5000, 21), (50_000, 21)
SMALL = (100, 6), (500, 11), (2000, 21)
# Our work; each peer; the rows and columns; and how closely the answers must agree.
TASKS = {
    "`cox`": (_cox, {"coxph": _r("cox_fit"), "survival (Rust)": _python(_rust)}, USUAL, 1e-5),
    "`proportional_hazards`": (
        lambda given: given.fit.robust().proportional_hazards()["statistic"],
        {"cox.zph": _r("cox_zph")},
        USUAL,
        1e-3,
    ),
    "Firth's Cox with p and limits": (
        _firth,
        {"coxphf": _r("firth_cox_limits"), "firthmodels": _python(_firthmodels)},
        SMALL,
        2e-3,
    ),
    "`kaplan_meier` with errors": _curves(f"{OUTCOME} ~ a"),
    "the same, competing events": _curves("Surv(time, fate) ~ a"),
    "log-rank test": (
        lambda given: ca.kaplan_meier(f"{OUTCOME} ~ a", given.data).log_rank().statistic,
        {"survdiff": _r("log_rank", formula=f"{OUTCOME} ~ a")},
        USUAL,
        1e-4,
    ),
    "`standardize` a Cox fit": (
        lambda given: _difference(ca.standardize(given.fit, "a", horizon=HORIZON)),
        {"riskRegression": _ate("G-formula")},
        ((500, 11), (2000, 21), (5000, 21)),
        5e-3,
    ),
    "`ipw` at a horizon": (_weighted(ca.ipw), {"riskRegression": _ate("IPTW")}, ((300, 4), *SMALL[1:]), 0.05),
    "`aipw` at a horizon": (_weighted(ca.aipw), {"riskRegression": _ate("AIPTW")}, ((300, 4), *SMALL[1:]), 0.05),
}


def beside_peers(names=TASKS):
    row("task", "rows x columns", "CPU time", "speed-up over each peer", header=True)
    for name in names:
        ours, peers, sizes, close = TASKS[name]
        ours(followed(200, 3))
        for size in sizes:
            given = followed(*size)
            time, value = cpu_time(lambda given=given, ours=ours: ours(given))
            cells = []
            for peer, measure in peers.items():
                their_time, theirs = measure(given)
                own = np.ravel(value)[: np.size(theirs)]
                np.testing.assert_allclose(own, np.ravel(theirs), atol=close, err_msg=f"{name}, {peer}")
                cells.append(f"{peer} {ratio(their_time, time, 2)}")
            row(name, f"{size[0]:,} x {size[1]}", seconds(time), "; ".join(cells) or "no peer was timed")


def many_levels(sizes=((5000, 100), (10_000, 300), (30_000, 600), (100_000, 2000))):
    row("`cox` with a large factor: rows x levels", "CPU time", "speed-up over coxph", header=True)
    _cox(in_hospitals(2000, 70))
    for n, levels in sizes:
        given = in_hospitals(n, levels)
        time, value = cpu_time(lambda given=given: _cox(given))
        cell = "not timed"
        if n * levels**2 < 2e10:  # beyond that coxph takes many minutes
            their_time, theirs = _r("cox_fit")(given)
            np.testing.assert_allclose(value, theirs, atol=1e-6)
            cell = ratio(their_time, time, 2)
        row(f"{n:,} x {levels:,}", seconds(time), cell)


LARGE = """
from timing import high_water
import time, numpy as np, pandas as pd, covadjust as ca
def cohort(n):
    rng = np.random.default_rng(1)
    d = pd.DataFrame(rng.standard_normal((19, n)).T, copy=False).add_prefix('x')
    d['a'] = (d['x0'] + 2 * rng.logistic(size=n) > 0) * 1.0
    event, censoring = rng.exponential(size=n) / np.exp(0.3 * d['x0'] - 0.3 * d['a']), rng.exponential(2, n)
    d['time'], d['status'] = np.minimum(event, censoring), event <= censoring
    return d
terms, outcome = [f'x{{j}}' for j in range(19)], 'Surv(time, status)'
formula = outcome + ' ~ a + ' + ' + '.join(terms)
d = cohort(20_000); {call}
d = cohort(10**6)
start = time.process_time()
{call}
print(time.process_time() - start, high_water() * 1e-9)
"""
MILLION = {
    "`cox`": "ca.cox(formula, d).tidy()",
    "`cox`, then `standardize`": "ca.standardize(ca.cox(formula, d), 'a', horizon=1).tidy()",
    "`ipw`": "ca.ipw(d, outcome, 'a', terms, horizon=1).tidy()",
    "`kaplan_meier` with the log-rank test": "ca.kaplan_meier(outcome + ' ~ a', d).summary()",
}


def million_rows():
    row("1,000,000 rows x 20 columns", "CPU time", "peak memory, with the data", header=True)
    for task, call in MILLION.items():
        output = run(sys.executable, "-c", LARGE.format(call=call), cwd=Path(__file__).parent)
        spent, peak = map(float, output.split())
        row(task, seconds(spent), f"{peak:.2f} GB")
