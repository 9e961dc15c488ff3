"""p-values for differences between groups, under a survey's design."""

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.models.wald import hotelling_test
from covadjust.results.distributions import f_p
from covadjust.survey_design import SurveyDesign


def survey_means_test(x: Floats, groups: Ints, survey: SurveyDesign) -> float:
    """Wald's test that the groups' weighted means are equal. For two groups it is the t test of their difference."""
    in_group = groups[:, None] == np.arange(groups.max() + 1)
    shares = in_group * survey.weights[:, None] / (survey.weights @ in_group)
    means = x @ shares
    deviations = survey.deviations(shares * (x[:, None] - means))
    against_first = deviations[:, 1:] - deviations[:, :1]
    statistic, df = hotelling_test(means[1:] - means[0], against_first.T @ against_first, survey.degrees_of_freedom)
    return float(f_p(statistic, len(means) - 1, df))


def rao_scott(levels: Ints, groups: Ints, survey: SurveyDesign) -> float:
    """Pearson's test of independence with Rao and Scott's (1984) second-order correction: R's `survey::svychisq`."""
    shape, n = (levels.max() + 1, groups.max() + 1), len(levels)
    if min(shape) < 2:
        return np.nan
    cells, shares = levels * shape[1] + groups, survey.weights / survey.weights.sum()
    observed = np.bincount(cells, shares, shape[0] * shape[1])
    expected = np.outer(np.bincount(levels, shares), np.bincount(groups, shares)).ravel()
    pearson = n * np.sum((observed - expected) ** 2 / expected)

    # The design effects are those of the interaction contrasts of the cells' log shares. Empty cells have none.
    contrasts = np.kron(*(np.diff(np.eye(size), axis=1) for size in shape))
    slopes = contrasts / np.where(observed > 0, observed, np.inf)[:, None]
    deviations = survey.deviations(shares[:, None] * (slopes[cells] - observed @ slopes))
    in_simple_sample = contrasts.T @ slopes / n
    effects = np.linalg.pinv(in_simple_sample, hermitian=True) @ (deviations.T @ deviations)
    total = np.trace(effects)
    if not total > 0:
        return np.nan
    df = total**2 / np.trace(effects @ effects)
    return float(f_p(pearson / total, df, df * survey.degrees_of_freedom))
