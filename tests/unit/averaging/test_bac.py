import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.averaging import exact
from problems import confounded

ROLES = ("y", "a", ".")


@pytest.mark.parametrize("omega", [1, 7, np.inf])
@pytest.mark.parametrize(("binary", "family"), [(True, "gaussian"), (True, "binomial"), (False, "poisson")])
def test_the_bound_on_omitted_mass_holds(monkeypatch, omega, binary, family):
    data = confounded(1, 1500, 12, binary, family)
    pruned = ca.bac(data, *ROLES, omega, family=family)
    monkeypatch.setattr(exact, "_FIT_ALL", 99)
    whole = ca.bac(data, *ROLES, omega, family=family)
    bound = pruned.diagnostics["omitted"]
    assert 0 < bound <= 1e-6
    np.testing.assert_allclose(pruned.inclusion, whole.inclusion, rtol=0, atol=bound + 1e-10)
    np.testing.assert_allclose(pruned.tidy()[["estimate", "se"]], whole.tidy()[["estimate", "se"]], rtol=1e-6)


@pytest.mark.parametrize("omega", [1, 5, np.inf])
@pytest.mark.parametrize(("binary", "family"), [(False, "gaussian"), (True, "gaussian"), (True, "binomial")])
def test_mcmc_agrees_with_enumeration(omega, binary, family):
    data = confounded(2, 150, 7, binary, family)
    data = data.assign(twin=data.x0 + 0.05 * np.sin(data.index), g=np.resize(list("pqr"), 150))
    right, sampled = (
        ca.bac(data, *ROLES, omega, method=method, seed=1, draws=3000, max_size=6) for method in ("exact", "mcmc")
    )
    assert sampled.diagnostics["r_hat"] < 1.02
    assert abs(sampled.estimate - right.estimate) < 4 * sampled.diagnostics["mc_error"]
    np.testing.assert_allclose(sampled.inclusion, right.inclusion, atol=0.03)
    assert sampled.se == pytest.approx(right.se, rel=0.02)


def test_many_covariates_are_sampled_alike_on_any_workers():
    first, second = (ca.bac(confounded(3, 500, 30), *ROLES, seed=4, draws=200, n_jobs=jobs) for jobs in (1, 2))
    assert (first.method, first.estimate) == ("mcmc", second.estimate)
    assert "R-hat" in str(first)


def test_likelihoods_that_underflow_are_handled_in_logs():
    """A wide factor that predicts only the exposure costs the outcome model over 1,000 in log-likelihood."""
    rng = np.random.default_rng(5)
    site = np.arange(30_000) % 250
    a = rng.normal(size=250)[site] + rng.normal(size=len(site))
    data = pd.DataFrame(
        {"site": site.astype(str), "x": rng.normal(size=len(a)), "a": a, "y": a + rng.normal(size=len(a))}
    )
    assert ca.bac(data, *ROLES).inclusion.loc["site"].tolist() == pytest.approx([1, 1])
    assert ca.bac(data, *ROLES, omega=1).inclusion.loc["site"].tolist() == pytest.approx([0, 1])


def test_units_and_a_shift_of_the_effect_change_nothing():
    data = confounded(6, binary_exposure=False)
    plain = ca.bac(data, *ROLES, 3)
    moved = ca.bac(data.assign(y=data.y + 1e6 * data.a, x0=data.x0 * 1e-8, x1=data.x1 + 1e6), *ROLES, 3)
    np.testing.assert_allclose([moved.estimate - 1e6, moved.se], [plain.estimate, plain.se], rtol=1e-7)


def test_a_grid_holds_each_omegas_answer_and_results_pickle():
    data = confounded(7).rename(columns={"x0": "body mass"})
    single = pickle.loads(pickle.dumps(ca.bac(data, *ROLES, 5, forced="x5")))
    np.testing.assert_allclose(ca.bac(data, *ROLES, [1, 5], forced="x5").tidy().loc[[5.0]], single.tidy())
    assert single.inclusion.loc["x5"].tolist() == [1, 1]
    assert {"body mass", "x5"} <= set(single.models.covariates[0])
    assert single.models.probability @ single.models.estimate == pytest.approx(single.estimate)


def test_no_candidates_is_plain_regression():
    data = confounded(8)
    assert ca.bac(data, "y", "a", [], variance="model").se == pytest.approx(ca.glm("y ~ a", data).bse["a"])


@pytest.mark.filterwarnings("ignore::covadjust.OverlapWarning")
def test_separation_and_collinearity_are_reported():
    data = confounded(9)
    with pytest.warns(ca.SeparationWarning, match="predict the exposure exactly"):
        assert ca.bac(data.assign(s=data.a * (data.index < 40)), *ROLES).inclusion.loc["s", "exposure"] > 0.99
    with pytest.warns(ca.SeparationWarning):
        assert np.isfinite(ca.bac(data.assign(s=data.a + np.sin(data.index) / 20), *ROLES).se)
    with pytest.warns(ca.CovadjustWarning, match="determine twin"):
        assert ca.bac(data.assign(twin=2 * data.x0), *ROLES).inclusion.outcome["twin"] == pytest.approx(4 / 5, abs=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d, {"omega": 0.5}, "omega"),
        (lambda d: d, {"forced": "y"}, "the outcome, its time or the exposure"),
        (lambda d: d.assign(a=1), {}, "'a' is '1' in every"),
        (lambda d: d.assign(a=np.resize(list("pqr"), len(d))), {}, "3 levels"),
        (lambda d: d.assign(x5=1 - d.a), {}, "determine the exposure"),
        (lambda d: d.assign(y=d.x0 + d.a), {}, "determine the outcome"),
        (lambda d: d.head(7), {}, "more rows than columns"),
        (lambda d: confounded(1, count=21), {"method": "exact"}, "at most 20"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.bac(change(confounded(10)), *ROLES, **options)
