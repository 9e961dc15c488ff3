"""The forms of R's `prop.test` that no one call of SciPy's gives: of one sample, and one-sided."""

import numpy as np

from covadjust.ports.records import HypothesisTest
from covadjust.ports.refitting.model_calls import Specification
from covadjust.ports.refitting.scipy_calls import counts_of


def proportions_test(r: HypothesisTest, specification: Specification) -> HypothesisTest | None:
    """The score test of one proportion, or of two against each other. None for any other test."""
    from scipy import stats

    if not r.name.startswith(("1-sample proportions test", "2-sample test for equality of proportions")):
        return None
    if not specification.get("samples"):
        return None
    counts = counts_of(specification)  # the successes and failures of each sample
    trials = counts.sum(axis=1)
    shares = counts[:, 0] / trials
    if len(counts) == 1:
        null = specification["null"]
        difference, variance = shares[0] - null, null * (1 - null) / trials[0]
    else:
        pooled = counts[:, 0].sum() / trials.sum()
        difference, variance = shares[0] - shares[1], pooled * (1 - pooled) * np.sum(1 / trials)
    correction = np.sum(0.5 / trials) if "with continuity correction" in r.name else 0.0
    z = np.sign(difference) * max(abs(difference) - correction, 0.0) / np.sqrt(variance)
    p = {"less": stats.norm.cdf(z), "greater": stats.norm.sf(z), "two.sided": 2 * stats.norm.sf(abs(z))}
    return HypothesisTest(r.name, float(p[specification["alternative"]]), float(z**2))
