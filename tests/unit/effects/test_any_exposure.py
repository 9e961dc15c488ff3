import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import covadjust as ca
from covadjust.effects.aipw import augmented_arm_mean
from covadjust.effects.arm_means import WeightedEstimator
from covadjust.effects.ipw import hajek_mean
from covadjust.effects.weighted_dose import DoseEstimator
from covadjust.models.outcome import Regression
from covadjust.weighting.choice import choose_weighter

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
X = ["x", "z"]


def draw(n, seed=1):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    arm = np.sum(rng.random(n) > softmax([0 * x, 0.5 * x, 0.4 * z], axis=0).cumsum(axis=0)[:2], axis=0)
    dose, years = 0.4 * x + rng.normal(size=n), rng.uniform(0.2, 3, n)
    columns = {"x": x, "z": z, "arm": np.array(list("abc"))[arm], "a": (arm == 1) * 1, "dose": dose, "years": years}
    columns["y"] = arm * (1 + x) + x + z + rng.normal(size=n)
    columns["response"] = dose + 0.3 * dose**2 + x + rng.normal(size=n)
    columns["events"] = rng.poisson(years * np.exp(-1 + 0.5 * (arm == 1) + 0.3 * x))
    return pd.DataFrame(columns | {"site": np.arange(n) % 25})


def estimator_of(data, exposure, propensity, estimand="ATE", method="ipw", **options):
    result = getattr(ca, method)(data, "y", exposure, X, propensity=propensity, estimand=estimand, **options)
    study = result.study
    weighter = choose_weighter(study, propensity, estimand, truncate=options.get("truncate"))
    if study.exposure.is_dose:
        return result, DoseEstimator.of(study, weighter, options["values"], 3)
    model = Regression.of_study(study, study.design.matrix) if method == "aipw" else None
    return result, WeightedEstimator(study, weighter, model, augmented_arm_mean if model else hajek_mean)


@pytest.mark.parametrize(
    ("exposure", "propensity", "estimand", "method", "options"),
    [
        ("arm", "glm", "ATT", "ipw", {}),
        ("arm", "glm", "overlap", "ipw", {"values": ["c", "a"]}),
        ("arm", "glm", "ATE", "aipw", {"truncate": 0.2}),
        ("arm", "entropy", "ATT", "ipw", {}),
        ("a", "entropy", "ATE", "aipw", {}),
        ("dose", "entropy", "ATE", "ipw", {"values": [0, 1]}),
    ],
)
def test_stacked_errors_are_the_derivatives_in_the_rows_counts(exposure, propensity, estimand, method, options):
    result, estimator = estimator_of(draw(90), exposure, propensity, estimand, method, variance="stacked", **options)
    slopes = [(estimator.solve(1 + step).means - estimator.solve(1 - step).means) / 2e-5 for step in np.eye(90) * 1e-5]
    np.testing.assert_allclose(result.means()["se"], np.linalg.norm(slopes, axis=0), rtol=1e-6)


@pytest.mark.parametrize("cluster", [None, "site"])
@pytest.mark.parametrize(("exposure", "propensity"), [("arm", "glm"), ("arm", "entropy"), ("dose", "glm")])
def test_the_one_step_jackknife_is_near_the_full_one(exposure, propensity, cluster):
    data = draw(200)
    options = {"values": [0, 1]} if exposure == "dose" else {}
    result, estimator = estimator_of(data, exposure, propensity, cluster=cluster, **options)
    units = data[cluster].to_numpy() if cluster else np.arange(200)
    changes = [estimator.solve(1.0 * (units != unit)).means - result.means()["estimate"] for unit in set(units)]
    full = np.linalg.norm(changes, axis=0) * np.sqrt(1 - 1 / len(changes))
    np.testing.assert_allclose(result.means()["se"], full, rtol=0.08)  # entropy's errs on the large side


@pytest.mark.parametrize("method", ["standardize", "ipw", "aipw", "tmle"])
def test_three_levels_find_the_truth_and_values_choose_among_them(method):
    data = draw(6000)
    table = ca.effect(data, "y", "arm", X, method).tidy()
    assert table.index.tolist() == ["RD b", "RD c"]
    np.testing.assert_allclose(table["estimate"], [1, 2], atol=0.15)
    reordered = ca.effect(data, "y", "arm", X, method, values=["c", "b"]).tidy()
    np.testing.assert_allclose(reordered.loc["RD", "estimate"], -np.diff(table["estimate"])[0])
    coded = data.assign(code=data["arm"].map({"a": 0, "b": 1, "c": 9}))
    np.testing.assert_allclose(ca.effect(coded, "y", "factor(code)", X, method).tidy(), table)


@pytest.mark.parametrize("options", [{"method": "ipw"}, {"method": "ipw", "propensity": "entropy"}, {"dose_df": 3}])
def test_a_dose_response_curve_follows_the_truth(options):
    result = ca.effect(draw(6000), "response", "dose", X, values=(0, 1), **options)
    curve = pickle.loads(pickle.dumps(result)).dose_response([1, 0, -1])
    np.testing.assert_allclose(curve["estimate"], [-0.7, 0, 1.3], atol=0.15)
    np.testing.assert_allclose(curve.loc[[0, 1]], result.means())
    np.testing.assert_allclose(result.dose_response([1]), curve.loc[[1]])
    assert len(result.plot_dose_response().lines[0].get_xdata()) == 25
    with pytest.warns(ca.OverlapWarning, match="extrapolated"):
        result.dose_response([50])


@pytest.mark.parametrize("exposure", ["a", "arm", "dose"])
def test_entropy_balancing_is_exact_whatever_the_columns_origin_and_repeats(exposure):
    data = draw(400).assign(year=lambda d: 2000 + d["x"] / 100, twice=lambda d: 2 * d["z"])
    result = ca.ipw(data, "y", exposure, ["year", "z", "twice"], propensity="entropy")
    assert result.balance().tidy().filter(regex="(smd|correlation)_after").abs().max(axis=None) < 1e-7
    np.testing.assert_allclose(result.tidy(), ca.ipw(data, "y", exposure, X, propensity="entropy").tidy(), rtol=1e-6)


def test_entropy_balancing_gives_no_weight_to_a_level_that_the_target_lacks():
    data = draw(400).assign(kind=lambda d: np.where((d["a"] == 0) & (d["site"] < 3), "a rare one", "usual"))
    options = {"propensity": "entropy", "estimand": "ATT"}
    without = ca.ipw(data[data["kind"] == "usual"], "y", "a", X, **options)
    np.testing.assert_allclose(ca.ipw(data, "y", "a", [*X, "kind"], **options).values, without.values, rtol=1e-8)
    with pytest.raises(ca.InputError, match="cannot balance 'kind': no weights of the rows with a = 1"):
        ca.ipw(data, "y", "a", [*X, "kind"], propensity="entropy")


def test_covariates_that_cannot_be_balanced_together_are_named():
    data = draw(400).assign(w=lambda d: d["x"] + d["a"] + d["years"] / 10)
    with pytest.raises(ca.InputError, match="cannot balance 'x', 'w':"):
        ca.ipw(data, "y", "a", ["x", "z", "w"], propensity="entropy")


@pytest.mark.parametrize("method", ["standardize", "ipw", "aipw", "tmle", "match"])
def test_person_time_gives_rates_in_its_own_unit(method):
    data = draw(3000)
    result = ca.effect(data, "events", "a", X, method, person_time="years")
    table = result.tidy()
    assert table.loc["RR", "lower"] < np.exp(0.5) < table.loc["RR", "upper"]
    assert "rate difference" in str(result)
    in_thousands = ca.effect(
        data[["events", "a", "years", *X]], "events", "a", [".", "offset(log(years / 1e5))"], method
    )
    np.testing.assert_allclose(in_thousands.tidy().loc["RD"], table.loc["RD"] * [1e5, 1e5, 1e5, 1e5, 1], rtol=1e-6)
    np.testing.assert_allclose(in_thousands.tidy().loc["RR"], table.loc["RR"], rtol=1e-6)


def test_a_rate_without_events_has_poissons_score_limit():
    data = draw(300).assign(events=lambda d: d["events"] * (1 - d["a"]))
    result = ca.ipw(data, "events", "a", [], person_time="years")
    expected = stats.t.isf(0.025, data["a"].sum()) ** 2 / data.loc[data["a"] == 1, "years"].sum()
    np.testing.assert_allclose(result.means().loc["1", "upper"], expected, rtol=0.02)


@pytest.mark.parametrize(
    ("method", "exposure", "options", "message"),
    [
        ("aipw", "dose", {}, "aipw takes no dose"),
        ("psa", "arm", {}, "'arm' has 3 levels"),
        ("bac", "arm", {}, "'arm' has 3 levels"),
        ("match", "arm", {}, "match needs an exposure with two levels"),
        ("ipw", "arm", {"propensity": "firth"}, "propensity='firth' needs an exposure with two values"),
        ("ipw", "arm", {"trim": (0.1, 0.5)}, "trim is one number"),
        ("ipw", "arm", {"values": ["a", "d"]}, "has no level 'd'"),
        ("ipw", "dose", {"estimand": "ATT"}, "no estimand 'ATT'"),
        ("ipw", "dose", {"truncate": 0.01}, "no scores to trim"),
        ("ipw", "site %% 3", {}, "If they are categories"),
        ("ipw", "a", {"dose_df": 2}, "dose_df applies only to a dose"),
        ("standardize", "a", {"dose_df": 2}, "dose_df applies to a dose"),
        ("ipw", "a", {"propensity": "entropy", "estimand": "overlap"}, "no estimand 'overlap'"),
        ("ipw", "a", {"variance": "fixed_target"}, "only to entropy balancing"),
        ("ipw", "a", {"person_time": "log(years)"}, "must be positive"),
        ("ipw", "a", {"person_time": "years", "family": "gaussian"}, "count of events"),
        ("psa", "a", {"person_time": "years"}, "person_time does not apply to method psa"),
        (["ipw", "match"], "a", {}, "match estimates the ATT"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(method, exposure, options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.effect(draw(100), "events", exposure, X, method, **options)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--exposure arm --method tmle,ipw --propensity entropy", "Hainmueller J"),
        ("--exposure dose --method ipw", "correlation with the dose"),
        ("--exposure a --method match --ratio 2 --replace --exact site>9 --person-time years", "Rate ratio"),
    ],
)
def test_the_command_and_its_report(cli, tmp_path, words, expected):
    draw(300).to_csv(tmp_path / "data.csv", index=False)
    roles = "--outcome", "events", "--covariates", "x,z", "--report", tmp_path / "out.html"
    status, _, err = cli("effect", tmp_path / "data.csv", *roles, *words.split())
    assert status == 0, err
    assert expected in (tmp_path / "out.html").read_text("utf-8")


def test_given_scores_of_the_level_that_values_makes_the_reference_are_refused():
    question = ca.load_nhefs(), "death", "qsmk", ["sex", "age"]
    result = ca.ipw(*question)
    with pytest.raises(ca.InputError, match=r"probability of qsmk = 0.*one minus"):
        ca.ipw(*question, propensity=result.scores, values=(1, 0))
    turned = ca.ipw(*question, propensity=1 - result.scores, values=(1, 0))
    assert turned.values[2] == pytest.approx(-result.values[2])


def test_numpys_numbers_serve_as_a_caliper_and_as_a_standard_deviation():
    result = ca.match(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "age", "wt71"], caliper=np.float32(0.25))
    assert result.e_value(sd=np.int64(8)).equals(result.e_value(sd=8.0))


def test_a_fit_that_fails_leaves_one_gap_in_the_balance_given_the_score(monkeypatch):
    def failing_once(design, family):
        monkeypatch.undo()
        raise ca.ConvergenceError("It did not converge.")

    result = ca.psa(ca.load_nhefs(), "death", "qsmk", ["sex", "age"])
    monkeypatch.setattr("covadjust.effects.score_balance.unchecked_glm", failing_once)
    assert result.balance().tidy()["estimate"].isna().sum() == 1


def test_balance_says_that_the_scores_of_bac_need_the_outcome():
    with pytest.raises(ca.InputError, match="needs the outcome"):
        ca.balance(ca.load_nhefs(), "qsmk", ["sex", "age"], propensity="bac")
