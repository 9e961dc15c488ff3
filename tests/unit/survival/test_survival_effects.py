import pickle

import numpy as np
import pytest

import covadjust as ca
from covadjust.effects.survival.losses import Influence, Loss
from covadjust.inference.contrasts import Quantity
from covadjust.kernels.survival.series import decayed_sums

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.BalanceWarning")
COHORT, COVARIATES = ca.load_cohort(), ["age", "marker"]
DEATH, FATE = "Surv(months, died)", "Surv(months, fate)"
METHODS = ["standardize", "ipw", "aipw"]


def estimate(method, outcome=DEATH, data=COHORT, exposure="treated", **options):
    return ca.effect(data, outcome, exposure, COVARIATES, method, **{"horizon": 48} | options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{}, {"outcome": FATE, "cause": "cancer", "exposure": "stage"}])
def test_errors_are_the_derivatives_in_the_rows_weights(method, options):
    analysis = estimate(method, **options)._analysis
    direction = np.random.default_rng(1).normal(size=len(COHORT))

    def estimates(solution):
        return [solution.expected_loss(1, Loss(48, by_time)) for by_time in (False, True)] + solution.hazard_ratios()

    up, down = ([one.value for one in estimates(analysis.estimator.solve(1 + h * direction))] for h in (1e-4, -1e-4))
    influence = Influence(analysis.solution, "stacked", analysis.units)
    slopes = [influence.on(one) @ direction for one in estimates(analysis.solution)]
    np.testing.assert_allclose(slopes, np.subtract(up, down) / 2e-4, rtol=1e-4)


def test_the_series_equal_the_sums():
    rng = np.random.default_rng(2)
    x, y, weights = rng.lognormal(0, 4, 300), np.append(rng.lognormal(0, 4, 300), 0), rng.random(300)
    np.testing.assert_allclose(decayed_sums(x, weights, y), weights @ np.exp(-np.outer(x, y)), atol=1e-12)


@pytest.mark.filterwarnings("ignore::covadjust.OverlapWarning")
@pytest.mark.parametrize("method", METHODS)
def test_dependent_censoring_and_competing_events_leave_the_true_risks(method):
    rng, n = np.random.default_rng(3), 12_000
    x = rng.normal(size=n)
    a = rng.random(n) < 1 / (1 + np.exp(-x))
    own, other = 0.4 * np.exp(x - 0.5 * np.array([[0], [1]])), 0.3
    hazard = np.where(a, own[1], own[0])
    time, censored = rng.exponential(1 / (hazard + other)), rng.exponential(np.exp(-0.6 * x))
    status = (time < censored) * (1 + (rng.random(n) * (hazard + other) > hazard))
    data = {"x": x, "a": a, "time": np.minimum(time, censored).round(2), "status": status}
    result = ca.effect(data, "Surv(time, factor(status))", "a", ["x"], method, horizon=1, cause=1)
    truth = np.mean(own / (own + other) * -np.expm1(-own - other), axis=1)
    assert np.all(np.abs(result.values[:2] - truth) < 3 * result.errors[:2])


@pytest.mark.parametrize("method", METHODS)
def test_curves_end_at_the_risks_and_enclose_the_restricted_means(method):
    result = pickle.loads(pickle.dumps(estimate(method, horizon=12)))
    curves = result.curves(np.arange(13), survival=True)
    np.testing.assert_allclose(curves.loc[curves["time"] == 12, "upper"], 1 - result.means()["lower"])
    areas = curves[curves["time"] < 12].groupby("level")["estimate"].sum()
    np.testing.assert_allclose(areas, result.restricted_means()["estimate"])
    assert areas.diff().iloc[1] == pytest.approx(result.tidy().loc["RMST", "estimate"])
    assert result.at_risk(0).sum().item() == len(COHORT)


def test_an_arm_without_events_has_a_difference_with_limits_and_no_ratio():
    with pytest.warns(ca.CovadjustWarning, match="ratios are left out"):
        table = estimate("ipw", "Surv(months, died * treated)").tidy()
    assert table.index.tolist() == ["RD", "RMST"]
    assert 0 < table.loc["RD", "lower"] < table.loc["RD", "estimate"]


def test_levels_subgroups_weights_and_the_bootstrap_combine():
    assert Quantity("HR", "III") in estimate("ipw", exposure="stage", propensity="entropy").contrasts.quantities
    assert estimate("aipw", by="female").interaction().index.tolist() == ["RD", "RR", "RMST"]
    plain, replicated = estimate("ipw"), estimate("ipw", n_boot=60, seed=1)
    np.testing.assert_allclose(replicated.errors, plain.errors, rtol=0.3)
    assert plain.e_value().index.tolist() == ["RD", "RR", "HR"]


def test_selection_is_repeated_for_a_cox_fit():
    fit = ca.cox(f"{DEATH} ~ treated + age + weight + strata(stage)", COHORT)
    table = ca.bootstrap_selection(fit, "treated", n_boot=20, horizon=48).tidy()["estimate"]
    assert table["cHR selected"] == pytest.approx(np.exp(ca.backward(fit, "treated").fit.params["treated"]))
    assert table["mRR full"] == pytest.approx(ca.standardize(fit, "treated", horizon=48).tidy().loc["RR", "estimate"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"horizon": None}, "needs a horizon"),
        ({"horizon": -1}, "above 0"),
        ({"horizon": 500}, "beyond the follow-up of treated = 0"),
        ({"horizon": 0.5}, "no events by horizon"),
        ({"outcome": "died"}, "horizon is for a time to an event"),
        ({"outcome": "Surv(entry, months, died)"}, "followed from time 0"),
        ({"outcome": FATE}, "Name the one of interest"),
        ({"outcome": FATE, "cause": "cancr"}, "Did you mean 'cancer'"),
        ({"family": "binomial"}, "family does not apply"),
        ({"data": COHORT.assign(marker=COHORT["treated"])}, "determine the exposure|tell the arms apart"),
    ],
)
def test_bad_input_is_refused_with_its_cause(method, options, words):
    with pytest.raises(ca.InputError, match=words):
        estimate(method, **options)


@pytest.mark.parametrize("method", ["tmle", "bac", "psa", "bpsa", "bayes-ipw", "strategies"])
def test_other_methods_say_that_they_cannot(method):
    with pytest.raises(ca.InputError, match="time to an event, which this method cannot take"):
        ca.effect(COHORT, DEATH, "treated", COVARIATES, method)


def test_the_command_writes_curves_and_a_report(cli, tmp_path):
    COHORT.to_csv(path := tmp_path / "cohort.csv", index=False)
    question = ["--outcome", FATE, "--exposure", "treated", "--covariates", "age", "--horizon", 48, "--cause", "cancer"]
    options = ["--method", "ipw", "--table", "curves", "--report", tmp_path / "report.html"]
    status, output, _ = cli("effect", path, *question, *options)
    assert (status, "Adjusted risks over time" in output) == (0, True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(words in page for words in ("numbers at risk", "Robins and Finkelstein", "cancer by time 48"))
