"""Standardised mean differences and variance ratios."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats, Ints
from covadjust.diagnostics.columns import balance_columns
from covadjust.diagnostics.overlap import arm_sizes, weight_note
from covadjust.errors import InputError
from covadjust.formula.attributes import with_labels
from covadjust.formula.grouped import Columns, GroupedMatrix
from covadjust.mcmc.sampler import posterior_table
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.plots.dots import love
from covadjust.results.result import Result, Summary, table_of
from covadjust.rounding import confidence_level, fixed
from covadjust.study.moments import column_moments, column_ranges
from covadjust.study.study import Study

IMBALANCED = 0.1  # a standardised difference (Austin and Stuart 2015)
_SCALES = {"ATT": "the exposed", "ATC": "the unexposed"}
_POOLED = "the arms, pooled as the root of their mean variance"


@dataclass(frozen=True, eq=False, repr=False)
class Balance(Result):
    """How far apart the arms are in each covariate, before and after weighting."""

    table: pd.DataFrame
    title: str
    notes: tuple[str, ...]
    levels: int = 2  # of the exposure that are compared; 0 for a dose

    def tidy(self) -> pd.DataFrame:
        """Unweighted means; `smd_before` and `smd_after`; and the variance ratios `vr_before` and `vr_after`.

        For a dose, `correlation_before` and `correlation_after`.
        """
        return self.table.copy()

    def summary(self) -> Summary:
        """`tidy()` with its conventions. Readers get any subgroups side by side."""
        if self.table.index.nlevels == 1:
            return Summary(self.title, self.table, self.notes)
        wide = self._by_subgroup()
        shown = wide.map(lambda value: fixed(value, 3))
        shown.columns = [f"{subgroup} ({when})" for subgroup, when in wide.columns]
        return Summary(self.title, self.table, (f"{self._measure}.", *self.notes), shown)

    @property
    def _measure(self) -> str:
        difference = "exposed less unexposed" if self.levels == 2 else "the largest between two arms"
        return f"Standardised mean difference, {difference}" if self.levels else "Correlation with the dose"

    def _differences(self) -> pd.DataFrame:
        """A column for each set of weights."""
        table = self.table.filter(regex="^(smd|correlation)_").rename(columns=lambda name: name.partition("_")[2])
        return table.rename(columns={"before": "unweighted", "after": "weighted"})

    def _by_subgroup(self) -> pd.DataFrame:
        parts = self._differences().groupby(level=0, sort=False)
        return pd.concat({subgroup: part.droplevel(0) for subgroup, part in parts}, axis=1, sort=False)

    def with_labels(self, labels: Mapping[str, str]) -> "Balance":
        """With words in place of some columns' names."""
        return replace(self, table=self.table.rename(index=lambda name: with_labels(name, labels)))

    def plot(self, threshold: float = 0.1, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """A love plot of the `top` largest differences, before or after weighting; None shows all."""
        table = self._differences()
        if table.index.nlevels > 1:
            last = table.columns[-1]
            table = self._by_subgroup().xs(last, axis=1, level=1).add_suffix(f", {last}")
        return love(table, self.title, threshold, top, ax, self._measure)


def _moments(x: Columns, a: Floats | Ints, weights: Floats, arms: int = 2) -> Floats:
    """(weightings, arms, mean and variance, columns). Under equal weights the variance is the usual n - 1 one."""
    found = np.empty((len(weights), arms, 2, x.shape[1]))
    for arm in range(arms):
        own = np.flatnonzero(a == arm)
        w = weights.take(own, axis=1)
        rows = x[own] if isinstance(x, GroupedMatrix) else x.T.take(own, axis=1).T
        means, variances = column_moments(rows, w)
        unbiased = 1 - np.square(w).sum(axis=1) / w.sum(axis=1) ** 2
        found[:, arm, 0], found[:, arm, 1] = means, variances / unbiased[:, None]
    return found


def _arm_shares(estimand: str, arms: int) -> Floats:
    """Of each arm's variance, in the scale of a standardised difference."""
    if estimand == "ATT":
        return np.array([0, *[1 / (arms - 1)] * (arms - 1)])
    return np.eye(arms)[0] if estimand == "ATC" else np.full(arms, 1 / arms)


def _scale(x: Columns, unweighted: Floats, estimand: str) -> tuple[Floats, Bools]:
    """From the arms' moments: each column's scale, which is infinite for a constant; and which are binary."""
    low, high, binary = column_ranges(x)
    variances = np.where(binary, (unweighted[:, 0] - low) * (high - unweighted[:, 0]), unweighted[:, 1])
    return np.where(low < high, np.sqrt(_arm_shares(estimand, len(variances)) @ variances), np.inf), binary


def _before(means: Floats, scale: Floats) -> dict[str, Floats]:
    return {"mean_unexposed": means[0], "mean_exposed": means[1], "smd_before": (means[1] - means[0]) / scale}


def _balance(
    study: Study, names: pd.Index, table: dict[str, Any], estimand: str, columns: str, weights: str
) -> Balance:
    imbalanced = np.count_nonzero(np.abs(table["smd_after"]) > IMBALANCED)
    has_two_arms = len(study.exposure.compared) == 2
    difference = "exposed less unexposed" if has_two_arms else "the largest difference between two arms"
    notes = (
        f"smd is {difference}, over the unweighted standard deviation of {_SCALES.get(estimand, _POOLED)}; the same "
        f"before and after. A binary covariate's variance is p(1 - p). {columns}",
        f"{imbalanced} of {len(names)} differences exceed {IMBALANCED} after weighting for the {estimand}.",
        weights,
        "" if study.survey is None else "Here unweighted means weighted by the survey's weights alone.",
    )
    title, levels = f"Balance: {study.comparison}", len(study.exposure.compared)
    return Balance(table_of(table, names), title, (*filter(None, notes), *study.notes()), levels)


def _between_arms(means: Floats) -> Floats:
    """Exposed less unexposed; or of three or more arms, the largest difference."""
    return means[1] - means[0] if len(means) == 2 else np.ptp(means, axis=0)


def _variance_ratio(variances: Floats) -> Floats:
    """The exposed's over the unexposed's; or of three or more arms, the largest ratio."""
    return variances[1] / variances[0] if len(variances) == 2 else variances.max(axis=0) / variances.min(axis=0)


def standardised_differences(x: Columns, arms: Ints, weights: Floats, estimand: str) -> Floats:
    """Of each column, under each row of `weights`. The first row also gives the scale."""
    with np.errstate(all="ignore"):
        moments = _moments(x, arms, weights, int(arms.max()) + 1)
        scale, _ = _scale(x, moments[0], estimand)
        return np.array([_between_arms(own[:, 0]) / scale for own in moments])


def _correlations(x: Columns, study: Study, weights: Floats) -> Floats:
    """Each column's weighted covariance with the dose, over their standard deviations before weighting."""
    dose, before = study.exposure.values, study.counts / study.counts.sum()
    shares = weights / weights.sum()
    low, high, binary = column_ranges(x)
    (means,), (variances,) = column_moments(x, before[None])
    centred = replace(x, others=x.others - means[~x.is_indicator]) if isinstance(x, GroupedMatrix) else x - means
    covariances = (shares * (dose - shares @ dose)) @ centred / (1 - shares @ shares)
    variances /= np.where(binary, 1, 1 - before @ before)
    return covariances / np.where(low < high, np.sqrt(variances), np.inf) / np.sqrt(np.cov(dose, aweights=before))


def _covariate_blocks(study: Study) -> Iterable[Columns]:
    """The covariates' own columns, a few at a time, each as (n, columns)."""
    x = study.formula_design.columns
    if isinstance(x, GroupedMatrix):
        return [replace(x, others=x.others[:, 1:], is_indicator=x.is_indicator[1:])]
    return (block.T for _, block in study.covariates.blocks())


def weighted_differences(study: Study, weights: Floats, estimand: str) -> Floats:
    """Nearly `balance_table`'s `smd_after`, for each of the covariates' own columns, in two passes over them."""
    exposure = study.exposure
    if exposure.is_dose:
        return _correlations(study.design.columns, study, weights)[1:]
    count = len(exposure.compared)
    in_arm = exposure.values == np.arange(count)[:, None]
    before_and_after = np.concatenate([in_arm * study.counts, in_arm * weights])
    differences = [np.zeros(0)]
    for x in _covariate_blocks(study):
        means, variances = column_moments(x, before_and_after)
        scale = np.sqrt(_arm_shares(estimand, count) @ variances[:count])
        differences.append(_between_arms(means[count:]) / np.where(scale > 0, scale, np.inf))
    return np.concatenate(differences)


def _dose_balance(study: Study, weights: Floats) -> Balance:
    names, x = balance_columns(study.design)
    before, after = _correlations(x, study, study.counts), _correlations(x, study, weights)
    notes = (
        "A correlation is the weighted covariance with the dose, over the unweighted standard deviations. A binary "
        "covariate's variance is p(1 - p).",
        f"{np.sum(np.abs(after) > IMBALANCED)} of {len(after)} correlations exceed {IMBALANCED} after weighting.",
        weight_note(arm_sizes(study.exposure, weights)),
    )
    table = table_of({"correlation_before": before, "correlation_after": after}, names)
    return Balance(table, f"Balance: {study.exposure.name}", (*notes, *study.notes()), levels=0)


def balance_table(study: Study, weights: Floats, estimand: str) -> Balance:
    """Differences are over an unweighted standard deviation that suits the estimand. A dose has correlations."""
    exposure = study.exposure
    if exposure.is_dose:
        return _dose_balance(study, weights)
    (names, x), arms = balance_columns(study.design), len(exposure.compared)
    with np.errstate(all="ignore"):
        before, after = _moments(x, exposure.values, np.array([study.counts, weights]), arms)
        scale, binary = _scale(x, before, estimand)
        labels = ("unexposed", "exposed") if arms == 2 else exposure.compared
        table = {f"mean_{label}": means for label, means in zip(labels, before[:, 0], strict=True)}
        table |= {"smd_before": _between_arms(before[:, 0]) / scale, "smd_after": _between_arms(after[:, 0]) / scale}
        for name, moments in (("before", before), ("after", after)):
            table[f"vr_{name}"] = np.where(binary, np.nan, _variance_ratio(moments[:, 1]))
    ratio = "the exposed's variance over the unexposed's" if arms == 2 else "the largest ratio of two arms' variances"
    sizes = weight_note(arm_sizes(exposure, weights))
    return _balance(study, names, table, estimand, f"vr is {ratio}.", sizes)


def _mean_differences(x: Any, exposed: Floats, weights: Floats) -> Floats:
    """Exposed less unexposed, (columns, draws), for `x` (columns, n) and `weights` (draws, n)."""
    unexposed = 1 - exposed
    signs_over_totals = np.outer(1 / (weights @ exposed), exposed) - np.outer(1 / (weights @ unexposed), unexposed)
    return x @ (weights * signs_over_totals).T


def balance_over_draws(study: Study, weights: Iterable[Floats], estimand: str, alpha: float) -> Balance:
    """As `balance_table`, for blocks of weights that are each (draws, n). A sparse matrix stays sparse."""
    a, matrix = study.exposure.values, study.given_matrix
    if matrix is None:
        names, own = balance_columns(study.design)
        x = own.T
        blocks: Iterable[Columns] = [own]
    else:
        names, x = pd.Index(matrix.names, name="covariate"), matrix.x.T
        blocks = _covariate_blocks(study)
    if not len(names):
        raise InputError("There are no covariates to compare. Name some.")
    with np.errstate(all="ignore"):
        parts = []
        for block in blocks:
            (before,) = _moments(block, a, np.ones((1, len(a))))
            parts.append([*before[:, 0], _scale(block, before, estimand)[0]])
        means, (scale,) = np.split(np.hstack(parts), [2])
        differences = np.hstack([_mean_differences(x, a, block) for block in weights]).T
        after = posterior_table(differences / scale, names, alpha)
        table = _before(means, scale)
    table |= {"smd_after": after["estimate"], "lower": after["lower"], "upper": after["upper"]}
    columns = f"smd_after is the mean over the draws, and {confidence_level(alpha)} of them lie from lower to upper."
    return _balance(study, names, table, estimand, columns, "")
