import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import covadjust as ca
from covadjust.data.examples import load_fixture
from stress import problem as hard_problem

MIXED = load_fixture("data/mixed")
FITTERS = {
    "firth": ca.firth,
    "flic": ca.flic,
    "flac": ca.flac,
    "glm": lambda *a, **k: ca.glm(*a, family="binomial", **k),
}
each_model = pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)


@each_model
@given(power=st.integers(-12, 12), shift=st.sampled_from([0, 2000, -1e5]))
def test_results_do_not_depend_on_units_or_centring(fitter, power, shift):
    unit = 10.0**power
    expected = fitter("rare ~ x + z + g", MIXED).tidy().iloc[1:]
    found = fitter("rare ~ x + z + g", MIXED.assign(x=(MIXED.x + shift) * unit)).tidy().iloc[1:]
    found.loc["x", ["estimate", "se", "lower", "upper"]] *= unit
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@each_model
def test_weights_are_repeated_rows_in_any_order(fitter, mixed):
    repeated = mixed.loc[mixed.index.repeat(mixed.ties)].sample(frac=1, random_state=1)
    np.testing.assert_allclose(
        fitter("event ~ x + g", mixed, weights="ties").tidy(), fitter("event ~ x + g", repeated).tidy(), rtol=1e-8
    )


@each_model
def test_a_flipped_outcome_flips_the_signs(fitter, mixed):
    plain, flipped = fitter("rare ~ x + h", mixed).tidy(), fitter("I(1 - rare) ~ x + h", mixed).tidy()
    np.testing.assert_allclose(
        flipped[["estimate", "lower", "p"]], plain[["estimate", "upper", "p"]] * [-1, -1, 1], rtol=1e-8
    )


@each_model
def test_arrays_give_the_formula_result(fitter, mixed):
    x = np.column_stack([np.ones(len(mixed)), mixed.gappy, mixed.a])
    fit = fitter(mixed.event.to_numpy(), x, weights=mixed.w.to_numpy(), offset=mixed.o)
    expected = fitter("event ~ gappy + a", mixed, weights="w", offset="o")
    assert list(fit.params.index) == ["(Intercept)", "x1", "x2"]
    np.testing.assert_allclose(fit.tidy(), expected.tidy())
    np.testing.assert_allclose(fit.predict(x[:9], offset=mixed.o[:9]), expected.predict(mixed[:9]))
    with pytest.raises(ca.InputError, match="Pass offset="):
        fit.predict(x[:9])


@each_model
def test_a_fit_pickles_and_is_apart_from_the_data(fitter, mixed):
    before = mixed.copy()
    fit = fitter("event ~ ns(x, 2) + g", mixed, weights="ipw")
    pd.testing.assert_frame_equal(mixed, before)
    mixed.loc[:, ["x", "z", "ipw"]] = 0.0
    again, fresh = pickle.loads(pickle.dumps(fit)), fitter("event ~ ns(x, 2) + g", before, weights="ipw")
    pd.testing.assert_frame_equal(again.tidy(), fresh.tidy())
    pd.testing.assert_frame_equal(ca.add1(fit, "z"), ca.add1(fresh, "z"))


def test_threads_can_share_a_fit(mixed):
    fit, levels = ca.firth("rare ~ x + z + g + grade", mixed), np.linspace(0.01, 0.3, 24).tolist()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(fit.conf_int, levels))
    np.testing.assert_allclose(found, [ca.firth(fit.formula, mixed).conf_int(alpha) for alpha in levels])


def test_limits_lie_on_the_profile_and_are_found_for_the_terms_asked_for(mixed):
    fit = ca.firth("rare ~ x + g", mixed)
    assert list(fit.conf_int(terms="g").index) == ["gDrug", "gplacebo"]
    curve = fit.profile("x", fit.conf_int(0.1, terms="x").loc["x"])
    np.testing.assert_allclose(curve.z, stats.norm.ppf([0.05, 0.95]))
    assert fit.profile("x").z.is_monotonic_increasing


def test_separation_names_only_the_separating_term_and_has_an_infinite_limit(mixed):
    data = mixed.assign(marker=(mixed.event == 1) & (mixed.k == 1))
    with pytest.warns(ca.SeparationWarning, match=r"^Separation: 'marker' predicts the outcome exactly.*firth"):
        fit = ca.glm("event ~ x + marker + g", data, "binomial")
    limits = fit.conf_int()
    assert limits.loc["markerTRUE", "upper"] == np.inf
    assert 1 < limits.loc["markerTRUE", "lower"] < 4
    rest = ca.glm("event ~ x + g", data[~data.marker], "binomial")
    np.testing.assert_allclose(limits.drop("markerTRUE"), rest.conf_int(), atol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation_is_found_under_every_link(mixed, link):
    with pytest.warns(ca.SeparationWarning, match="^Separation: 'x' predicts the outcome exactly in 160 rows"):
        ca.glm("I(x > 0) ~ z + x + a", mixed, "binomial", link)


def test_a_level_without_counts_is_separation(mixed):
    with pytest.warns(ca.SeparationWarning, match="'g'"):
        ca.glm("I(count * (g != 'Drug')) ~ x + g", mixed, "poisson")


@pytest.mark.parametrize("far", [1e3, 3e4, 3e5, 1e6, 3e6, 1e9])
def test_a_far_out_row_is_neither_separation_nor_a_trap(far):
    rng = np.random.default_rng(3)
    x = rng.normal(size=2000)
    data = pd.DataFrame({"x": x, "y": rng.random(2000) < 1 / (1 + np.exp(-x))})
    extended = pd.concat([data, pd.DataFrame({"x": [far], "y": [True]})])
    np.testing.assert_allclose(
        ca.glm("y ~ x", extended, "binomial").tidy(), ca.glm("y ~ x", data, "binomial").tidy(), rtol=1e-7
    )
    with warnings.catch_warnings(action="ignore", category=ca.MultipleMaximaWarning):
        np.testing.assert_allclose(ca.firth("y ~ x", extended).params, ca.firth("y ~ x", data).params, rtol=1e-8)


def test_several_maxima_are_reported():
    with pytest.warns(ca.MultipleMaximaWarning, match="-13.844, -21.585"):
        fit = ca.firth("y ~ x", load_fixture("cases/firth-two-maxima/data"))
    assert fit.llf == fit.maxima[0] > fit.maxima[1]
    assert "several maxima" in str(fit.summary())


def test_a_maximum_on_the_boundary_is_an_error_with_advice():
    data = {"y": [0, 0, 1, 0, 1, 1, 1, 1], "x": range(8)}
    with pytest.raises(ca.ConvergenceError, match="family='poisson'"):
        ca.glm("y ~ x", data, "binomial", "log")


def test_predictions_that_aliasing_leaves_open_are_nan(mixed):
    fit = ca.glm("y ~ g * h", mixed[(mixed.g != "Drug") | (mixed.h == "u")])
    with pytest.warns(ca.CovadjustWarning, match="predicted as NaN"):
        assert fit.predict({"g": ["Drug", "Drug"], "h": ["u", "v"]}).isna().tolist() == [False, True]


def test_anova_knows_nesting_by_span(mixed):
    straight, curved = ca.firth("event ~ x", mixed), ca.firth("event ~ poly(x, 3)", mixed)
    raw = ca.anova(straight, ca.firth("event ~ x + I(x^2) + I(x^3)", mixed))
    np.testing.assert_allclose(ca.anova(curved, straight), raw, rtol=1e-8)
    np.testing.assert_allclose(
        ca.anova(ca.flac("event ~ x + g", mixed)).iloc[-1], ca.drop1(ca.flac("event ~ x + g", mixed)).iloc[-1]
    )
    with pytest.raises(ca.InputError, match="not nested"):
        ca.anova(ca.firth("event ~ z", mixed), curved)
    with pytest.raises(ca.InputError, match="different rows"):
        ca.anova(straight, ca.firth("event ~ x + gappy", mixed))
    with pytest.raises(ca.InputError, match="'gappy' is missing in 14"):
        ca.add1(straight, "gappy")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ca.glm("y ~ x", MIXED, "normal"), "family='normal'"),
        (lambda: ca.glm("y ~ x", MIXED, "poisson", "logit"), "link"),
        (lambda: ca.glm("x ~ z", MIXED, "Gamma"), "in 'x'"),
        (lambda: ca.glm("answer ~ x", MIXED), "family='binomial'"),
        (lambda: ca.firth("g ~ x", MIXED), "'g' has 3 values"),
        (lambda: ca.firth("event ~ x", MIXED, weights=[1, 2]), "160 rows"),
        (lambda: ca.firth("event ~ x", MIXED, weights=0 * MIXED.w), "weight of zero"),
        (lambda: ca.firth("event ~ x + z + pos", MIXED[:3]), "only 3 rows"),
        (lambda: ca.firth(MIXED, "event ~ x"), "formula comes first"),
        (lambda: ca.firth("event ~ x", MIXED).conf_int(95), "alpha"),
        (lambda: ca.firth("event ~ x", MIXED).conf_int(terms="X"), "Did you mean 'x'"),
        (lambda: ca.glm("y ~ x", MIXED).robust(cluster="gappy"), "cluster is missing"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ca.InputError, match=message):
        call()


def test_summaries_keep_users_text_as_text(mixed):
    fit = ca.firth("answer ~ g", mixed.assign(g=mixed.g.replace("Drug", "<script>")))
    assert "<script>" not in fit._repr_html_()
    assert "The event is answer = 'yes'" in repr(fit)


@pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
@pytest.mark.parametrize("seed", [51, 171, 241, 356, 1151, 2460])
def test_limits_far_from_the_peak_lie_on_the_profile(seed):
    data, arguments, _ = hard_problem(seed)
    fit = ca.firth(data=data, **arguments)
    for name, limits in fit.conf_int().iterrows():
        assert (fit.profile(name, limits)["statistic"] > 3.84145).all()
        assert limits["lower"] < fit.params[name] < limits["upper"]


@pytest.mark.parametrize("seed", [273, 3902, 14294])
def test_separation_is_named_beside_far_out_values_and_after_a_leap_into_the_tail(seed):
    data, arguments, model = hard_problem(seed)
    with pytest.warns(ca.SeparationWarning):
        ca.glm(data=data, family=model["family"], link=model["link"], **arguments)


def test_the_overall_test_of_one_slope_is_that_slopes_test(mixed):
    fit = ca.firth("event ~ x", mixed)
    assert fit.llr_pvalue == pytest.approx(fit.pvalues["x"], rel=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_a_saturated_fit_has_one_answer_whatever_the_rounding(seed):
    data = pd.DataFrame(np.random.default_rng(seed).lognormal(size=(4, 4)), columns=list("yuvw"))
    fit, smaller = ca.glm("y ~ u + v + w", data), ca.glm("y ~ u + v", data)
    assert (fit.deviance, fit.llf, fit.aic) == (0, np.inf, -np.inf)
    assert fit.tidy().drop(columns="estimate").isna().all(axis=None)
    for test in ("F", "LRT"):
        dropped, added = ca.drop1(fit, test=test), ca.add1(smaller, "w", test=test)
        assert dropped.loc["w", "aic"] == pytest.approx(smaller.aic)
        assert added.loc["w", "aic"] == -np.inf
        for table in (dropped, added, ca.anova(fit, test=test)):
            assert table[["statistic", "p"]].isna().all(axis=None)
    assert ca.glm("y ~ u + v + w", data, "Gamma", "log").aic == -np.inf


def test_a_saturated_fit_of_counts_is_still_tested():
    fit = ca.glm("y ~ g", {"y": [3, 9], "g": ["u", "v"]}, "poisson")
    assert fit.deviance == 0
    assert ca.drop1(fit).loc["g", "statistic"] == pytest.approx(2 * (3 * np.log(3 / 6) + 9 * np.log(9 / 6)))


def test_a_large_fit_keeps_its_memory_while_others_come_and_go():
    rng = np.random.default_rng(1)

    def large_fit(n):
        return ca.glm(rng.random(n) < 0.5, np.c_[np.ones(n), rng.normal(size=(n, 9))], "binomial")

    kept = large_fit(5000)
    before = kept.robust().bse
    for n in (5000, 4500, 4001, 4003):
        fit = large_fit(n)
        np.testing.assert_allclose(fit.design.matrix.T @ fit.residuals("response"), 0, atol=1e-7)
        assert not fit.optimum.likelihood.problem.z[:, n:].any()
    pd.testing.assert_series_equal(kept.robust().bse, before)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_no_robust_error_rests_on_one_cluster(mixed, family):
    fit = ca.glm("event ~ a + x", mixed, family)
    one_exposed_cluster = np.where(mixed.a == 1, -1, mixed.index % 9)
    with pytest.warns(ca.CovadjustWarning, match=r"for '\(Intercept\)', 'a': the estimate rests on one cluster"):
        assert fit.robust(cluster="a").pvalues.isna().tolist() == [True, True, False]
    with pytest.warns(ca.CovadjustWarning, match="for 'a':"):
        robust = fit.robust(cluster=one_exposed_cluster)
    assert robust.conf_int()["lower"].isna().tolist() == [False, True, False]
    assert robust.cov_params()["a"].isna().all()
    assert robust.predict({"a": [0, 1], "x": [0, 0]}, alpha=0.05)["se"].isna().tolist() == [False, True]
    assert "from 10 clusters. There is no robust error" in str(robust.summary())


@pytest.mark.parametrize("cov_type", ["HC0", "HC2", "HC3"])
def test_a_level_of_one_row_has_no_robust_error_and_costs_the_others_nothing(mixed, cov_type):
    data = mixed.assign(g=["lone", *mixed.g[1:]])
    with pytest.warns(ca.CovadjustWarning, match="for 'glone': the estimate rests on one row"):
        errors = ca.glm("y ~ 0 + g + x", data).robust(cov_type).bse
    assert np.isnan(errors.pop("glone"))
    np.testing.assert_allclose(errors, ca.glm("y ~ 0 + g + x", data[1:]).robust(cov_type).bse)


@pytest.mark.parametrize("scale", [1, 0.37, 1e-6])
def test_the_likelihood_takes_fractional_weights_as_they_are(mixed, scale):
    weights = scale * mixed.ipw
    fit = ca.glm("event ~ a + x", mixed, "binomial", weights=weights)
    assert fit.llf == pytest.approx(weights @ stats.bernoulli.logpmf(mixed.event, fit.fittedvalues))
    smaller = ca.glm("event ~ a", mixed, "binomial", weights=weights)
    assert ca.drop1(fit).loc["x", "aic"] == pytest.approx(smaller.aic)


def test_a_linear_model_has_students_limits_unless_others_are_asked_for():
    few = MIXED.iloc[:9]
    fit = ca.glm("y ~ x + pos", few)
    for same, quantile in ((fit, stats.t.ppf(0.975, 6)), (fit.with_df(np.inf), stats.norm.ppf(0.975))):
        assert np.allclose(same.conf_int()["upper"], fit.params + quantile * fit.bse)
    for robust in (fit.robust().with_df(6), fit.with_df(6).robust()):
        assert np.allclose(robust.pvalues, 2 * stats.t.sf(abs(fit.params / fit.robust().bse), 6))


def test_profile_limits_follow_the_degrees_of_freedom():
    fit = ca.glm("pos ~ x", MIXED.iloc[:12], "Gamma", link="log")
    own = fit.conf_int()
    assert (fit.with_df(np.inf).conf_int()["upper"] < own["upper"]).all()
    pd.testing.assert_frame_equal(fit.conf_int(), own)
