import base64
import html
import io
import re
import shlex
import shutil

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
    assert f"<td>{result.tidy().loc['RR', 'upper']:.4g}</td>" in page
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
        ("--exposure g --covariates x", "estimates means"),
        ("--exposure x --covariates z,age --method bac", "estimates inclusion models"),
        ("--exposure x --covariates z,age --method bac --omega 1,inf", "estimates"),
        ("--exposure x --covariates z,age --method omega --n-boot 5", "estimates"),
        ("--exposure a --covariates x,a:x --method backward --n-boot 30", "estimates inclusion models balance"),
        ("--exposure a --covariates x --method strategies --n-boot 0", "estimates balance"),
        ("--exposure a --covariates x --method balance", "balance"),
        ("--exposure a --covariates 1 --method ipw", "estimates means overlap"),
    ],
)
def test_each_method_has_a_report(report, options, tables):
    page = report("effect", "mixed.csv", "--outcome", "y", *options.split())
    assert re.findall(r'<table id="table-(\w+)"', page) == ["rows", "characteristics", *tables.split()]
    assert "<img" in page


@pytest.mark.parametrize("path", ["out.csv", "absent/out.html"])
def test_a_path_that_cannot_be_meant_stops_it_before_the_work(cli, path):
    assert cli(*EFFECT, "--report", path)[::2] == (
        2,
        f"error: --report {path} must end in .html, in a folder that exists.\n",
    )


def test_any_table_can_be_printed(cli, report):
    assert "| g = Drug | " in cli(*EFFECT, "--table", "characteristics", "--format", "markdown")[1]
    status, _, err = cli(*EFFECT, "--table", "inclusion")
    assert (status, "has no table 'inclusion'. Choose from 'estimates'" in err) == (2, True)
