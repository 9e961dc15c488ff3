import csv
from html import unescape
from re import findall

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from covadjust.results.result import Summary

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
