"""The predictors of the imputation models: the columns, the analysis's derived terms, and its interactions."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.formula.arguments import State
from covadjust.formula.evaluator import evaluate
from covadjust.formula.survival import Surv
from covadjust.formula.syntax import Node
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Matrix, Value, is_missing, numbers, ranges, take
from covadjust.study.follow_up import FollowUp


def _events_and_hazards(outcome: Surv) -> Matrix:
    """For each cause, whether a row had it, and its cumulative hazard by the row's end (White and Royston 2009)."""
    rows = np.flatnonzero(~is_missing(outcome))
    follow_up = FollowUp.of(take(outcome, rows), "Surv()")
    at_risk = np.maximum(follow_up.at_risk(follow_up.times, np.ones(len(rows))), 1)
    columns = np.full((len(outcome.causes), 2, len(outcome.values)), np.nan)
    for code, (events, hazards) in enumerate(columns, 1):
        events[rows] = follow_up.status == code
        cumulative = np.cumsum(np.bincount(follow_up.stop, events[rows], len(at_risk)) / at_risk)
        hazards[rows] = cumulative[follow_up.stop] - (0 if follow_up.start is None else cumulative[follow_up.start])
    return Matrix(columns.reshape(-1, len(outcome.values)).T, ("event", "hazard") * len(outcome.causes))


def _raw_columns(value: Value, levels: tuple[str, ...]) -> Floats:
    """(columns, rows), with NaN where a value is missing or infinite. A factor has an indicator for each level."""
    if isinstance(value, Factor):
        codes = value.codes if value.levels == levels else value.recode(levels).codes
        indicators = codes == np.arange(int(len(levels) <= 2), len(levels))[:, None]
        return np.where(codes < 0, np.nan, indicators)
    columns = value.values.T if isinstance(value, Matrix) else numbers(value)[None]
    return np.where(np.isfinite(columns), columns, np.nan)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A variable, as rows `span` of the matrix of predictors."""

    node: Node | None  # None for values that are no function of the columns
    reads: frozenset[str]  # the columns that it is computed from
    span: range
    levels: tuple[str, ...]
    centres: Floats
    scales: Floats

    def standardised(self, value: Value) -> Floats:
        """(columns, rows). What is undefined, such as the logarithm of zero, stands at the centre."""
        return np.nan_to_num((_raw_columns(value, self.levels) - self.centres) / self.scales, copy=False)


class Predictors:
    """All of them, with the rows of the matrix that they start from. The first row is the intercept."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.by_label: dict[str, Predictor] = {}
        self.states: dict[str, State] = {}  # knots and the like, from the observed values
        self.rows: list[Floats] = [np.ones(table.size)]

    def add(self, label: str, value: Value, node: Node | None = None, reads: frozenset[str] = frozenset()) -> None:
        """Centres and scales come from the observed values, and stay as they are."""
        levels = value.used_levels() if isinstance(value, Factor) else ()
        centres, scales = [], []
        for column in _raw_columns(value, levels):
            seen = column[~np.isnan(column)]
            low, high, is_binary = ranges(seen) if seen.size else (0.0, 0.0, True)
            span = (high - low) or 1.0
            centres.append(seen.mean() if seen.size else 0.0)
            scales.append(span if is_binary else 2 * span * np.std((seen - low) / span))
        span = range(len(self.rows), len(self.rows) + len(centres))
        predictor = Predictor(node, reads, span, levels, np.c_[centres], np.c_[scales])
        self.by_label[label] = predictor
        self.rows.extend(predictor.standardised(value))

    def evaluate(self, node: Node, table: Table) -> Value:
        """A derived term, on some completion of the table."""
        value = evaluate(node, table, self.states)
        return _events_and_hazards(value) if isinstance(value, Surv) else value
