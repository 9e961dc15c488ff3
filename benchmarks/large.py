"""Many rows and many levels, beside the peers that are built for them: glum, scikit-learn and R's fixest."""

from functools import cache

from timing import cpu_time, ratio, row, seconds  # isort: skip

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import covadjust as ca
from inputs import SEED, Input, cohort
from regression import exposure, glm_fit
from tasks import in_r


@cache
def with_sites(n, levels):
    """Nine covariates, and a tenth that is a factor. Its levels vary in size and in risk."""
    rng = np.random.default_rng([SEED, n, levels])
    data = cohort(n, 9).data
    site = rng.choice(levels, n, p=rng.dirichlet(np.full(levels, 8)))
    has_event = (data["y"] == 1) | (rng.random(n) < rng.uniform(0, 0.2, levels)[site])
    return Input(data.assign(y=1.0 * has_event, x10=pd.Categorical(site)))


def _glum(given):
    from glum import GeneralizedLinearRegressor  # here, so that the other tables run without it

    frame = given.data[["a", *given.covariates]]
    model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True)
    return cpu_time(lambda: model.fit(frame, given.y).coef_[0], 2)


def _scikit_learn(given):
    """It gets its matrix ready made, and sparse if there is a factor. It gives no standard errors."""
    frame = given.data[["a", *given.covariates]]
    x = np.ascontiguousarray(frame.select_dtypes("number"))
    for _, factor in frame.select_dtypes("category").items():
        indicators = sparse.csr_array((np.ones(len(x)), (np.arange(len(x)), factor.cat.codes)))
        x = sparse.hstack([x, indicators[:, 1:]], format="csr")
    model = LogisticRegression(C=np.inf, solver="newton-cholesky")
    return cpu_time(lambda: model.fit(x, given.y).coef_[0, 0], 2)


def _fixest(given):
    return in_r("fixest_fit", data=given.data[["y", "a", *given.covariates]])


def fits():
    peers = {"glum": _glum, "scikit-learn": _scikit_learn, "fixest": _fixest}
    row("logistic `glm`", "ours", *peers, header=True)
    for small in (with_sites(3000, 100), cohort(40_000, 3)):
        glm_fit(small).robust()  # compiles
    inputs = {
        "30,000 rows, a factor of 600 levels": (with_sites(30_000, 600), peers),
        "100,000 rows, 2,000 levels": (with_sites(100_000, 2000), peers),
        "1,000,000 rows, 5,000 levels": (with_sites(10**6, 5000), ["fixest"]),
        "200,000 rows, 22 columns": (cohort(200_000, 20), peers),
        "1,000,000 rows, 22 columns": (cohort(10**6, 20), ["glum", "scikit-learn"]),
    }
    for name, (given, timed) in inputs.items():
        time, (estimate, _) = cpu_time(lambda given=given: exposure(glm_fit(given)), 2)
        cells = dict.fromkeys(peers, "")
        for peer in timed:
            their_time, theirs = peers[peer](given)
            np.testing.assert_allclose(theirs, estimate, atol=2e-3, err_msg=f"{name}, {peer}")
            cells[peer] = f"{seconds(their_time)}, {ratio(their_time, time, 2)}"
        row(name, seconds(time), *cells.values())
    _with_robust_errors(with_sites(30_000, 600))


def _with_robust_errors(given):
    time, error = cpu_time(lambda: glm_fit(given).robust("HC1").bse["a"], 2)
    their_time, theirs = in_r("fixest_fit", data=given.data[["y", "a", *given.covariates]], robust=True)
    np.testing.assert_allclose(theirs, error, rtol=1e-3)
    row("600 levels, with robust errors", seconds(time), "", "", f"{seconds(their_time)}, {ratio(their_time, time, 2)}")


def other_methods():
    sites = with_sites(30_000, 600)
    roles = "y", "a", sites.covariates
    small, large = cohort(20_000, 13), cohort(200_000, 13)
    calls = {
        "`firth`, 30,000 rows, 600 levels": lambda: ca.firth(sites.formula(), sites.data).bse,
        "`ipw`, the same": lambda: ca.ipw(sites.data, *roles).tidy(),
        "`aipw`, the same": lambda: ca.aipw(sites.data, *roles).tidy(),
        "`aipw`, 1,000,000 rows, 5,000 levels": lambda: ca.aipw(with_sites(10**6, 5000).data, *roles).tidy(),
        "`effect`, the same": lambda: ca.effect(with_sites(10**6, 5000).data, *roles).tidy(),
        "`aipw`, 20,000 rows, 13 covariates": lambda: ca.aipw(small.data, "y", "a", small.covariates).tidy(),
        "`aipw`, 200,000 rows": lambda: ca.aipw(large.data, "y", "a", large.covariates).tidy(),
    }
    row("task", "ours", header=True)
    for name, call in calls.items():
        call()
        row(name, seconds(cpu_time(call, 1)[0]))
