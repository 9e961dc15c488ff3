"""Luijken's Table 1, and BAC's exact answers from brute force in R."""

import json

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.data.shipped import FIXTURES

CABG = json.loads((FIXTURES / "data/cabg.expected.json").read_text())
BAC = json.loads((FIXTURES / "bac/expected.json").read_text())


def test_the_cabg_terms_leave_in_the_recorded_order(cabg_fit):
    selection = ca.backward(cabg_fit, keep=["CT"])
    assert selection.removed == list(CABG["removed"])
    np.testing.assert_allclose(selection.steps.p, list(CABG["removed"].values()), rtol=1e-6)  # recorded at 1e-8 steps
    for fit, expected in ((cabg_fit, CABG["full"]), (selection.fit, CABG["selected"])):
        assert list(fit.params.index) == list(expected["coef"])
        np.testing.assert_allclose(fit.params, list(expected["coef"].values()), rtol=1e-6)
        np.testing.assert_allclose(np.exp(fit.conf_int(terms="CT")), [expected["cOR_limits"]], rtol=1e-6)


def test_table_1_to_its_printed_digits(cabg_fit):
    result = ca.bootstrap_selection(cabg_fit, "CT", n_jobs=2)
    assert result.tidy(invalid=True)[["estimate", "lower", "upper"]].round(3).to_numpy().tolist() == [
        [4.480, 2.105, 10.010],
        [3.829, 1.985, 7.769],
        [3.829, 2.100, 11.255],
        [3.680, 2.020, 7.091],
        [3.236, 1.871, 6.194],
        [3.236, 1.929, 7.165],
    ]
    assert result.stability.round(3).to_numpy().tolist() == [[0.013, 1.065], [-0.026, 1.074]]
    assert result.bootstrap.n_failed == 0


def test_the_demo_agrees(cli):
    status, out, _ = cli("demo")
    assert (status, out.count("3.83 (2.10, 11.25)"), out.count("cabg agrees")) == (0, 2, 2)


@pytest.mark.parametrize("name", BAC)
def test_exact_bac(name):
    expected, data = BAC[name], load_fixture(f"bac/{name}")
    roles = {key: expected[key] for key in ("outcome", "exposure", "covariates")}
    for omega, right in expected["omega"].items():
        result = ca.bac(data, omega=float(omega), variance="model", **roles)
        np.testing.assert_allclose([result.estimate, result.se], [right["estimate"], right["se"]], rtol=1e-8)
        np.testing.assert_allclose(
            result.inclusion, pd.DataFrame([right["in_outcome"], right["in_exposure"]]).T, rtol=1e-8
        )
    if "strategies" in expected:
        found = ca.bac_strategies(data, n_boot=0, **roles).tidy().estimate
        assert found.to_dict() == pytest.approx(expected["strategies"], rel=1e-7)
