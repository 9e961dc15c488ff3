"""A fit to many rows starts from a sample of them. However unlike the rest that is, the result must not change."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import covadjust as ca
from covadjust.models import likelihood

ROWS = 40_000
IN_SAMPLE = np.arange(ROWS) % 256 < 16


def cohort():
    rng = np.random.default_rng(1)
    x, t = rng.normal(size=(2, ROWS))
    y = 1 * (rng.random(ROWS) < expit(x + t / 2 - 1))
    columns = {"y": y, "x": x, "t": t / 2, "w": rng.lognormal(3, 1, ROWS), "rare": 1 * (rng.random(ROWS) < 1e-3)}
    columns["unseen"] = 1 * (~IN_SAMPLE & (rng.random(ROWS) < 0.01))
    columns["separates_sample"] = 1 * (np.where(IN_SAMPLE, y, 1) & (rng.random(ROWS) < 0.01))
    columns["reversed"] = np.where(IN_SAMPLE, -1, 1) * (y + rng.normal(size=ROWS))
    return pd.DataFrame(columns)


@pytest.mark.parametrize("term", ["offset(t)", "rare", "unseen", "separates_sample", "reversed"])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"link": "probit"}], ids=str)
def test_the_start_does_not_matter(monkeypatch, term, options):
    def table():
        return ca.glm(f"y ~ x + {term}", cohort(), "quasibinomial", **options).tidy(method="wald")[["estimate", "se"]]

    from_sample = table()
    monkeypatch.setattr(likelihood, "_MANY_ROWS", ROWS)
    np.testing.assert_allclose(from_sample, table(), rtol=1e-8)
