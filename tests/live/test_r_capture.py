"""R code runs as under Rscript, and its results are taken wherever it makes them."""

import json
import subprocess
import time

import pytest

import covadjust as ca
from covadjust.ports.capture.python_run import MOST_PRINTED
from covadjust.ports.capture.r_run import execute
from covadjust.ports.records import MORE_PRINTED, MOST_KEPT
from covadjust.rbridge.session import rscript
from port_pairs import copy_pairs


@pytest.fixture
def run(tmp_path):
    copy_pairs(tmp_path)

    def captured(text, name="a.R", timeout=300):
        (tmp_path / name).write_text(text)
        return execute(tmp_path / name, timeout=timeout).variables

    return captured


def places(variables):
    return [(capture.place, capture.count) for capture in variables.captured("result")]


def test_fits_are_taken_wherever_they_are_made(run):
    variables = run(
        """d <- read.csv("d.csv")
        one <- function(x) coef(lm(sbp ~ trt, x))
        slopes <- sapply(split(d, d$site), one)
        fit <- glm(dead ~ trt, binomial, d)
        fit <- update(fit, . ~ . + age)
        invisible(t.test(sbp ~ trt, d))
        chosen <- step(fit, trace = 0)
        for (k in 1:10000) binom.test(k %% 3, 2)
        """
    )
    expected = [("line 2, called from line 3", 4), ("line 4", 1), ("line 5", 1), ("line 6", 1), ("line 7", 1)]
    assert places(variables) == [*expected, ("line 8", 10_000)]
    assert len(variables.captured("result")[-1].values) == MOST_KEPT


def test_fits_are_taken_in_a_sourced_file_and_inside_a_print(run, tmp_path):
    (tmp_path / "more.R").write_text("fit <- lm(dist ~ 1, cars)\nfit <- step(lm(dist ~ speed, cars), trace = 0)\n")
    variables = run('source("more.R")\ncat(with(cars, t.test(dist))$p.value)\nfor (n in 1:2) n\nn <- 5\n')
    assert (places(variables), variables["n"]) == ([("line 1", 1)] * 3 + [("line 2", 1)], 5)


def test_each_call_that_prints_has_its_own_limit(run):
    variables = run('main <- function() { for (k in 1:300) cat(k / 7); cat("last", 2.5) }\nmain()\n')
    loop, last = variables.captured("printed")
    assert (len(loop.values), loop.values[-1], last.values) == (MOST_PRINTED + 1, MORE_PRINTED, ["last 2.5"])


def test_the_scripts_objects_and_random_numbers_stay_as_they_are(run, tmp_path):
    run('set.seed(1); d <- read.csv("d.csv"); fit <- lm(sbp ~ trt, d); saveRDS(list(fit, runif(1), ls()), "saved")')
    watched = (tmp_path / "saved").read_bytes()
    program, environment = rscript()
    subprocess.run([program, "a.R"], cwd=tmp_path, env=environment, check=True)
    assert watched == (tmp_path / "saved").read_bytes()


def test_a_script_sees_what_rscript_would_show_it(run, tmp_path, monkeypatch):
    run("leftover <- 1; save.image()")
    (tmp_path / ".Rprofile").write_text("options(from_profile = 2)\n")
    (tmp_path / ".Renviron").write_text("FROM_ENVIRON=3\n")
    monkeypatch.chdir(tmp_path)
    variables = run(
        """restored <- exists("leftover")
        settings <- c(getOption("from_profile"), as.numeric(Sys.getenv("FROM_ENVIRON")), sys.nframe())
        own_file <- grep("^--file=", commandArgs(), value = TRUE)
        town <- "caf\\xe9"
        id <- bit64::as.integer64(30000000000)
        gaps <- addNA(factor(c("a", NA)))
        """
    )
    assert (variables["restored"], variables["settings"].tolist()) == (False, [2, 3, 0])
    assert (variables["own_file"], variables["town"], variables["id"]) == ("--file=a.R", "café", 3e10)
    assert list(variables["gaps"]) == ["a", "NA"]


@pytest.mark.parametrize(
    ("statement", "why"),
    [
        ("quit(status = 1)", "R ended with status 1"),
        ('options(warn = 2); as.numeric("a")', "converted from warning"),
        ("library(no.such.package)", 'run install.packages("no.such.package")'),
        ("y <- (", "unexpected end of input"),
    ],
)
def test_a_stop_is_named_and_what_ran_is_kept(run, statement, why):
    variables = run(f"x <- 1\n{statement}\n")
    assert (variables["x"], why in variables.stopped) == (1, True), variables.stopped


def test_a_time_limit_ends_the_forks_too(run, tmp_path):
    beat = 'function(k) repeat { cat(1, file = "beat", append = TRUE); Sys.sleep(0.05) }'
    variables = run(f"parallel::mclapply(1:2, {beat}, mc.cores = 2)", timeout=6)
    size = (tmp_path / "beat").stat().st_size
    time.sleep(0.3)
    assert ("Raise --timeout" in variables.stopped, (tmp_path / "beat").stat().st_size) == (True, size)


@pytest.mark.parametrize("name", ["a.Rmd", "a.qmd"])
def test_chunks_run_by_their_options(run, name):
    chunks = [
        '{r}\nd <- read.csv("d.csv")',
        "{r, eval = FALSE}\nstop()",
        "{r}\n#| error: true\nstop()",
        "{python}\n1 / 0",
        "{r model}\n\nlm(sbp ~ trt, d)",
    ]
    variables = run("".join(f"Text.\n```{chunk}\n```\n" for chunk in chunks), name)
    assert (variables.stopped, places(variables)) == ("", [("chunk 5 (model), line 21", 1)])


def test_an_r_notebook_runs(run):
    cells = [{"cell_type": "code", "source": code} for code in ('d <- read.csv("d.csv")', "t.test(d$sbp)")]
    variables = run(json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": "R"}}}), "a.ipynb")
    assert places(variables) == [("cell 2, line 1", 1)]


def test_run_r_raises_where_the_code_stops():
    with pytest.raises(ca.RError, match=r"line 2: .*'undefined' not found"):
        ca.run_r("x <- 1\nundefined")
