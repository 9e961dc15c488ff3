import numpy as np
import pandas as pd
import pytest
from scipy import stats

import covadjust as ca
from covadjust.data.shipped import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(1)
    x, sex = rng.normal(size=600), rng.choice(["f", "m"], 600)
    a = (rng.random(600) < 1 / (1 + np.exp(-x))).astype(int)
    y = a * (1 + (sex == "m")) + x + rng.normal(size=600)
    return pd.DataFrame({"y": y, "event": (y > 1) * 1, "a": a, "x": x, "sex": sex, "site": np.arange(600) % 30})


@pytest.mark.parametrize("method", ["standardize", "ipw", "aipw", "tmle", "psa", "bac"])
def test_each_subgroup_has_the_result_of_its_own_rows(cohort, method):
    result = ca.effect(cohort, "event", "a", ["x", "sex", "x:sex"], method, by="sex")
    for sex in "fm":
        alone = ca.effect(cohort[cohort["sex"] == sex], "event", "a", ["x"], method)
        np.testing.assert_allclose(result.tidy().loc[f"RD sex = {sex}"], alone.tidy().loc["RD", list(result.tidy())])
        np.testing.assert_allclose(result.e_value().loc[f"RD sex = {sex}"], alone.e_value().loc["RD"])
        subset = ca.effect(cohort, "event", "a", ["x", "sex"], method, subset=f'sex == "{sex}"')
        np.testing.assert_allclose(subset.tidy(), alone.tidy())
        assert "of 600 rows where sex" in str(subset)


def test_values_beside_the_data_follow_their_rows(cohort):
    scores = ca.ipw(cohort, "y", "a", ["x"]).scores
    named = ca.ipw(cohort.assign(p=scores), "y", "a", ["x"], propensity="p", cluster="site", by="sex")
    beside = {"propensity": scores[::-1], "cluster": cohort["site"].to_numpy(), "by": cohort["sex"]}
    for covariates in (cohort[["x"]], cohort[["x"]].to_numpy()):
        given = ca.ipw(cohort, "y", "a", covariates, **beside)
        np.testing.assert_allclose(given.tidy(), named.tidy())
        np.testing.assert_allclose(given.interaction(), named.interaction())


def test_the_interaction_of_two_subgroups_is_the_difference_on_each_scale(cohort):
    result = ca.ipw(cohort, "event", "a", ["x"], by="sex", variance="stacked")
    table, found = result.tidy(), result.interaction()
    assert found.index.tolist() == ["RD", "RR", "OR"]
    women, men = table.loc["RR sex = f"], table.loc["RR sex = m"]
    ratio = men["estimate"] / women["estimate"]
    z = np.log(ratio) / np.hypot(women["se"] / women["estimate"], men["se"] / men["estimate"])
    np.testing.assert_allclose(found.loc["RR", ["estimate", "p"]], [ratio, 2 * stats.norm.sf(abs(z))], rtol=1e-6)


def test_clusters_that_span_the_subgroups_make_them_covary(cohort):
    cohort = cohort[(cohort["site"] > 0) | (cohort["sex"] == "m")]  # so that the subgroups' clusters differ
    shift = np.random.default_rng(2).normal(size=30)[cohort["site"]]
    data = cohort.assign(y=cohort["y"] + 5 * cohort["a"] * shift)
    found = ca.ipw(data, "y", "a", [], by="sex", cluster="site", variance="stacked").interaction().loc["RD"]
    fit = ca.glm("y ~ a * sex", data).robust("HC0", cluster="site")
    np.testing.assert_allclose(found["F"], (fit.params["a:sexm"] / fit.bse["a:sexm"]) ** 2, rtol=0.01)
    with pytest.raises(ca.InputError, match="leave out n_boot"):
        ca.ipw(data, "y", "a", [], by="sex", cluster="site", n_boot=20, seed=1).interaction()


def test_one_fit_is_averaged_in_each_subgroup(cohort):
    fit = ca.glm("y ~ a * sex + x", cohort)
    found = ca.standardize(fit, "a", by="sex", variance="model").interaction().loc["RD"]
    slope, error = fit.params["a:sexm"], fit.bse["a:sexm"]
    np.testing.assert_allclose(found[["estimate", "F"]], [slope, (slope / error) ** 2])
    assert np.isnan(ca.standardize(ca.glm("y ~ a + sex + x", cohort), "a", by="sex").interaction().loc["RD", "p"])


def test_several_subgroups_have_one_test_balance_and_a_forest(cohort):
    result = ca.aipw(cohort, "y", "a", ["x"], by="site %% 3")
    assert result.interaction().loc["RD", "df"] == 2
    assert result.balance().tidy().equals(ca.balance(cohort, "a", ["x"], by="site %% 3").tidy())
    assert [label.get_text() for label in result.plot().get_yticklabels()] == [f"site %% 3 = {k}" for k in range(3)]


def test_a_warning_or_an_error_names_its_subgroup(cohort):
    with pytest.raises(ca.InputError, match="In the subgroup sex = f: The exposure 'a' is 'TRUE'"):
        ca.ipw(cohort.assign(a=cohort["a"] | (cohort["sex"] == "f")), "y", "a", ["x"], by="sex")
    with pytest.warns(ca.MissingRowsWarning, match="sex = m: .* have missing values"):
        ca.ipw(cohort.assign(y=cohort["y"].mask((cohort["sex"] == "m") & (cohort["x"] > 0))), "y", "a", [], by="sex")
    for by, message in {"x": "Split it", "x > 100": "no two subgroups", "nope": "no column"}.items():
        with pytest.raises(ca.InputError, match=message):
            ca.ipw(cohort, "y", "a", ["x"], by=by)
    with pytest.raises(ca.InputError, match="true or false"):
        ca.effect(cohort, "y", "a", ["x"], subset="x")


def test_the_command_takes_by_and_subset(cli, tmp_path):
    roles = "--outcome", "death", "--exposure", "qsmk", "--covariates", "sex,age", "--by", "sex"
    command = "effect", FIXTURES / "data/nhefs.csv", *roles, "--subset", "age >= 40"
    status, out, err = cli(*command, "--method", "ipw", "--table", "interaction", "--report", tmp_path / "out.html")
    assert status == 0, err
    expected = ca.ipw(ca.load_nhefs().query("age >= 40"), "death", "qsmk", ["age"], by="sex").interaction()
    assert f"{expected.loc['RD', 'p']:.3f}" in out
    assert "Effects in subgroups" in (tmp_path / "out.html").read_text("utf-8")


def test_a_plot_of_risks_by_subgroup_says_so():
    result = ca.ipw(ca.load_nhefs(), "death", "qsmk", ["age"], by="sex")
    assert result.plot().get_xlabel().startswith("Risk difference")


def test_the_subgroups_own_column_is_left_out_of_the_model_of_censoring():
    data = ca.load_nhefs()
    data = data.assign(sex=data["sex"].map({0: "m", 1: "f"}), time=np.random.default_rng(1).exponential(size=len(data)))
    tables = [
        ca.ipw(data, "Surv(time, death)", "qsmk", ["age"], horizon=1, by="sex", censoring_covariates=terms).tidy()
        for terms in (["age", "sex"], ["age"])
    ]
    assert tables[0].equals(tables[1])
