import pickle

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.examples import load_fixture

DESIGN = {"weights": "weight", "strata": "stratum", "cluster": "psu"}


@pytest.fixture
def data():
    return load_fixture("data/sampled")


@pytest.fixture
def design(data):
    return ca.survey(data, **DESIGN)


def test_the_scale_of_the_weights_and_the_order_of_the_rows_do_not_matter(data, design):
    other = ca.survey(data.assign(weight=data["weight"] * 1e6).sample(frac=1, random_state=1), **DESIGN)
    expected = ca.glm("event ~ a + x", design, "binomial").tidy()
    pd.testing.assert_frame_equal(ca.glm("event ~ a + x", other, "binomial").tidy(), expected)


def test_a_domain_a_zero_weight_and_a_missing_value_all_keep_their_clusters(data, design):
    is_in = (data["age"] > 66) & (data["female"] == 1)
    expected = ca.glm("y ~ a", design.subset(is_in)).tidy()
    for changed in (data.assign(weight=data["weight"] * is_in), data.assign(y=data["y"].where(is_in))):
        pd.testing.assert_frame_equal(ca.glm("y ~ a", ca.survey(changed, **DESIGN)).tidy(), expected)


def test_a_domain_keeps_its_row_labels_and_says_who_it_is(data, design):
    fit = pickle.loads(pickle.dumps(ca.glm("y ~ a", design.subset("bmi > 30"))))
    assert fit.predict().index.tolist() == data.index[data["bmi"] > 30].tolist()
    assert "rows where bmi > 30; in" in repr(fit)


def test_polars_gives_the_same(data, design):
    polars = pytest.importorskip("polars")
    other = ca.survey(polars.DataFrame(data.to_dict("list")), **DESIGN)
    tables = [ca.glm("y ~ a + group", one.subset("age > 40")).tidy() for one in (design, other)]
    pd.testing.assert_frame_equal(*tables)


def test_a_multinomial_of_two_levels_is_the_logistic_fit(design):
    expected = ca.glm("event ~ a + x", design, "binomial").tidy()
    np.testing.assert_allclose(ca.multinomial("event ~ a + x", design).tidy(), expected, rtol=1e-7)


def test_nested_fits_get_walds_test(design):
    small, large = ca.glm("y ~ a", design), ca.glm("y ~ a + group", design)
    np.testing.assert_allclose(ca.anova(large, small), ca.drop1(large, "group"))
    assert ca.drop1(large).loc["a", "p"] == pytest.approx(large.pvalues["a"])


def test_a_level_in_one_cluster_has_no_error(data):
    design = ca.survey(data.assign(own=(data["stratum"] == 3) & (data["psu"] == 1)), **DESIGN)
    with pytest.warns(ca.CovadjustWarning, match="no error for 'ownTRUE'"):
        assert ca.glm("y ~ own", design).bse.isna().tolist() == [False, True]


def test_a_finite_population_narrows_a_fit_and_not_an_effect(data, design):
    half = ca.survey(data, **DESIGN, population=np.full(len(data), 0.5))
    np.testing.assert_allclose(ca.glm("y ~ a", half).bse, ca.glm("y ~ a", design).bse * 0.5**0.5)
    pd.testing.assert_frame_equal(*(ca.effect(one, "y", "a", ["x"]).tidy() for one in (half, design)))


def test_a_stratum_of_one_cluster_is_named_with_the_choices(data):
    with pytest.raises(ca.InputError, match=r"stratum '4'.*subset.*'adjust'.*'average'.*'certainty'"):
        ca.survey(data.query("stratum != 4 or psu == 1"), **DESIGN)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data, design: ca.survey(data, "bmi"), "'bmi' is missing in"),
        (lambda data, design: ca.survey(data, "x"), "'x' must be finite and not negative"),
        (lambda data, design: ca.survey(data, "group"), "must be numbers"),
        (lambda data, design: ca.survey(data, strata="bmi"), "strata is missing"),
        (lambda data, design: ca.survey(data, strata="psu", cluster="psu"), "No stratum has more than one cluster"),
        (lambda data, design: ca.survey(data, **DESIGN, population="age"), "the same in all rows of a stratum"),
        (lambda data, design: ca.survey(data, **DESIGN, population="stratum"), "under the number of clusters"),
        (lambda data, design: ca.survey(design), "already has a survey design"),
        (lambda data, design: design.subset("age"), "true or false"),
        (lambda data, design: design.subset("age > 200"), "No row is in the subset"),
        (lambda data, design: ca.glm("y ~ a", design.subset("psu == 1")), "gives no standard error"),
        (lambda data, design: ca.glm("y ~ a", design, weights="age"), "brings its own weights"),
        (lambda data, design: ca.glm(data["y"], design), "needs a formula"),
        (lambda data, design: ca.glm("y ~ a", design).robust(), "already follow"),
        (lambda data, design: ca.glm("y ~ a", design).conf_int(method="profile"), "'wald'"),
        (lambda data, design: ca.backward(ca.glm("y ~ a + x", design)), "no likelihood"),
        (lambda data, design: ca.add1(ca.glm("y ~ a", design), "x"), "no likelihood"),
        (lambda data, design: ca.firth("event ~ a", design), "survey design cannot be used"),
        (lambda data, design: ca.bac(design, "y", "a", ["x"]), "survey design cannot be used"),
        (lambda data, design: ca.bpsa(design, "y", "a", ["x"]), "survey design cannot be used"),
    ],
)
def test_bad_input_is_refused(data, design, call, message):
    with pytest.raises(ca.InputError, match=message):
        call(data, design)
