"""`covadjust check`, and `cross_validate` of effects."""

import json

import pytest

import covadjust as ca
from port_pairs import copy_pairs, failures

quiet = pytest.mark.filterwarnings("ignore::covadjust.errors.CovadjustWarning")


@pytest.fixture
def checked(cli, tmp_path):
    copy_pairs(tmp_path)

    def run(name, *options):
        status, out, err = cli("check", tmp_path / name, "--report", tmp_path / "out.json", *options)
        assert (tmp_path / "out.json").exists(), err
        return json.loads((tmp_path / "out.json").read_text()) | {"text": out, "exit": status}

    return run


def test_each_kind_of_r_result_is_made_again(checked, tmp_path):
    report = checked("audit.R", "--report", tmp_path / "out.html")
    assert (report["exit"], failures(report)) == (1, {"mixed": "unchecked"}), report["text"]
    assert (report["coverage"]["r_results"], report["coverage"]["agree"]) == (29, 28)
    assert {row["file"] for row in report["checksums"]} == {"audit.R", "d.csv", "v.csv"}
    page = (tmp_path / "out.html").read_text()
    assert all(text in page for text in (report["checksums"][0]["sha256"], "survival 3.", "table.csv"))


def test_what_r_gets_wrong_is_named_with_the_right_value(checked):
    report = checked("unsafe.R")
    details = {row["r_place"]: (row["cause"], row["detail"]) for row in report["findings"] if row["fails"]}
    expected = {
        "line 6": ("separation", "Firth's estimate is 7.017"),
        "line 7": ("r-fault", "did not converge"),
        "line 8": ("r-fault", "backward-last-term"),
        "line 9": ("r-fault", "backward-rows"),
        "line 11": ("r-fault", "firth-predict-offset"),
        "line 13": ("r-fault", "formula-state"),
        "line 14": ("different-rows", "uses 400 rows"),
    }
    assert details.keys() == expected.keys(), report["text"]
    for place, (cause, words) in expected.items():
        assert (details[place][0], words in details[place][1]) == (cause, True), details[place]


def test_python_defaults_that_would_surprise_an_r_user_are_named(checked):
    report = checked("surprises.py")
    assert failures(report) == {
        "ridge": "ridge",
        "flipped": "outcome-level",
        "caret": "xor",
        "unweighted": "weights-ignored",
        "origin": "no-intercept",
        "ties": "ties",
        "pooled": "welch",
        "robust": "covariance-type",
        "counted": "freq-weights",
        "balanced": "unchecked",
    }, report["text"]
    assert report["text"].startswith("22 of 23 Python results checked: 13 agree, 9 differ, 1 unchecked.")


def test_what_covadjust_was_not_told_of_is_unchecked_and_no_difference(checked, tmp_path):
    (tmp_path / "a.R").write_text(
        """library(survival); d <- read.csv("d.csv")
        varying <- coxph(Surv(time, dead) ~ tt(age), d, tt = function(x, t, ...) x * log(t))
        exact <- coxph(Surv(time %/% 30, dead) ~ trt, d[1:60, ], ties = "exact")
        times <- Surv(d$time, d$dead)
        held <- coxph(times ~ trt + age, d)
        anova(held)
        """
    )
    report = checked("a.R")
    assert failures(report) == {"varying": "unchecked", "exact": "unchecked"}, report["text"]


def test_a_script_that_agrees_exits_0_and_one_that_stops_exits_2(checked, tmp_path):
    assert checked("ridge.R")["exit"] == 0
    (tmp_path / "a.R").write_text((tmp_path / "ridge.R").read_text() + "stop('no')\n")
    report = checked("a.R")
    assert (report["exit"], report["coverage"]["agree"]) == (2, 1)


def test_fits_to_imputed_sets_and_each_form_of_prop_test_are_made_again(checked, tmp_path):
    (tmp_path / "a.R").write_text(
        """fits <- with(mice::mice(mice::nhanes, m = 3, maxit = 1, seed = 1), lm(chl ~ bmi))
        prop.test(c(30, 45), c(100, 110))
        prop.test(c(30, 45), c(100, 110), alternative = "less")
        prop.test(matrix(c(30, 45, 70, 65), 2), alternative = "greater", correct = FALSE)
        prop.test(30, 100, p = 0.4)
        """
    )
    report = checked("a.R")
    assert (report["exit"], report["coverage"]["agree"]) == (0, 5), report["text"]
    assert "All 3 agree." in [row["detail"] for row in report["findings"]]
    assert ca.port_script(tmp_path / "a.R", tmp_path / "a.py").ported == 2
    ca.compare_scripts(tmp_path / "a.R", tmp_path / "a.py", replay=True).assert_ok()


def test_a_python_fit_that_cannot_be_converted_is_unchecked(checked, tmp_path):
    (tmp_path / "a.py").write_text(
        "import lifelines, scipy.stats\nscipy.stats.shapiro([1, 2, 4, 9])\nlifelines.NelsonAalenFitter().fit([1, 2])\n"
    )
    report = checked("a.py")
    assert (report["exit"], report["coverage"]["agree"], report["coverage"]["unchecked"]) == (1, 1, 1)


@quiet
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1", "cluster": "id"}])
def test_robust_errors_are_cross_validated(r, mixed, options):
    fit = ca.glm("y ~ x + gappy + a + I(1 - a)", mixed, weights="w").robust(**options).with_df(20)
    comparison = ca.cross_validate(fit, session=r)
    comparison.assert_ok()
    assert "robust_se" in comparison.tidy().index


QUESTION = {"outcome": "rare", "exposure": "event", "covariates": ["x", "g", "gappy"]}


@quiet
@pytest.mark.parametrize(
    "estimate",
    [
        lambda data: ca.ipw(data, **QUESTION, estimand="ATT", cluster="id"),
        lambda data: ca.aipw(data, "y", "event", ["x", "g"], by_arm=True),
        lambda data: ca.tmle(data, **QUESTION),
        lambda data: ca.effect(data, "y", "event", ["x", "g"], method="tmle"),
        lambda data: ca.effect(data, "y", "event", ["x"]),
        lambda data: ca.effect(data, **QUESTION),
        lambda data: ca.standardize(ca.glm("event ~ g * x", data, "binomial"), "g", "exposed", ["control", "Drug"]),
        lambda data: ca.standardize(ca.glm("y ~ g + x", data, weights="w"), "g"),
    ],
)
def test_effects_are_cross_validated(r, mixed, estimate):
    ca.cross_validate(estimate(mixed), session=r).assert_ok()


@quiet
def test_an_effect_that_r_lacks_is_refused(r, mixed):
    with pytest.raises(ca.InputError, match="no counterpart in R of an effect with 'trim'"):
        ca.cross_validate(ca.ipw(mixed, **QUESTION, trim=0.1), session=r)


def test_a_null_model_a_matched_study_reordered_terms_and_a_finite_population(checked, tmp_path):
    (tmp_path / "a.R").write_text(
        """library(survival)
        null <- coxph(Surv(time, status) ~ 1, lung)
        matched <- clogit(case ~ spontaneous + induced + strata(stratum), infert)
        first <- lm(time ~ age + sex, lung)
        second <- lm(time ~ sex + age, lung)
        rm(second)
        tests <- anova(first)
        design <- survey::svydesign(~1, strata = ~sex, fpc = ~size, data = transform(lung, size = 200 * sex))
        finite <- survey::svyglm(time ~ age, design)
        """
    )
    report = checked("a.R")
    assert failures(report).keys() <= {"null"}, report["text"]
    assert report["coverage"]["r_results"] == 6
