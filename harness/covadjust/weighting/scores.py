"""Models of a binary exposure. Each gives `Scores` for rows counted by `counts`, as in a bootstrap replicate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from covadjust.arrays import Bools, Floats
from covadjust.averaging.model_space import ModelSpace
from covadjust.averaging.posterior import POINT_MASS, REPLICATE_MASS
from covadjust.averaging.spaces import CandidateColumns, Spaces
from covadjust.errors import InputError
from covadjust.models.family import LOGISTIC
from covadjust.models.grouped.likelihood import likelihood_of
from covadjust.models.optimum import Optimum, find_optimum
from covadjust.study.study import Study


@dataclass(frozen=True, eq=False)
class Scores:
    """Each row's probability of exposure, its complement without cancellation, and the fit behind them."""

    exposed: Floats
    unexposed: Floats
    optimum: Optimum | None = None

    @classmethod
    def from_probabilities(cls, exposed: Floats) -> "Scores":
        """For scores with no linear predictor behind them; the complement is kept above zero."""
        return cls(exposed, np.maximum(1 - exposed, 1e-16))

    @classmethod
    def from_log_odds(cls, eta: Floats) -> "Scores":
        """Of any shape. Both probabilities stay above 1e-130, so that weights can be squared."""
        against = np.exp(np.clip(eta, -300, 300, dtype=np.float64) * -1)
        exposed = 1 / (1 + against)
        return cls(exposed, against * exposed)

    @classmethod
    def mean_of(cls, blocks: Iterable["Scores"]) -> "Scores":
        """Of blocks that are each (draws, rows), as one draw."""
        sums, count = np.zeros(1), 0
        for block in blocks:
            sums = sums + np.array([block.exposed.sum(axis=0), block.unexposed.sum(axis=0)])
            count += len(block.exposed)
        return cls(*sums[:, None] / count)

    def comparable(self) -> "Scores":
        """Refuse scores that are all 0 or 1."""
        if self.optimum is not None and self.optimum.separation and self.optimum.separation.rows.all():
            raise InputError("The covariates tell the arms apart completely, so no rows compare. Remove those that do.")
        return self


class ScoreModel(Protocol):
    """Anything that gives scores."""

    @property
    def note(self) -> str:
        """Where the scores come from."""

    def fit(self, counts: Floats) -> Scores:
        """Scores for all rows; those with a count of zero are not used."""


@dataclass(frozen=True, eq=False)
class LogisticScores:
    """From one logistic model, by maximum likelihood or Firth's method."""

    study: Study
    firth: bool

    @property
    def note(self) -> str:
        kind = "Firth" if self.firth else "maximum-likelihood"
        return f"Scores are from {kind} logistic regression."

    def fit(self, counts: Floats) -> Scores:
        x, exposure = self.study.design.columns, self.study.exposure.values
        optimum = find_optimum(likelihood_of(x, exposure, counts, None, LOGISTIC, self.firth))
        exposed, unexposed, _, _ = LOGISTIC.means(optimum.eta())
        return Scores(exposed, unexposed, optimum)


@dataclass(frozen=True, eq=False)
class GivenScores:
    """The user's own, taken as known."""

    values: Floats
    note = "Scores were given, and are treated as known."

    def __post_init__(self) -> None:
        if not np.all((self.values > 0) & (self.values < 1)):
            raise InputError(
                f"propensity must lie strictly between 0 and 1, but runs from {self.values.min():g} to "
                f"{self.values.max():g}. Pass probabilities of exposure, not log odds or weights."
            )

    def fit(self, counts: Floats) -> Scores:
        return Scores(self.values, 1 - self.values)


@dataclass(frozen=True, eq=False)
class AveragedScores:
    """Averaged over logistic models with the covariates of BAC's outcome models (Lefebvre's strategy 5).

    The models and their weights stay fixed in a replicate; only their parameters are refitted.
    """

    layout: CandidateColumns
    models: tuple[Bools, Floats]
    leading: tuple[Bools, Floats]  # the fewer models that replicates use
    note: str

    @classmethod
    def of(cls, study: Study, seed: Any) -> "AveragedScores":
        """With the posterior at infinite omega."""
        space = ModelSpace.of(study, seed=seed)
        spaces = Spaces(space.layout)
        (posterior,) = space.posteriors(spaces, [math.inf], with_models=True)
        assert posterior.outcome is not None
        how = space.notes(spaces, [posterior])[0]
        note = f"Scores are averaged over the covariate sets of BAC's outcome models. {how}"
        return cls(space.layout, posterior.outcome.leading(POINT_MASS), posterior.outcome.leading(REPLICATE_MASS), note)

    def fit(self, counts: Floats) -> Scores:
        spaces = Spaces(self.layout, np.repeat(np.arange(len(counts)), counts.astype(int)))
        included, weights = self.models if counts.max() == 1 else self.leading
        scores = np.full(len(counts), 0.5)
        scores[spaces.used] = spaces.exposure.predict(included, weights[:, None].copy())[0, 0]
        return Scores.from_probabilities(scores)
