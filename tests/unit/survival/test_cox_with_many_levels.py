"""A Cox fit that holds a large factor as codes equals the one that builds its columns."""

import sys

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.formula.grouped import GroupedMatrix
from covadjust.models.survival import outcome
from covadjust.models.survival.levels import GroupedPartialLikelihood
from covadjust.models.survival.likelihood import PartialLikelihood


def hospitals(n=1500, levels=70):
    rng = np.random.default_rng(5)
    code = rng.integers(levels, size=n)
    effects = rng.normal(0, 0.5, levels)
    data = pd.DataFrame({"a": rng.integers(2, size=n), "x": rng.normal(size=n) + effects[code], "code": code})
    event = rng.exponential(size=n) / np.exp(0.4 * data["x"] - 0.3 * data["a"] + effects[code])
    censoring = rng.exponential(3, n)
    time = np.minimum(event, censoring)
    return data.assign(
        hospital=[f"h{one:02}" for one in code],
        region=code % 4,
        beds=effects[code],
        time=time,
        tied=np.ceil(10 * time),
        entry=np.floor(10 * time * rng.random(n)),
        died=event < censoring,
        sex=rng.integers(2, size=n),
        w=rng.integers(4, size=n),
        fraction=rng.uniform(0.2, 3, n),
        family=rng.integers(400, size=n),
    )


DATA = hospitals()
MODEL = "Surv(time, died) ~ a + hospital + x"


def few_cells(x, build=GroupedMatrix.whole.func):
    assert min(x.shape) < 65, "A large factor's columns were built."
    return build(x)


def with_columns(x, *rest):
    return PartialLikelihood(np.asarray(x), *rest)


def both(monkeypatch, formula, data=DATA, **options):
    fit = ca.cox(formula, data, **options)
    with monkeypatch.context() as patch:
        module = sys.modules[ca.CoxFit.__module__]
        patch.setattr(module, "partial_likelihood", with_columns)
        return fit, ca.cox(formula, data, **options)


def assert_close(ours, theirs):
    pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "options", "aliased"),
    [
        (MODEL, {}, 0),
        ("Surv(time, died) ~ hospital", {}, 0),
        ("Surv(tied, died) ~ a + hospital + offset(x)", {"weights": "w"}, 0),
        ("Surv(tied, died) ~ a + hospital + x", {"weights": "fraction", "ties": "breslow"}, 0),
        ("Surv(entry, tied, died) ~ a + hospital + x + strata(sex)", {"cluster": "family"}, 0),
        ("Surv(time, died) ~ beds + hospital + factor(region) + x", {}, 4),
        ("Surv(entry, tied, died) ~ a + sex + hospital + strata(region, sex)", {}, 4),
        ("Surv(time, died) ~ a + hospital + strata(hospital)", {}, 69),
    ],
)
def test_it_equals_the_fit_with_columns(monkeypatch, formula, options, aliased):
    fit, whole = both(monkeypatch, formula, **options)
    assert_close(fit.tidy(), whole.tidy())
    assert_close(fit.proportional_hazards(), whole.proportional_hazards())
    assert_close(fit.residuals(), whole.residuals())
    assert fit.params.isna().sum() == aliased
    assert fit.llf == pytest.approx(whole.llf, rel=1e-12)
    assert isinstance(fit.optimum.likelihood, GroupedPartialLikelihood)
    assert "whole" not in vars(fit.design.columns)

    assert_close(fit.tests(), whole.tests())
    assert_close(fit.cov_params(), whole.cov_params())
    for kind in ("score", "dfbeta", "scaled schoenfeld"):
        assert_close(fit.residuals(kind), whole.residuals(kind))
    assert_close(fit.survival(DATA[:3], [1, 2]), whole.survival(DATA[:3], [1, 2]))


def test_what_is_built_on_the_fit_is_the_same(monkeypatch):
    fit, whole = both(monkeypatch, MODEL)
    assert_close(*(ca.standardize(one, "a", horizon=1).tidy() for one in (fit, whole)))
    assert "whole" not in vars(fit.design.columns)
    assert_close(ca.drop1(fit), ca.drop1(whole))
    assert_close(*(ca.backward(one).fit.params for one in (fit, whole)))


@pytest.mark.parametrize("method", ["standardize", "ipw", "aipw"])
@pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
def test_effects_at_a_horizon_are_the_same(monkeypatch, method):
    def effect():
        return ca.effect(DATA, "Surv(tied, died)", "a", ["x", "hospital"], method, horizon=8).tidy()

    with monkeypatch.context() as patch:
        patch.setattr(GroupedMatrix, "whole", property(few_cells))
        ours = effect()
    monkeypatch.setattr(outcome, "partial_likelihood", with_columns)
    assert_close(ours, effect())


@pytest.mark.parametrize("spared", [[3, 40], [0, 40]])
def test_levels_without_events_leave_the_rest_as_if_their_rows_were_absent(spared):
    data = DATA.assign(died=DATA["died"] & ~DATA["code"].isin(spared))
    with pytest.warns(ca.SeparationWarning, match="Monotone likelihood: by 'hospital',"):
        fit = ca.cox(MODEL, data)
    rest = ca.cox(MODEL, data[~data["code"].isin(spared)])
    finite = ["a", "x"] if 0 in spared else rest.params.index
    assert_close(fit.tidy().loc[finite], rest.tidy().loc[finite])
    assert isinstance(fit.optimum.likelihood, GroupedPartialLikelihood)


def test_limits_beside_a_level_without_events_are_where_the_likelihood_has_fallen_enough():
    data = DATA.assign(died=DATA["died"] & (DATA["code"] != 40))
    with pytest.warns(ca.SeparationWarning):
        fit = ca.cox(MODEL, data)
    limits = fit.conf_int(method="profile", terms=["a", "hospitalh40"])
    assert limits.loc["hospitalh40", "lower"] == -np.inf
    rest = data[data["code"] != 40]
    held = ca.cox("Surv(time, died) ~ hospital + x", rest, offset=rest["a"] * limits.loc["a", "upper"])
    assert 2 * (fit.llf - held.llf) == pytest.approx(3.841459)


def test_another_infinite_estimate_is_proved_with_the_columns():
    data = DATA.assign(spared=~DATA["died"] & (DATA["sex"] == 1))
    with pytest.warns(ca.SeparationWarning, match="Monotone likelihood: by 'spared',"):
        fit = ca.cox(f"{MODEL} + spared", data)
    assert_close(fit.params["a":"x"], ca.cox(MODEL, data[~data["spared"]]).params)


def test_a_level_that_is_never_at_risk_is_aliased_and_a_missing_one_is_not_predicted(monkeypatch):
    data = DATA.assign(died=DATA["died"] & (DATA["code"] != 9), time=DATA["time"].where(DATA["code"] != 9, 0))
    fit, whole = both(monkeypatch, "Surv(time, died) ~ hospital", data)
    assert_close(fit.tidy(), whole.tidy())
    assert fit.params.isna()["hospitalh09"]
    assert fit.predict(pd.DataFrame({"hospital": ["h01", None]})).isna().tolist() == [False, True]


def test_too_many_levels_are_refused():
    data = hospitals(30_000, 15_000)
    with pytest.raises(ca.InputError, match=r"the limit is 10,000\. Put its largest factor in strata"):
        ca.cox(MODEL, data)
