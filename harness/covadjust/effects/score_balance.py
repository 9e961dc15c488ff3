"""Balance with respect to treatment and to the outcome: equations (3) and (5) of McCandless et al. (2009)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.diagnostics.columns import balance_columns
from covadjust.errors import ConvergenceError, check_choice
from covadjust.formula.grouped import built_columns
from covadjust.formula.plain import design_from_arrays
from covadjust.formula.values import ranges
from covadjust.models.family import LOGISTIC, Family, get_family
from covadjust.models.generalized import unchecked_glm
from covadjust.plots.canvas import MOST_ROWS
from covadjust.plots.intervals import forest_panels
from covadjust.results.distributions import normal_columns
from covadjust.results.result import Result, Summary
from covadjust.study.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class ScoreBalance(Result):
    """How each covariate is associated with the exposure, and with the outcome among the unexposed."""

    table: pd.DataFrame
    title: str
    notes: tuple[str, ...]
    scale: str  # of the associations with the outcome

    def tidy(self) -> pd.DataFrame:
        """A row for each `respect` ("treatment" or "outcome"), `analysis` and `covariate`, with Wald limits."""
        return self.table.copy()

    def spread(self) -> pd.DataFrame:
        """The `median`, `iqr`, `mean` and `variance` of the estimates over the covariates: the paper's Table 2."""
        groups = self.table["estimate"].groupby(["respect", "analysis"], sort=False)
        iqr = groups.quantile(0.75) - groups.quantile(0.25)
        return pd.DataFrame({"median": groups.median(), "iqr": iqr, "mean": groups.mean(), "variance": groups.var()})

    def summary(self) -> Summary:
        """`spread()` with its conventions."""
        return Summary(self.title, self.spread(), self.notes)

    def plot(self, respect: str = "treatment", top: int | None = MOST_ROWS, ax: Any = None) -> np.ndarray:
        """The paper's Figure 2, or with "outcome" its Figure 3: an axes for each analysis. None shows all rows."""
        check_choice("respect", respect, ["treatment", "outcome"])
        tables = {name: part.droplevel(0) for name, part in self.table.xs(respect).groupby("analysis", sort=False)}
        label = "Log odds ratio" if respect == "treatment" else self.scale.capitalize().removesuffix("s")
        return forest_panels(tables, f"Balance with respect to the {respect}", label, top, ax)


def _halved(column: Floats) -> Floats:
    """The higher of two values, or else a value above the median; or at it, if that is the highest."""
    low, high, binary = ranges(column)
    middle = low if binary else np.median(column)
    is_upper = column > middle if middle < high else column == high
    return is_upper.astype(float)


def _last_slope(y: Floats, columns: list[Floats], family: Family) -> tuple[float, float]:
    """The last column's coefficient and its standard error; NaN if it is aliased or infinite."""
    try:
        fit = unchecked_glm(design_from_arrays(y, np.column_stack([np.ones(len(y)), *columns])), family)
    except ConvergenceError:  # as when all of a rare level lie beyond the spline's last knot
        return np.nan, np.nan
    likelihood, separation = fit.optimum.likelihood, fit.optimum.separation
    last = likelihood.constraints([len(likelihood.kept) - 1])[0]
    if not likelihood.kept[-1] or (separation and separation.involves(last)):
        return np.nan, np.nan
    return fit.coefficients[-1], float(np.linalg.norm(fit.cov_factor[:, -1]))


def score_balance(study: Study, adjustments: Mapping[str, Floats], alpha: float) -> ScoreBalance:
    """`adjustments` holds each analysis's terms in its score. The crude analysis, with none, comes first."""
    a, (names, columns) = study.exposure.values, balance_columns(study.design, each_level=False)
    unexposed, family = a == 0, get_family(study.family)
    analyses = {"crude": np.empty((len(a), 0)), **adjustments}
    slopes = np.empty((2, len(analyses), len(names), 2))
    for j in range(len(names)):
        half = _halved(built_columns(columns, [j])[:, 0])
        for k, terms in enumerate(analyses.values()):
            slopes[0, k, j] = _last_slope(half, [terms, a], LOGISTIC)
            slopes[1, k, j] = _last_slope(study.y[unexposed], [terms[unexposed], half[unexposed]], family)
    estimate, se = slopes.reshape(-1, 2).T
    keys = [
        (respect, analysis, name) for respect in ("treatment", "outcome") for analysis in analyses for name in names
    ]
    index = pd.MultiIndex.from_tuples(keys, names=["respect", "analysis", "covariate"])
    table = pd.DataFrame(normal_columns(estimate, se, alpha), index)
    scale = {"binomial": "log odds ratios", "poisson": "log rate ratios", "gaussian": "mean differences"}[study.family]
    notes = [
        "Treatment: log odds ratios of each covariate, exposed against unexposed. "
        f"Outcome: {scale} of the outcome for each covariate, among the unexposed.",
        "Covariates are taken one at a time, and split at the median unless they have two values.",
    ]
    if lost := int(np.isnan(estimate).sum()):
        notes.append(f"{lost} of {len(table)} estimates are infinite or undetermined, and are left out.")
    return ScoreBalance(table, f"Balance given the score: {study.comparison}", (*notes, *study.notes()), scale)
