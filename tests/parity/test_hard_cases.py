"""Small inputs on which existing tools go wrong, each with its right answer."""

import json

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.data.shipped import FIXTURES

FOLDERS = sorted((FIXTURES / "cases").iterdir())


def fit_case(name, case):
    data = load_fixture(f"cases/{name}/data")
    for column, spec in case["factors"].items():
        data[column] = pd.Categorical(data[column], spec["levels"], ordered=spec["ordered"])
    options = {"weights": case["weights"], "offset": case["offset"]}
    if case["model"] in ("glm", "design"):
        return ca.glm(case["formula"], data, case["family"], case["link"], **options)
    return getattr(ca, case["model"])(case["formula"], data, **options)


def test_all_cases_are_there():
    assert len(FOLDERS) == 31


@pytest.mark.filterwarnings("ignore::covadjust.errors.MultipleMaximaWarning")
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_case(folder):
    case = json.loads((folder / "case.json").read_text())
    expect = case["expect"]
    if "error" in expect:
        with pytest.raises(ca.InputError, match=expect["error"]):
            fit_case(folder.name, case)
        return
    fit = fit_case(folder.name, case)
    table = fit.tidy()
    ours = {"coef": table.estimate, "se": table.se, "p": table.p, "nobs": fit.nobs, "loglik": fit.llf}
    ours |= {"ci_lower": table.lower, "ci_upper": table.upper}
    for quantity, right in expect.items():
        if isinstance(right, dict):
            assert list(table.index) == list(right)
            right = np.array(list(right.values()), dtype=float)
        np.testing.assert_allclose(ours[quantity], right, rtol=case["rtol"], err_msg=quantity)
