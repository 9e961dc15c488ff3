import numpy as np
import pytest

import covadjust as ca
from covadjust.inference.e_values import e_values, from_hazard_ratio

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")


@pytest.fixture
def nhefs():
    return ca.load_nhefs()


def of_ratio(ratio):
    return ratio + np.sqrt(ratio * (ratio - 1))


def test_the_papers_examples():
    np.testing.assert_allclose(e_values(np.array([3.9, 1.8, 8.7])), [7.26, 3.0], atol=0.005)
    np.testing.assert_allclose(e_values(np.array([0.80, 0.71, 0.91])), [1.81, 1.43], atol=0.005)
    assert e_values(np.array([1.06, 0.93, 1.22]))[1] == 1


def test_a_hazard_ratio_stands_for_the_risk_ratio_only_if_events_are_rare():
    assert from_hazard_ratio(np.array(4.0), 0.1) == 4
    np.testing.assert_allclose(from_hazard_ratio(np.array(4.0), 0.5), 0.75 / (1 - 0.5**0.5))


def test_the_marginal_measures_share_the_risk_ratios(nhefs):
    result = ca.psa(nhefs, "death", "qsmk", ["wt71", "ht"])
    table, found = result.tidy(), result.e_value()
    np.testing.assert_allclose(found.loc["RR"], of_ratio(table.loc["RR", ["estimate", "lower"]]))
    assert (found.loc[["RD", "OR"]] == found.loc["RR"]).all(axis=None)
    np.testing.assert_allclose(found.loc["cOR", "estimate"], of_ratio(table.loc["cOR", "estimate"] ** 0.5))


@pytest.mark.parametrize("method", ["standardize", "ipw", "bac", "psa"])
def test_a_difference_is_measured_in_standard_deviations(nhefs, method):
    result = ca.effect(nhefs, "wt82_71", "qsmk", ["age", "wt71"], method)
    difference = result.tidy().loc["RD", ["estimate", "lower"]]
    np.testing.assert_allclose(result.e_value().loc["RD"], of_ratio(np.exp(0.91 * difference / nhefs["wt82_71"].std())))
    np.testing.assert_allclose(result.e_value(sd=2).loc["RD"], of_ratio(np.exp(0.91 * difference / 2)))


def test_a_risk_difference_alone_is_set_against_the_references_risk(nhefs):
    result = ca.bac(nhefs, "death", "qsmk", ["wt71", "ht"])
    unexposed, exposed = result.means()["estimate"]
    np.testing.assert_allclose(result.e_value().loc["RD", "estimate"], of_ratio(exposed / unexposed))
