"""How alike two results that are not equal are, to choose the one that was meant as the port."""

import re
from typing import Any

import numpy as np

from covadjust.ports.diagnosis.design import line_up
from covadjust.ports.diagnosis.equality import hypothesis_errors, kind_of_test, match_by_numbers, model_distance
from covadjust.ports.names import label_key, outcome_key
from covadjust.ports.records import BootstrapRecord, CurveRecord, FitRecord, HypothesisTest, W, Y
from covadjust.ports.signatures import MEAN, SPREAD, same_signature

COUNTERPART = 5.0  # the least score of a counterpart
SAME_NAME = 5.0  # is added where the variables have one name
_SAME = 1e-4  # relative error


def label_of(part: Any) -> str:
    """The group of a curve, or the term of a test in a table, in one spelling. Empty for anything else."""
    if isinstance(part, CurveRecord):
        return label_key(re.sub(r"[^,=]*=", "", str(part.label)))
    if isinstance(part, HypothesisTest) and part.name.startswith("test of "):
        term = label_key(part.name.removeprefix("test of "))
        return "" if term.isdigit() else term
    return ""


def same_estimates(r: Any, python: Any) -> bool:
    """Whether two fits differ at most in their errors, or two tests have the statistic or the p-value in common."""
    if isinstance(r, FitRecord) and isinstance(python, FitRecord):
        return model_distance(r, python, with_errors=False) < _SAME
    if isinstance(r, HypothesisTest) and isinstance(python, HypothesisTest):
        errors = hypothesis_errors(r, python)
        return min(errors["p-value"], errors.get("statistic", np.inf)) < _SAME
    return False


def same_outcomes(r: FitRecord, python: FitRecord) -> bool:
    """Whether both have the same outcomes, or a binary one and its reverse."""
    if r.signatures is None or python.signatures is None or r.nobs != python.nobs:
        return False
    theirs, mine = r.signatures[:, Y], python.signatures[:, Y]
    is_flipped = np.isclose(theirs[MEAN], 1 - mine[MEAN]) and np.isclose(theirs[SPREAD], mine[SPREAD])
    return bool(is_flipped or same_signature(theirs, mine, [MEAN, SPREAD]))


def _outcomes(r: FitRecord, python: FitRecord) -> float:
    if same_outcomes(r, python):
        return 3.0
    names = [outcome_key(model.formula) for model in (r, python)]
    if all(names):
        return 2.0 if names[0] == names[1] else -1.5
    return 0.5


def _columns(r: FitRecord, python: FitRecord) -> float:
    """The share of the columns that they have in common, by value or by name. An intercept says little."""
    keys = [[label_key(name) for name in model.names] for model in (r, python)]
    shared = set(line_up(r, python)) | {j for j, key in enumerate(keys[0]) if key in keys[1] and not key.isdigit()}
    sizes = [len(keys[0]), len(keys[1])]
    if "intercept" in keys[0] and keys[0].index("intercept") in shared:
        return (len(shared) - 0.5) / (max(sizes) - 0.5)
    return len(shared) / max(sizes)


def _models(r: FitRecord, python: FitRecord) -> float:
    if not (r.names and python.names):
        return 0.0
    same_size = len(r.names) == len(python.names)
    nearness = 0.0
    for sign in (1, -1):
        mirrored = FitRecord(python.names, sign * python.coef)
        distances = match_by_numbers(r, mirrored, with_errors=False)[1]
        if distances.size and same_size:
            nearness = max(nearness, float(np.clip(-np.log10(np.median(distances) + 1e-4), 0, 4)))
    if len(r.names) < len(python.names) and len(r.names) > 1:  # R's may have absorbed its fixed effects
        distances = match_by_numbers(r, python, with_errors=False)[1]
        if distances.size and distances.max() < 1e-5:
            return COUNTERPART + 2
    if "estimates" in (r.method, python.method):
        return 1.0 * (r.method == python.method) + 3 * _columns(r, python) * same_size + 1.5 * nearness
    columns = _columns(r, python)
    score = _outcomes(r, python) + 4 * columns + nearness + 0.5 * same_size
    if columns >= 0.75 and len(r.names) > 3:  # so many shared terms are no accident, whatever the outcome is called
        score += 3.0
    score += 1.0 * (r.method == python.method) + 0.5 * (r.family == python.family) + 0.5 * (r.nobs == python.nobs)
    if r.signatures is not None and python.signatures is not None:
        score += 0.5 * ((r.signatures[SPREAD, W] > 0) == (python.signatures[SPREAD, W] > 0))
    return score - 1


def _tests(r: HypothesisTest, python: HypothesisTest) -> float:
    kinds = kind_of_test(r), kind_of_test(python)
    score = 0.0
    if kinds[0] == kinds[1]:
        score += 5.0 if kinds[0] else 2.0
    elif set(kinds) == {"chi-squared", "fisher"}:
        score += 4.0
    terms = [label_key(test.name.removeprefix("test of ")) for test in (r, python)]
    score += 3.0 * (terms[0] == terms[1] and not terms[0].isdigit())
    for word in ("pearson", "spearman", "kendall"):
        score += 2.0 * (word in r.name.lower() and word in python.name.lower())
    errors = hypothesis_errors(r, python)
    score += 4.0 * (errors.get("statistic", 1) < 1e-6)
    return score + sum(min(-np.log10(error + 1e-3), 2) for error in errors.values() if error < 1)


def similarity(r: Any, python: Any) -> float:
    """Higher is more alike. See `COUNTERPART`."""
    if type(r) is not type(python):
        return -np.inf
    if isinstance(r, FitRecord):
        return _models(r, python)
    if isinstance(r, HypothesisTest):
        return _tests(r, python)
    if isinstance(r, CurveRecord):
        return COUNTERPART + 1 / (1 + abs(r.subjects - python.subjects)) + 1 / (1 + abs(r.events - python.events))
    if isinstance(r, BootstrapRecord):
        return COUNTERPART if r.estimates.shape == python.estimates.shape else 0.0
    return -np.inf
