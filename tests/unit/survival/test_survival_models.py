import numpy as np
import pandas as pd
import pytest

import covadjust as ca
import survival_stress

COHORT = ca.load_cohort()
SMALL = COHORT[:200]
MODEL = "Surv(months, died) ~ treated + age"


def test_splitting_the_follow_up_changes_nothing():
    cut = np.floor(SMALL["months"] / 2)
    early = SMALL.assign(start=0, stop=cut, died=0)[cut > 0]
    long = pd.concat([early, SMALL.assign(start=cut, stop=SMALL["months"])]).reset_index(names="id")
    split = ca.cox("Surv(start, stop, died) ~ treated + age", long, cluster="id")
    pd.testing.assert_frame_equal(split.tidy(), ca.cox(MODEL, SMALL, robust=True).tidy(), rtol=1e-8)
    pieces = ca.kaplan_meier("Surv(start, stop, died) ~ treated", long, cluster="id")
    pd.testing.assert_frame_equal(pieces.tidy(), ca.kaplan_meier("Surv(months, died) ~ treated", SMALL).tidy())


def test_whole_weights_count_people():
    repeated = SMALL.loc[SMALL.index.repeat(SMALL["count"])].reset_index(drop=True)
    pair = [ca.cox(MODEL, SMALL, "count", "breslow"), ca.cox(MODEL, repeated, ties="breslow")]
    pd.testing.assert_frame_equal(*(fit.tidy() for fit in pair), rtol=1e-8)
    risks = "Surv(months, fate) ~ treated"
    pd.testing.assert_frame_equal(
        ca.kaplan_meier(risks, SMALL, "count").tidy(), ca.kaplan_meier(risks, repeated).tidy()
    )


def test_a_monotone_likelihood_is_named_and_firth_gives_finite_limits():
    data = SMALL.assign(spared=(SMALL["died"] == 0) & (SMALL["site"] < 9))
    with pytest.warns(ca.SeparationWarning, match="Monotone likelihood: by 'spared',"):
        fit = ca.cox(f"{MODEL} + spared", data)
    assert fit.tidy().loc["sparedTRUE", "lower"] == -np.inf
    assert np.isfinite(ca.cox(f"{MODEL} + spared", data, firth=True).tidy()).all(axis=None)


def test_a_climb_that_stalls_beside_a_level_without_events_is_not_taken_for_the_supremum():
    rng = np.random.default_rng(107)
    site = rng.choice(50, 1000, p=rng.dirichlet(np.ones(50)))
    event = rng.exponential(size=1000) / np.exp(rng.normal(0, 2.5, 50)[site])
    censoring = rng.exponential(size=1000)
    data = pd.DataFrame({"site": site.astype(str), "time": np.minimum(event, censoring), "died": event < censoring})
    with pytest.warns(ca.SeparationWarning):
        fit = ca.cox("Surv(time, died) ~ site", data)
    assert fit.residuals().groupby(site).sum().abs().max() < 1e-4  # each level's score


def test_a_column_that_differs_only_by_rounding_is_aliased():
    data = SMALL.assign(copy=100 + 1e-4 * SMALL["marker"])
    fit = ca.cox(f"{MODEL} + copy + marker", data)
    assert fit.params.isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize("strata", ["", " + strata(stage)"])
def test_a_sum_of_columns_is_aliased_and_a_line_is_nested_in_a_spline(strata):
    data = SMALL.assign(total=SMALL["age"] + SMALL["marker"] + 7)
    fit = ca.cox(f"{MODEL} + marker + total{strata}", data)
    line = ca.cox(f"{MODEL} + marker{strata}", data)
    pd.testing.assert_frame_equal(fit.tidy().dropna(), line.tidy())
    assert fit.predict(data[:3]).notna().all()
    spline = ca.cox(f"{MODEL} + ns(marker, 3){strata}", data)
    assert ca.anova(line, spline)["df"].tolist() == [2]


def test_linear_predictors_far_apart_do_not_overflow():
    data = SMALL.assign(shift=500.0 * SMALL["female"])
    shifted = ca.cox(f"{MODEL} + strata(female) + offset(shift)", data)
    np.testing.assert_allclose(shifted.params, ca.cox(f"{MODEL} + strata(female)", data).params, rtol=1e-8)


def test_curves_end_with_the_follow_up_and_causes_add_up():
    risks = ca.kaplan_meier("Surv(years, fate) ~ 1", COHORT.assign(fate=COHORT["fate"].astype(str))).tidy([5, 50])
    survival = ca.kaplan_meier("Surv(years, died) ~ 1", COHORT).tidy([5, 50])["estimate"]
    assert risks.loc[risks["time"] == 5, "estimate"].sum() == pytest.approx(1 - survival[0])
    assert np.isnan(survival[1])


def test_an_event_that_hides_competing_ones_warns():
    with pytest.warns(ca.CovadjustWarning, match="one minus survival is no risk"):
        ca.kaplan_meier("Surv(years, fate == 'cancer') ~ 1", COHORT)


@pytest.mark.parametrize("function", [ca.cox, ca.kaplan_meier])
@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        ("Surv(years - 1, died)", "'years - 1' is negative"),
        ("Surv(months, entry, died)", "stop 'entry' is not after the start 'months'"),
        ("Surv(years, 0 * died)", "no events"),
        ("Surv(years / died, died)", "infinite"),
        ("Surv(years, count)", r"coded 0 and 1.*factor\(count\)"),
        ("Surv(stage, died)", "Convert it to numbers"),
        ("Surv(years, relevel(fate, 'other'))", "'censored' comes later"),
        ("Surv(years, died, type = 'left')", "not supported"),
        ("died", r"Write Surv\(time, event\)"),
    ],
)
def test_a_bad_outcome_is_refused_with_its_cause(function, outcome, words):
    with pytest.raises(ca.InputError, match=words):
        function(f"{outcome} ~ treated", SMALL)


def test_what_competing_events_leave_undefined_is_refused():
    formula = "Surv(years, fate) ~ treated"
    with pytest.raises(ca.InputError, match="Name the one of interest"):
        ca.cox(formula, SMALL)
    with pytest.raises(ca.InputError, match="gives no probability"):
        ca.cox(formula, SMALL, cause="cancer").survival(SMALL[:1])
    with pytest.raises(ca.InputError, match="no median"):
        ca.kaplan_meier(formula, SMALL).medians()


def test_the_fit_command(cli, tmp_path):
    SMALL.to_csv(path := tmp_path / "cohort.csv", index=False)
    assert "Breslow's method" in cli("fit", path, MODEL, "--ties", "breslow")[1]
    assert "Firth's Cox" in cli("fit", path, "Surv(years, fate) ~ age", "--model", "firth", "--cause", "other")[1]
    assert "Log-rank" in cli("fit", path, "Surv(years, died) ~ stage", "--model", "kaplan-meier", "--times", "1,5")[1]
    status, _, errors = cli("fit", path, MODEL, "--model", "flic")
    assert (status, "cannot take a time to an event" in errors) == (2, True)


def test_a_monotone_likelihood_is_found_past_late_entries():
    data, model = survival_stress.problem(350)
    with pytest.warns(ca.SeparationWarning, match="by 'x1'"):
        ca.cox(data=data, **model)


def test_firth_takes_the_higher_maximum_beside_a_far_out_row():
    data, model = survival_stress.problem(432)
    fit, referee = ca.cox(data=data, firth=True, **model), survival_stress.Referee(data, model, ["x0"])
    assert fit.llf >= max(referee.penalised(np.array([beta])) for beta in np.linspace(0, 5e-6, 30))
