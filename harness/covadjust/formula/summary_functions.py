"""R's functions that look at a whole column. See `functions` for the conventions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError
from covadjust.formula.arguments import State, observed, one_choice, one_count, one_flag
from covadjust.formula.quantiles import quantiles
from covadjust.formula.values import Factor, Value, is_missing, numbers


def summary(statistic: Callable[[Floats], Any]) -> Callable[..., Value]:
    """The R function that gives a statistic of the values."""

    def apply(state: State, x: Value, *, na_rm: Value | None = None) -> Value:
        if not state:
            if is_missing(x).any() and not one_flag(na_rm, "na.rm"):
                raise FormulaError("the column has missing values. Add na.rm = TRUE")
            state["value"] = np.atleast_1d(statistic(observed(x)))
        return state["value"]

    return apply


def _variance(x: Floats) -> float:
    return float(np.var(x, ddof=1)) if len(x) > 1 else np.nan


def _mean(x: Floats) -> float:
    """In extended precision, as in R, so that a value that equals the mean compares as equal."""
    return float(np.mean(x, dtype=np.longdouble))


STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "mean": _mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "var": _variance,
    "sd": lambda x: np.sqrt(_variance(x)),
}


def r_quantile(
    state: State,
    x: Value,
    probs: Value | None = None,
    na_rm: Value | None = None,
    names: Value | None = None,  # a model has no use for them
    type: Value | None = None,
) -> Value:
    probabilities = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise FormulaError("'probs' must lie between 0 and 1")
    kind = one_count(type, "type", 7, highest=9)
    statistic = partial(quantiles, probabilities=probabilities, kind=kind)
    return summary(statistic)(state, x, na_rm=na_rm)


def r_iqr(state: State, x: Value, na_rm: Value | None = None, type: Value | None = None) -> Floats:
    quartiles = r_quantile(state, x, np.array([0.25, 0.75]), na_rm, type=type)
    return np.diff(numbers(quartiles))


def _sort_keys(x: Value) -> Floats:
    if isinstance(x, Factor):
        return np.where(x.codes < 0, np.nan, x.codes)
    return numbers(x)


def _ranks_among(keys: Floats, ordered: Floats, ties: str) -> Floats:
    """A value that is not among the `ordered` ones gets a rank between those of its neighbours."""
    lowest = np.searchsorted(ordered, keys, side="left") + 1.0
    highest = np.searchsorted(ordered, keys, side="right") + 0.0
    middle = (lowest + highest) / 2
    among_ties = {"min": lowest, "max": highest}.get(ties, middle)
    return np.where(highest < lowest, middle, among_ties)


def _ranks(keys: Floats, ties: str) -> Floats:
    """Of values with no NaN."""
    if ties == "last":
        return _ranks(keys[::-1], "first")[::-1]
    if ties == "first":
        return np.argsort(np.argsort(keys, kind="stable")) + 1.0
    return _ranks_among(keys, np.sort(keys), ties)


def r_rank(state: State, x: Value, na_last: Value | None = None, ties_method: Value | None = None) -> Floats:
    """New data are ranked among the data of the fit."""
    ties = one_choice(ties_method, "ties.method", ("average", "first", "last", "max", "min"))
    keeps_missing = isinstance(na_last, Factor) and one_choice(na_last, "na.last", ("keep",))
    if isinstance(x, Factor):
        levels = state.setdefault("levels", x.levels)
        if not set(x.used_levels()) <= set(levels):
            raise FormulaError("levels that the model was fitted without have no rank")
        x = x.recode(levels)
    keys = _sort_keys(x)
    missing = np.isnan(keys)
    fitted = state.setdefault("keys", keys)
    if not np.array_equal(keys, fitted, equal_nan=True):
        ordered = np.sort(fitted[~np.isnan(fitted)])
        return np.where(missing, np.nan, _ranks_among(keys, ordered, ties) + state["ranked first"])
    if missing.any() and na_last is None:
        raise FormulaError('R would rank the missing values as the highest. Add na.last = "keep" to leave them out')
    ranks = np.full(len(keys), np.nan)
    ranks[~missing] = _ranks(keys[~missing], ties)
    state["ranked first"] = 0
    if keeps_missing:
        return ranks
    if one_flag(na_last, "na.last", True):
        ranks[missing] = np.count_nonzero(~missing) + np.arange(missing.sum()) + 1
    else:
        state["ranked first"] = missing.sum()
        ranks += missing.sum()
        ranks[missing] = np.arange(missing.sum()) + 1
    return ranks
