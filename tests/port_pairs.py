"""Pairs of scripts in stored/pairs, with what `compare` must find in each, live or from its golden file."""

import json
import shutil
from pathlib import Path

PAIRS = Path(__file__).parent / "stored/pairs"

# By pair: each of R's values that must fail, with its cause or verdict; and those that must agree.
EXPECTED = {
    "printed": (
        {
            "glm(dead ~ trt + age + sex, binomial, x)": "omitted-term",
            "fit": "filter",
            "t.test(sbp ~ trt, d)": "welch",
            "or_r.csv": "unexplained",
        },
        [],
    ),
    "tables": (
        dict.fromkeys(["nested", "res", "pvals", "adj", "tiny"], "unexplained") | {"fit": "unchecked"},
        ["tt"],
    ),
    "parts": (
        {"ate": "no-errors", "robust": "covariance-type", "ors": "exp", "by_arm": "swapped-arms", "tt": "unchecked"},
        ["fit"],
    ),
    "ridge": ({"fit": "ridge"}, []),
    "classes": (
        dict.fromkeys(["mixed", "emm", "pooled"], "unexplained")
        | {"gee_bad": "covariance-type", "lm(sbp ~ site + age, d)": "unchecked"},
        ["gee_ok"],
    ),
    "tidyverse": (
        {
            "fit_join": "join-repeats",
            "fit_na": "missing-level",
            "fit_cut": "cut-side",
            "fits": "omitted-term",
            "nested": "omitted-term",
            "tidy_bad": "exp",
        },
        ["fit", "by_site", "tidy_ok"],
    ),
    "right": ({}, ["msm", "r", "b", "counts"]),
    "whole": ({}, ["score", "weighted", "robust", "death", "rate", "by_sex", "cox", "rd", "ratios_r.csv"]),
    "options": (
        {
            "ties": "ties",
            "reml": "reml",
            "correlation": "working-correlation",
            "yates": "yates",
            "square": "power-outside-I",
            "extra": "extra-term",
            "exact": "exact-test",
            "effect": "our-default",
            "spread": "ddof",
            "share": "percent",
        },
        ["fit"],
    ),
    "libraries": (
        {"counts": "observed-information"},
        "gee cox curves log_rank mixed nominal ordinal robust absorbed line means terms".split(),  # noqa: SIM905
    ),
    "hidden": (
        dict.fromkeys(["curves", "means"], "swapped-arms")
        | {"pasted": "omitted-term", "lm(sbp ~ age, d[1:(5 * k + 50), ])": "covariance-type"},
        [],
    ),
    "survival": ({"cox": "outcome-level", "km": "censoring-ignored", "lr": "unexplained"}, []),
}
ONLY_LIVE = {"survival", "libraries"}  # they need lifelines, which only the live tests install


def copy_pairs(folder):
    shutil.copytree(PAIRS, folder, dirs_exist_ok=True)
    return folder


def compared(cli, r_script, python_script, *options):
    """The JSON report, with the printed one under "text"."""
    report = r_script.with_name("report.json")
    status, out, err = cli("compare", r_script, python_script, "--report", report, *options)
    assert report.exists(), out + err
    found = json.loads(report.read_text()) | {"text": out}
    assert found["status"] == status
    return found


def failures(report):
    return {row["variable"]: row["cause"] or row["verdict"] for row in report["findings"] if row["fails"]}


def assert_as_expected(cli, folder, name, *options):
    failing, agreeing = EXPECTED[name]
    report = compared(cli, copy_pairs(folder) / f"{name}.R", folder / f"{name}.py", *options)
    assert failures(report) == failing, report["text"]
    assert {row["variable"] for row in report["findings"] if row["verdict"] == "agrees"} >= set(agreeing)
    assert report["status"] == (1 if failing else 0)
    return report
