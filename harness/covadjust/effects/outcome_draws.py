"""Posterior draws of each row's mean outcome in both arms, from regressions under the horseshoe prior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from covadjust.arrays import Floats
from covadjust.mcmc.sampler import ChainSettings, NamedDraws
from covadjust.models.modification import arms_support
from covadjust.study.covariates import CovariateMatrix
from covadjust.study.study import Study
from covadjust.weighting.bayesian import linear_predictors, watched_rows
from covadjust.weighting.shrinkage import ShrinkageModel

# The estimate averages over the outcome's draws and needs only their variance, so it takes fewer than the scores do.
_MOST_DRAWS, _MOST_WARMUP = 250, 200
_WATCHED_ROWS = 20


@dataclass(frozen=True, eq=False)
class OutcomeDraws:
    """For each arm, (draws, 1 + columns): an intercept and the slopes of `x`, on the logit scale if `is_binary`."""

    x: Any
    coefficients: tuple[Floats, Floats]
    is_binary: bool
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.coefficients[0])

    def predict(self, arm: int, draws: slice) -> Floats:
        """(draws, rows), with everyone in one arm."""
        eta = linear_predictors(self.x, self.coefficients[arm][draws])
        return expit(eta, out=eta) if self.is_binary else eta


def _sample(
    covariates: CovariateMatrix, y: Floats, is_binary: bool, settings: ChainSettings
) -> tuple[Floats, NamedDraws]:
    """The coefficients, in the data's own units, and the linear predictors that show whether the chains agree."""
    centre, unit = (0.0, 1.0) if is_binary else (y.mean(), y.std())
    standardised = (y - centre) / (unit or 1.0)
    model = ShrinkageModel.of(covariates, standardised, horseshoe=True, scale=1.0, linear=not is_binary)
    rows = watched_rows(len(y), _WATCHED_ROWS)

    def watch(states: Floats) -> NamedDraws:
        eta = np.array([linear_predictors(covariates.x[rows], chain) for chain in model.coefficients(states)])
        return NamedDraws({"eta": eta}, {"eta": rows.tolist()}, lenient="eta")

    states, watched, _ = settings.sampler().run(model.start, model.width, watch, "outcome")
    coefficients = unit * model.coefficients(states.reshape(-1, model.width))
    coefficients[:, 0] += centre
    return coefficients, watched


def _with_exposure(covariates: CovariateMatrix, exposed: Floats) -> CovariateMatrix:
    names = (*covariates.names, "exposure")
    if isinstance(covariates.x, np.ndarray):
        return CovariateMatrix(np.column_stack([covariates.x, exposed]), names)
    from scipy import sparse

    return CovariateMatrix(sparse.hstack([covariates.x, sparse.csc_array(exposed[:, None])], format="csc"), names)


def draw_outcomes(study: Study, covariates: CovariateMatrix, settings: ChainSettings) -> OutcomeDraws:
    """A model for each arm if both have the rows and events for one, and otherwise one with a main effect.

    It is logistic for a binary outcome, and linear for any other.
    """
    exposed, y, is_binary = study.exposure.values, study.y, study.family == "binomial"
    warmup = _MOST_WARMUP if settings.warmup is None else min(settings.warmup, _MOST_WARMUP)
    shorter = replace(settings, draws=min(settings.draws, _MOST_DRAWS), warmup=warmup)
    seeds = settings.sampler().generator(0, 1).integers(2**63, size=2).tolist()  # apart from the scores' streams
    kind = "logistic" if is_binary else "linear"
    notes = []
    if arms_support(exposed.astype(int), y, study.family, 1 + len(covariates.names)):
        notes.append(f"Outcomes are predicted by a {kind} regression for each arm, under the horseshoe prior.")
        by_arm = []
        for arm, name in enumerate(("unexposed", "exposed")):
            rows = np.flatnonzero(exposed == arm)
            own = CovariateMatrix(covariates.x[rows], covariates.names)
            coefficients, watched = _sample(own, y[rows], is_binary, replace(shorter, seed=seeds[arm]))
            by_arm.append(coefficients)
            notes.append(watched.verdict(f"the median prediction among the {name}"))
        return OutcomeDraws(covariates.x, (by_arm[0], by_arm[1]), is_binary, tuple(notes))

    notes.append(f"Outcomes are predicted by one {kind} regression with main effects, under the horseshoe prior.")
    both = _with_exposure(covariates, exposed)
    coefficients, watched = _sample(both, y, is_binary, replace(shorter, seed=seeds[0]))
    notes.append(watched.verdict("the median prediction"))
    without, under = coefficients[:, :-1], coefficients[:, :-1].copy()
    under[:, 0] += coefficients[:, -1]
    return OutcomeDraws(covariates.x, (without, under), is_binary, tuple(notes))
