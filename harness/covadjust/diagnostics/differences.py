"""Standardised mean differences and variance ratios."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.diagnostics.columns import balance_columns
from covadjust.diagnostics.overlap import arm_sizes, weight_note
from covadjust.errors import InputError
from covadjust.formula.attributes import with_labels
from covadjust.formula.values import ranges
from covadjust.mcmc.sampler import posterior_table
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.plots.dots import love
from covadjust.results.result import Result, Summary, table_of
from covadjust.rounding import fixed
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


def _moments(x: Floats, a: Floats, weights: Floats, arms: int = 2) -> Floats:
    """(weightings, arms, mean and variance, columns). Under equal weights the variance is the usual n - 1 one."""
    found = np.empty((len(weights), arms, 2, len(x)))
    for arm in range(arms):
        own = np.flatnonzero(a == arm)
        w, centred = weights[:, own] / weights[:, own].sum(axis=1, keepdims=True), x.take(own, axis=1)
        centre = centred.mean(axis=1)
        centred -= centre[:, None]
        shift = w @ centred.T
        spread = np.maximum(w @ np.square(centred, out=centred).T - shift**2, 0)
        found[:, arm, 0], found[:, arm, 1] = centre + shift, spread / (1 - np.square(w).sum(axis=1, keepdims=True))
    return found


def _arm_shares(estimand: str, arms: int) -> Floats:
    """Of each arm's variance, in the scale of a standardised difference."""
    counts = {"ATT": np.arange(arms) > 0, "ATC": np.arange(arms) == 0}.get(estimand, np.ones(arms))
    return counts / counts.sum()


def _scale(x: Floats, unweighted: Floats, estimand: str) -> tuple[Floats, Bools]:
    """From the arms' moments: each column's scale, which is infinite for a constant; and which are binary."""
    low, high, binary = ranges(x)
    variances = np.where(binary, (unweighted[:, 0] - low) * (high - unweighted[:, 0]), unweighted[:, 1])
    return np.where(low < high, np.sqrt(_arm_shares(estimand, len(variances)) @ variances), np.inf), binary


def _before(means: Floats, scale: Floats) -> dict[str, Floats]:
    return {"mean_unexposed": means[0], "mean_exposed": means[1], "smd_before": (means[1] - means[0]) / scale}


def _balance(study: Study, table: pd.DataFrame, estimand: str, columns: str, weights: str) -> Balance:
    has_two_arms = len(study.exposure.compared) == 2
    difference = "exposed less unexposed" if has_two_arms else "the largest difference between two arms"
    notes = (
        f"smd is {difference}, over the unweighted standard deviation of {_SCALES.get(estimand, _POOLED)}; the same "
        f"before and after. A binary covariate's variance is p(1 - p). {columns}",
        f"{np.sum(np.abs(table['smd_after'].to_numpy()) > IMBALANCED)} of {len(table)} differences exceed {IMBALANCED} "
        f"after weighting for the {estimand}.",
        weights,
        "" if study.survey is None else "Here unweighted means weighted by the survey's weights alone.",
    )
    title, levels = f"Balance: {study.comparison}", len(study.exposure.compared)
    return Balance(table, title, (*filter(None, notes), *study.notes()), levels)


def _between_arms(means: Floats) -> Floats:
    """Exposed less unexposed; or of three or more arms, the largest difference."""
    return means[1] - means[0] if len(means) == 2 else np.ptp(means, axis=0)


def _variance_ratio(variances: Floats) -> Floats:
    """The exposed's over the unexposed's; or of three or more arms, the largest ratio."""
    return variances[1] / variances[0] if len(variances) == 2 else variances.max(axis=0) / variances.min(axis=0)


def _correlations(x: Floats, study: Study, weights: Floats) -> Floats:
    """Each column's weighted covariance with the dose, over their standard deviations before weighting."""
    dose, before = study.exposure.values, study.counts / study.counts.sum()
    shares, (low, high, binary) = weights / weights.sum(), ranges(x)
    centred = x - (x @ before)[:, None]
    covariances = centred @ (shares * (dose - shares @ dose)) / (1 - shares @ shares)
    variances = np.square(centred) @ before / np.where(binary, 1, 1 - before @ before)
    return covariances / np.where(low < high, np.sqrt(variances), np.inf) / np.sqrt(np.cov(dose, aweights=before))


def weighted_differences(study: Study, weights: Floats, estimand: str) -> Floats:
    """Nearly `balance_table`'s `smd_after`, for each of the covariates' own columns, in two passes over them."""
    exposure, differences = study.exposure, np.zeros(len(study.covariates.names))
    if exposure.is_dose:
        return _correlations(study.design.matrix.T[1:], study, weights)
    count = len(exposure.compared)
    arms = 1.0 * (exposure.values == np.arange(count)[:, None])
    shares = np.vstack([arms * study.counts, arms * weights])
    shares = (shares / shares.sum(axis=1, keepdims=True)).T
    for part, x in study.covariates.blocks():
        x = x - x[:, :1]  # a distant origin would cancel in the variance
        means = x @ shares
        variances = np.square(x, out=x) @ shares[:, :count] - means[:, :count] ** 2
        with np.errstate(all="ignore"):
            scale = np.sqrt(np.maximum(variances @ _arm_shares(estimand, count), 0))
            differences[part] = _between_arms(means.T[count:]) / scale
    return np.where(np.isfinite(differences), differences, 0)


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
    return _balance(study, table_of(table, names), estimand, f"vr is {ratio}.", sizes)


def _mean_differences(x: Any, exposed: Floats, weights: Floats) -> Floats:
    """Exposed less unexposed, (columns, draws), for `x` (columns, n) and `weights` (draws, n)."""
    unexposed = 1 - exposed
    signs_over_totals = np.outer(1 / (weights @ exposed), exposed) - np.outer(1 / (weights @ unexposed), unexposed)
    return x @ (weights * signs_over_totals).T


def balance_over_draws(study: Study, weights: Iterable[Floats], estimand: str, alpha: float) -> Balance:
    """As `balance_table`, for blocks of weights that are each (draws, n). A sparse matrix stays sparse."""
    a, matrix = study.exposure.values, study.given_matrix
    if matrix is None:
        names, x = balance_columns(study.design)
        blocks: Iterable[Floats] = [x]
    else:
        names, x = pd.Index(matrix.names, name="covariate"), matrix.x.T
        blocks = (block for _, block in matrix.blocks())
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
    columns = f"smd_after is the mean over the draws, and {100 * (1 - alpha):g}% of them lie from lower to upper."
    return _balance(study, table_of(table, names), estimand, columns, "")
