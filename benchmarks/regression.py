"""glm and Firth beside statsmodels, firthmodels and logistf: python benchmarks/regression.py [--no-r]"""

import sys

from timing import cpu_time, in_r, ratio, row, seconds  # isort: skip

import numpy as np
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from firthmodels.adapters.statsmodels import FirthLogit

import covadjust as ca
from covadjust.reference.session import RSession
from inputs import logistic_data

SIZES = [(n, columns) for n in (250, 1_000, 6_667, 100_000) for columns in (5, 25, 50)]
R_LIMIT = 100_000 * 25**3  # rows x columns^3 beyond which logistf needs over ten minutes


def estimates(fit):
    return fit.params, fit.bse


def compare(n, columns, session):
    data = logistic_data(n, columns - 2, seed=n + columns)
    formula = "y ~ " + " + ".join(data.columns[1:])
    y, slopes = data["y"].to_numpy(), np.ascontiguousarray(data.iloc[:, 1:])
    x = np.column_stack([np.ones(n), slopes])

    def peer_fit():
        return FirthLogisticRegression(backend="numba").fit(slopes, y)

    def peer_all():
        return peer_fit().lrt().conf_int(method="pl")

    def peer_formula():
        return FirthLogit.from_formula(formula, data).fit(pl=False)

    ours = ca.firth(y, x).tidy()
    np.testing.assert_allclose(peer_fit().coef_, ours["estimate"].iloc[1:], atol=1e-3)
    np.testing.assert_allclose(
        sm.GLM(y, x, sm.families.Binomial()).fit().params, ca.glm(y, x, "binomial").params, atol=1e-6
    )
    pairs = [
        (lambda: estimates(ca.firth(y, x)), peer_fit, 2),
        (lambda: estimates(ca.firth(formula, data)), peer_formula, 2),
        (lambda: ca.firth(y, x).tidy(), peer_all, 4),
        (lambda: estimates(ca.glm(y, x, "binomial")), lambda: estimates(sm.GLM(y, x, sm.families.Binomial()).fit()), 4),
        (
            lambda: estimates(ca.glm(formula, data, "binomial")),
            lambda: estimates(sm.GLM.from_formula(formula, data, family=sm.families.Binomial()).fit()),
            4,
        ),
        (lambda: estimates(ca.glm(y, x)), lambda: estimates(sm.GLM(y, x).fit()), 4),
    ]
    cells = []
    for mine, peer, target in pairs:
        time = cpu_time(mine)
        cells.append(f"{seconds(time)}, {ratio(cpu_time(peer), time, target)}")
    time, against_r = cpu_time(lambda: ca.firth(formula, data).tidy()), "not run"
    if session and n * columns**3 <= R_LIMIT:
        theirs = in_r(session, "logistf_all", data=data, formula=formula)
        np.testing.assert_allclose(theirs["value"], ours["upper"], atol=1e-3)
        against_r = ratio(theirs["time"], time, 40)
    row(f"{n:,}", columns, *cells[:3], f"{seconds(time)}, {against_r}", *cells[3:])


if __name__ == "__main__":
    row(
        *("n", "columns", "Firth fit, arrays / firthmodels", "Firth fit, formula / firthmodels"),
        *("Firth with p and limits, arrays / firthmodels", "the same, formula / logistf"),
        *("logistic glm, arrays / statsmodels", "the same, formula", "Gaussian glm, arrays"),
        header=True,
    )
    with RSession(timeout=3600) as r:
        for size in SIZES:
            compare(*size, None if "--no-r" in sys.argv else r)
