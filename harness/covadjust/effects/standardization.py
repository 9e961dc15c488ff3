"""Standardisation (the g-formula): average a model's predictions with the exposure set for everyone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.effects.contrasts import Contrasts, Effect, measures_of
from covadjust.errors import InputError, check_choice, check_keywords
from covadjust.formula.design import Design
from covadjust.formula.levels import exposed_note
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.family import Family
from covadjust.models.fit import Fit
from covadjust.models.likelihood import Likelihood
from covadjust.models.nested import check_fit
from covadjust.models.prediction import undetermined
from covadjust.resampling.bootstrap import BootstrapOptions, plan_if_asked
from covadjust.resampling.replicates import run_bootstrap
from covadjust.results.result import rows_note
from covadjust.study.exposure import Level, exposure_levels

_TARGETS = {"all": "all rows", "exposed": "the exposed", "unexposed": "the unexposed"}


@dataclass(frozen=True, eq=False)
class Standardizer:
    """Mean potential outcomes as a function of coefficients, on arrays."""

    design: Design
    family: Family
    levels: list[Level]
    weights: Floats  # of each row in the target population

    @classmethod
    def of(cls, fit: Fit, exposure: str, values: Sequence[Any] | None = None, target: str = "all") -> "Standardizer":
        """For a fit's design and weights."""
        check_choice("target", target, _TARGETS)
        levels, weights = exposure_levels(fit.design, exposure, values), fit.response.weights
        if target != "all":
            group = levels[0].observed if target == "unexposed" else np.any([lv.observed for lv in levels[1:]], axis=0)
            weights = weights * group
        return cls(fit.design, fit.family, levels, weights)

    @property
    def contrasts(self) -> Contrasts:
        """The measures that suit the family."""
        return Contrasts(tuple(level.label for level in self.levels), measures_of(self.family.name))

    def population(self, rows: Ints | None = None) -> Floats:
        """Each row's share of the target population, in the data or in a replicate."""
        weights = self.weights if rows is None else self.weights * np.bincount(rows, minlength=len(self.weights))
        if not weights.any():
            raise InputError("The target population has no rows. Use target='all'.")
        return weights / weights.sum()

    def check_determined(self, likelihood: Likelihood, shares: Floats, columns: Any = slice(None)) -> None:
        """Refuse an effect that would depend on which aliased column was dropped."""
        for level in [] if likelihood.full_rank else self.levels:
            if undetermined(likelihood, level.matrix(self.design)[shares > 0][:, columns]).any():
                raise InputError(
                    f"The data say nothing about the outcome at the level {level.label} for some rows: the exposure "
                    "is constant, redundant, or absent from a cell of an interaction. Simplify the model."
                )

    def predictions(self, coefficients: Floats) -> list[Floats]:
        """`Family.means` of every row at each level."""
        eta = self.design.matrix @ coefficients + (0.0 if self.design.offset is None else self.design.offset)
        return [self.family.means(eta + lv.change @ coefficients[lv.columns] + lv.offset_change) for lv in self.levels]

    def means(self, coefficients: Floats, shares: Floats) -> Floats:
        """The mean outcome at each level."""
        return np.array([shares @ predicted[0] for predicted in self.predictions(coefficients)])

    def gradient(self, coefficients: Floats, shares: Floats) -> Floats:
        """Of `means`: (coefficients, levels)."""
        slopes = np.column_stack([shares * predicted[2] for predicted in self.predictions(coefficients)])
        gradient = self.design.matrix.T @ slopes
        for k, level in enumerate(self.levels):
            gradient[level.columns, k] += slopes[:, k] @ level.change
        return gradient


def refit_replicate(original: Estimate, rows: Ints) -> Estimate:
    """The same model on a replicate. Columns that have become aliased are left out."""
    likelihood = original.base.likelihood.resampled(rows)
    warm = likelihood.full_rank and not original.base.separation
    return estimate(original.model, likelihood, original.base.beta if warm else None)


def _replicate(original: Estimate, standardizer: Standardizer, rows: Ints) -> Floats:
    solution, shares = refit_replicate(original, rows), standardizer.population(rows)
    standardizer.check_determined(solution.base.likelihood, shares)
    return standardizer.contrasts.values(standardizer.means(solution.coefficients, shares))


def standardize(
    fit: Fit,
    exposure: str,
    target: str = "all",
    values: Sequence[Any] | None = None,
    n_boot: int | None = None,
    **options: Unpack[BootstrapOptions],
) -> Effect:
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
    check_keywords(options, BootstrapOptions)
    standardizer, design = Standardizer.of(fit, exposure, values, target), fit.design
    shares, contrasts = standardizer.population(), standardizer.contrasts
    standardizer.check_determined(fit.solution.base.likelihood, shares)
    means = standardizer.means(fit.coefficients, shares)
    estimates, replicates = contrasts.values(means), None
    if (plan := plan_if_asked(design.source, design.rows, n_boot, options)) is None:
        if design_options := [name for name in ("cluster", "strata") if options.get(name) is not None]:
            raise InputError(
                f"{design_options[0]} applies to the bootstrap. Pass n_boot, or use fit.robust(cluster=...)."
            )
        errors = contrasts.standard_errors(means, fit.cov_factor @ standardizer.gradient(fit.coefficients, shares))
    else:
        replicates = run_bootstrap(
            partial(_replicate, fit.solution, standardizer), contrasts.quantities, estimates, *plan
        )
        errors = replicates.errors
    reference, *others = contrasts.levels
    title = f"Effect of {exposure} = {', '.join(others)} against {reference} on {design.response_name}"
    notes = [f"Standardised to {_TARGETS[target]}, from the {fit.model} fit.", rows_note(len(design.rows), design.size)]
    notes.append(exposed_note(exposure, contrasts.levels))
    return Effect(title, contrasts, estimates, errors, replicates, (*notes, fit.response.note, *fit.notes))
