import html
import io

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.data.shipped import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.errors.BalanceWarning")
FILE, SETS = FIXTURES / "data/sampled.csv", FIXTURES / "data/sampled_mice.csv"
SURVEY = ["--survey-weights", "weight", "--survey-strata", "stratum", "--survey-cluster", "psu"]
QUESTION = ["--outcome", "event_seen", "--exposure", "a", "--covariates", "x", "bmi"]
IMPUTE = ["--missing", "impute", "--imputations", 3, "--seed", 1]


@pytest.fixture
def design():
    return ca.survey(load_fixture("data/sampled"), "weight", "stratum", "psu")


def same(output, expected):
    status, printed, errors = output
    assert status == 0, errors
    np.testing.assert_allclose(pd.read_csv(io.StringIO(printed), index_col=0), expected.tidy())
    return True


def test_fit_takes_a_domain_of_a_survey(cli, design):
    output = cli("fit", FILE, "y ~ a + x", *SURVEY, "--subset", "age > 60", "--format", "csv")
    assert same(output, ca.glm("y ~ a + x", design.subset("age > 60")))


def test_fit_imputes_the_models_own_columns(cli, design):
    output = cli("fit", FILE, "group ~ a + bmi", "--model", "multinomial", *IMPUTE, "--format", "csv")
    sets = ca.impute(design.data, 3, seed=1, columns=[], formula="group ~ a + bmi")
    assert same(output, ca.multinomial("group ~ a + bmi", sets))


def test_stacked_sets_are_pooled_and_not_taken_for_more_people(cli):
    sets = ca.imputed_sets(load_fixture("data/sampled_mice"))
    assert same(cli("fit", SETS, "y_seen ~ a + bmi", "--format", "csv"), ca.glm("y_seen ~ a + bmi", sets))
    assert same(cli("effect", SETS, *QUESTION, "--format", "csv"), ca.effect(sets, "event_seen", "a", ["x", "bmi"]))


def test_effect_imputes_a_survey_and_reports_all_of_it(cli, design, tmp_path):
    options = ["--method", "aipw", "--by", "female", *SURVEY, *IMPUTE, "--report", tmp_path / "r.html"]
    expected = ca.aipw(design, "event_seen", "a", ["x", "bmi"], by="female", missing="impute", imputations=3, seed=1)
    assert same(cli("effect", FILE, *QUESTION, *options, "--format", "csv"), expected)
    page = html.unescape((tmp_path / "r.html").read_text("utf-8"))
    for words in (
        "Missing values by column",
        "117 (23.9%)",
        "Cells are means over 3 imputed sets",
        "Rao and Scott",
        "smd_worst",
        "missing_information",
        "The course of the imputations",
        "Rubin DB (1987)",
        "29 clusters in 12 strata",
        "--missing impute",
    ):
        assert words in page


def test_the_flow_of_rows_keeps_those_without_an_outcome(cli):
    question = ["--outcome", "y_seen", "--exposure", "a", "--covariates", "x", "--table", "rows", "--format", "csv"]
    for options, used in (([], 489), (["--missing", "drop"], 369), (["--method", "ipw", "--missing", "weight"], 489)):
        assert f"\nused,{used}\n" in cli("effect", FILE, *question, *options)[1]


def test_a_pooled_time_to_event_has_its_curves_and_its_pooling(cli):
    question = ["--outcome", "Surv(time, died)", "--horizon", 5, "--exposure", "a", "--covariates", "x", "bmi"]
    for table, words in (("curves", "Adjusted risks over time"), ("pooling", "missing_information")):
        assert words in cli("effect", FILE, *question, *IMPUTE, "--table", table)[1]


def test_results_of_python_report_their_design_and_their_sets(design, tmp_path):
    sets = ca.impute(design, 2, 1, seed=1, columns=["y_seen", "a", "x"])
    results = {
        "Rubin's rules": ca.standardize(ca.glm("y_seen ~ a + x", sets), "a"),
        "Korn and Graubard 1999": ca.standardize(ca.glm("y ~ a + x", design), "a"),
        "inverse of their probability of having one": ca.ipw(design, "y_seen", "a", ["x"], missing="weight"),
    }
    for words, result in results.items():
        result.report(tmp_path / "r.html")
        page = html.unescape((tmp_path / "r.html").read_text("utf-8"))
        assert words in page
        assert "Counts are of rows" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["effect", FILE, *QUESTION, "--method", "ipw"], "Add --missing impute"),
        (["effect", FILE, *QUESTION, "--missing", "imput"], "--missing takes drop, weight, impute, or marks"),
        (["effect", FILE, *QUESTION, "--missing", "drop", "--missing", "impute"], "takes one of"),
        (["effect", FILE, *QUESTION, "--missing", "impute", "--method", "bac"], "--missing does not apply"),
        (["effect", FILE, *QUESTION, "--survey-weights", "weigth"], "Did you mean 'weight'"),
        (["effect", FILE, *QUESTION, "--lonely", "adjust"], "--survey-strata"),
        (["fit", FILE, "y ~ a", "--survey-strata", "y", "--survey-cluster", "psu"], "--lonely adjust"),
        (["fit", FILE, "y ~ a", "--missing", "weight"], "is for covadjust effect"),
        (["fit", FILE, "y ~ a", "--imputations", 5], "only with --missing impute"),
        (["fit", FILE, "y ~ a", "--sets", "stratum"], "differ in their rows"),
    ],
)
def test_bad_options_are_refused(cli, arguments, message):
    status, _, errors = cli(*arguments)
    assert (status, message in " ".join(errors.split())) == (2, True), errors
