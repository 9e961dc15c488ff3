"""What BAC's exact and sampled posteriors both give."""

from dataclasses import dataclass, field

import numpy as np

from covadjust.arrays import Bools, Floats

# The posterior mass that averaged predictions cover: for an estimate, and for its bootstrap replicates.
POINT_MASS, REPLICATE_MASS = 1 - 1e-8, 0.999


@dataclass(frozen=True, eq=False)
class Models:
    """Models of one side, most probable first. Inclusion probabilities count the others too."""

    included: Bools  # (models, candidates)
    probability: Floats
    inclusion: Floats
    effects: Floats | None = None  # for outcome models: (2, models), each effect and its variance

    def leading(self, mass: float) -> tuple[Bools, Floats]:
        """The fewest models that hold `mass`, with their probabilities scaled to add up to 1."""
        count = int(np.searchsorted(np.cumsum(self.probability), mass)) + 1
        return self.included[:count], self.probability[:count] / self.probability[:count].sum()


@dataclass(frozen=True, eq=False)
class Posterior:
    """Equations (9) and (10) of Lefebvre et al. (2014) at one omega. Models are listed on request."""

    omega: float
    estimate: float
    within: float
    between: float
    diagnostics: dict[str, float] = field(default_factory=dict)
    outcome: Models | None = None
    exposure: Models | None = None
    best: Bools = field(kw_only=True)  # the candidates of the most probable outcome model
    best_variance: float = field(kw_only=True)  # of its effect
    traces: dict[str, Floats] = field(default_factory=dict, kw_only=True)  # if sampled: (chains, draws)

    @property
    def se(self) -> float:
        """The root of the within- and between-model variances."""
        return float(np.sqrt(self.within + self.between))
