"""BPSA's models as their sampler wants them, and the modes that it is built on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from covadjust.arrays import Floats
from covadjust.kernels.bayes.density import OUTCOME_TERMS, Logistic, find_mode, log_density
from covadjust.kernels.bayes.hamiltonian import Modes, draw_outcome_models, sample_hmc
from covadjust.kernels.linalg import aligned_zeros
from covadjust.mcmc.sampler import MarkovChain
from covadjust.weighting.spline import spline

# The standard deviation of normal priors, or else the bound of uniform ones.
PRIORS = {"paper": (math.log(15) / 2, 0.0), "wide": (math.sqrt(1000), 0.0), "uniform": (1.0, 10.0)}
INNER_STEPS = 6
_NONE = np.empty(0)
_RANDOM_STARTS = 6
_NEGLIGIBLE = 12.0  # the log of the ratio of masses at which a mode is dropped


@dataclass(frozen=True, eq=False)
class Target:
    """A log posterior. It keeps no room for work, so threads may share it."""

    data: Logistic

    @classmethod
    def of(cls, x: Floats, a: Floats, prior: str) -> "Target":
        """For the logistic regression of `a` on the columns of `x`."""
        z = aligned_zeros(x.shape[1], len(a))
        z[:, : len(a)] = x.T
        sd, bound = PRIORS[prior]
        return cls(Logistic(z, np.array(a), _NONE, _NONE, sd, bound, z[:0]))

    def with_outcome(self, y: Floats, knots: Floats) -> "Target":
        """The joint model."""
        return replace(self, data=self.data._replace(y=np.array(y), knots=np.array(knots)))

    def own(self) -> Logistic:
        """The kernels' input, with room for one caller's work."""
        return self.data._replace(rows=aligned_zeros(2, self.data.a.size))

    def density(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The log posterior, its gradient, and the coefficients at a point."""
        theta, gradient = np.empty((2, len(point)))
        return log_density(self.own(), np.array(point), theta, gradient), gradient, theta

    def mode(self) -> tuple[Floats, Floats]:
        """Of a model without an outcome, whose mode is single: the point, and R with covariance R'R."""
        p = len(self.data.z)
        point = np.zeros(p)
        return point, np.array(find_mode(self.own(), point, 1e-3)[:p, :p])


def _as_modes(found: list[tuple[float, Floats, Floats]]) -> Modes:
    heights, centres, roots = (np.array(part) for part in zip(*found, strict=True))
    volumes = np.linalg.slogdet(roots)[1]
    kept = heights + volumes > np.max(heights + volumes) - _NEGLIGIBLE
    whiteners = np.linalg.inv(roots.transpose(0, 2, 1))
    return Modes(
        *(np.ascontiguousarray(part[kept]) for part in (centres, roots, whiteners, volumes, heights + volumes))
    )


@dataclass(frozen=True, eq=False)
class ScoreAndOutcome:
    """Both models of BPSA. A state holds gamma, then beta and xi, then the two mean risks."""

    exposure: Target
    y: Floats
    knots: Floats
    prior: str

    @property
    def width(self) -> int:
        """Of a state."""
        return len(self.exposure.data.z) + OUTCOME_TERMS + 2

    def _outcome(self, gamma: Floats) -> Target:
        """The outcome's model, given the exposure's coefficients."""
        z, a = self.exposure.data.z, self.exposure.data.a
        terms = spline(gamma @ z[:, : len(a)], self.knots)
        return Target.of(np.column_stack([a, np.ones(len(a)), terms]), self.y, self.prior)

    def _starts(self, centre: Floats, root: Floats, random: np.random.Generator) -> list[Floats]:
        """The exposure's own mode; scores that predict the outcome, with either sign; and random ones."""
        z, n = self.exposure.data.z, len(self.y)
        prognostic, means = Target.of(z[:, :n].T, self.y, self.prior).mode()[0], z[:, :n].mean(axis=1)
        starts = [centre, -centre, prognostic / 2, -prognostic / 2]
        starts += list(centre + 3 * random.normal(size=(_RANDOM_STARTS, len(centre))) @ root)
        for start in starts:
            start[0] += (centre - start) @ means  # the mean score stays where it is
        return starts

    def joint_modes(self, random: np.random.Generator) -> Modes:
        """Climb from several points, in the coordinates in which the two models' separate modes are round."""
        from scipy.linalg import block_diag
        from scipy.optimize import minimize

        joint, (exposure_mode, exposure_root) = self.exposure.with_outcome(self.y, self.knots), self.exposure.mode()
        found: list[tuple[float, Floats, Floats]] = []

        def falling(u: Floats, start: Floats, root: Floats) -> tuple[float, Floats]:
            height, gradient, _ = joint.density(start + u @ root)
            return -height, -root @ gradient

        for gamma in self._starts(exposure_mode, exposure_root, random):
            rest, outcome_root = self._outcome(self.exposure.density(gamma)[2]).mode()
            start, root = np.append(gamma, rest), block_diag(exposure_root, outcome_root)
            end = minimize(falling, 0 * start, (start, root), "L-BFGS-B", jac=True, options={"gtol": 1e-3})
            centre = start + end.x @ root
            if any(np.linalg.norm(np.linalg.solve(other.T, centre - at)) < 1 for _, at, other in found):
                continue
            steps = 1e-4 * np.eye(len(start))
            bend = np.array([falling(end.x + step, start, root)[1] - end.jac for step in steps]) / 1e-4
            curvatures, axes = np.linalg.eigh((bend + bend.T) / 2)
            # The symmetric root, so that a point's place at one mode is like its place at another.
            found.append((-end.fun, centre, (axes / np.sqrt(np.maximum(curvatures, 0.01))) @ axes.T @ root))
        return _as_modes(found)

    def own_mode(self) -> Modes:
        """That of the exposure's model alone."""
        return _as_modes([(0.0, *self.exposure.mode())])

    def start(self, modes: Modes, inner: int, random: np.random.Generator) -> MarkovChain:
        """A chain on all that `modes` span. With `inner` steps, beta and xi are drawn after each gamma."""
        (count, size), p = modes.centres.shape, len(self.exposure.data.z)
        model = (self.exposure.with_outcome(self.y, self.knots) if size > p else self.exposure).own()
        first = random.integers(count)
        point = modes.centres[first] + 1.5 * random.normal(size=size) @ modes.roots[first]
        outcome, steps, tuned = self._outcome(np.zeros(p)).own(), np.full(count, 0.4), 0

        def advance(out: Floats, thin: int, warming: bool) -> None:
            nonlocal tuned
            tuned += 1
            theta = np.empty((len(out), size))
            sample_hmc(random, model, modes, point, steps, warming * 0.5 / tuned, thin, theta)
            out[:, :size], out[:, size:] = theta, 0
            if not warming:
                draw_outcome_models(random, model, outcome, self.knots, inner, out)

        return advance
