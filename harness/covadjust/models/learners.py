"""scikit-learn's estimators as models, cross-fitted: each row is predicted by a fit to the other folds.

That keeps a flexible learner's overfitting out of a doubly robust estimate (Chernozhukov et al. 2018).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.data.extras import require
from covadjust.errors import InputError, check_count
from covadjust.models.influence import RowInfluence
from covadjust.resampling.schemes import fixed_seed
from covadjust.study.study import Study
from covadjust.study.units import Units

NAMED_LEARNERS = ("forest", "boosting")
_RISK_MARGIN = 1e-6  # by which a predicted risk is kept from 0 and 1


def is_learner(given: Any) -> bool:
    """Whether it is an estimator, or the name of one of ours."""
    return given in NAMED_LEARNERS if isinstance(given, str) else callable(getattr(given, "fit", None))


def _named_learner(name: str, classifies: bool) -> Any:
    """scikit-learn's defaults fit a few thousand rows so closely that their scores reach 0 and 1. These do not."""
    from sklearn import ensemble

    if name == "forest":
        forest = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        return forest(n_estimators=200, min_samples_leaf=20 if classifies else 5)
    boosting = ensemble.HistGradientBoostingClassifier if classifies else ensemble.HistGradientBoostingRegressor
    return boosting(max_depth=2, learning_rate=0.05, max_iter=100 if classifies else 400, early_stopping=False)


@dataclass(frozen=True, eq=False)
class Learner:
    """A copy of the user's estimator, with a seed wherever it had none."""

    estimator: Any
    argument: str  # by which it was given

    @classmethod
    def of(cls, given: Any, argument: str, classifies: bool, seed: int) -> "Learner":
        """`classifies` says whether what is predicted has levels."""
        clone = require("sklearn.base", "learners", f"A learner as {argument}").clone
        if isinstance(given, type):
            raise InputError(f"{argument} must be an estimator, and not its class. Write {given.__name__}().")
        estimator = _named_learner(given, classifies) if isinstance(given, str) else clone(given, safe=False)
        if hasattr(estimator, "get_params"):
            unset = [name for name, value in estimator.get_params().items() if value is None]
            estimator.set_params(**{name: seed % 2**32 for name in unset if name.endswith("random_state")})
        learner = cls(estimator, argument)
        if hasattr(estimator, "predict_proba") and not classifies:
            raise InputError(f"{argument} is a classifier, and the outcome is not binary. Pass a regressor.")
        return learner

    @property
    def name(self) -> str:
        """Its class."""
        return type(self.estimator).__name__

    def _fitted(self, x: Floats, y: Floats, weights: Floats) -> Any:
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        if np.all(weights == 1):
            estimator.fit(x, y)
        elif np.all(weights == np.round(weights)) and weights.mean() < 3:  # a replicate, which any learner can take
            repeats = weights.astype(np.int64)
            estimator.fit(x.repeat(repeats, axis=0), y.repeat(repeats))
        else:
            estimator.fit(x, y, sample_weight=weights / weights.mean())
        return estimator

    def _predictions(self, x: Floats, y: Floats, weights: Floats, new: Floats, levels: int) -> Floats:
        if not hasattr(self.estimator, "predict_proba"):
            columns = []
            for target in [y] if levels <= 2 else 1.0 * (y == np.arange(levels)[:, None]):
                fitted = self._fitted(x, target, weights)
                if hasattr(fitted, "classes_"):
                    raise ValueError("it gives no probabilities. Wrap it in CalibratedClassifierCV")
                columns.append(np.ravel(fitted.predict(new)))
            return np.array([1 - columns[0], columns[0]] if levels == 2 else columns)
        fitted = self._fitted(x, y.astype(np.int64), weights)
        probabilities = np.zeros((levels, len(new)))
        probabilities[fitted.classes_] = fitted.predict_proba(new).T
        return probabilities

    def predict(self, x: Floats, y: Floats, weights: Floats, new: Floats, levels: int = 0) -> Floats:
        """Fit, and predict `new` rows: each level's probability, (levels, rows), or else the mean, (1, rows)."""
        if y.min() == y.max():  # which no classifier takes
            constant = np.arange(levels) == y[0] if levels else y[:1]
            return np.outer(constant, np.ones(len(new)))
        try:
            predictions = self._predictions(x, y, weights, new, levels)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The {self.argument} {self.name} failed: {str(error).rstrip('.')}. It is given the covariates' "
                "columns as an array of numbers, and any person-time or sampling weights as sample_weight."
            ) from error
        if not np.isfinite(predictions).all():
            raise InputError(f"The {self.argument} {self.name} predicted missing or infinite values. Use another.")
        return np.clip(predictions, 0, 1) if levels else predictions


@dataclass(frozen=True, eq=False)
class Folds:
    """A split of a study's rows, and the seed of that and of the learners."""

    codes: Ints
    seed: int

    @classmethod
    def of(cls, study: Study, folds: Any, cluster: Any, seed: Any) -> "Folds":
        """`folds` is their number, or each row's fold. Clusters stay whole, and each arm is spread over all."""
        seed = fixed_seed(seed)
        clusters = Units.of_rows(study.table, study.rows, cluster).as_drawn().clusters
        units = np.arange(len(study.rows)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
        if isinstance(folds, str) or np.ndim(folds):
            codes = np.unique(study.table.group_codes(folds, "folds")[study.rows], return_inverse=True)
            return cls(_checked_folds(*codes, units), seed)

        check_count("folds", folds, 2, int(units.max()) + 1)
        assert isinstance(folds, Integral)
        kind = 2 * study.exposure.values + (study.y > 0 if study.family != "gaussian" else 0)
        kind = np.round(np.bincount(units, kind) / np.bincount(units))
        shuffled = np.random.default_rng(seed).permutation(len(kind))
        dealt = np.empty(len(kind), dtype=np.int64)
        dealt[shuffled[np.argsort(kind[shuffled], kind="stable")]] = np.arange(len(kind)) % int(folds)
        return cls(dealt[units], seed)

    @property
    def words(self) -> str:
        """For a note."""
        return f"cross-fitted in {self.codes.max() + 1} folds with the seed {self.seed}"

    def splits(self, counts: Floats, lost: Bools | None = None) -> Iterator[tuple[Ints, Ints]]:
        """For each fold, the rows to fit to and the rows to predict. Those whose outcome is `lost` are predicted."""
        is_wanted = counts > 0 if lost is None else (counts > 0) | lost
        for fold in range(self.codes.max() + 1):
            is_held_out = self.codes == fold
            held_out = np.flatnonzero(is_held_out & is_wanted)
            if held_out.size:
                yield np.flatnonzero(~is_held_out & (counts > 0)), held_out


def _checked_folds(distinct: Ints, codes: Ints, units: Ints) -> Ints:
    if distinct[0] < 0 or len(distinct) < 2:
        raise InputError("folds must be a number, or give every row used one of two or more folds.")
    fold_of_unit = np.zeros(units.max() + 1, dtype=np.int64)
    fold_of_unit[units] = codes
    if np.any(fold_of_unit[units] != codes):
        raise InputError("folds splits a cluster. Give all rows of a cluster one fold, or pass a number of folds.")
    return codes


def check_training_rows(study: Study, rows: Ints) -> None:
    """Refuse a fold without which an arm is empty."""
    exposure = study.exposure
    sizes = np.bincount(exposure.values[rows].astype(np.int64), minlength=len(exposure.levels))
    if not sizes.all():
        raise InputError(f"All rows with {exposure.labels[sizes.argmin()]} are in one fold: too few to cross-fit.")


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """A learner's predictions at each level, (levels, rows). In a doubly robust estimate they count as known."""

    predictions: Floats
    separated_rows = 0

    def predict(self, level: int) -> Floats:
        return self.predictions[level]

    def can_predict(self, level: int, rows: Bools) -> bool:
        return True

    def influence(self, level: int, gradient: Floats) -> Floats:
        return np.zeros(len(gradient))

    def jackknife(self, level: int, gradient: Floats, units: Units) -> RowInfluence:
        return RowInfluence(np.zeros(len(gradient)), np.zeros(len(gradient)))


@dataclass(frozen=True, eq=False)
class LearnedOutcome:
    """One learner of the covariates and the exposure's indicators, or `by_arm` one of the covariates in each arm."""

    study: Study
    learner: Learner
    folds: Folds
    by_arm: bool

    @classmethod
    def of(cls, study: Study, given: Any, folds: Folds, by_arm: bool) -> "LearnedOutcome":
        """From the argument `outcome_model`."""
        return cls(study, Learner.of(given, "outcome_model", study.family == "binomial", folds.seed), folds, by_arm)

    @property
    def note(self) -> str:
        """Where the predictions come from."""
        return f"The outcome model is {self.learner.name}{' in each arm' if self.by_arm else ''}, {self.folds.words}."

    def _in_fold(self, x: Floats, weights: Floats, training: Ints, held_out: Ints) -> Floats:
        study = self.study
        y, codes, compared = study.rates, study.exposure.values, len(study.exposure.compared)
        levels = 2 if study.family == "binomial" else 0
        if self.by_arm:
            arms = [training[codes[training] == level] for level in range(compared)]
            return np.array(
                [self.learner.predict(x[own], y[own], weights[own], x[held_out], levels)[-1] for own in arms]
            )
        indicators = np.eye(len(study.exposure.levels))[:, 1:]
        observed = np.hstack([x[training], indicators[codes[training].astype(np.int64)]])
        at_levels = np.hstack(
            [np.tile(x[held_out], (compared, 1)), indicators[:compared].repeat(len(held_out), axis=0)]
        )
        return self.learner.predict(observed, y[training], weights[training], at_levels, levels)[-1].reshape(
            compared, -1
        )

    def fit(self, counts: Floats) -> CrossFitted:
        study = self.study
        x, weights = np.ascontiguousarray(study.outcome_design.matrix[:, 1:]), counts * study.person_time
        predictions = np.full((len(study.exposure.compared), len(counts)), study.rates.mean())
        for training, held_out in self.folds.splits(counts, study.lost):
            check_training_rows(study, training)
            predictions[:, held_out] = self._in_fold(x, weights, training, held_out)
        if study.family == "binomial":
            predictions = np.clip(predictions, _RISK_MARGIN, 1 - _RISK_MARGIN)
        elif study.family == "poisson":
            predictions = np.maximum(predictions, _RISK_MARGIN * study.rates.mean())
        return CrossFitted(predictions)
