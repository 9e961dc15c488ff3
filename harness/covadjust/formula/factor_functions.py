"""R's functions that make and convert factors. See `functions` for the conventions."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import FormulaError, listing
from covadjust.formula.arguments import State, labels_in, observed, one_count, one_flag, one_number
from covadjust.formula.values import Factor, Logical, Value, as_factor, length, missing_level, numbers, strings


def _relabel(factor: Factor, labels: Value) -> Factor:
    names = labels_in(labels)
    if len(names) == 1 < len(factor.levels):
        names = tuple(f"{names[0]}{k + 1}" for k in range(len(factor.levels)))
    if len(names) != len(factor.levels):
        raise FormulaError(f"it has {len(names)} labels for {len(factor.levels)} levels")
    return replace(factor, levels=names).recode(tuple(dict.fromkeys(names)))


def r_factor(
    state: State,
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    *,
    ordered: Value | None = None,
) -> Factor:
    factor = as_factor(x)
    if levels is not None:
        order = labels_in(levels)
        if len(set(order)) < len(order):
            raise FormulaError("'levels' names a level twice")
    else:
        order = state.setdefault("levels", factor.used_levels())
        unseen = tuple(level for level in factor.used_levels() if level not in set(order))
        if unseen and labels is not None:
            raise FormulaError(f"the model was fitted without the values {listing(unseen)}")
        order += unseen
    factor = replace(factor.recode(order), text=False, ordered=one_flag(ordered, "ordered", factor.ordered))
    return factor if labels is None else _relabel(factor, labels)


def r_ordered(state: State, x: Value, levels: Value | None = None, labels: Value | None = None) -> Factor:
    return r_factor(state, x, levels, labels, ordered=np.ones(1))


def r_as_factor(state: State, x: Value) -> Factor:
    return x if isinstance(x, Factor) and not x.text else r_factor(state, x)


def r_relevel(state: State, x: Value, ref: Value) -> Factor:
    if not isinstance(x, Factor) or x.ordered:
        raise FormulaError("it needs text or an unordered factor. Write relevel(factor(x), ref = ...)")
    if not state:
        if isinstance(ref, Factor):
            wanted = strings(ref)
        else:
            position = one_number(ref, "ref")
            wanted = [level for k, level in enumerate(x.levels, 1) if k == position]
        if len(wanted) != 1 or wanted[0] not in x.levels:
            raise FormulaError(f"'ref' must be one of the levels {listing(x.levels)}, in quotes")
        state["levels"] = (wanted[0], *x.levels)
    return replace(x.recode(tuple(dict.fromkeys(state["levels"] + x.levels))), text=False)


def r_as_numeric(state: State, x: Value) -> Floats:
    if not isinstance(x, Factor):
        return numbers(x)
    if not x.text:
        levels = state.setdefault("levels", x.levels)
        if unseen := set(x.used_levels()).difference(levels):
            raise FormulaError(f"the model was fitted without the levels {listing(sorted(unseen))}")
        return np.where(x.codes < 0, np.nan, x.recode(levels).codes + 1)
    try:
        return np.array([*map(float, x.levels), np.nan])[x.codes]
    except ValueError as error:
        raise FormulaError(f"{error}. Set such values to missing first") from None


def r_droplevels(x: Value) -> Factor:
    if not isinstance(x, Factor):
        raise FormulaError("it needs a factor")
    return replace(x.recode(x.used_levels()), text=False)


def r_add_na(x: Value, ifany: Value | None = None) -> Factor:
    """`ifany` makes no difference, since a model drops a level that does not occur."""
    factor = as_factor(x)
    codes = np.where(factor.codes < 0, len(factor.levels), factor.codes)
    return Factor(codes, (*factor.levels, missing_level(factor.levels)), factor.ordered)


def _cut_points(x: Value, breaks: Value) -> Floats:
    if length(breaks) > 1:
        points = np.sort(numbers(breaks))
        if not (np.diff(points) > 0).all():
            raise FormulaError("'breaks' are not all different. Use fewer groups")
        return points
    low, high = observed(x).min(), observed(x).max()
    margin = (high - low or abs(low) or 1.0) / 1000
    count = one_count(breaks, "breaks", lowest=2)
    points = np.linspace(low, high, count + 1) if high > low else np.linspace(low - margin, low + margin, count + 1)
    points[[0, -1]] = low - margin, high + margin
    return points


def _interval_names(points: Floats, closed_right: bool, closed_end: bool, least_digits: int) -> tuple[str, ...]:
    """With as many digits as tell the ends apart, up to 12."""
    for digits in range(least_digits, max(least_digits, 12) + 1):
        ends = [f"{point + 0.0:.{digits}g}" for point in points]
        if len(set(ends)) == len(ends):
            break
    else:
        return tuple(f"Range_{k}" for k in range(1, len(points)))
    infinities = {"-inf": "-Inf", "inf": " Inf" if "-inf" in ends else "Inf"}  # R pads them to one width
    ends = [infinities.get(end, end) for end in ends]
    opening, closing = "(]" if closed_right else "[)"
    names = [f"{opening}{low},{high}{closing}" for low, high in pairwise(ends)]
    if closed_end:
        names[0] = "[" + names[0][1:]
        names[-1] = names[-1][:-1] + "]"
    return tuple(names)


def r_cut(
    state: State,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | None = None,
    right: Value | None = None,
    dig_lab: Value | None = None,
    ordered_result: Value | None = None,
) -> Value:
    if not state:
        state["points"] = _cut_points(x, breaks)
    points, values = state["points"], numbers(x)
    count = len(points) - 1
    closed_right = one_flag(right, "right", True)
    closed_end = one_flag(include_lowest, "include.lowest")
    codes = np.searchsorted(points, values, side="left" if closed_right else "right") - 1
    if closed_end and closed_right:
        codes[values == points[0]] = 0
    elif closed_end:
        codes[values == points[-1]] = count - 1
    codes[codes >= count] = -1
    if isinstance(labels, Logical) and not one_flag(labels, "labels"):
        return np.where(codes < 0, np.nan, codes + 1)
    names = _interval_names(points, closed_right, closed_end, one_count(dig_lab, "dig.lab", 3))
    factor = Factor(codes, names, one_flag(ordered_result, "ordered_result"))
    if labels is None:
        return factor
    if length(labels) != count:
        raise FormulaError(f"it has {length(labels)} labels for {count} intervals")
    return _relabel(factor, labels)
