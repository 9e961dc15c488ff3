import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import covadjust as ca
from covadjust.diagnostics.description import characteristics


@pytest.mark.parametrize(
    ("smokers", "others", "cell", "p"),
    [
        ([401, 373], [329, 275], "373 (48.2%)", 0.35),  # male
        ([736, 38], [579, 25], "38 (4.9%)", 0.58),  # diabetes
        ([82, 179, 296, 217], [51, 139, 214, 200], "217 (28.0%)", 0.15),  # income
    ],
)
def test_counts_give_the_p_values_of_lefebvres_table_1(smokers, others, cell, p):
    x = np.concatenate([np.repeat(range(len(counts)), counts) for counts in (smokers, others)])
    data = pd.DataFrame({"x": x, "smoking": np.repeat(["ever", "never"], [774, 604])})
    result = characteristics(data, "smoking", ["factor(x)"])
    assert result.summary().table["smoking = ever (n = 774)"].iloc[-1] == cell
    assert round(result.tidy()["p"].iloc[0], 2) == p


def test_tests_agree_with_scipy_and_statsmodels(mixed):
    two, three = (characteristics(mixed, exposure, ["ns(age, 3)", "h"]).tidy() for exposure in ("a", "g"))
    ages = {name: [part["age"] for _, part in mixed.groupby(name)] for name in ("a", "g")}
    assert two.loc["age", "p"].iloc[0] == pytest.approx(stats.ttest_ind(*ages["a"], equal_var=False).pvalue)
    assert three.loc["age", "p"].iloc[0] == pytest.approx(anova_oneway(ages["g"]).pvalue)
    assert three.loc["h", "p"].iloc[0] == pytest.approx(stats.chi2_contingency(pd.crosstab(mixed.h, mixed.g)).pvalue)
    np.testing.assert_allclose(two.loc["age", ["mean", "sd"]], mixed.groupby("a")["age"].agg(["mean", "std"]))


@pytest.mark.filterwarnings("ignore::covadjust.MissingRowsWarning", "ignore::covadjust.BalanceWarning")
def test_the_rows_are_those_of_the_analysis(mixed):
    terms, mixed = ["sqrt(gappy + 1)", "x"], mixed.assign(y=mixed["y"].mask(mixed.index < 5))
    with pytest.warns(ca.CovadjustWarning, match="undefined"):
        analysed = ca.ipw(mixed, "y", "a", terms).weights.index
    result = characteristics(mixed, "a", terms, "y")
    assert np.flatnonzero(result.used).tolist() == analysed.tolist()
    assert result.missing.to_dict() == {"y": 5, "sqrt(gappy + 1)": (~(mixed["gappy"] >= -1)).sum()}
    assert result.rows().table.loc[["in the data", "used"], "count"].tolist() == [160, len(analysed)]


def test_an_exposure_with_many_values_is_halved(mixed):
    assert list(characteristics(mixed, "x", []).sizes.values()) == [80, 80]


def test_table_1_has_all_rows_medians_gaps_labels_and_the_differences_of_balance(mixed):
    mixed.attrs["labels"] = {"gappy": "Blood pressure"}
    result, used = ca.ipw(mixed, "y", "a", ["gappy", "x"], estimand="ATT"), mixed.dropna(subset="gappy")
    described = characteristics(mixed, "a", ["gappy", "x"], "y", weights=result.weights, estimand="ATT")
    overall = described.tidy(overall=True).loc["gappy", "", "overall"]
    np.testing.assert_allclose(overall[["median", "q1", "q3"]], used["gappy"].quantile([0.5, 0.25, 0.75]))
    assert overall["missing"] == mixed["gappy"].isna().sum()
    balance = result.balance().tidy().loc["gappy"]
    np.testing.assert_allclose(overall[["smd", "smd_weighted"]], balance[["smd_before", "smd_after"]])
    assert "Blood pressure, mean (SD)" in described.summary().to_markdown()


def test_balance_names_a_spline_by_its_variable_and_a_level_apart_from_its_column(mixed):
    data = mixed.assign(site=mixed["id"] % 3)
    table = ca.balance(data, "a", ["ns(age, 3)", "factor(site)", "h", "log(age)"]).tidy()
    assert table.index.tolist() == ["age", "site = 0", "site = 1", "site = 2", "h = v", "log(age)"]
    assert table.loc["age", "mean_exposed"] == pytest.approx(mixed.query("a == 1")["age"].mean())
