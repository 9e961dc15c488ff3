"""Coverage of each default 95% interval, with n = 500 and moderate confounding."""

import numpy as np
import pytest
from scipy.special import expit

import covadjust as ca
from problems import confounded

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.errors.CovadjustWarning")
ROLES = ("y", "a", ".")


def truth(family, estimand="ATE"):
    """RD, RR and OR in the population of `confounded`, from four million rows."""
    if family == "gaussian":
        return {"RD": 0.5}
    x = np.random.default_rng(0).normal(size=(4, 4_000_000))
    e, eta = expit(0.5 * (x[0] - x[1] + x[2])), 0.5 * x[0] - 0.3 * x[1] + 0.4 * x[3]
    tilt = {"ATE": None, "ATT": e, "ATC": 1 - e, "overlap": e * (1 - e)}[estimand]
    low, high = (
        np.average(np.exp(eta + s) if family == "poisson" else expit(eta - 1 + s), weights=tilt) for s in (0, 0.5)
    )
    return {"RD": high - low, "RR": high / low, "OR": high / (1 - high) * (1 - low) / low}


def check(name, table_of, true, replicates=2000, **design):
    hits = 0
    for seed in range(replicates):
        table = table_of(confounded([7, seed], 500, **design), seed)
        values = table.index.map(true) if isinstance(true, dict) else true
        hits = hits + ((table.lower <= values) & (values <= table.upper)) / replicates
    print(f"\n{name} ({replicates}): " + ", ".join(f"{row} {share:.1%}" for row, share in hits.items()))
    return hits


def assert_nominal(hits, replicates=2000):
    margin = 3 * np.sqrt(0.95 * 0.05 / replicates)
    assert hits.between(0.94 - margin, 0.96 + margin).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC", "overlap"])
def test_weighting(family, estimand):
    true = truth(family, estimand)
    for estimator in [ca.ipw] if estimand == "overlap" else [ca.ipw, ca.aipw, ca.tmle]:
        name = f"{estimator.__name__} {estimand} {family}"
        assert_nominal(
            check(name, lambda d, _, f=estimator: f(d, *ROLES, estimand=estimand).tidy(), true, family=family)
        )


@pytest.mark.parametrize(
    ("binary", "family"), [(False, "gaussian"), (True, "gaussian"), (True, "binomial"), (True, "poisson")]
)
def test_bac(binary, family):
    name, true = f"bac, binary exposure {binary}, {family}", truth(family)["RD"]
    assert_nominal(
        check(name, lambda d, _: ca.bac(d, *ROLES, family=family).tidy(), true, binary_exposure=binary, family=family)
    )


def test_standardize():
    assert_nominal(
        check(
            "standardize",
            lambda d, _: ca.standardize(ca.flic("y ~ .", d), "a").tidy(),
            truth("binomial"),
            family="binomial",
        )
    )


def test_bootstrap_selection():
    true = {
        f"{name} {model}": value
        for name, value in (("cOR", np.exp(0.5)), ("mRR", truth("binomial")["RR"]))
        for model in ("full", "selected")
    }

    def table(data, seed):
        return ca.bootstrap_selection(ca.flic("y ~ .", data), "a", n_boot=200, seed=seed).tidy()

    assert_nominal(check("bootstrap_selection", table, true, 400, family="binomial"), 400)


def test_strategies():
    hits = check("bac_strategies", lambda d, seed: ca.bac_strategies(d, *ROLES, n_boot=100, seed=seed).tidy(), 0.5, 500)
    assert_nominal(hits.drop("om_crude"), 500)
    assert hits["om_crude"] < 0.5


def test_bac_scores():
    hits = check(
        "ipw with BAC's scores",
        lambda d, seed: ca.ipw(d, *ROLES, propensity="bac", n_boot=200, seed=seed).tidy(),
        0.5,
        500,
    )
    assert_nominal(hits, 500)
