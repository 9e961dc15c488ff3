"""The errors of a matched comparison.

A control's outcome is a smooth function of its score plus a residual. Matching takes the first part from the exposed
rows, and each residual counts by its control's uses (Otsu and Rai 2017). An estimated score balances the covariates
better than the true one would, which lowers the variance (Abadie and Imbens 2016).

Matches that are not close leave a bias, which the same function estimates (Abadie and Imbens 2011). The limits hold
both those of the matched comparison, and those that it has when that bias is taken off.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.formula.bases import rcs_basis
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.jackknife import Jackknife, MeanErrors
from covadjust.models.family import get_family
from covadjust.models.influence import Deletion
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.results.quantiles import quantiles
from covadjust.study.study import Study
from covadjust.study.units import Units
from covadjust.weighting.matching import MatchedWeights, Matcher

_ENOUGH_TO_BEND = 100  # controls
_ENOUGH_FOR_A_MEAN = 5  # the effective number of a stratum's controls, where they may serve again


@dataclass(frozen=True, eq=False)
class BiasAware(Jackknife):
    """Limits that also hold those of the comparison with its estimated bias taken off."""

    corrected: Jackknife

    def _limits(self, position: int, alpha: float) -> Sequence[float]:
        own, other = super()._limits(position, alpha), self.corrected._limits(position, alpha)
        return float(np.fmin(own[0], other[0])), float(np.fmax(own[1], other[1]))

    def p_values(self, positions: range) -> Floats:
        larger = np.fmax(super().p_values(positions), self.corrected.p_values(positions))
        with np.errstate(invalid="ignore"):
            return np.where(self.values[positions] * self.corrected.values[positions] < 0, 1.0, larger)

    def notes(self, alpha: float, method: str | None) -> list[str]:
        bias = self.values[2] - self.corrected.values[2]
        widened = f"They are widened for the bias that unequal scores leave in the RD, which is about {bias:.2g}."
        return [*super().notes(alpha, method), widened]


def _score_terms(weights: MatchedWeights) -> Floats:
    """The log odds, or with enough controls a natural spline in them, (n, terms)."""
    log_odds = np.log(weights.scores.exposed) - np.log(weights.scores.unexposed)
    if np.count_nonzero(weights.by_level[0] > 0) < _ENOUGH_TO_BEND:
        return log_odds[:, None]
    knots = quantiles(log_odds[weights.unexposed], [0.02, 1 / 3, 2 / 3, 0.98])
    return rcs_basis(log_odds, knots) if np.diff(knots).min() >= 1e-6 else log_odds[:, None]


def _centred_groups(matcher: Matcher, uses: Floats) -> Ints:
    """The strata that have their own mean outcome. With replacement, small ones share one, which is cautious."""
    strata = matcher.strata
    if not matcher.replace:
        return strata
    is_large = np.bincount(strata, uses) ** 2 > _ENOUGH_FOR_A_MEAN * np.bincount(strata, uses**2)
    return np.where(is_large[strata], strata + 1, 0)


@dataclass(frozen=True, eq=False)
class _ControlOutcome:
    """The controls' outcomes regressed on their scores within strata, each weighted by its uses."""

    x: Floats  # the score's terms, less the mean in the stratum's controls
    predictions: Floats
    deletion: Deletion

    @classmethod
    def of(cls, matcher: Matcher, weights: MatchedWeights, units: Units) -> "_ControlOutcome":
        study = matcher.study
        at_risk, groups = weights.by_level[0] * study.person_time, _centred_groups(matcher, weights.by_level[0])
        totals = np.bincount(groups, at_risk)

        def group_means(values: Floats) -> Floats:
            return (np.bincount(groups, at_risk * values) / np.where(totals > 0, totals, 1))[groups]

        x = np.array([column - group_means(column) for column in _score_terms(weights).T]).T
        x[:, at_risk @ x**2 < 1e-16 * at_risk.sum()] = 0  # where matches are exact, only rounding is left
        x, in_group = np.column_stack([np.ones(len(x)), x]), group_means(study.rates)
        optimum = find_optimum(Likelihood(x, study.rates - in_group, at_risk, None, get_family("gaussian")))
        return cls(x, in_group + optimum.eta(), Deletion(optimum, units))


def _mean_errors(
    study: Study, weights: MatchedWeights, fit: _ControlOutcome, units: Units, through: tuple[Ints, Ints, Floats]
) -> MeanErrors:
    """The controls' mean is that of the fit's predictions in some rows, each of which stands for an exposed row.

    `through` holds those exposed rows, the rows that stand for them, and their weights.
    """
    exposed, rows, shares = through
    shares = shares * study.person_time[rows]
    shares /= shares.sum()
    at_risk = weights.target * study.person_time
    means = np.array([shares @ fit.predictions[rows], at_risk @ study.rates / at_risk.sum()])

    others = units.share_of_others(at_risk)
    of_exposed = at_risk / at_risk.sum() * (study.rates - means[1]) / others
    through_fit = fit.deletion.of_quantity(shares @ fit.x[rows])
    uses = weights.by_level[0]
    by_weight = through_fit.outcome_weights * (study.rates - fit.predictions) / np.where(uses > 0, uses, 1)
    of_controls = np.bincount(exposed, shares * (fit.predictions[rows] - means[0]), len(uses)) / others
    of_controls += through_fit.influence + weights.jackknife(0, by_weight, units)

    outcome_weights = [through_fit.outcome_weights, at_risk / at_risk.sum()]
    observed = [uses > 0, at_risk > 0]
    return MeanErrors.of_study(means, [of_controls, of_exposed], outcome_weights, observed, units, study)


def matched_uncertainty(
    matcher: Matcher, weights: MatchedWeights, contrasts: Contrasts, units: Units, correct_bias: bool
) -> Jackknife:
    """Of the matched comparison; or with `correct_bias`, of the one that has its bias taken off."""
    study, fit = matcher.study, _ControlOutcome.of(matcher, weights, units)
    source = "the jackknife, allowing for the matching"
    matched = np.flatnonzero(weights.target)
    at_own_scores = _mean_errors(study, weights, fit, units, (matched, matched, np.ones(len(matched))))
    corrected = Jackknife.of(contrasts, at_own_scores, source)
    if correct_bias:
        return corrected
    at_controls = _mean_errors(study, weights, fit, units, (weights.exposed, weights.unexposed, weights.shares))
    plain = Jackknife.of(contrasts, at_controls, source)
    return BiasAware(contrasts, plain.values, plain.errors, plain.source, at_controls, corrected)
