import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.formula.collation import collation_key
from covadjust.rbridge.codec import NA_REAL, decode
from covadjust.rbridge.session import RSession


@pytest.fixture
def call(tmp_path):
    def run(session, body, **arguments):
        (tmp_path / "f.R").write_text(f"f <- function({', '.join(arguments)}) {{ {body} }}", "utf-8")
        return session.call([tmp_path / "f.R"], "f", arguments)

    return run


def test_na_nan_and_infinity_stay_apart(r, call):
    value = call(r, "c(NA, NaN, Inf, -Inf, 1 / 3)").value
    assert value.na.tolist() == [True, False, False, False, False]
    assert value.values[2:].tolist() == [np.inf, -np.inf, 1 / 3]
    assert decode(call(r, "is.nan(x)", x=np.array([NA_REAL, np.nan])).value).tolist() == [False, True]


def test_names_dimnames_and_levels_come_back(r, call):
    body = """list(n = c(a = 1L, b = NA), m = matrix(1:4 / 2, 2, dimnames = list(c("r", "s"), c("u", "v"))),
      f = factor(c("x", NA), c("y", "x"), ordered = TRUE), t = c("NA", NA, "é"), e = numeric(), l = list(NULL, TRUE))"""
    value = decode(call(r, body).value)
    assert value["n"].to_dict() == {"a": 1, "b": None}
    assert value["m"].loc["r", "v"] == 1.5
    assert (list(value["f"].categories), value["f"].ordered, value["f"].codes.tolist()) == (["y", "x"], True, [1, -1])
    assert (value["t"].tolist(), len(value["e"]), value["l"]) == (["NA", None, "é"], 0, [None, True])


def test_a_frame_makes_the_round_trip(r, call, mixed):
    frame = mixed[["gappy", "flag", "site", "grade", "body mass"]]
    pd.testing.assert_frame_equal(decode(call(r, "data", data=frame).value), frame)


def test_warnings_and_errors_keep_their_text(r, call):
    assert call(r, "cat('noise\\n'); warning('mind this'); 1").warnings == ("mind this",)
    with pytest.raises(ca.RError, match=r"(?s)R says: went wrong.*mind this"):
        call(r, "warning('mind this'); stop('went wrong')")


def test_a_crash_or_a_hang_costs_only_an_error(call):
    with RSession(timeout=2) as session:
        with pytest.raises(ca.RError, match="stopped unexpectedly"):
            call(session, "tools::pskill(Sys.getpid(), tools::SIGKILL)")
        with pytest.raises(ca.RError, match="did not answer within 2 s"):
            call(session, "repeat {}")
        assert decode(call(session, "1 + 1").value) == 2


def test_text_sorts_as_in_r(r, call):
    rng, letters = np.random.default_rng(1), list("aAbBzZeEéÉèäÄoøßsñ019 _-.,+<>=()[]/%&≤≥αЖ")
    words = list({"".join(rng.choice(letters, rng.integers(1, 5))) for _ in range(3000)})
    assert decode(call(r, "sort(x)", x=words).value).tolist() == sorted(words, key=collation_key)


def test_many_small_vectors_do_not_wear_the_worker_out(r):
    assert r.call([], "as.list", {"x": np.arange(30_000.0)}).decoded == list(range(30_000))
