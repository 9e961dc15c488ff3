"""`bpsa`'s default posterior: the linked Bayesian bootstrap, as its sampler wants it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from covadjust.arrays import Floats
from covadjust.effects.psa import PsaEffect
from covadjust.kernels.bayes.linked_bootstrap import ALL_EFFECTS, EXPOSURE, MAIN_EFFECTS, ONE, draw_linked
from covadjust.kernels.linalg import aligned_zeros
from covadjust.kernels.objective import Problem, Y
from covadjust.mcmc.sampler import MarkovChain
from covadjust.models.family import get_family
from covadjust.weighting.spline import spline

_WORSE_CONDITIONED = 0.01


@dataclass(frozen=True, eq=False)
class LinkedBootstrap:
    """Draws around `psa`, with its exposure model, its knots, and a spline for each arm if it has one."""

    psa: PsaEffect

    @property
    def holds(self) -> bool:
        """Reweighting cannot imagine an event that did not happen, so a binary outcome needs some in each arm."""
        return self.psa.study.family != "binomial" or self.psa.by_arm

    @property
    def _rank(self) -> int:
        return self.psa.exposure_fit.optimum.likelihood.rank

    @property
    def width(self) -> int:
        """Of a state."""
        return self._rank + MAIN_EFFECTS + 2

    @cached_property
    def _least_condition(self) -> float:
        """A drawn score can put a small arm beyond the last knot, where its spline has next to no curvature to fit.

        Such a draw would be absurd. It shows as a far worse conditioning than the data's own.
        """
        if not self.psa.by_arm:
            return 0.0
        assert self.psa.knots is not None
        exposed = self.psa.study.exposure.values[:, None]
        terms = np.column_stack([np.ones(len(exposed)), spline(self.psa.log_odds.to_numpy(), self.psa.knots)])
        design = np.hstack([terms, exposed * terms])
        pivots = np.diagonal(np.linalg.qr(design, mode="r")) ** 2
        return _WORSE_CONDITIONED * float(np.min(pivots / np.square(design).sum(axis=0)))

    def start(self, random: np.random.Generator) -> MarkovChain:
        """Its draws are independent, so it needs neither warming up nor thinning."""
        study, optimum = self.psa.study, self.psa.exposure_fit.optimum
        n, family, knots = len(study.y), get_family(study.family), self.psa.knots
        assert knots is not None
        shared = optimum.likelihood.problem
        exposure = shared._replace(rows=aligned_zeros(3, n))
        exposure.rows[:] = shared.rows
        outcome = Problem(aligned_zeros(ALL_EFFECTS, n), aligned_zeros(3, n), n, family.code, family.link_code, False)
        outcome.z[ONE, :n] = 1
        outcome.z[EXPOSURE, :n] = study.exposure.values
        outcome.rows[Y, :n] = study.y
        by_arm, least_condition = self.psa.by_arm, self._least_condition

        def advance(out: Floats, thin: int, warming: bool) -> None:
            draw_linked(random, exposure, optimum.theta, outcome, knots, by_arm, least_condition, out)

        return advance

    def gamma(self, states: Floats) -> Floats:
        """The exposure model's coefficients."""
        return states[..., : self._rank] @ self.psa.exposure_fit.optimum.likelihood.transform

    def spline_coefficients(self, states: Floats) -> Floats:
        """Of a binary outcome's model with main effects, the intercept first."""
        return states[..., self._rank : self._rank + EXPOSURE]

    def conditional_effect(self, states: Floats) -> Floats:
        """The exposure's log odds ratio in that model."""
        return states[..., self._rank + EXPOSURE]

    def means(self, states: Floats) -> Floats:
        """Both, spread about their centre if need be so that the difference's 95% limits are as wide as `psa`'s.

        The bootstrap takes residuals as they are, which are too small in a small arm; `psa` corrects for that.
        """
        means = states[..., -2:]
        lower, upper = np.quantile(means[..., 1] - means[..., 0], [0.025, 0.975])
        needed = np.diff(self.psa.conf_int().loc["RD"].to_numpy())[0]
        if not needed > upper - lower > 0:
            return means.copy()
        is_binary = self.psa.study.family == "binomial"
        scaled = logit(means) if is_binary else means
        centre = scaled.mean(axis=(0, 1))
        widened = centre + (scaled - centre) * needed / (upper - lower)
        return expit(widened) if is_binary else widened
