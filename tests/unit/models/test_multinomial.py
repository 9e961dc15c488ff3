import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.models.multinomial import fit_multinomial


def test_two_levels_are_logistic_regression(mixed):
    ours = ca.multinomial("answer ~ x + g", mixed)
    logistic = ca.glm("answer ~ x + g", mixed, "binomial")
    np.testing.assert_allclose(ours.tidy(), logistic.tidy(method="wald"), rtol=1e-8)


def test_an_aliased_column_is_left_out_and_named(mixed):
    fit = ca.multinomial("site ~ x + I(2 * x) + z", mixed)
    np.testing.assert_allclose(fit.tidy().dropna(), ca.multinomial("site ~ x + z", mixed).tidy(), rtol=1e-8)
    assert "determine them: I(2 * x)" in repr(fit)


def test_weights_count_people_and_zero_drops_a_row(mixed):
    counts = np.arange(len(mixed)) % 3
    repeated = mixed.loc[mixed.index.repeat(counts)]
    weighted = ca.multinomial("site ~ x + h", mixed, counts)
    np.testing.assert_allclose(weighted.tidy(), ca.multinomial("site ~ x + h", repeated).tidy(), rtol=1e-8)


def test_influence_is_the_slope_in_a_row_s_weight(mixed):
    x = np.column_stack([np.ones(len(mixed)), mixed["x"], mixed["age"]])
    codes, weights = pd.factorize(mixed["site"])[0], mixed["ipw"].to_numpy()
    fit = fit_multinomial(x, codes, weights, 3)
    nudged = fit_multinomial(x, codes, weights * np.where(np.arange(len(x)) == 7, 1 + 1e-5, 1), 3)
    slope = (nudged.coefficients - fit.coefficients) / 1e-5
    np.testing.assert_allclose(fit.coefficient_influence()[7], slope.ravel(), rtol=1e-3)
    assert fit.influence(slope)[7] == pytest.approx(np.sum(slope**2), rel=1e-3)


def test_a_term_is_tested_over_all_levels(mixed):
    fit = ca.multinomial("site ~ x + g", mixed)
    own = fit.params.filter(like=":g")
    wald = own @ np.linalg.solve(fit.cov_params().loc[own.index, own.index], own)
    assert ca.drop1(fit).loc["g", ["df", "statistic"]].tolist() == pytest.approx([len(own), wald / len(own)])


def test_separation_is_named(mixed):
    data = mixed.assign(never_east=(mixed["site"] != "east") & (mixed["x"] > 0))
    with pytest.warns(ca.SeparationWarning, match="east:never_eastTRUE"):
        ca.multinomial("site ~ z + never_east", data)


@pytest.mark.parametrize(
    ("formula", "message"),
    [("y ~ x", "levels in the rows used"), ("cbind(s, f) ~ x", "several columns"), ("g ~ offset(o)", "no offset")],
)
def test_bad_models_are_refused(mixed, formula, message):
    with pytest.raises(ca.InputError, match=message):
        ca.multinomial(formula, mixed)


def test_new_rows_get_probabilities(mixed):
    fit = ca.multinomial("site ~ x", mixed)
    found = fit.predict(pd.DataFrame({"x": [0.0, np.nan]}))
    odds = np.exp([0, *fit.coefficient_table()["(Intercept)"]])
    np.testing.assert_allclose(found.iloc[0], odds / odds.sum())
    assert found.iloc[1].isna().all()
