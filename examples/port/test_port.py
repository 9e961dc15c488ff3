"""A port's regression tests: pytest replays R, pytest --r=live asks it, and pytest --r=record rewrites the file."""

from pathlib import Path

import covadjust as ca

DATA = Path(__file__).with_name("cohort.csv")


def test_the_rate_of_falls(r_script):
    fit = ca.glm("falls ~ treated + offset(log(years))", ca.read(DATA), "poisson")
    ca.compare(r_script("analysis.R")["fit.falls"], fit).assert_ok()


def test_the_whole_port(compare_port):
    compare_port("analysis.R", "port_covadjust.py")
