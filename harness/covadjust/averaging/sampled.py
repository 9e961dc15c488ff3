"""BAC's posterior by Markov chains, where there are too many covariates to enumerate."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from covadjust.arrays import Bools, Floats, Ints
from covadjust.averaging.posterior import Models, Posterior
from covadjust.averaging.spaces import FAILED_FITS, Spaces
from covadjust.errors import ConvergenceError
from covadjust.kernels.model_chain import UNIFORMS, ChainSide, run_sweeps
from covadjust.kernels.newton import FAILED
from covadjust.kernels.subsets import EFFECT, EFFECT_VARIANCE, STATUS, make_subset_work
from covadjust.mcmc.convergence import MAX_R_HAT, monte_carlo_error, r_hat
from covadjust.resampling.parallel import Workers

_SWEEPS_AT_ONCE = 25
_CACHE = 1 << 16


@dataclass(frozen=True)
class Chains:
    """`count` chains of `draws` sweeps over the covariates, after a fifth as many to warm up."""

    count: int = 4
    draws: int = 1000
    seed: int = 0
    workers: Workers = Workers()  # noqa: RUF009


def _partners(spaces: Spaces) -> Ints:
    """The three covariates that are most correlated with each."""
    space = spaces.outcome.space
    starts, count = space.starts, len(space.starts) - 1
    if count < 2:
        return np.zeros((count, 0), dtype=np.int64)
    block = np.abs(space.gram[starts[0] : starts[-1], starts[0] : starts[-1]])
    for axis in (0, 1):
        block = np.maximum.reduceat(block, starts[:-1] - starts[0], axis)
    np.fill_diagonal(block, -1)
    return np.ascontiguousarray(np.argsort(-block, axis=1, kind="stable")[:, : min(3, count - 1)])


def _run_chain(spaces: Spaces, omega: float, chains: Chains, draws: int, chain: int) -> tuple[Bools, Floats]:
    generator, (least, most) = np.random.default_rng([chains.seed, chain]), spaces.layout.sizes
    count = len(spaces.layout.candidates)
    size = least + round((most - least) * chain / max(chains.count - 1, 1))  # from the smallest model to the largest
    start, codes = generator.permutation(count) < size, generator.integers(2**61, size=count) * 2
    x, y = (
        ChainSide(
            side.space,
            make_subset_work(side.space),
            start.copy(),
            np.zeros_like(side.space.gram),
            codes,
            np.zeros(_CACHE, dtype=np.int64),
            np.empty((_CACHE, 5)),
            np.array([least, most]),
        )
        for side in (spaces.exposure, spaces.outcome)
    )
    partners = _partners(spaces)
    parts = [
        run_sweeps(x, y, math.log(omega), partners, generator.random((_SWEEPS_AT_ONCE, count, UNIFORMS)))
        for _ in range(math.ceil(1.2 * draws / _SWEEPS_AT_ONCE))
    ]
    states, fits = (np.concatenate(arrays)[-draws:] for arrays in zip(*parts, strict=True))
    return states, fits


def _visited(states: Bools, effects: Floats | None = None) -> Models:
    _, first, visits = np.unique(np.packbits(states, axis=1), axis=0, return_index=True, return_counts=True)
    order = np.argsort(-visits, kind="stable")
    chosen = None if effects is None else effects[:, first[order]]
    return Models(states[first[order]], visits[order] / len(states), states.mean(axis=0), chosen)


def sampled_posterior(spaces: Spaces, omega: float, chains: Chains) -> Posterior:
    """Averages over the draws. Chains that disagree are run again, up to 16 times as long."""
    outcome, _ = spaces.outcome, spaces.exposure  # built before any threads share them
    for draws in (chains.draws, 4 * chains.draws, 16 * chains.draws):
        runs = chains.workers.map(partial(_run_chain, spaces, omega, chains, draws), chains.count, "chains")
        states, fits = (np.array(arrays) for arrays in zip(*runs, strict=True))
        if np.any(fits[..., STATUS] == FAILED):
            raise ConvergenceError(FAILED_FITS)
        effect, variance = outcome.unscale(fits[:, :, 1, EFFECT], fits[:, :, 1, EFFECT_VARIANCE])
        # An indicator that almost never changes has an erratic R-hat, and no bearing on the answer.
        varying = np.abs(states.mean(axis=(0, 1)) - 0.5) < 0.49
        worst = float(r_hat(states[:, :, varying].astype(float)).max(initial=float(r_hat(effect))))
        if worst <= MAX_R_HAT:
            diagnostics = {"r_hat": worst, "mc_error": monte_carlo_error(effect), "draws": effect.size}
            sizes = states.sum(axis=3)
            traces = {"estimate": effect, "outcome model's size": sizes[..., 1], "exposure model's size": sizes[..., 0]}
            states, effects = states.reshape(effect.size, 2, -1), np.array([effect.ravel(), variance.ravel()])
            models = _visited(states[:, 1], effects), _visited(states[:, 0])
            assert models[0].effects is not None
            return Posterior(
                omega,
                float(effect.mean()),
                float(variance.mean()),
                float(effect.var()),
                diagnostics,
                *models,
                best=models[0].included[0],
                best_variance=float(models[0].effects[1, 0]),
                traces=traces,
            )
    raise ConvergenceError(
        f"BAC's chains disagree (R-hat {worst:.2f}) after {draws:,} sweeps. Raise draws, or force or remove "
        "covariates that stand in for each other."
    )
