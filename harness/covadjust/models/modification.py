"""Whether the arms have the rows and events for the effect to vary with the covariates. Counts decide, not a test."""

from collections.abc import Iterable

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.formula.grouped import Columns, some_columns
from covadjust.formula.values import ranges

# For each coefficient of an arm's own model. Vittinghoff and McCulloch (2007) found five events enough for intervals.
PER_COEFFICIENT = 5
_PEEK = 64  # rows that are enough to show that a term has many values


def informative_counts(groups: Ints, y: Floats, family: str) -> Floats:
    """Of each group: its rows; or of a count its rows above 0; or of a binary outcome its events or non-events."""
    rows = np.bincount(groups).astype(float)
    if family.endswith("binomial"):
        events = np.bincount(groups, y)
        return np.minimum(events, rows - events)
    return np.bincount(groups, y > 0).astype(float) if family.endswith("poisson") else rows


def arms_support(arms: Ints, y: Floats, family: str, columns: int) -> bool:
    """Whether each arm can have its own model of so many columns, the intercept among them."""
    return bool(informative_counts(arms, y, family).min() >= PER_COEFFICIENT * columns)


def _has_thin_category(x: Columns, arms: Ints, y: Floats, family: str) -> bool:
    """Whether a term's columns mark categories, of which one has too few rows, or no events, in some arm."""
    key = x @ np.sqrt(np.arange(2, x.shape[1] + 2) + np.pi)  # one number for each pattern of the columns
    if len(set(key[:_PEEK].tolist())) > x.shape[1] + 1:
        return False
    patterns, categories = np.unique(key, return_inverse=True)
    if len(patterns) > x.shape[1] + 1 or len(patterns) == 1:
        return False
    cells = arms * len(patterns) + categories
    rows = np.bincount(cells, minlength=(arms.max() + 1) * len(patterns))
    return bool(rows.min() < PER_COEFFICIENT or informative_counts(cells, y, family).min() == 0)


def modifying_terms(x: Columns, spans: Iterable[range], arms: Ints, y: Floats, family: str) -> list[range]:
    """The terms, as spans of the columns of `x`, that the effect may vary with: all but those with a thin category.

    There are none if an arm cannot support a model of those terms.
    """
    if not arms_support(arms, y, family, 2):
        return []
    _, _, looks_binary = ranges(x[:_PEEK].T)
    kept = []
    for span in spans:
        is_continuous = len(span) == 1 and not looks_binary[span.start]
        if is_continuous or not _has_thin_category(some_columns(x, span), arms, y, family):
            kept.append(span)
    return kept if arms_support(arms, y, family, 1 + sum(map(len, kept))) else []
