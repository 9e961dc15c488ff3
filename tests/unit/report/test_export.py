import csv
from html import unescape
from re import findall

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from covadjust.results.result import Summary
from covadjust.rounding import interval_text

NAMES = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "a|b",
    "<b>x</b>",
    "*a*_b_ c_d",
    "`x y`",
    "[a](b)",
    "$x$",
    "1. no",
    "# h",
    "\\&amp;",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_markdown(name):
    text = Summary(name, pd.DataFrame({name: [-1.5]}, pd.Index([name], name="term")), (name,)).to_markdown()
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    cells = findall(r"<(?:strong|p|t[hd])(?: style=[^>]+)?>([^<]+)</", page)
    assert list(map(unescape, cells)) == [name, "term", name, name, "-1.5", name]


def test_no_text_runs_in_a_spreadsheet_and_numbers_keep_their_digits(tmp_path):
    table = pd.DataFrame({"=x": [-1 / 3, None], "note": ["+1", 'a, "é"\nb']}, pd.Index([" =1+1", "b"], name="term"))
    Summary("", table).to_csv(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["term", "'=x", "note"],
            ["' =1+1", repr(-1 / 3), "'+1"],
            ["b", "NA", 'a, "é"\nb'],
        ]


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((14740.2, 12100.9, 17380.4), "14,740 (12,101 to 17,380)"),
        ((3.44053, 2.4785, 4.4101), "3.44 (2.48 to 4.41)"),
        ((-0.0002, -0.0412, 0.0408), "0.000 (-0.041 to 0.041)"),
        ((1.2, 0.0004, 2.4), "1.20 (0.0004 to 2.40)"),
        ((0.5, 0.0, float("inf")), "0.50 (0.00 to ∞)"),
    ],
)
def test_an_interval_is_rounded_as_in_a_paper(numbers, text):
    assert interval_text(*numbers) == text


def test_no_form_shows_an_exponent_or_a_p_of_0():
    summary = Summary("", pd.DataFrame({"estimate": [147402.0], "lower": [1e5], "upper": [2e5], "p": [0.0]}, ["RD"]))
    for text in (repr(summary), summary._repr_html_(), summary.to_markdown(), summary.to_latex()):
        assert "e+" not in text
        assert "0.001" in text


def test_a_small_ratio_is_not_rounded_to_zero():
    assert interval_text(0.004, 0.0004, 0.05, decimals=2) == "0.004 (0.0004 to 0.05)"
