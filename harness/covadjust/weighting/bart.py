"""BART: the covariates as its sampler wants them, and its chains."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.kernels.bayes.trees import COUNT, CUTS, NODES, VARIABLE, Forest, probit_log_odds, sweep_trees
from covadjust.mcmc.sampler import MarkovChain
from covadjust.study.study import Study


@dataclass(frozen=True, eq=False)
class BartModel:
    """A state is each row's log odds. `scale` is the prior standard deviation of a row's probit."""

    bins: Ints
    signs: Floats
    trees: int
    scale: float

    @classmethod
    def of(cls, study: Study, trees: int, scale: float) -> "BartModel":
        """With cut points spaced evenly over each column's range. Constant columns are left out."""
        (low, high, _), a = study.covariates.ranges, study.exposure.values
        varying, parts = low < high, []
        for part, x in study.covariates.blocks():
            kept = varying[part]
            places = (x[kept] - low[part][kept, None]) / (high - low)[part][kept, None] * (CUTS + 1)
            parts.append(np.clip(np.ceil(places - 1e-9) - 1, 0, CUTS).astype(np.uint8))
        bins = np.concatenate(parts) if varying.any() else np.zeros((1, len(a)), np.uint8)
        return cls(bins, 2 * a - 1, trees, scale)

    def forest(self, random: np.random.Generator) -> Forest:
        """Stumps with values from the prior."""
        n, variance = len(self.signs), self.scale**2 / self.trees
        nodes, values = np.zeros((self.trees, NODES, 3), np.int32), np.zeros((self.trees, NODES))
        nodes[:, 1, VARIABLE], nodes[:, 1, COUNT] = -1, n
        values[:, 1] = random.normal(0, np.sqrt(variance), self.trees)
        leaves = np.ones((self.trees, n), np.uint8)
        return Forest(self.bins, self.signs, variance, leaves, nodes, values, np.full(n, values.sum()))

    def start(self, random: np.random.Generator) -> MarkovChain:
        """A chain from a random point."""
        forest = self.forest(random)

        def advance(out: Floats, thin: int, warming: bool) -> None:
            for row in out:
                sweep_trees(random, forest, thin)
                probit_log_odds(forest.eta, row)

        return advance
