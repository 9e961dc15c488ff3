"""Standardised mean differences and variance ratios."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Floats
from covadjust.diagnostics.overlap import arm_sizes, weight_note
from covadjust.errors import InputError
from covadjust.formula.attributes import with_labels
from covadjust.formula.design import Design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.values import as_factor, ranges
from covadjust.mcmc.sampler import posterior_table
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.plots.dots import love
from covadjust.results.result import Result, Summary, table_of
from covadjust.study.study import Study

IMBALANCED = 0.1  # a standardised difference (Austin and Stuart 2015)
_SCALES = {"ATT": ((0, 1), "the exposed"), "ATC": ((1, 0), "the unexposed")}
_POOLED = ((0.5, 0.5), "both arms, pooled as the root of their mean variance")


@dataclass(frozen=True, eq=False, repr=False)
class Balance(Result):
    """How far apart the arms are in each covariate, before and after weighting."""

    table: pd.DataFrame
    title: str
    notes: tuple[str, ...]

    def tidy(self) -> pd.DataFrame:
        """Unweighted means; `smd_before` and `smd_after`; and the variance ratios `vr_before` and `vr_after`."""
        return self.table.copy()

    def summary(self) -> Summary:
        """`tidy()` with its conventions."""
        return Summary(self.title, self.table, self.notes)

    def with_labels(self, labels: Mapping[str, str]) -> "Balance":
        """With words in place of some columns' names."""
        return replace(self, table=self.table.rename(index=lambda name: with_labels(name, labels)))

    def plot(self, threshold: float = 0.1, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """A love plot of the `top` largest differences, before or after weighting; None shows all."""
        names = {"smd_before": "unweighted", "smd_after": "weighted"}
        table = self.table.filter(regex="^smd_").rename(columns=lambda name: names.get(name, name[4:]))
        if table.index.nlevels > 1:
            table.index = [f"{covariate} ({subgroup})" for subgroup, covariate in table.index]
        return love(table, self.title, threshold, top, ax)


def _columns(design: Design) -> tuple[pd.Index, Floats]:
    """The design's names and (columns, n), but with a factor of several levels as an indicator of each."""
    columns: dict[str, Floats] = {}
    for term in design.terms:
        first = term.codings[0]
        if len(term.codings) == 1 and first.levels and (len(first.levels) > 2 or first.contrasts is not None):
            assert design.parsed is not None
            value = evaluate(design.parsed.variables[first.variable], design.source, design.states)
            codes = as_factor(value).recode(first.levels).codes[design.rows]
            columns |= {first.variable + level: (codes == code) * 1.0 for code, level in enumerate(first.levels)}
        else:
            columns |= {design.names[j]: design.matrix[:, j] for j in design.term_columns[term.label]}
    return pd.Index(columns, name="covariate"), np.array(list(columns.values())).reshape(-1, len(design.rows))


def _moments(x: Floats, a: Floats, weights: Floats) -> Floats:
    """(weightings, arms, mean and variance, columns). Under equal weights the variance is the usual n - 1 one."""
    found = np.empty((len(weights), 2, 2, len(x)))
    for arm in (0, 1):
        own = np.flatnonzero(a == arm)
        w, centred = weights[:, own] / weights[:, own].sum(axis=1, keepdims=True), x.take(own, axis=1)
        centre = centred.mean(axis=1)
        centred -= centre[:, None]
        shift = w @ centred.T
        spread = np.maximum(w @ np.square(centred, out=centred).T - shift**2, 0)
        found[:, arm, 0], found[:, arm, 1] = centre + shift, spread / (1 - np.square(w).sum(axis=1, keepdims=True))
    return found


def _scale(x: Floats, unweighted: Floats, estimand: str) -> tuple[Floats, Bools]:
    """From the arms' moments: each column's scale, which is infinite for a constant; and which are binary."""
    low, high, binary = ranges(x)
    variances = np.where(binary, (unweighted[:, 0] - low) * (high - unweighted[:, 0]), unweighted[:, 1])
    arm_shares, _ = _SCALES.get(estimand, _POOLED)
    return np.where(low < high, np.sqrt(np.array(arm_shares) @ variances), np.inf), binary


def _before(means: Floats, scale: Floats) -> dict[str, Floats]:
    return {"mean_unexposed": means[0], "mean_exposed": means[1], "smd_before": (means[1] - means[0]) / scale}


def _balance(study: Study, table: pd.DataFrame, estimand: str, columns: str, weights: str) -> Balance:
    notes = (
        "smd is exposed less unexposed, over the unweighted standard deviation of "
        f"{_SCALES.get(estimand, _POOLED)[1]}; the same before and after. A binary covariate's variance is p(1 - p). "
        + columns,
        f"{np.sum(np.abs(table['smd_after'].to_numpy()) > IMBALANCED)} of {len(table)} differences exceed {IMBALANCED} "
        f"after weighting for the {estimand}.",
        weights,
    )
    return Balance(table, f"Balance: {study.comparison}", (*filter(None, notes), *study.notes()))


def weighted_differences(study: Study, weights: Floats, estimand: str) -> Floats:
    """Nearly `balance_table`'s `smd_after`, for each of the covariates' own columns, in two passes over them."""
    exposed = study.exposure.values
    arms = np.column_stack([1 - exposed, exposed])
    shares = np.hstack([arms / arms.sum(axis=0), arms * weights[:, None] / (weights @ arms)])
    arm_shares, _ = _SCALES.get(estimand, _POOLED)
    differences = np.zeros(len(study.covariates.names))
    for part, x in study.covariates.blocks():
        x = x - x[:, :1]  # a distant origin would cancel in the variance
        means = x @ shares
        variances = np.square(x, out=x) @ shares[:, :2] - means[:, :2] ** 2
        with np.errstate(all="ignore"):
            differences[part] = (means[:, 3] - means[:, 2]) / np.sqrt(np.maximum(variances @ arm_shares, 0))
    return np.nan_to_num(differences, posinf=0, neginf=0)


def balance_table(study: Study, weights: Floats, estimand: str) -> Balance:
    """Differences are exposed less unexposed, over an unweighted standard deviation that suits the estimand."""
    (names, x), a = _columns(study.design), study.exposure.values
    with np.errstate(all="ignore"):
        before, after = _moments(x, a, np.array([np.ones(len(a)), weights]))
        scale, binary = _scale(x, before, estimand)
        table = _before(before[:, 0], scale) | {"smd_after": (after[1, 0] - after[0, 0]) / scale}
        for name, moments in (("before", before), ("after", after)):
            table[f"vr_{name}"] = np.where(binary, np.nan, moments[1, 1] / moments[0, 1])
    columns = "vr is the exposed's variance over the unexposed's."
    return _balance(study, table_of(table, names), estimand, columns, weight_note(arm_sizes(a, weights)))


def _mean_differences(x: Any, exposed: Floats, weights: Floats) -> Floats:
    """Exposed less unexposed, (columns, draws), for `x` (columns, n) and `weights` (draws, n)."""
    unexposed = 1 - exposed
    signs_over_totals = np.outer(1 / (weights @ exposed), exposed) - np.outer(1 / (weights @ unexposed), unexposed)
    return x @ (weights * signs_over_totals).T


def balance_over_draws(study: Study, weights: Iterable[Floats], estimand: str, alpha: float) -> Balance:
    """As `balance_table`, for blocks of weights that are each (draws, n). A sparse matrix stays sparse."""
    a, matrix = study.exposure.values, study.given_matrix
    if matrix is None:
        names, x = _columns(study.design)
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
