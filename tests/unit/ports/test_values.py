from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.parity.validation import select_cases
from covadjust.ports.names import label_key
from covadjust.ports.objects import Aggregates, Model, Skipped
from covadjust.ports.privacy import Redactor
from covadjust.ports.storage import revive
from covadjust.rbridge.codec import decode
from covadjust.rbridge.golden import read_golden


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
        ({"a": 1, "b": [1, 2]}, {"a": 1}),
        (np.eye(2), np.eye(2)[::-1]),
        (pd.DataFrame({"p": [1e-30, 0.5]}), pd.DataFrame({"p": [1e-20, 0.5]})),
        (1.0, object()),
    ],
)
def test_what_differs_does_not_pass(r, python):
    with pytest.raises(ca.MismatchError):
        ca.compare(r, python).assert_ok()


def test_types_that_mean_the_same_agree():
    r = pd.DataFrame(
        {"body.mass": [1.5, np.nan], "flag": [True, False], "site": pd.Categorical(["1", "2"]), "g": ["u", "v"]}
    )
    assert ca.compare(
        r, pl.DataFrame({"g": ["u", "v"], "body mass": [1.5, None], "flag": [1, 0], "site": [1, 2], "more": [0, 0]})
    ).ok


def test_pieces_of_the_data_are_not_stored_but_results_are():
    data = pd.DataFrame(
        {"id": [f"P{k}" for k in range(12)], "age": np.arange(40, 52), "bmi": np.linspace(20.1, 30.7, 12)}
    )
    pieces = {
        "all": data,
        "head": data.head(3),
        "ages": data.age.to_numpy(),
        "some": data.bmi.to_numpy()[:2],
        "who": "P3",
    }
    pieces |= {
        "row": data.iloc[0, 1:].astype(float),
        "by_id": data.set_index("id").age[:6],
        "listed": data.bmi.tolist(),
    }
    pieces |= {"few": np.array([41, 44]), "record": {"age": 40, "bmi": 20.1}}
    results = {
        "by_group": pd.DataFrame({"age": [40, 41], "bmi": [21.23, 22.34]}),
        "n": 12,
        "limits": np.array([0.123, 4.56]),
        "means": data[["age", "bmi"]].mean(),
        "label": "done",
    }
    stored = Redactor(pieces | results, [data]).redact(pieces | results)
    assert all(isinstance(stored[name], Aggregates | Skipped) for name in pieces)
    assert all(stored[name] is value for name, value in results.items())
    assert ca.compare(stored["all"], data.assign(bmi=data.bmi.astype("float32"))).ok
    assert not ca.compare(stored["all"], data.assign(age=data.age[::-1].to_numpy())).ok


def test_a_record_of_format_1_opens_whole():
    stored = revive(
        decode(read_golden(Path(__file__).parents[2] / "stored/record-v1.json", None, "").value)["variables"]
    )
    assert (len(stored), stored["d"].rows, stored["boot.cost"].draws.shape) == (16, 400, (199, 1))
    assert isinstance(stored["fit.ps"], Model)
    assert stored["fit.ps"].signatures.shape == (5, 13)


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


def test_ols_keeps_weights_but_ignores_them(mixed):
    verdict = ca.compare(ca.glm("y ~ x", mixed, weights="w"), smf.ols("y ~ x", mixed, weights=mixed.w).fit())
    assert verdict.findings[0].cause == "weights-ignored"
