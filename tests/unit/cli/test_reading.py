import json
from pathlib import Path

import pytest

import covadjust as ca
from covadjust.data.shipped import FIXTURES

MIXED = FIXTURES / "data/mixed.csv"
SURVEY = Path(__file__).parents[2] / "stored/files/survey.sav"


@pytest.fixture
def estimates(cli):
    def run(*arguments):
        status, out, err = cli(*arguments, "--format", "json")
        assert (status, err) == (0, "")
        return {next(iter(row.values())): row["estimate"] for row in json.loads(out)["table"]}

    return run


def test_levels_and_references_from_the_shell(estimates, mixed):
    found = estimates("fit", MIXED, "y ~ site", "--levels", "site=West, south,east,north")
    assert found == pytest.approx(ca.glm("y ~ site", mixed).params.to_dict())
    found = estimates(
        "fit", MIXED, "y ~ site + k + ties", "--reference", "site=north", "--reference", "k=2", "--text", "ties"
    )
    expected = ca.glm("y ~ relevel(as.character(site), 'north') + relevel(factor(k), '2') + factor(ties)", mixed)
    assert list(found.values()) == pytest.approx(expected.params.tolist())


def test_the_event_and_the_exposed_level_can_be_named(estimates):
    effect = ("effect", MIXED, "--outcome", "answer", "--exposure", "flag", "--covariates", "x", "--method", "ipw")
    usual = estimates(*effect)["RD"]
    assert estimates(*effect, "--event", "no")["RD"] == pytest.approx(-usual)
    assert estimates(*effect, "--event", "no", "--exposed", "false")["RD"] == pytest.approx(usual)
    fit = ("fit", MIXED, "answer ~ x", "--model", "firth")
    assert estimates(*fit, "--event", "no")["x"] == pytest.approx(-estimates(*fit)["x"])


def test_one_for_yes_and_two_for_no_is_not_guessed_at(cli, estimates, mixed):
    effect = ("effect", SURVEY, "--outcome", "y", "--exposure", "smoker", "--covariates", "1", "--method", "ipw")
    status, _, err = cli(*effect)
    assert (status, "--exposed 'Yes'" in err) == (2, True)
    expected = ca.ipw(mixed.head(60), "event", "a", []).tidy()["estimate"].to_dict()
    assert estimates(*effect, "--exposed", "Yes") == pytest.approx(expected)


def test_marks_of_missing_values(estimates, mixed):
    found = estimates("fit", MIXED, "y ~ k + g", "--missing", "k=1", "--missing", "g=Drug")
    assert found == pytest.approx(ca.glm("y ~ k + g", mixed.query("k != 1 and g != 'Drug'")).params.to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--levels", "site=west,south"), "leaves out 'east', 'north'"),
        (("--levels", "site=west,west,south,east,north"), "twice"),
        (("--levels", "site"), "COLUMN=VALUE"),
        (("--reference", "site=nort"), "Did you mean 'north'"),
        (("--reference", "sight=south"), "Did you mean 'site'"),
        (("--reference", "site=west", "--levels", "site=west,south,east,north"), "two options"),
        (("--event", "1"), "not two"),
    ],
)
def test_levels_that_cannot_be_meant(cli, options, message):
    status, _, err = cli("fit", MIXED, "y ~ site", *options)
    assert (status, message in err) == (2, True)


def test_names_as_people_type_them(cli, estimates, mixed, tmp_path):
    mixed.rename(columns={"age": "Age (years)", "x": "Weight, kg"}).to_csv(tmp_path / "data.csv")
    effect = ("effect", tmp_path / "data.csv", "--outcome", "Y", "--exposure", "a", "--method", "ipw", "--covariates")
    expected = ca.ipw(mixed, "y", "a", ["age", "x"]).tidy()["estimate"].to_dict()
    assert estimates(*effect, "age (years)", "Weight, kg") == pytest.approx(expected)
    assert "Did you mean 'Age (years)'?" in cli(*effect, "age (year)")[2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--method ipw --n-boot 0", "--n-boot must be"),
        ("--method ipw --strata g", "--strata applies to the bootstrap. Pass --n-boot."),
        ("--method ipw --n-boot 20 --interval near", "--interval near is not supported"),
        ("--method bac --search all", "--search all is not supported"),
        ("--exposure age", "as in --values 0,10."),
        ("--exposure age --method psa", "as in --exposure 'age > 56.5'"),
        ("--text n_boot", "--text names 'n_boot', which"),
    ],
)
def test_errors_give_the_commands_options(cli, options, words):
    status, _, err = cli("effect", MIXED, "--outcome", "y", "--exposure", "a", "--covariates", "x", *options.split())
    assert (status, words in err) == (2, True), err


def test_the_options_for_a_files_layout(cli, estimates, tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes("a,b,é\ny,when,x\n1,01/02/2020,1\n2,02/02/2020\n4,04/02/2020,3\n9,9,9,9\n".encode("cp1252"))
    arguments = ("fit", path, "y ~ when", "--header", "2", "--rows", "3", "--fill", "--dates", "dmy")
    assert estimates(*arguments)["when"] == pytest.approx(1)
    assert "Windows-1252" in cli(*arguments)[1]
    assert "use --family binomial" in cli("fit", MIXED, "g ~ x")[2]
