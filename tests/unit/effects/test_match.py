import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.weighting.matching import nearest_neighbours

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")


def draw(n, intercept=-1.5, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    a = (rng.random(n) < 1 / (1 + np.exp(-intercept - x))) * 1
    return pd.DataFrame({"x": x, "a": a, "y": a + 3 * x + rng.normal(size=n), "site": rng.integers(4, size=n)})


def by_search(scores, is_exposed, strata, ratio, caliper, replace):
    """The definition, with a matrix of distances."""
    exposed = np.flatnonzero(is_exposed)
    distances = np.abs(scores[exposed, None] - scores)
    distances[(distances > caliper) | is_exposed | (strata[exposed, None] != strata)] = np.inf
    matches = np.full((len(exposed), ratio), -1)
    for turn in range(ratio):
        for row in np.argsort(-scores[exposed]):
            if distances[row].min() < np.inf:
                matches[row, turn] = distances[row].argmin()
                distances[row if replace else slice(None), matches[row, turn]] = np.inf
    return matches


@pytest.mark.parametrize("seed", range(40))
def test_the_sorted_search_gives_the_definitions_matches(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(4, 80)
    given = rng.random(n), rng.permutation(n) < rng.integers(1, n), rng.integers(rng.integers(1, 6), size=n)
    settings = int(rng.integers(1, 5)), rng.choice([np.inf, 0.05]), seed % 2 == 1
    np.testing.assert_array_equal(nearest_neighbours(*given, *settings, seed)[1], by_search(*given, *settings))


@pytest.mark.parametrize("replace", [False, True])
def test_ties_follow_neither_the_rows_order_nor_one_control(replace):
    data = draw(4000).assign(y=lambda d: d["y"] - 3 * d["x"]).sort_values("y")
    result = ca.match(data, "y", "a", ["factor(site)"], replace=replace)
    assert result.pairs["unexposed"].is_unique
    assert abs(result.tidy().loc["RD", "estimate"] - 1) < 0.15
    assert result.pairs.equals(ca.match(data, "y", "a", ["factor(site)"], replace=replace).pairs)


def test_the_estimate_is_the_mean_difference_in_the_pairs_by_their_labels():
    data = draw(500).rename(index="id {}".format)
    result = ca.match(data, "y", "a", ["x"], ratio=2, caliper=0.1, exact="site")
    exposed, unexposed = (data.loc[result.pairs[side]].reset_index() for side in ("exposed", "unexposed"))
    assert exposed["site"].equals(unexposed["site"])
    differences = (exposed["y"] - unexposed["y"]).groupby(exposed["index"]).mean()
    np.testing.assert_allclose(result.tidy().loc["RD", "estimate"], differences.mean())
    assert set(result.unmatched) == set(data.index[data["a"] == 1]) - set(differences.index)


def test_the_summary_says_who_is_unmatched():
    data = draw(300).assign(site=lambda d: d["site"].mask((d["a"] == 1) & (d["x"] > 1), 9))
    alone = (data["site"] == 9).sum()
    with pytest.warns(ca.OverlapWarning, match=f"{alone} have no control in their stratum.*differ most in 'x'"):
        ca.match(data, "y", "a", ["x"], replace=True, exact="site")


def test_limits_hold_where_matches_are_far_and_the_bias_can_be_taken_off():
    data = draw(2000, intercept=-0.2)
    with pytest.warns(ca.BalanceWarning, match="The matches are not close"):
        row = ca.match(data, "y", "a", ["x"]).tidy().loc["RD"]
    assert row["lower"] < 1 < row["estimate"] - 1
    corrected = ca.match(data, "y", "a", ["x"], correct_bias=True).tidy().loc["RD"]
    assert 0.7 < corrected["lower"] < 1 < corrected["upper"] < 1.3


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"exact": "site", "ratio": 2, "replace": True}])
def test_the_error_is_the_spread_over_samples(options):
    rows = [ca.match(draw(400, -2.2, seed), "y", "a", ["x"], **options).tidy().iloc[0] for seed in range(150)]
    table = pd.DataFrame(rows)
    assert 0.85 < table["se"].mean() / table["estimate"].std() < 1.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratio": 0}, "ratio must be a whole number"),
        ({"ratio": 10**9}, "ratio must be a whole number"),
        ({"caliper": -1}, "caliper must be"),
        ({"caliper": 0}, "No exposed row has a match"),
        ({"replace": "yes"}, "True or False"),
        ({"exact": "sight"}, "Did you mean 'site'"),
        ({"estimand": "ATE"}, "Choose from 'ATT'"),
        ({"propensity": "entropy"}, "not supported"),
        ({"variance": "plain", "cluster": "site"}, "neither cluster"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.match(draw(100), "y", "a", ["x"], **options)


def test_a_time_to_an_event_has_the_curves_of_the_matched_rows():
    cohort = ca.load_cohort()
    roles = "Surv(years, died)", "treated", ["age"]
    result = ca.match(cohort, *roles, caliper=0.2, horizon=3, censoring_covariates=[])
    matched = cohort.loc[result.pairs[["exposed", "unexposed"]].to_numpy().ravel()]
    np.testing.assert_allclose(result.values, ca.ipw(matched, *roles[:2], [], horizon=3).values)
    with pytest.raises(ca.InputError, match="too few for close matches"):
        ca.match(
            draw(300, intercept=-0.2).assign(t=lambda d: np.exp(d["y"] / 9), e=1), "Surv(t, e)", "a", ["x"], horizon=1
        )
