"""Every method gives bad input our own error, or a result; soon, in little memory, and with the data untouched."""

import inspect
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from methods import METHODS
from problems import confounded

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
GOOD, TERMS = confounded(1, 200, 4, family="binomial"), ["x0", "x1", "x2"]
WIDE, LONG = confounded(2, 25, 40, family="binomial"), confounded(3, 6000, 4, family="binomial")
CPU_SECONDS, BYTES = 20, 200e6  # caps against a hang or a blow-up, far above what any call needs

_NO_OUTCOME = {"balance", "bayes_propensity"}
# The data, the covariates, words that an error must hold, and the methods for which the input has an answer.
BAD = {
    "no rows": (GOOD[:0], TERMS, "no rows|two rows", set()),
    "one class": (
        GOOD.assign(y=0.0),
        TERMS,
        "'y'|no events|fits exactly",
        {"firth", "backward", "glm", "drop1", "add1", "anova", *_NO_OUTCOME},
    ),
    "a constant exposure": (GOOD.assign(a=1.0), TERMS, "'a'", {"glm", "drop1", "anova", "forward"}),
    "all missing": (GOOD.assign(x1=np.nan), TERMS, "'x1'", set()),
    "an infinity": (GOOD.assign(x1=GOOD["x1"].mask(GOOD.index == 7, np.inf)), TERMS, "'x1'.*infinite", set()),
    "an infinite outcome": (
        GOOD.assign(y=GOOD["y"].mask(GOOD.index == 7, np.inf)),
        TERMS,
        "infinite|finite numbers",
        _NO_OUTCOME,
    ),
    "duplicate names": (GOOD.rename(columns={"x3": "x2"}), TERMS, "several columns named 'x2'", set()),
    "a misspelt name": (GOOD, ["x0", "X1"], "Did you mean 'x1'", set()),
    "more columns than rows": (
        WIDE,
        list(WIDE.columns[:40]),
        "rows|fits exactly",
        {"glm", "drop1", "add1", "anova", "forward", "bayes_propensity", "bayes_ipw", "bayes_comparison"},
    ),
    "an identifier as text": (LONG[:3000].assign(id=[f"p{i}" for i in range(3000)]), ["x0", "id"], "'id'", set()),
    "an identifier as a factor": (LONG[:3000].assign(id=range(3000)), ["x0", "factor(id)"], "identifier", set()),
    "a longer one": (LONG.assign(id=range(6000)), ["x0", "factor(id)"], "identifier", set()),
    "every interaction": (WIDE, [".^10"], "terms|columns", set()),
}


@cache
def on_good_data(name):
    return METHODS[name](GOOD, TERMS)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("case", BAD)
def test_bad_input_gets_a_quick_and_clear_answer(name, case):
    (data, terms, words, answered), method = BAD[case], METHODS[name]
    on_good_data(name)  # compiles
    before, start = data.copy(), time.process_time()
    tracemalloc.start()
    try:
        if name in answered or (
            name == "bootstrap" and case not in ("no rows", "duplicate names", "an infinite outcome")
        ):
            assert isinstance(method(data, terms), pd.DataFrame)
        else:
            with pytest.raises(ca.CovadjustError, match=words):
                method(data, terms)
        assert tracemalloc.get_traced_memory()[1] < BYTES
    finally:
        tracemalloc.stop()
    assert time.process_time() - start < CPU_SECONDS
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize("wrong", [None, 3.5, "text", ["a", 2], np.ones((3, 3))], ids=repr)
@pytest.mark.parametrize(
    "name",
    sorted(
        {name for names in ca._MODULES.values() for name in names}
        - {"load_cabg", "load_cohort", "load_nhefs", "compare", "run_r"}
    ),
)
def test_arguments_of_the_wrong_kind_get_our_error(name, wrong):
    function = getattr(ca, name)
    required = [
        p
        for p in inspect.signature(function).parameters.values()
        if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD
    ]
    with pytest.raises(ca.CovadjustError):
        function(*[wrong] * len(required))


def test_threads_may_call_every_method_on_one_frame():
    before = GOOD.copy()
    with warnings.catch_warnings(), ThreadPoolExecutor(6) as pool:
        warnings.simplefilter("ignore", ca.CovadjustWarning)
        serial = list(map(on_good_data, METHODS))
        together = list(pool.map(lambda method: method(GOOD, TERMS), [m for m in METHODS.values() for _ in range(3)]))
    for k, table in enumerate(together):
        pd.testing.assert_frame_equal(table, serial[k // 3], rtol=1e-12)
    pd.testing.assert_frame_equal(GOOD, before)
