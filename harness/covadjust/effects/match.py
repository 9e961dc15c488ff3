"""`match`: nearest-neighbour matching on the propensity score."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.diagnostics.checks import imbalance_checks, study_checks
from covadjust.diagnostics.differences import IMBALANCED
from covadjust.effects.matched_errors import BiasAware, matched_uncertainty
from covadjust.effects.subgroups import SubgroupEffect, by_subgroup
from covadjust.effects.survival.weighting import Timing, WeightedSurvivalEffect, weighted_at_horizon
from covadjust.effects.weighted import WeightedEffect, contrasts_with_notes
from covadjust.errors import BalanceWarning, InputError, check_choice, listed, warn
from covadjust.formula.table import Table
from covadjust.formula.values import Value, as_factor, take
from covadjust.imputation.for_effect import takes_gaps
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.jackknife import Jackknife
from covadjust.inference.uncertainty import Uncertainty, Wald
from covadjust.resampling.bootstrap import BootstrapOptions
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.origin import reportable
from covadjust.study.estimands import check_estimand
from covadjust.study.study import build_study
from covadjust.study.terms import Covariates, split_person_time, value_of
from covadjust.study.units import Units
from covadjust.study.variables import TIME_TO_EVENT
from covadjust.weighting.choice import given_scores, score_model
from covadjust.weighting.matching import MatchedWeights, Matcher

_REMEDIES = "a caliper, replace=True or correct_bias=True may help"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatchedEffect(WeightedEffect):
    """The result of `match`. A matched exposed row has the weight 1, and its controls share 1 between them."""

    _matches: MatchedWeights

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each match: the labels of the `exposed` and the `unexposed` row, and their scores' `distance`."""
        index, matches = self.study.index.to_flat_index(), self._matches
        scores = matches.scores.exposed
        distances = np.abs(scores[matches.exposed] - scores[matches.unexposed])
        rows = {"exposed": index[matches.exposed], "unexposed": index[matches.unexposed]}
        return pd.DataFrame(rows | {"distance": distances})

    @property
    def unmatched(self) -> pd.Index:
        """The labels of the exposed rows that have no match."""
        return self.study.index[(self.study.exposure.values == 1) & (self._weights == 0)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatchedSurvivalEffect(WeightedSurvivalEffect, MatchedEffect):
    """The result of `match` for a time to an event."""


def _strata(columns: list[Value], rows: Ints) -> Ints:
    """A code for each combination of the columns' values."""
    codes = np.zeros(len(rows), dtype=np.int64)
    for column in columns:
        factor = as_factor(take(column, rows))
        codes = np.unique(codes * len(factor.levels) + factor.codes, return_inverse=True)[1]
    return codes


def _plain_uncertainty(matcher: Matcher, matches: MatchedWeights, contrasts: Contrasts, means: Floats) -> Wald:
    """The sandwich of a weighted regression on the exposure: by matched set, or with replacement by row."""
    study, at_risk = matcher.study, np.array(matches.by_level) * matcher.study.person_time
    influence = (at_risk * (study.rates - means[:, None]) / at_risk.sum(axis=1, keepdims=True)).T
    units = np.arange(len(study.rows))
    if not matcher.replace:
        units[matches.unexposed] = matches.exposed
    is_used = at_risk.any(axis=0)
    source = "the sandwich of the matched " + ("rows" if matcher.replace else "sets")
    found = Wald.from_influence(contrasts, means, influence[is_used], units[is_used], source)
    return Wald(contrasts, found.values, found.errors, source)


def _bias_notes(uncertainty: Uncertainty) -> list[str]:
    if not isinstance(uncertainty, BiasAware):
        return []
    bias = uncertainty.values[2] - uncertainty.corrected.values[2]
    if not abs(bias) > uncertainty.errors[2]:
        return []
    note = f"The matches are not close: the RD is off by about {bias:.2g}, which is more than its standard error"
    return [warn(f"{note}; {_REMEDIES}.", BalanceWarning)]


def _matched_effect(
    matcher: Matcher, matches: MatchedWeights, correct_bias: bool, variance: str, cluster: Any
) -> MatchedEffect:
    study, weights = matcher.study, matches.observed(matcher.study.exposure)
    notes = [*matcher.notes(matches), *imbalance_checks(study, weights, "ATT", "matching", _REMEDIES)]
    means = np.array([own @ study.y / (own @ study.person_time) for own in matches.by_level])
    is_on_bound = means.min() == 0 or (study.family == "binomial" and means.max() > 1 - 1e-12)
    contrasts, ratio_notes = contrasts_with_notes(study, study.exposure.levels, means, is_on_bound)

    uncertainty: Uncertainty
    if variance == "plain":
        uncertainty = _plain_uncertainty(matcher, matches, contrasts, means)
    else:
        units = Units.of_rows(study.table, study.rows, cluster)
        uncertainty = matched_uncertainty(matcher, matches, contrasts, units, correct_bias)
    if isinstance(uncertainty, Jackknife):
        notes += uncertainty.warnings()
    if correct_bias:
        notes.append("The controls' mean is corrected, by a regression on the score, for matches that are not close.")
    return MatchedEffect(
        estimator="Matching (ATT)",
        comparison=study.comparison,
        uncertainty=uncertainty,
        notes=(*notes, *_bias_notes(uncertainty), *ratio_notes, *study_checks(study), *study.notes()),
        study=study,
        estimand="ATT",
        _outcome=study.outcome,
        _scores=matches.probabilities,
        _weights=weights,
        _matches=matches,
        _r_forms={'variance="plain"': partial(_matched_effect, matcher, matches, False, "plain", None)},
    )


def _matched_at_horizon(
    matcher: Matcher, matches: MatchedWeights, timing: Timing, variance: str, cluster: Any
) -> MatchedSurvivalEffect:
    """The matched arms' curves. Their errors take the matches as weights, and their limits allow for no bias."""
    scores, exposed = matches.scores.exposed, matcher.study.exposure.values == 1
    gap = np.average(scores[matches.exposed] - scores[matches.unexposed], weights=matches.shares)
    if abs(gap) > IMBALANCED * scores[exposed].std() and matcher.caliper is None and not matcher.replace:
        raise InputError(
            "The controls are too few for close matches, and for a time to an event the limits cannot allow for "
            "that. Pass caliper=0.2 or replace=True, or use ipw with estimand='ATT'."
        )
    resampling = BootstrapOptions(cluster=cluster)
    result = weighted_at_horizon("Matching", matcher.study, matcher, timing, None, variance, None, resampling)
    own = {field.name: getattr(result, field.name) for field in fields(result) if field.init}
    return MatchedSurvivalEffect(**own, _matches=matches)


@reportable
@takes_gaps()
def match(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    ratio: int = 1,
    caliper: float | None = None,
    replace: bool = False,
    *,
    exact: Covariates | None = None,
    estimand: str = "ATT",
    horizon: float | None = None,
    cause: Any = None,
    censoring_covariates: Covariates | None = None,
    by: Any = None,
    propensity: Any = "glm",
    family: str | None = None,
    person_time: Any = None,
    missing: str = "drop",
    imputations: int | None = None,
    correct_bias: bool = False,
    variance: str = "robust",
    cluster: Any = None,
    seed: int = 0,
) -> MatchedEffect | SubgroupEffect:
    """The effect in the exposed, each compared with the `ratio` unexposed rows whose propensity scores are nearest.

    The highest scores choose first, and `seed` breaks ties. Without ties the pairs are those of R's
    `MatchIt::matchit`. Stuart (2010). The options that are not listed here are as for `ipw`.

    - `caliper`: the greatest distance, in standard deviations of the score. `replace`: a control may serve again.
    - `exact`: columns or expressions in which a match must be equal.
    - `propensity`: "glm", "firth", "bac", or your own scores as a column's name or values.
    - `correct_bias`: take off the bias that unequal scores leave. Otherwise the limits are widened for it.
    - `variance`: "robust" allows for the matching, for controls that serve again and for the estimated score.
      "plain" is the sandwich by matched set, or with replacement by row.

    >>> import covadjust as ca
    >>> result = ca.match(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "age", "wt71"], exact="sex")
    >>> result.pairs.shape, len(result.unmatched)
    ((403, 3), 0)
    """
    if by is not None:
        return by_subgroup(match, locals())
    check_estimand(estimand, ("ATT",))
    check_choice("variance", variance, ("robust", "plain"))
    if variance == "plain" and (correct_bias or cluster is not None):
        raise InputError("variance='plain' allows for neither cluster nor correct_bias. Leave it out.")
    table, timing = Table(data), Timing(horizon, cause, censoring_covariates)
    if timing.applies(table, outcome, family, person_time):
        family = TIME_TO_EVENT
    covariates, person_time = split_person_time(table, covariates, person_time, outcome, exposure)
    columns = [] if exact is None else [value_of(table, name, "exact") for name in listed(exact)]
    required = [*given_scores(table, propensity), *columns]
    study = build_study(table, outcome, exposure, covariates, family, also=required, person_time=person_time)
    study.exposure.require_two_levels("match")
    scores, strata = score_model(study, propensity, seed), _strata(columns, study.rows)
    matcher = Matcher(study, scores, strata, ratio, caliper, replace, fixed_seed(seed))
    matches = matcher.fit(study.counts)
    if family != TIME_TO_EVENT:
        return _matched_effect(matcher, matches, correct_bias, variance, cluster)
    if correct_bias:
        raise InputError("correct_bias does not apply to a time to an event. Use a caliper or replace=True.")
    return _matched_at_horizon(matcher, matches, timing, variance, cluster)
