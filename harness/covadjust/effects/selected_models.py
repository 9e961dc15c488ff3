"""The three models whose effects a replicate of `bootstrap_selection` holds."""

from collections.abc import Callable

import numpy as np

from covadjust.arrays import Floats
from covadjust.formula.design import Design
from covadjust.models.estimation import Estimate, estimate

MODELS = ("full", "selected", "refitted")  # selection repeated; and the data's own selected model held fixed


def under_each_model(
    effects: Callable[[Estimate, list[int]], list[float]],
    design: Design,
    full: Estimate,
    selected: list[int],
    chosen: list[int],
) -> Floats:
    """The `effects` of a fit to some columns, under each of the `MODELS`; then a flag for each selected term."""
    everything = list(range(len(full.coefficients)))
    by_columns = {tuple(everything): effects(full, everything)}
    for columns in (selected, chosen):
        if tuple(columns) not in by_columns:
            solution = estimate(full.model, full.base.likelihood.with_columns(columns))
            by_columns[tuple(columns)] = effects(solution, columns)
    values = np.array([by_columns[tuple(columns)] for columns in (everything, selected, chosen)])
    kept = set(selected)
    return np.concatenate([values.T.ravel(), [not kept.isdisjoint(span) for span in design.term_columns.values()]])
