import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.linear_model import LinearRegression

import covadjust as ca
from covadjust.data.examples import load_fixture
from faulty_ports import assert_diagnosed, copy_example
from port_pairs import EXPECTED, assert_as_expected, copy_pairs

quiet = pytest.mark.filterwarnings("ignore::covadjust.errors.CovadjustWarning")


@pytest.mark.parametrize("port", ["port_covadjust.py", "port_statsmodels.py"])
def test_a_correct_port_agrees_live_and_with_a_fresh_record(cli, tmp_path, port):
    scripts = copy_example(tmp_path) / "analysis.R", tmp_path / port
    (tmp_path / "analysis.golden.json").unlink()
    assert [cli("compare", *scripts)[0], cli("record", scripts[0])[0], cli("compare", *scripts, "--replay")[0]] == [
        0,
        0,
        0,
    ]


@pytest.mark.parametrize("cause", ["missing-values", "xor", "spline-basis", "offset", "interval-type"])
def test_a_faulty_port_gets_its_cause(cli, tmp_path, cause):
    assert_diagnosed(cli, tmp_path, cause)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_planted_fault_is_found(cli, tmp_path, name):
    report = assert_as_expected(cli, tmp_path, name)
    if name == "options":
        assert "differs (day-month): dated" in report["text"]


def test_a_script_that_quits_with_an_error_is_no_pass(cli, tmp_path):
    assert cli("compare", copy_pairs(tmp_path) / "stops.R", tmp_path / "stops.py")[0] == 2


@quiet
def test_each_kind_of_r_result_has_its_counterpart(mixed):
    r = ca.run_r(
        """
        c <- t <- function(...) stop("masked")
        fit <- glm(event ~ x + g, binomial, d); brief <- summary(fit); table <- coef(brief); cov <- vcov(fit)
        line <- lm(y ~ x + a, d); test <- t.test(y ~ a, d); nested <- anova(lm(y ~ x, d), line)[2, ]
        chosen <- step(glm(event ~ x + pos + k, binomial, d), trace = 0)
        counts <- table(d$g, d$h); levels <- d$site; parts <- list(n = 160L, inner = list(mean = mean(d$y), text = "a"))
        robust <- sandwich::vcovHC(fit); design <- survey::svydesign(~1, weights = ~ipw, data = d)
        weighted <- survey::svyglm(y ~ a, design); effect <- marginaleffects::avg_comparisons(fit, variables = list(g = base::c("control", "Drug")))
        flac <- logistf::flac(event ~ x + a, d); flic <- logistf::logistf(event ~ x + a, d, flic = TRUE)
        tested <- structure(coef(summary(line)), class = "coeftest"); odd <- structure(list(), class = "odd")
        """,
        {"d": mixed},
    )
    fit, line = (
        smf.glm("event ~ x + C(g, levels=['control', 'Drug', 'placebo'])", mixed, family=sm.families.Binomial()).fit(),
        smf.ols("y ~ x + a", mixed).fit(),
    )
    ours, n = ca.glm("event ~ x + g", mixed, "binomial"), len(mixed)
    weighted = smf.wls("y ~ a", mixed, weights=mixed.ipw).fit(
        cov_type="cluster", cov_kwds={"groups": np.arange(n), "use_correction": False}
    )
    python = {
        "fit": fit, "brief": fit, "table": ours.tidy(), "cov": fit.cov_params(), "tested": line,
        "line": LinearRegression().fit(mixed[["x", "a"]], mixed.y), "nested": sm.stats.anova_lm(smf.ols("y ~ x", mixed).fit(), line).iloc[[1]],
        "test": stats.ttest_ind(mixed.y[mixed.a == 0], mixed.y[mixed.a == 1], equal_var=False),
        "chosen": ca.backward(ca.glm("event ~ x + pos + k", mixed, "binomial"), criterion="aic"),
        "counts": pd.crosstab(mixed.g, mixed.h), "levels": mixed.site, "parts": {"n": n, "inner": {"mean": mixed.y.mean(), "text": "a"}},
        "robust": ours.robust().cov_params(), "weighted": weighted, "effect": ca.standardize(ours, "g", values=["control", "Drug"]),
        "full": ca.glm("event ~ x + pos + k", mixed, "binomial"), "smaller": smf.ols("y ~ x", mixed).fit(),
        "flac": ca.flac("event ~ x + a", mixed), "flic": ca.flic("event ~ x + a", mixed), "odd": 1,
    }  # fmt: skip
    verdict = ca.compare(r, python)
    found = verdict.tidy()
    open_causes = {"weighted": "covariance-type", "effect": "our-default", "line": "no-errors", "odd": ""}
    assert found.query("verdict != 'agrees'").cause.to_dict().items() <= open_causes.items(), verdict
    assert found.cause["effect"] == "our-default"
    assert "no converter for the class 'odd'" in found.detail["odd"]


@quiet
@pytest.mark.parametrize(
    ("case", "call", "model", "formula", "name"),
    [
        ("firth-two-maxima", "logistf({}, d)", "firth", "y ~ x", "firth-lower-maximum"),
        ("firth-calendar-year", "logistf({}, d)", "firth", "y ~ year", "firth-step-cap"),
        ("firth-probability-one", "logistf({}, d)", "firth", "y ~ x", "firth-probability-one"),
        ("firth-profile-branch", "logistf({}, d)", "firth", "y ~ x + z + a", "firth-profile-branch"),
        ("firth-fractional-response", "logistf({}, d)", "firth", "y ~ x", "firth-fractional-outcome"),
        ("flic-variance", "flic({}, d)", "flic", "y ~ x + a", "flic-variance"),
        ("flic-offset", "flic(logistf({}, d), data = d)", "flic", "y ~ x + a + offset(o)", "flic-offset-twice"),
        ("flac-offset", "flac(logistf({}, d), data = d)", "flac", "y ~ x + a + offset(o)", "flac-offset"),
    ],
)
def test_rs_own_faults_are_named(case, call, model, formula, name):
    data = load_fixture(f"cases/{case}/data")
    verdict = ca.compare(
        ca.run_r(f"library(logistf); fit <- {call.format(formula)}", {"d": data})["fit"],
        getattr(ca, model)(formula, data),
    )
    assert (verdict.findings[0].cause, name in verdict.findings[0].detail) == ("r-fault", True), verdict


def test_an_r_script_that_stops_is_compared_as_far_as_it_got_and_not_recorded(cli, tmp_path):
    (tmp_path / "a.R").write_text("x <- 1\n\ny <- undefined + 1\n")
    (tmp_path / "a.py").write_text("x = 1\ny = 2")
    status, out, _ = cli("compare", tmp_path / "a.R", tmp_path / "a.py")
    assert (status, "line 3: object 'undefined' not found" in out, "agrees: x" in out) == (2, True, True)
    assert cli("record", tmp_path / "a.R")[0] == 2
    assert not (tmp_path / "a.golden.json").exists()


@pytest.mark.parametrize("mode", ["live", "record"])
def test_the_plugin_asks_r_under_xdist(tmp_path, mode):
    (copy_example(tmp_path) / "analysis.golden.json").unlink()
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-n2", "-q", f"--r={mode}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "2 passed" in result.stdout, result.stdout
    assert (tmp_path / "analysis.golden.json").exists() == (mode == "record")


def test_what_r_prints_beyond_estimates_and_errors_is_compared_or_listed(tmp_path):
    copy_pairs(tmp_path)
    (tmp_path / "a.R").write_text(
        """d <- read.csv("d.csv")
        fit <- lm(sbp ~ age, d[1:30, ])
        robust <- lmtest::coeftest(fit, sandwich::vcovHC(fit))
        t.test(sbp ~ trt, d, conf.level = 0.9)
        power.t.test(delta = 0.5, power = 0.8)
        curve <- survival::survfit(survival::Surv(age, dead) ~ 1, d)
        curve
        """
    )
    (tmp_path / "b.py").write_text(
        "import pandas as pd, statsmodels.formula.api as smf, lifelines, scipy.stats\n"
        "d = pd.read_csv('d.csv')\n"
        "fit = smf.ols('sbp ~ age', d[:30]).fit()\n"
        "robust = smf.ols('sbp ~ age', d[:30]).fit(cov_type='HC3')\n"
        "scipy.stats.ttest_ind(d.sbp[d.trt == 0], d.sbp[d.trt == 1], equal_var=False, nan_policy='omit')\n"
        "curve = lifelines.KaplanMeierFitter().fit(d.age, d.dead)\n"
    )
    findings = ca.compare_scripts(tmp_path / "a.R", tmp_path / "b.py").findings
    assert {own.variable: own.cause for own in findings if own.fails} == {
        "robust": "t-or-normal",
        "curve": "curve-limits",
    }
    assert [own.r_place for own in findings if own.verdict == "unchecked"] == ["line 4", "line 5"]
