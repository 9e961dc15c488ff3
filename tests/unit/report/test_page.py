import base64
import html
import io
import re
import shlex
import shutil

import docx
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.shipped import FIXTURES

EFFECT = ("effect", "mixed.csv", "--outcome", "event", "--exposure", "a", "--covariates", "x", "gappy", "g")


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(FIXTURES / "data/mixed.csv", tmp_path)

    def run(*arguments):
        status, _, err = cli(*arguments, "--report", "out.html")
        assert status == 0, err
        return (tmp_path / "out.html").read_text("utf-8")

    return run


def saved(page, name):
    content = re.search(rf'download="{name}.csv" href="data:text/csv;base64,([^"]+)"', page)[1]
    return pd.read_csv(io.BytesIO(base64.b64decode(content)), index_col=0)


def test_the_page_holds_the_librarys_numbers_and_needs_no_other_file(report, mixed):
    page, result = report(*EFFECT, "--method", "tmle"), ca.tmle(mixed, "event", "a", ["x", "gappy", "g"])
    for name, table in (("estimates", result.tidy()), ("balance", result.balance().tidy())):
        pd.testing.assert_frame_equal(saved(page, name), table, check_index_type=False)
    assert "{:.2f} ({:.2f} to {:.2f})".format(*result.tidy().loc["RR", ["estimate", "lower", "upper"]]) in page
    assert saved(page, "rows").loc[["without gappy", "used"], "count"].tolist() == [
        mixed.gappy.isna().sum(),
        len(result.weights),
    ]
    assert all(words in page for words in ("van der Laan MJ", "nothing here is random", f"covadjust {ca.__version__}"))
    assert {address[:5] for address in re.findall(r'(?:src|href)="([^#"][^"]*)"', page)} == {"data:"}


def test_its_command_gives_the_same_page_though_no_seed_was_given(report):
    page = report(*EFFECT, "--n-boot", 40, "--reference", "g=placebo")
    command = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))
    assert "--seed" in command
    assert report(*command[1:]) == page


def test_warnings_are_on_the_page(report):
    page = report(*EFFECT, "log(x + 1)", "--method", "ipw", "--missing", "drop")
    assert re.search(r'class="warnings">\s*<li>&#39;log\(x \+ 1\)&#39; is undefined', page)


@pytest.mark.parametrize(
    ("options", "tables"),
    [
        ("--exposure g --covariates x", "results estimates means"),
        ("--exposure x --covariates z,age --method bac", "results estimates inclusion models"),
        ("--exposure x --covariates z,age --method bac --omega 1,inf", "results estimates"),
        ("--exposure x --covariates z,age --method omega --n-boot 5", "results estimates"),
        ("--exposure a --covariates x,a:x --method backward --n-boot 30", "results balance estimates inclusion models"),
        ("--exposure a --covariates x --method strategies --n-boot 0", "results balance estimates"),
        ("--exposure a --covariates x --method balance", "balance"),
        ("--exposure a --covariates 1 --method ipw", "results overlap estimates means"),
    ],
)
def test_each_method_has_a_report(report, options, tables):
    page = report("effect", "mixed.csv", "--outcome", "y", *options.split())
    found = [name for name in re.findall(r'<table id="table-([\w-]+)"', page) if name != "e-values"]
    assert found == ["rows", "characteristics", *tables.split()]
    assert "<img" in page


def test_bac_is_drawn_beside_model_averaging_and_constants_are_no_covariates(report):
    roles = ("--outcome", "y", "--exposure", "a", "--covariates", "x", "scale(z, center = T)")
    page = report("effect", "mixed.csv", *roles, "--method", "bac")
    assert "beside that of ordinary model averaging" in page
    assert "After adjustment for 2 covariates" in page


@pytest.mark.parametrize("path", ["out.csv", "absent/out.html"])
def test_a_path_that_cannot_be_meant_stops_it_before_the_work(cli, path):
    assert cli(*EFFECT, "--report", path)[::2] == (
        2,
        f"error: --report {path} must end in .html, .docx or .tex, in a folder that exists.\n",
    )


def test_any_table_can_be_printed(cli, report):
    assert "| &emsp;Drug | " in cli(*EFFECT, "--table", "characteristics", "--format", "markdown")[1]
    status, _, err = cli(*EFFECT, "--table", "inclusion")
    assert (status, "has no table 'inclusion'. Choose from 'estimates'" in err) == (2, True)


def text_of(page, part):
    return html.unescape(re.search(rf'id="{part}">(.*?)</p>', page, re.DOTALL)[1])


def test_it_opens_with_the_answer_and_sets_the_crude_estimate_beside_each_method(report, mixed):
    page = report(*EFFECT, "--method", "ipw,standardize")
    results = saved(page, "results").set_index("measure", append=True).sort_index()
    used = mixed.dropna(subset="gappy")
    risks = used.groupby("a")["event"].mean()
    assert results.loc[("Crude", "RR"), "estimate"].item() == pytest.approx(risks[1] / risks[0])
    conditional = ca.firth("event ~ a + x + gappy + g", mixed).tidy(exponentiate=True).loc["a"]
    found = results.xs("cOR", level="measure").iloc[0]
    for column in ("estimate", "lower", "upper", "p"):
        assert found[column] == pytest.approx(conditional[column], rel=1e-6)
    difference = ca.ipw(mixed, "event", "a", ["x", "gappy", "g"]).tidy().loc["RD", "estimate"]
    assert f"the risk difference was {100 * difference:.1f} percentage points (95% CI" in text_of(page, "answer")
    assert "Logistic regression, conditional</th>" in page
    order = re.findall(r'<h2 id="(\w+)"', page)
    assert order[:6] == ["warnings", "rows", "characteristics", "estimates", "balance", "sensitivity"]


def test_python_writes_the_same_tables_as_the_command_whatever_happens_to_the_data(report, mixed, tmp_path):
    by_command = report(*EFFECT, "--method", "aipw", "--by", "h")
    result = ca.aipw(mixed, "event", "a", ["x", "gappy", "g"], by="h")
    mixed["x"] = 0.0
    result.report(tmp_path / "python.html")
    by_python = (tmp_path / "python.html").read_text("utf-8")
    for name in ("characteristics", "results", "subgroups", "interaction", "balance", "e-values"):
        pd.testing.assert_frame_equal(saved(by_python, name), saved(by_command, name))


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        (lambda data: ca.ipw(data, "y", "a", data[["x", "z"]], n_boot=20), "percentile bootstrap"),
        (lambda data: ca.tmle(data, "y", "a", data[["x"]].to_numpy(), variance="plain"), "the influence function"),
        (lambda data: ca.standardize(ca.glm("y ~ a * x", data), "a", cluster="id"), "within clusters of id"),
        (lambda data: ca.effect(data, "y", "a", ["x"], "psa", subset="age > 30"), "the mean difference was"),
    ],
)
def test_any_effect_has_a_report_that_states_its_variance(mixed, tmp_path, estimate, words):
    estimate(mixed).report(tmp_path / "out.html", labels={"y": "Weight gain, kg"})
    page = (tmp_path / "out.html").read_text("utf-8")
    assert words in page
    assert "<h1>Effect of a on Weight gain, kg</h1>" in page


def test_word_and_latex_hold_the_answer_and_the_tables(mixed, tmp_path):
    result = ca.ipw(mixed.rename(columns={"x": "x_1 & 5%"}), "y", "a", ["x_1 & 5%"])
    for suffix in ("docx", "tex"):
        result.report(tmp_path / f"out.{suffix}")
    word, latex = docx.Document(tmp_path / "out.docx"), (tmp_path / "out.tex").read_text("utf-8")
    assert "x_1 & 5%, mean (SD)" in [row.cells[0].text for row in word.tables[1].rows]
    assert r"x\_1 \& 5\%, mean (SD) & " in latex
    assert word.paragraphs[1].text.startswith("After adjustment for 1 covariate")
    assert len(word.inline_shapes) == 4


def test_a_plan_gives_the_options_and_the_command_line_overrides_it(report, cli, tmp_path):
    plan = """
        data = "../mixed.csv"
        outcome = "event"
        exposure = "a"
        covariates = ["ns(x, 2)", "g"]
        method = ["ipw", "aipw"]
        trim = [0.05, 0.95]
        by-arm = false
        reference = {g = "placebo"}
        format = "csv"
    """
    (tmp_path / "plans").mkdir()
    (tmp_path / "plans/a.toml").write_text(plan, "utf-8-sig")
    typed = [*EFFECT[:7], "ns(x, 2)", "g", "--trim", "0.05,0.95", "--reference", "g=placebo", "--format", "csv"]
    assert cli("effect", "--plan", "plans/a.toml") == cli(*typed, "--method", "ipw,aipw", "--no-by-arm")
    assert cli("effect", "--plan", "plans/a.toml", "--method", "aipw") == cli(*typed, "--method", "aipw", "--no-by-arm")
    for text, message in {"outcom = 'y'": "Did you mean 'outcome'", "outcome = y": "is not TOML"}.items():
        (tmp_path / "bad.toml").write_text(text)
        status, _, err = cli("effect", "--plan", "bad.toml")
        assert (status, message in err) == (2, True)


def test_a_conditional_odds_ratio_never_takes_the_marginal_ones_cell(mixed, tmp_path):
    result = ca.psa(mixed, "event", "a", ["x", "z"])
    result.report(tmp_path / "out.tex")
    rows = [line for line in (tmp_path / "out.tex").read_text("utf-8").splitlines() if line.startswith("Regression on")]
    for row, measure in zip(rows, ["OR", "cOR"], strict=False):
        assert "{:.2f} ({:.2f} to {:.2f})".format(*result.tidy().loc[measure, ["estimate", "lower", "upper"]]) in row
    assert rows[1].startswith("Regression on the score, conditional")


def test_the_flow_counts_the_rows_that_a_subset_and_trimming_leave_out(mixed, tmp_path):
    result = ca.effect(mixed, "y", "a", ["x", "z"], "ipw", subset="age > 30", trim=0.45)
    result.report(tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert saved(page, "rows").loc["used without a weight", "count"] == (result.weights == 0).sum() > 0
    assert "where age &gt; 30" in page.partition('id="characteristics"')[0]
