"""A third witness for the glm cases: statsmodels on our design must give R's stored numbers."""

import numpy as np
import pytest
import statsmodels.api as sm

import covadjust as ca
from covadjust.data.examples import load_fixture
from covadjust.parity.cases import all_cases
from covadjust.rbridge.codec import decode

LINKS = {"identity": "Identity", "log": "Log", "inverse": "InversePower", "sqrt": "Sqrt", "logit": "Logit"}
LINKS |= {"probit": "Probit", "cloglog": "CLogLog", "cauchit": "Cauchy"}
# statsmodels shares an effect among aliased columns, counts rows of weight zero, and needs well-scaled columns.
BEYOND_IT = {"glm/aliased", "glm/zero-weights", "glm/tiny-units", "glm/uncentred-powers"}
CASES = [case for case in all_cases() if case.function == "glm_summary" and case.name not in BEYOND_IT]


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_statsmodels_agrees_with_r(case):
    model = {name: value for name, value in case.arguments.items() if name not in ("limits", "alpha")}
    ours, stored = ca.glm(data=load_fixture(case.data), **model), decode(case.stored().value)
    family = getattr(sm.families, ours.family.name.removeprefix("quasi").capitalize())
    link = getattr(sm.families.links, LINKS[ours.family.link])()
    theirs = sm.GLM(
        ours.response.y, ours.design.matrix, family(link), ours.design.offset, var_weights=ours.response.weights
    )
    scale = "X2" if ours.family.has_dispersion else 1.0
    fit = theirs.fit(0.99 * stored["coef"].to_numpy(), scale=scale, tol=1e-13, tol_criterion="params", maxiter=200)
    np.testing.assert_allclose([fit.params, fit.bse], [stored["coef"], stored["se"]], rtol=1e-8)
