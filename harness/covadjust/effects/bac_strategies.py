"""`bac_strategies`: the fourteen estimators that Lefebvre et al. (2014) compare."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.averaging.errors import BacErrors, model_errors
from covadjust.averaging.model_space import ModelSpace, bac_study, check_omegas
from covadjust.averaging.posterior import POINT_MASS, REPLICATE_MASS, Posterior
from covadjust.averaging.spaces import SharedColumns, Side, Spaces
from covadjust.diagnostics.checks import weight_checks
from covadjust.diagnostics.overlap import arm_sizes, weight_note
from covadjust.effects.aipw import augmented_arm_mean, augmented_mean
from covadjust.effects.arm_means import WeightedEstimator
from covadjust.effects.ipw import hajek_mean, weighted_mean
from covadjust.errors import InputError
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.jackknife import Jackknife
from covadjust.inference.uncertainty import Uncertainty
from covadjust.kernels.subsets import EFFECT_VARIANCE
from covadjust.models.outcome import Regression
from covadjust.plots.canvas import Axes
from covadjust.plots.intervals import forest, with_level
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.resampling.replicates import Bootstrap, run_bootstrap
from covadjust.resampling.schemes import Seed
from covadjust.results.distributions import normal_columns
from covadjust.results.origin import reportable
from covadjust.results.result import Result, Summary
from covadjust.study.study import Study
from covadjust.study.terms import Covariates
from covadjust.study.units import Units
from covadjust.weighting.scores import LogisticScores, Scores
from covadjust.weighting.weights import PropensityWeighter, observed_weights

# Where each strategy's scores come from, and which of the outcome averages (full, ma, bac) goes with it.
_SCORES = {"full": 0, "ma_x": 1, "bac_x": 2, "ma_y": 1, "bac_y": 2}
_FROM_OUTCOME_MODELS = 4
NAMES = ("om_crude", "om_full", "om_ma", "om_bac", *(f"{kind}_{name}" for kind in ("ipw", "dr") for name in _SCORES))


def _union(sets: list[tuple[Bools, Floats]]) -> tuple[Bools, Floats]:
    """The distinct models of some weighted sets, so that each is fitted once, and their weights in each set."""
    stacked = np.concatenate([models for models, _ in sets])
    keys = np.packbits(np.column_stack([stacked, np.zeros(len(stacked), dtype=bool)]), axis=1)
    _, first, position = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
    weights = np.zeros((len(first), len(sets)))
    weights[position, np.repeat(np.arange(len(sets)), [len(w) for _, w in sets])] = np.concatenate([w for _, w in sets])
    return stacked[first], weights


@dataclass(frozen=True, eq=False)
class Mixtures:
    """The models behind the five sets of scores and the three of outcome predictions."""

    exposure: tuple[Bools, Floats]
    outcome: tuple[Bools, Floats]

    @classmethod
    def of(cls, posteriors: list[Posterior], mass: float) -> "Mixtures":
        """From the posteriors of model averaging and of BAC."""
        x, y = (
            [getattr(posterior, side).leading(mass) for posterior in posteriors] for side in ("exposure", "outcome")
        )
        full = np.ones((1, x[0][0].shape[1]), dtype=bool), np.ones(1)
        return cls(_union([full, *x, *y]), _union([full, *y]))

    def estimates(self, spaces: Spaces) -> tuple[Floats, Floats]:
        """The fourteen, and the five sets of scores."""
        a, y, counts = spaces.a, spaces.y, spaces.w
        predictions, scores = spaces.outcome.predict(*self.outcome), spaces.exposure.predict(*self.exposure)[:, 0]
        crude = weighted_mean(counts * a, y) - weighted_mean(counts * (1 - a), y)
        ipw, robust = [], []
        for e, outcome in zip(scores, _SCORES.values(), strict=True):
            weights = counts * observed_weights("ATE", a, Scores.from_probabilities(e))
            w0, w1, (m0, m1) = weights * (1 - a), weights * a, predictions[outcome]
            ipw.append(weighted_mean(w1, y) - weighted_mean(w0, y))
            robust.append(augmented_mean(counts, w1, y, m1) - augmented_mean(counts, w0, y, m0))
        modelled = (predictions[:, 1] - predictions[:, 0]) @ counts / counts.sum()
        return np.array([crude, *modelled, *ipw, *robust]), scores


def _replicate(space: ModelSpace, omegas: list[float], fixed: Mixtures | None, rows: Ints) -> Floats:
    spaces = Spaces(space.layout, rows)
    mixtures = fixed or Mixtures.of(space.posteriors(spaces, omegas, with_models=True), REPLICATE_MASS)
    return mixtures.estimates(spaces)[0]


def _model_based_errors(spaces: Spaces, posteriors: list[Posterior]) -> list[float]:
    """Of the crude, the full and the two averaged outcome models."""
    intercept = SharedColumns.of(spaces.layout.x[:1], np.ones(1, dtype=np.int64), spaces.a, spaces.w)
    crude = Side(intercept, spaces.y, spaces.layout.study.family, with_exposure=True)
    variances = [side.fit(np.ones(side.count, dtype=bool))[EFFECT_VARIANCE] for side in (crude, spaces.outcome)]
    return [*np.sqrt(variances), *(posterior.se for posterior in posteriors)]


def _weight_notes(study: Study, scores: Floats) -> list[str]:
    exposed = study.exposure.values
    weights = observed_weights("ATE", exposed, Scores.from_probabilities(scores))
    sizes = f"Under the full exposure model: {weight_note(arm_sizes(study.exposure, weights)).lower()}"
    return [sizes, *weight_checks(study, weights, scores, "ATE")]


def _robust_rows(
    errors: BacErrors, posteriors: list[Posterior], estimates: Floats, is_bootstrapped: Bools
) -> tuple[dict[str, Uncertainty], str]:
    """The rows whose limits are the jackknife's; and why those include the bootstrap's rows, if they do.

    Where a bootstrap cannot hold, a weighted row takes the errors of the like estimator with the full models.
    """
    study, units = errors.layout.study, errors.units
    contrasts, x = Contrasts(study.exposure.levels, ("RD",)), study.design.matrix
    full = model_errors(study, x, units)
    rows: dict[str, Uncertainty] = {
        "om_crude": Jackknife.of(contrasts, model_errors(study, x[:, :1], units)),
        "om_full": Jackknife.of(contrasts, full),
        "om_ma": errors.of(posteriors[0]),
        "om_bac": errors.of(posteriors[1]),
    }
    if not (full.against_bootstrap and is_bootstrapped.any()):
        return {name: row for name, row in rows.items() if not is_bootstrapped[NAMES.index(name)]}, ""
    weighter = PropensityWeighter(study.exposure.values, "ATE", LogisticScores(study, firth=False))
    kinds = {"ipw": (None, hajek_mean), "dr": (Regression.of_study(study, x), augmented_arm_mean)}
    for kind, (model, arm_mean) in kinds.items():
        solution = WeightedEstimator(study, weighter, model, arm_mean).solve(np.ones(len(x)))
        of_full = solution.mean_errors(units, study)
        for name in (f"{kind}_{scores}" for scores in _SCORES):
            rows[name] = Jackknife.of(contrasts, of_full.moved_to(estimates[NAMES.index(name)]))
    return rows, full.against_bootstrap


@dataclass(frozen=True, eq=False, repr=False)
class BacStrategies(Result):
    """Fourteen estimates of one difference in means."""

    title: str
    estimates: Floats
    errors: Floats
    bootstrap: Bootstrap | None
    notes: tuple[str, ...]
    method: str  # of the posterior: "exact" or "mcmc"
    _robust_rows: Mapping[str, Uncertainty]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """One row per strategy. Those with bootstrap errors have normal limits; `bootstrap` has other kinds."""
        table = pd.DataFrame(normal_columns(self.estimates, self.errors, alpha), pd.Index(NAMES, name="strategy"))
        for name, uncertainty in self._robust_rows.items():
            row = uncertainty.row(len(uncertainty.values) - 1, alpha)
            table.loc[name, ["lower", "upper", "p"]] = row["lower"], row["upper"], row["p"]
        return table

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha)[["lower", "upper"]]

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with a key to the names."""
        key = (
            "om: outcome model; ipw: weighting; dr: doubly robust. ma: model averaging (omega = 1). "
            "_x and _y: scores use the covariate sets of the exposure or of the outcome models."
        )
        return Summary(self.title, self.tidy(alpha), (key, *self.notes))

    def plot(self, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """A forest plot of the fourteen."""
        return forest(self.tidy(alpha), self.title, with_level("Difference", alpha), ax=ax)


@reportable
def bac_strategies(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    n_boot: int = 1000,
    omega: float = math.inf,
    redo_posterior: bool = False,
    *,
    family: str | None = None,
    forced: Covariates = (),
    min_size: int = 0,
    max_size: int | None = None,
    method: str = "auto",
    chains: int = 4,
    draws: int = 1000,
    variance: str = "robust",
    seed: Seed = None,
    strata: Any = None,
    cluster: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> BacStrategies:
    """Outcome-model, IPW and doubly robust estimates with full, model-averaged and BAC models.

    Outcome-model rows have the errors of `bac`, and the others those of a bootstrap that keeps the models and their
    weights and refits their parameters; `n_boot=0` skips it. With few events the limits are as in `ipw` and `aipw`.
    `variance="model"` gives the normal limits and model-based errors of Lefebvre et al. (2014) throughout. With
    `redo_posterior=True` each replicate finds its own posterior, and all rows have bootstrap errors. Replicates use
    the models that hold 99.9% of the posterior. Options are those of `bac` and `bootstrap`. R has no equivalent.

    >>> import covadjust as ca
    >>> result = ca.bac_strategies(ca.load_nhefs(), "wt82_71", "qsmk", ["sex", "age", "wt71"], n_boot=50, seed=1)
    >>> result.tidy().index[[0, 3, 8, 13]].tolist()
    ['om_crude', 'om_bac', 'ipw_bac_y', 'dr_bac_y']
    """
    if np.ndim(omega):
        raise InputError("omega must be one number here. For a grid, use bac.")
    omegas = [1.0, *check_omegas(omega)]
    study = bac_study(data, outcome, exposure, covariates, family, forced)
    study.exposure.require_two_levels("bac_strategies")
    chain_seed = seed if seed is None or isinstance(seed, Integral) else 0
    space = ModelSpace.of(study, forced, min_size, max_size, method, chains, draws, chain_seed)
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    is_skipped = n_boot == 0 and indices is None
    plan = None if is_skipped else plan_if_asked(study.table, study.rows, n_boot, resampling)

    spaces = Spaces(space.layout)
    posteriors = space.posteriors(spaces, omegas, with_models=True)
    estimates, scores = Mixtures.of(posteriors, POINT_MASS).estimates(spaces)
    estimates[2:_FROM_OUTCOME_MODELS] = [posterior.estimate for posterior in posteriors]
    errors = np.full(len(NAMES), np.nan)
    errors[:_FROM_OUTCOME_MODELS] = _model_based_errors(spaces, posteriors)
    notes = _weight_notes(study, scores[0])

    replicates, is_bootstrapped = None, np.zeros(len(NAMES), dtype=bool)
    if plan:
        fixed = None if redo_posterior else Mixtures.of(posteriors, REPLICATE_MASS)
        replicates = run_bootstrap(partial(_replicate, space, omegas, fixed), NAMES, estimates, *plan)
        notes += replicates.notes()
        notes.append("The posterior was redone in each." if redo_posterior else "Models and their weights were kept.")
        is_bootstrapped[0 if redo_posterior else _FROM_OUTCOME_MODELS :] = True
        errors[is_bootstrapped] = replicates.errors[is_bootstrapped]

    robust_rows: dict[str, Uncertainty] = {}
    bac_errors = BacErrors(space.layout, variance, Units.of(study.table.groups(cluster, "cluster", study.rows)))
    if variance == "robust":
        robust_rows, against_bootstrap = _robust_rows(bac_errors, posteriors, estimates, is_bootstrapped)
        for name, uncertainty in robust_rows.items():
            errors[NAMES.index(name)] = uncertainty.errors[-1]
        if against_bootstrap:
            notes.append(f"All limits are by the jackknife and not the bootstrap, since {against_bootstrap}.")
    if not is_bootstrapped[0]:
        notes.append("The om rows' errors are " + ("by the jackknife." if robust_rows else "model-based."))
    notes += space.notes(spaces, posteriors)
    title = f"Effect of {study.comparison}"
    return BacStrategies(title, estimates, errors, replicates, tuple(notes), space.method, robust_rows)
