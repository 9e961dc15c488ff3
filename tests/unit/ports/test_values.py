import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.parity.validation import select_cases
from covadjust.ports.names import label_key
from covadjust.ports.pairing.numbers import exactly
from covadjust.rbridge.codec import decode


@pytest.mark.parametrize(
    ("r", "python"),
    [
        ("(Intercept)", "const"),
        ("(Intercept)", "Intercept"),
        ("factor(k)2", "C(k)[T.2.0]"),
        ("gb", "C(g, Treatment(reference='a'))[T.b]"),
        ("flagTRUE:log(x)", "np.log(x):flag[T.True]"),
        ("I(age^2)", "I(age ** 2)"),
        ("`body mass`", "Q('body mass')"),
    ],
)
def test_names_are_normalised(r, python):
    assert label_key(r) == label_key(python)


def test_named_values_are_never_matched_by_position():
    r = pd.Series({"a": 1.0, "b": 2.0})
    assert ca.compare(r, {"b": 2, "a": 1}).ok
    assert not ca.compare(r, pd.Series({"b": 1.0, "a": 2.0})).ok
    assert not ca.compare(r, pd.Series({"a": 1.0, "c": 2.0})).ok


@pytest.mark.parametrize(
    ("r", "python"),
    [
        (1.0, 1.001),
        (1.0, np.nan),
        (1e-9, 2e-9),
        (np.inf, -np.inf),
        ("a", "b"),
        ([1, 2], [1, 2, 3]),
        (["keep", "reject", "keep"], ["reject", "keep", "keep"]),
        ({"a": 1, "b": [1, 2]}, {"a": 1}),
        (np.eye(2), np.eye(2)[::-1]),
        (pd.DataFrame({"p": [1e-30, 0.5]}), pd.DataFrame({"p": [1e-20, 0.5]})),
        (1.0, object()),
    ],
)
def test_what_differs_does_not_pass(r, python):
    with pytest.raises(ca.MismatchError):
        ca.compare(r, python).assert_ok()


def test_coefficients_under_each_others_names_differ(mixed):
    swapped = mixed.rename(columns={"x": "pos", "pos": "x"})
    (finding,) = ca.compare(ca.glm("y ~ x + pos", mixed), ca.glm("y ~ x + pos", swapped)).findings
    assert finding.cause == "swapped-arms"


def test_types_that_mean_the_same_agree():
    r = pd.DataFrame(
        {"body.mass": [1.5, np.nan], "flag": [True, False], "site": pd.Categorical(["1", "2"]), "g": ["u", "v"]}
    )
    assert ca.compare(
        r, pl.DataFrame({"g": ["u", "v"], "body mass": [1.5, None], "flag": [1, 0], "site": [1, 2], "more": [0, 0]})
    ).ok


@pytest.mark.parametrize(("name", "data"), [("bacprior-cutoff", "bac_big"), ("bacprior-null-models", "bac_nullish")])
def test_bacpriors_faults_are_named(name, data):
    (case,) = select_cases([f"difference/{name}"])
    shown = pd.DataFrame(decode(case.stored().value)["shown"], ["omega 1"])
    (finding,) = ca.compare(shown, ca.bac(load_fixture(f"bac/{data}"), "Y", "X", ".", omega=1)).findings
    assert (finding.cause, name in finding.detail) == ("r-fault", True)


def test_numbers_that_name_groups_are_names():
    r = pd.Series({"0": 7, "1": 3})
    assert ca.compare(r, pd.Series({1: 3, 0: 7})).ok
    assert not ca.compare(r, pd.Series({1: 7, 0: 3})).ok
    assert not ca.compare(r[::-1], pd.Series({0: 3, 1: 7})).ok


def test_ols_keeps_weights_but_ignores_them(mixed):
    verdict = ca.compare(ca.glm("y ~ x", mixed, weights="w"), smf.ols("y ~ x", mixed, weights=mixed.w).fit())
    assert verdict.findings[0].cause == "weights-ignored"


def test_a_short_number_is_not_found_among_many_by_chance():
    grid = exactly(np.arange(300) / 100)
    assert not exactly([0.36]).found_in(grid, 1e-5)
    assert exactly([0.36]).found_in(exactly([0.36, 7.5]), 1e-5)
    assert exactly([1 / 3]).found_in(exactly([*grid.values, 1 / 3]), 1e-5)
