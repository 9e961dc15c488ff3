import numpy as np
import pandas as pd
import pytest

import covadjust as ca

PAIRS = [
    ("unexposed", "exposed"),
    ("Untreated", "Treated"),
    ("no", "yes"),
    ("control", "case"),
    ("placebo", "Drug"),
    ("Never smoker", "Ever smoker"),
    ("non-diabetic", "diabetic"),
    ("no_event", "event"),
    ("survived", "died"),
    ("nein", "ja"),
    ("N", "J"),
    ("female", "male"),  # neither is an absence, so R's order holds
]


@pytest.mark.parametrize("pair", PAIRS, ids="/".join)
def test_text_gives_the_result_of_zeros_and_ones(mixed, pair):
    words = mixed.assign(**{name: np.array(pair)[mixed[name]] for name in ("event", "a")})
    for method in (
        lambda d: ca.ipw(d, "event", "a", ["x"]),
        lambda d: ca.standardize(ca.glm("event ~ a + x", d, "binomial"), "a"),
    ):
        result = method(words)
        np.testing.assert_allclose(result.tidy(), method(mixed).tidy(), rtol=1e-7)
        assert f"Exposed is a = {pair[1]}; the reference is a = {pair[0]}." in repr(result)
        assert f"The event is event = {pair[1]}" in repr(result).replace("'", "")


def test_letter_case_does_not_split_an_outcome(mixed):
    typed = np.where(mixed["event"], np.resize(["Yes", "yes ", "YES"], 160), np.resize(["NO", "no"], 160))
    np.testing.assert_allclose(
        ca.firth("event ~ x", mixed.assign(event=typed)).params, ca.firth("event ~ x", mixed).params
    )


def test_a_declared_order_holds_but_warns_if_it_looks_reversed(mixed):
    data = mixed.assign(a=pd.Categorical.from_codes(1 - mixed["a"], ["yes", "no"]))
    with pytest.warns(ca.CovadjustWarning, match="so 'no' is exposed"):
        reverse = ca.ipw(data, "y", "a", ["x"])
    assert reverse.tidy().estimate["RD"] == pytest.approx(-ca.ipw(mixed, "y", "a", ["x"]).tidy().estimate["RD"])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["unknown", *(f"{k / 7:.2f}" for k in range(159))], "but also 'unknown'"),
        (pd.date_range("2020-01-01", periods=40).astype(str).repeat(4), "numbers or dates"),
        ([f"patient {k}" for k in range(160)], "identifiers"),
    ],
)
def test_text_does_not_silently_become_a_factor_of_many_levels(mixed, column, message):
    data = mixed.assign(v=column)
    with pytest.raises(ca.InputError, match=message):
        ca.glm("y ~ v", data)
    assert len(ca.glm("y ~ factor(v)", data.head(100).iloc[[*range(100), 0, 1]].assign(y=np.arange(102.0))).params) > 20
