"""Standardisation (the g-formula): average a model's predictions with the exposure set for everyone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError, check_choice
from covadjust.formula.levels import exposed_note
from covadjust.inference.contrasts import Contrasts, measures_of
from covadjust.inference.effect import Effect
from covadjust.inference.uncertainty import Replicates, Uncertainty, Wald
from covadjust.models.fit import Fit
from covadjust.models.nested import check_fit
from covadjust.models.outcome import FittedRegression, Regression
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.schemes import Seed
from covadjust.results.result import rows_note
from covadjust.study.levels import exposure_levels

_TARGETS = {"all": "all rows", "exposed": "the exposed", "unexposed": "the unexposed"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StandardizedEffect(Effect):
    """The result of `standardize`. `model` and `family` are those of the outcome model."""

    model: str
    family: str

    @property
    def title(self) -> str:
        """The comparison."""
        return f"Effect of {self.comparison}"


def contrasts_of(regression: Regression) -> Contrasts:
    """The measures that suit a model's family, between its levels."""
    return Contrasts(tuple(level.label for level in regression.levels), measures_of(regression.family.name))


def target_weights(regression: Regression, target: str) -> Floats:
    """Each row's weight in the target population."""
    check_choice("target", target, _TARGETS)
    reference, *others = regression.levels
    if target == "all":
        return regression.weights
    if target == "unexposed":
        return regression.weights * reference.observed
    return regression.weights * np.any([level.observed for level in others], axis=0)


def standardized_means(fitted: FittedRegression, population: Floats) -> Floats:
    """The mean prediction at each level. It refuses one that would depend on which aliased column was dropped."""
    if not population.any():
        raise InputError("The target population has no rows. Use target='all'.")
    means = []
    for position, level in enumerate(fitted.regression.levels):
        if not fitted.can_predict(position, population > 0):
            raise InputError(
                f"The data say nothing about the outcome at the level {level.label} for some rows: the exposure "
                "is constant, redundant, or absent from a cell of an interaction. Simplify the model."
            )
        means.append(population @ fitted.predict(position))
    return np.array(means) / population.sum()


def by_delta_method(fitted: FittedRegression, population: Floats, cov_factor: Floats) -> Wald:
    """With the covariates held fixed, and the coefficients' covariance cov_factor' cov_factor."""
    means = standardized_means(fitted, population)
    shares = population / population.sum()
    gradient = np.column_stack([fitted.coefficient_gradient(level, shares) for level in range(len(means))])
    return Wald.by_delta_method(contrasts_of(fitted.regression), means, cov_factor @ gradient, "the delta method")


@dataclass(frozen=True, eq=False)
class _Replicate:
    """The statistic of a bootstrap."""

    original: FittedRegression
    population: Floats
    contrasts: Contrasts

    def __call__(self, rows: Ints) -> Floats:
        counts = np.bincount(rows, minlength=len(self.population))
        start = None if self.original.separated_rows else self.original.solution.base.beta
        fitted = self.original.regression.fit(counts.astype(float), start)
        return self.contrasts.values(standardized_means(fitted, self.population * counts))


def standardize(
    fit: Fit,
    exposure: str,
    target: str = "all",
    values: Sequence[Any] | None = None,
    n_boot: int | None = None,
    *,
    cluster: Any = None,
    seed: Seed = None,
    strata: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> StandardizedEffect:
    """Marginal risks, RD, RR and OR from the potential outcomes that a fit predicts.

    `exposure` is a column of the data; it may appear in interactions and transforms. Its first level is the
    reference, unless `values` names the levels to compare, the reference first. `target` is "all", "exposed" or
    "unexposed"; rows count by the fit's weights. Intervals are by the delta method with the covariates held
    fixed, as in R's `marginaleffects::avg_comparisons`; or, with `n_boot`, by the bootstrap, whose options are
    those of `bootstrap`. Greenland (2004); Austin (2010).

    >>> import covadjust as ca
    >>> fit = ca.flic("Postoperative.stroke ~ .", ca.load_cabg())
    >>> round(float(ca.standardize(fit, "CT").tidy().loc["RR", "estimate"]), 2)
    3.68
    """
    check_fit(fit)
    design = fit.design
    regression = Regression.of_fit(fit, exposure_levels(design, exposure, values))
    fitted = FittedRegression(regression, fit.solution)
    population, contrasts = target_weights(regression, target), contrasts_of(regression)
    resampling = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )

    uncertainty: Uncertainty
    plan = plan_if_asked(design.source, design.rows, n_boot, resampling)
    if plan is not None:
        estimates = contrasts.values(standardized_means(fitted, population))
        replicates = run_bootstrap(_Replicate(fitted, population, contrasts), contrasts.names, estimates, *plan)
        uncertainty = Replicates.of(contrasts, replicates)
    elif cluster is not None or strata is not None:
        name = "strata" if cluster is None else "cluster"
        raise InputError(f"{name} applies to the bootstrap. Pass n_boot, or use fit.robust(cluster=...).")
    else:
        uncertainty = by_delta_method(fitted, population, fit.cov_factor)

    reference, *others = contrasts.levels
    notes = (
        f"Standardised to {_TARGETS[target]}, from the {fit.model} fit.",
        rows_note(len(design.rows), design.size),
        exposed_note(exposure, contrasts.levels),
        fit.response.note,
        *fit.notes,
    )
    return StandardizedEffect(
        estimator="Standardisation",
        comparison=f"{exposure} = {', '.join(others)} against {reference} on {design.response_name}",
        uncertainty=uncertainty,
        notes=notes,
        model=fit.model,
        family=fit.family.name,
    )
