"""Line up two models' columns by their values, and explain those that are left over."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import listing
from covadjust.ports.diagnosis.recomputing import close, in_span, refit, reproduces
from covadjust.ports.findings import Finding, explained
from covadjust.ports.names import label_key
from covadjust.ports.records import FitRecord, Rows
from covadjust.ports.signatures import BY_POSITION, MEAN, SKEW, SPREAD, WITH_OUTCOME, same_signature, signature

_MOST_BOUNDARIES = 8


def line_up(r: FitRecord, python: FitRecord) -> dict[int, int]:
    """R's column to Python's: by values where both sides have them, in any order of rows; else by name."""
    keys = [[label_key(name) for name in model.names] for model in (r, python)]
    if r.signatures is None or python.signatures is None:
        return {j: keys[1].index(key) for j, key in enumerate(keys[0]) if keys[1].count(key) == 1}
    best: dict[int, int] = {}
    has_positions = not np.isnan(r.signatures[BY_POSITION]).any()
    for last in (BY_POSITION, WITH_OUTCOME) if has_positions else (WITH_OUTCOME,):
        pairs: dict[int, int] = {}
        for j, key in enumerate(keys[0]):
            same = same_signature(r.signatures[:, [j]], python.signatures[:, :-3], [MEAN, SPREAD, SKEW, last])
            free = [k for k in np.flatnonzero(same).tolist() if k not in pairs.values()]
            if free:
                pairs[j] = next((k for k in free if keys[1][k] == key), free[0])
        best = pairs if len(pairs) > len(best) else best
    return best


def _xor(name: str, column: Floats, others: Floats) -> bool:
    if not (match := re.fullmatch(r"I\(.+\^(\d+)\)", name)):
        return False
    root = np.round(np.abs(column) ** (1 / int(match[1]))).astype(np.int64)
    return any(np.array_equal(np.abs(other), root ^ int(match[1])) for other in others.T)


def _coding(r: FitRecord, theirs: Floats, mine: Floats, lone: list[int]) -> str:
    """Which kind of recoding turns R's left-over columns into Python's."""
    names, n = [r.names[j] for j in lone], len(theirs)
    if any(re.search(r"\.L(:|$)", name) for name in names):
        return "ordered-factor"
    if np.isin(theirs, (0, 1)).all() and np.isin(mine, (0, 1)).all():
        return "reference-level"
    if theirs.shape == mine.shape and all(
        any(close(a * np.sqrt(n / (n - 1)), b, 1e-7) for b in mine.T) for a in theirs.T
    ):
        return "scale"
    return "spline-basis" if any(re.match(r"(splines::)?(ns|bs|poly)\(", name) for name in names) else "coding"


def _squares_lost(r: FitRecord, python: FitRecord, rows: Rows, lone: list[int]) -> Finding | None:
    """patsy and formulaic read x**2 as x crossed with itself."""
    assert r.signatures is not None
    outside = re.sub(r"\bI\([^()]*\)", "", python.formula)
    for name, power in re.findall(r"([\w.]+)\s*\*\*\s*(\d)", outside):
        if name in python.names:
            wanted = signature(rows.x[:, [python.names.index(name)]] ** int(power))
            if same_signature(r.signatures[:, lone], wanted, [MEAN, SPREAD, SKEW]).any():
                return explained("power-outside-I", f"Python's {name}**{power} adds no column. R has that power of it.")
    return None


def _regrouped(levels: Floats, values: Floats) -> list[Floats]:
    """If `levels` are intervals of `values`: the groups that result when values on the boundaries change sides."""
    ranges = pd.Series(values).groupby(levels).agg(["min", "max"]).sort_values("min")
    lowest, highest = ranges.to_numpy().T
    if not 1 < len(ranges) <= _MOST_BOUNDARIES or not np.all(highest[:-1] < lowest[1:]):
        return []
    own = np.searchsorted(lowest, values, side="right") - 1
    groupings = []
    for step, edges in ((-1, lowest[1:]), (1, highest[:-1])):
        for chosen in itertools.product((False, True), repeat=len(edges)):
            if any(chosen):
                groupings.append(own + step * np.isin(values, edges[list(chosen)]))
    return groupings


def _cut_side(
    r: FitRecord, rows: Rows, lone: list[int], extra: list[int], frames: list[pd.DataFrame]
) -> Finding | None:
    assert r.signatures is not None
    indicators = rows.x[:, extra]
    if not lone or not extra or not np.isin(indicators, (0, 1)).all():
        return None
    levels = indicators @ np.arange(1, len(extra) + 1)
    for frame in frames:
        for name, column in frame.select_dtypes("number").items():
            for groups in _regrouped(levels, column.to_numpy(dtype=float, na_value=np.nan)):
                found = signature(np.equal.outer(groups, np.unique(groups)) * 1.0, rows.y)
                if all(same_signature(r.signatures[:, [j]], found, [MEAN, WITH_OUTCOME]).any() for j in lone):
                    detail = (
                        f"Values of '{name}' on a boundary fall in the other interval. Moved, they give R's columns."
                    )
                    return explained("cut-side", detail)
    return None


def explain_from_python(
    r: FitRecord, python: FitRecord, pairs: dict[int, int], frames: list[pd.DataFrame]
) -> Finding | None:
    """Causes that Python's rows alone confirm. `frames` have one row for each of those."""
    assert python.rows is not None
    lone = [j for j in range(len(r.names)) if j not in pairs]
    extra = [k for k in range(len(python.names)) if k not in pairs.values()]
    return _squares_lost(r, python, python.rows, lone) or _cut_side(r, python.rows, lone, extra, frames)


def explain_terms(r: FitRecord, python: FitRecord, pairs: dict[int, int]) -> Finding | None:
    """One side has all the other's columns, value for value, and more."""
    lone = [name for j, name in enumerate(r.names) if j not in pairs]
    extra = [name for k, name in enumerate(python.names) if k not in pairs.values()]
    if lone and extra:
        return None
    same = "The rows, the outcome and all other columns are the same."
    if lone:
        return explained("omitted-term", f"Python's model lacks {listing(lone)}. {same}")
    return explained("extra-term", f"Python's model also has {listing(extra)}. {same}")


def explain_design(r: FitRecord, rows: Rows, python: FitRecord, pairs: dict[int, int]) -> Finding | None:
    """`rows` are R's."""
    own = python.rows
    assert own is not None
    lone = [j for j in range(len(r.names)) if j not in pairs]
    extra = [k for k in range(len(python.names)) if k not in pairs.values()]
    theirs, mine, ones = rows.x[:, lone], own.x[:, extra], np.ones((len(own.x), 1))
    terms = listing(dict.fromkeys(r.terms[j] or "(Intercept)" for j in lone) or [python.names[k] for k in extra])
    for j in lone:
        if _xor(r.names[j], rows.x[:, j], mine):
            return explained("xor", f"Python read the ^ in '{r.names[j]}' as exclusive or, not as a power.")
    baseline = ones if r.method == "cox" else ones[:, :0]  # a Cox model's baseline hazard serves as its intercept
    if in_span(theirs, np.hstack([baseline, own.x])) and in_span(mine, np.hstack([baseline, rows.x])):
        fitted = [x @ np.nan_to_num(model.coef) for x, model in ((rows.x, r), (own.x, python))]
        if r.method == "cox":
            fitted = [values - values.min() + 1 for values in fitted]
        if not close(fitted[0], fitted[1], 1e-3):
            return None
        detail = f"These are two codings of one model: {terms} has other columns, and the fitted values are the same."
        return explained(_coding(r, theirs, mine, lone), detail)
    lacks_intercept = "(Intercept)" in r.names and not in_span(ones, own.x)
    if lacks_intercept and in_span(theirs, np.hstack([ones, own.x])) and in_span(mine, rows.x):
        return explained("no-intercept", "Python's model has no intercept. With one, its columns span R's.")
    for term in dict.fromkeys(r.terms[j] for j in lone if r.terms[j] in r.levels):
        dummies = np.hstack([ones, rows.x[:, [j for j in lone if r.terms[j] == term]]])
        if any(
            len(np.unique(column)) == len(r.levels[term]) > 2 and in_span(column[:, None], dummies) for column in mine.T
        ):
            return explained(
                "not-a-factor", f"'{term}' is a factor of {len(r.levels[term])} levels in R, and one number in Python."
            )
    splines = lone and all(re.search(r"\b(ns|bs)\(", r.terms[j]) for j in lone)
    if splines and extra and reproduces(refit(python, replace(own, x=rows.x)), r.coef):
        return explained(
            "spline-basis", f"Python's basis for {terms} spans other curves. With R's basis, it gives R's estimates."
        )
    return None
