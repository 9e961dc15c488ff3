"""The `Weighter` that the argument `propensity` asks for, given the kind of exposure."""

from numbers import Integral
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import InputError, check_choice
from covadjust.formula.table import Table
from covadjust.models.learners import NAMED_LEARNERS, Folds, Learner, is_learner
from covadjust.study.study import Study, per_row
from covadjust.study.variables import Exposure
from covadjust.weighting.density import DensityWeighter
from covadjust.weighting.entropy import EntropyWeighter
from covadjust.weighting.learned import LearnedScores, least_scores
from covadjust.weighting.loss import LossWeighter
from covadjust.weighting.multinomial import MultinomialScores, MultinomialWeighter
from covadjust.weighting.scores import AveragedScores, GivenScores, LogisticScores, ScoreModel
from covadjust.weighting.weights import Bounds, PropensityWeighter, Weighter, check_bounds

NAMED_SOURCES = ("glm", "firth", "bac", "entropy", *NAMED_LEARNERS)


def given_scores(table: Table, propensity: Any) -> list[Floats]:
    """The user's own scores, if that is what `propensity` holds. Rows without one are incomplete."""
    if is_learner(propensity) or (isinstance(propensity, str) and propensity in NAMED_SOURCES):
        return []
    if isinstance(propensity, str) and propensity not in table:
        check_choice("Unless it is a column, values or a learner, propensity", propensity, NAMED_SOURCES)
    return [per_row(table, propensity, "propensity")]


def _check_direction(scores: Floats, exposure: Exposure) -> None:
    """`values` can make the reference the exposed level, and the user's scores are then those of the wrong one."""
    is_exposed = exposure.values == 1
    log_odds = np.log(scores) - np.log1p(-scores)
    complement_fits_better = log_odds[is_exposed].sum() < log_odds[~is_exposed].sum()
    if complement_fits_better and scores[is_exposed].mean() < scores[~is_exposed].mean() - 1e-12:
        reference, exposed = exposure.labels
        raise InputError(
            f"With these values propensity must be the probability of {exposed}, and it looks like that of "
            f"{reference}. Pass one minus it."
        )


def score_model(study: Study, propensity: Any, seed: Any = None) -> ScoreModel:
    """For two levels: a logistic model, an average of those, or the user's own scores."""
    if given := given_scores(study.table, propensity):
        scores = GivenScores(given[0][study.rows])
        if study.exposure.named is not None:
            _check_direction(scores.values, study.exposure)
        return scores
    check_choice("Here, unless it is a column or values, propensity", propensity, ("glm", "firth", "bac"))
    if propensity == "bac":
        if study.outcome is None:
            raise InputError("propensity='bac' needs the outcome. Use ipw(..., propensity='bac').balance().")
        if study.survey is not None or study.lost is not None:
            raise InputError("propensity='bac' takes no survey and no weights for lost outcomes. Use 'glm' or 'firth'.")
        return AveragedScores.of(study, seed if isinstance(seed, Integral) else None)
    return LogisticScores(study, firth=propensity == "firth")


def _least_score(argument: str, bounds: Bounds | None) -> float:
    if bounds is not None and bounds[1] != 1 and not np.isclose(sum(bounds), 1):
        raise InputError(f"With three or more levels {argument} is one number, the least score that a level may have.")
    return 0.0 if bounds is None else bounds[0]


def _learned_weighter(
    study: Study, given: Any, estimand: str, trim: Bounds | None, truncate: Bounds | None, folds: Folds
) -> Weighter:
    """By default, scores that would give a large weight are truncated."""
    exposure, least = study.exposure, least_scores(study)
    learner = Learner.of(given, "propensity", classifies=True, seed=folds.seed)
    model = LearnedScores(study, learner, folds, is_truncated=truncate != (0, 1))
    if len(exposure.levels) > 2:
        floor = float(least.min()) if truncate is None else _least_score("truncate", truncate)
        return MultinomialWeighter(exposure, estimand, model, _least_score("trim", trim), floor)
    if truncate is None:
        truncate = 0.0 if estimand == "ATT" else least[1], 1.0 if estimand == "ATC" else 1 - least[0]
    return PropensityWeighter(exposure.values, estimand, model, trim, truncate)


def _scoreless_weighter(study: Study, source: str, estimand: str, has_bounds: bool) -> Weighter:
    what = "A dose" if study.exposure.is_dose else "Entropy balancing"
    if has_bounds:
        raise InputError(f"{what} has no scores to trim or truncate. Leave that out, or analyse a subset.")
    if study.exposure.is_dose and estimand != "ATE":
        raise InputError(f"A dose has no exposed or unexposed rows, so no estimand '{estimand}'. Leave out estimand.")
    if estimand == "overlap":
        raise InputError("Entropy balancing has no estimand 'overlap'. With propensity='glm' that balances means too.")
    return EntropyWeighter(study, estimand) if source == "entropy" else DensityWeighter(study)


def _exposure_weighter(
    study: Study, propensity: Any, estimand: str, trim: Any, truncate: Any, seed: Any, folds: Folds | None
) -> Weighter:
    exposure = study.exposure
    trim, truncate = check_bounds("trim", trim), check_bounds("truncate", truncate)
    if is_learner(propensity):
        if folds is None:
            raise InputError("Weights from a learner have no valid standard error on their own. Use aipw or tmle.")
        return _learned_weighter(study, propensity, estimand, trim, truncate, folds)

    source = propensity if isinstance(propensity, str) else "values"
    if len(exposure.levels) != 2 and source not in ("glm", "entropy"):
        kind = "is a dose" if exposure.is_dose else f"has {len(exposure.levels)} levels"
        raise InputError(
            f"propensity={source!r} needs an exposure with two values, and '{exposure.name}' {kind}. "
            "Use 'glm' or 'entropy'."
        )
    if source == "entropy" or exposure.is_dose:
        return _scoreless_weighter(study, source, estimand, has_bounds=bool(trim or truncate))
    if len(exposure.levels) > 2:
        least = _least_score("trim", trim), _least_score("truncate", truncate)
        return MultinomialWeighter(exposure, estimand, MultinomialScores(study), *least)
    return PropensityWeighter(exposure.values, estimand, score_model(study, propensity, seed), trim, truncate)


def choose_weighter(
    study: Study,
    propensity: Any,
    estimand: str,
    trim: Any = None,
    truncate: Any = None,
    seed: Any = None,
    folds: Folds | None = None,
) -> Weighter:
    """With weights for any lost outcomes. A learner is taken only with `folds`, as a doubly robust estimator has."""
    weighter = _exposure_weighter(study, propensity, estimand, trim, truncate, seed, folds)
    return weighter if study.lost is None else LossWeighter.of(study, weighter)
