import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covadjust as ca
from covadjust.parity.case import GOLDEN
from covadjust.parity.comparison import compare_values
from covadjust.parity.validation import select_cases
from covadjust.rbridge.codec import NA_REAL, RObject, decode, encode
from covadjust.rbridge.golden import from_json, read_golden, to_json, write_golden

(CASE,) = select_cases(["firth/simple"])


@given(st.lists(st.floats(allow_nan=False)))
def test_doubles_survive_to_the_last_bit(values):
    item = RObject("double", np.array([*values, NA_REAL, np.nan]))
    again = from_json(json.loads(json.dumps(to_json(item), allow_nan=False)))
    assert again.values.tobytes() == item.values.tobytes()
    assert again.na.tolist()[-2:] == [True, False]


def test_structure_survives():
    frame = pd.DataFrame(
        {"f": pd.Categorical(["b", None], ["b", "a"], True), "l": pd.array([True, None]), "x": [1.5, np.nan]}
    )
    again = decode(
        from_json(to_json(encode({"frame": frame, "text": ["NA", None], "matrix": np.eye(2, 3), "none": None})))
    )
    pd.testing.assert_frame_equal(again["frame"], frame)
    assert (again["text"].tolist(), again["matrix"].shape, again["none"]) == (["NA", None], (2, 3), None)


def test_a_file_of_format_1_opens_whole():
    reply = read_golden(Path(__file__).parents[2] / "stored/golden-v1.json", None, "")
    value = decode(reply.value)
    assert reply.versions["R"] == "4.5.3"
    assert (value["nobs"], len(value), value["coef"].isna().sum()) == (160, 14, 2)


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(GOLDEN / "firth", tmp_path / "firth")
    return tmp_path / "firth/simple.json"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:300], "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace("-0.60", "-0.61"), "not those that R wrote"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "Upgrade covadjust"),
        (lambda text: text.replace('"script": "', '"script": "0'), "stale: its script changed"),
    ],
)
def test_a_bad_file_fails_and_never_skips(copy, damage, message):
    copy.write_text(damage(copy.read_text()))
    with pytest.raises(ca.GoldenError, match=message):
        CASE.check(folder=copy.parents[1])


def test_other_inputs_or_no_file_fail():
    for change, message in (
        ({"data": "data/nhefs"}, "data changed"),
        ({"arguments": {}}, "arguments changed"),
        ({"name": "new"}, "missing"),
    ):
        with pytest.raises(ca.GoldenError, match=message):
            replace(CASE, **change).check()


def test_a_failed_write_leaves_the_old_file(copy, monkeypatch):
    before = copy.read_bytes(), sorted(copy.parent.iterdir())
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_golden(copy, CASE.stored(), {}, ())
    assert (copy.read_bytes(), sorted(copy.parent.iterdir())) == before


@pytest.mark.parametrize(
    "plant",
    [
        lambda found: found | {"coef": found["coef"] * [1, 1 + 3e-8, 1]},
        lambda found: found | {"se": found["se"].set_axis(found["se"].index[::-1])},
        lambda found: found | {"p": found["p"] * 0},
        lambda found: found | {"lower": found["lower"] * np.nan},
        lambda found: found | {"upper": found["upper"].to_numpy()},
        lambda found: found | {"coef": found["coef"].iloc[1:]},
        lambda found: found | {"nobs": found["nobs"] - 1},
        lambda found: found | {"columns": found["columns"][::-1]},
        lambda found: {name: value for name, value in found.items() if name != "loglik"},
    ],
)
def test_planted_errors_fail(plant):
    comparison = replace(CASE, python=lambda **inputs: plant(CASE.python(**inputs))).check()
    assert len(comparison.failures()) == 1
    with pytest.raises(AssertionError, match="Python and R differ"):
        comparison.assert_ok()


def test_values_are_matched_by_name_and_nothing_is_no_agreement():
    named = pd.Series({"a": 1.0, "b": 2.0})
    assert compare_values(named, named[::-1]).ok
    assert not compare_values({}, {}).ok
    assert not compare_values({"p": 1e-30}, {"p": 1e-31}).ok


def test_without_r_the_error_says_how_to_get_it(monkeypatch, tmp_path, mixed):
    monkeypatch.setenv("COVADJUST_R_ENV", str(tmp_path))
    with pytest.raises(ca.RUnavailableError, match="conda create"):
        ca.cross_validate(ca.glm("y ~ x", mixed))
