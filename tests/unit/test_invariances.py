"""What must not change a result. The Bayesian priors depend on the reference level, and draws on the order of rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import covadjust as ca
from methods import DETERMINISTIC, RANDOM
from problems import confounded

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
TERMS, SEEDS, FEW = ["x0", "x1", "x2", "g"], st.integers(0, 10_000), settings(max_examples=8)
EFFECTS = ["standardize", "effect", "bac", "ipw", "aipw", "tmle", "psa"]


def cohort(seed):
    data = confounded(seed, 240, 4, family="binomial")
    return data.assign(g=pd.cut(data.pop("x3"), [-9, -0.4, 0.4, 9], labels=["p", "q", "r"]).cat.as_unordered())


def lasting(table):
    """The rows that neither units nor the coding of g bear on."""
    return (
        table.drop(index=[row for row in table.index if str(row).startswith(("(Int", "x", "g"))])
        if "estimate" in table
        else table
    )


def assert_same(first, second):
    np.testing.assert_allclose(first.to_numpy(float), second.to_numpy(float), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("name", DETERMINISTIC)
@FEW
@given(SEEDS)
def test_row_order(name, seed):
    data, method = cohort(seed), DETERMINISTIC[name]
    assert_same(method(data, TERMS), method(data.sample(frac=1, random_state=seed), TERMS))


@pytest.mark.parametrize("name", DETERMINISTIC)
@FEW
@given(SEEDS, st.integers(-8, 8), st.sampled_from([0, 2000]))
def test_units(name, seed, power, shift):
    data, method = cohort(seed), DETERMINISTIC[name]
    other = data.assign(x0=(data["x0"] + shift) * 10.0**power, x2=data["x2"] * 10.0**-power)
    assert_same(lasting(method(data, TERMS)), lasting(method(other, TERMS)))


@pytest.mark.parametrize("name", DETERMINISTIC)
@FEW
@given(SEEDS, st.permutations(["p", "q", "r"]))
def test_reference_level(name, seed, levels):
    data, method = cohort(seed), DETERMINISTIC[name]
    other = data.assign(g=data["g"].cat.reorder_categories(levels))
    assert_same(lasting(method(data, TERMS)).sort_index(), lasting(method(other, TERMS)).sort_index())


@pytest.mark.parametrize("name", ["glm", "firth", "flic", "flac"])
@FEW
@given(SEEDS)
def test_repeated_rows_are_weights(name, seed):
    data = cohort(seed).assign(w=np.random.default_rng(seed).integers(0, 4, 240))
    fitter, family = getattr(ca, name), {"family": "binomial"} if name == "glm" else {}
    formula = "y ~ a + " + " + ".join(TERMS)
    fits = (
        fitter(formula, data, weights="w", **family),
        fitter(formula, data.loc[data.index.repeat(data["w"])], **family),
    )
    for then in (
        lambda fit: fit.tidy(),
        ca.drop1,
        lambda fit: ca.standardize(fit, "a").tidy(),
        lambda fit: ca.backward(fit).fit.params,
    ):
        assert_same(*map(then, fits))


@pytest.mark.parametrize("name", ["glm", "firth", "flic", "flac", "backward", *EFFECTS])
@FEW
@given(SEEDS)
def test_a_flipped_outcome_flips_the_effect(name, seed):
    data, method = cohort(seed), DETERMINISTIC[name]
    rows = slice(1) if name in EFFECTS else slice(None)
    table, flipped = method(data, TERMS).iloc[rows], method(data.assign(y=1 - data["y"]), TERMS).iloc[rows]
    assert_same(table[["estimate", "lower", "upper"]], -flipped[["estimate", "upper", "lower"]])
    assert_same(table["se"], flipped["se"])


@pytest.mark.parametrize("name", RANDOM)
@settings(max_examples=2)
@given(SEEDS, st.integers(2, 5))
def test_the_number_of_workers(name, seed, n_jobs):
    data, method = cohort(seed), RANDOM[name]
    pd.testing.assert_frame_equal(method(data, TERMS, n_jobs=1), method(data, TERMS, n_jobs=n_jobs), check_exact=True)
