"""Standardised mean differences and variance ratios."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.diagnostics.overlap import weight_note, weight_table
from covadjust.formula.design import Design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.study import Study
from covadjust.formula.values import as_factor
from covadjust.inference.result import Result, Summary
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.plots.dots import love

_SCALES = {"ATT": ((0, 1), "the exposed"), "ATC": ((1, 0), "the unexposed")}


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

    def plot(self, threshold: float = 0.1, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """A love plot of the `top` largest differences, before or after weighting; None shows all."""
        table = self.table[["smd_before", "smd_after"]].set_axis(["unweighted", "weighted"], axis=1)
        return love(table, self.title, threshold, top, ax)


def _columns(design: Design) -> dict[str, Floats]:
    """The design's columns, but with a factor of several levels as an indicator of each."""
    columns: dict[str, Floats] = {}
    for term in design.terms:
        first = term.codings[0]
        if len(term.codings) == 1 and first.levels and (len(first.levels) > 2 or first.polynomials is not None):
            assert design.parsed is not None
            value = evaluate(design.parsed.variables[first.variable], design.source, design.states)
            codes = as_factor(value).recode(first.levels).codes[design.rows]
            columns |= {first.variable + level: (codes == code) * 1.0 for code, level in enumerate(first.levels)}
        else:
            columns |= {design.names[j]: design.matrix[:, j] for j in design.term_columns[term.label]}
    return columns


def _moments(x: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Means, and variances that are the usual n - 1 ones under equal weights."""
    w = w / w.sum()
    mean = x @ w
    return mean, np.square(x - mean[:, None]) @ w / (1 - w @ w)


def balance_table(study: Study, weights: Floats, estimand: str) -> Balance:
    """Differences are exposed less unexposed, over an unweighted standard deviation that suits the estimand."""
    columns, a = _columns(study.design), study.exposure.values
    x = np.array(list(columns.values())).reshape(len(columns), len(a))
    low, high = x.min(axis=1), x.max(axis=1)
    binary = np.all((x == low[:, None]) | (x == high[:, None]), axis=1)
    shares, whose = _SCALES.get(estimand, ((0.5, 0.5), "both arms, pooled as the root of their mean variance"))
    with np.errstate(all="ignore"):
        before, after = (np.array([_moments(x, w * (a == arm)) for arm in (0, 1)]) for w in (1.0, weights))
        variances = np.where(binary, (before[:, 0] - low) * (high - before[:, 0]), before[:, 1])
        scale = np.sqrt(np.array(shares) @ variances)
        table = {"mean_unexposed": before[0, 0], "mean_exposed": before[1, 0]}
        for name, moments in (("before", before), ("after", after)):
            table[f"smd_{name}"] = np.where(low < high, (moments[1, 0] - moments[0, 0]) / scale, 0.0)
        for name, moments in (("before", before), ("after", after)):
            table[f"vr_{name}"] = np.where(binary, np.nan, moments[1, 1] / moments[0, 1])
    notes = (
        f"smd is exposed less unexposed, over the unweighted standard deviation of {whose}; the same before and "
        "after. A binary covariate's variance is p(1 - p). vr is the exposed's variance over the unexposed's.",
        f"{np.sum(np.abs(table['smd_after']) > 0.1)} of {len(x)} differences exceed 0.1 "
        f"after weighting for the {estimand}.",
        weight_note(weight_table(a, weights)),
        *study.notes(),
    )
    return Balance(pd.DataFrame(table, pd.Index(columns, name="covariate")), f"Balance: {study.comparison}", notes)
