"""How far two results are apart, by their numbers alone. Nothing here needs our kernels."""

import math
import re
import warnings
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.ports.findings import Finding, explained
from covadjust.ports.names import label_key
from covadjust.ports.records import FitRecord, HypothesisTest, W, Y
from covadjust.ports.signatures import MEAN
from covadjust.rbridge.tolerances import relative_errors

# R's lmer, geeglm, multinom, polr and glm.nb, and their Python peers, stop when the likelihood or the estimates change
# by 1e-4 to 1e-8. That leaves estimates up to this many standard errors from the maximum.
OPTIMISER_SLACK = 2e-3
_STOP_EARLY = ("gee", "mixed", "multinomial", "ordinal", "cox", "quantile", "survreg")
_CANONICAL = {
    **dict.fromkeys(["binomial", "quasibinomial"], ("logit",)),
    **dict.fromkeys(["poisson", "quasipoisson"], ("log",)),
    "gaussian": ("identity",),
    "Gamma": ("inverse",),
}
_SAME_HEIGHT = 1e-4  # of the log-likelihood
_ONE_ITERATE_BEHIND = 1e-3  # the most by which errors derived from R's glm miss those at its estimate
_ROUNDED = 5e-3  # the relative error of three digits
_KINDS_OF_TEST = {
    "t": r"t-test|ttest",
    "chi-squared": r"pearson's chi|chi2|chisquare|chi-squared test for given",
    "fisher": "fisher",
    "rank": r"wilcoxon|mannwhitney|ranksums",
    "correlation": r"correlation|pearsonr|spearman|kendall",
    "binomial": r"binom",
    "log-rank": r"log-?rank",
    "kruskal": "kruskal",
    "shapiro": "shapiro",
}


def _pair_errors(r: FitRecord, python: FitRecord, with_errors: bool) -> Floats:
    """(R's coefficients, Python's). A coefficient is judged against its standard error if that is larger."""
    errors = relative_errors(r.coef[:, None], python.coef, 0.0 if r.se is None else r.se[:, None])
    if with_errors and r.se is not None:
        if python.se is None:
            return errors + np.inf
        of_se = relative_errors(r.se[:, None], python.se, 1e-9 * np.abs(r.coef[:, None]))
        if r.settled_se is not None:
            of_se = np.minimum(of_se, relative_errors(r.settled_se[:, None], python.se))
        elif r.options.get("lags"):
            of_se = np.where(of_se < _ONE_ITERATE_BEHIND, 0, of_se)
        errors = np.maximum(errors, of_se)
    return errors


def match_by_numbers(r: FitRecord, python: FitRecord, with_errors: bool = True) -> tuple[dict[int, int], Floats]:
    """Each of R's estimable coefficients with the nearest of Python's that is still free, and how far that is."""
    errors = _pair_errors(r, python, with_errors)
    errors[:, np.isnan(python.coef)] = np.inf
    keys = {label_key(name): k for k, name in enumerate(python.names)}
    pairs, distances = {}, []
    for j in np.flatnonzero(~np.isnan(r.coef)).tolist():
        k = int(errors[j].argmin()) if errors.size else 0
        namesake = keys.get(label_key(r.names[j]))
        if namesake is not None and errors[j, namesake] <= errors[j, k] + 1e-7:
            k = namesake
        distances.append(errors[j, k] if errors.size else np.inf)
        pairs[j] = k
        errors[:, k : k + 1] = np.inf
    return pairs, np.array(distances)


def crossed_names(r: FitRecord, python: FitRecord, pairs: dict[int, int]) -> list[str]:
    """R's names whose numbers Python has under another of R's names. A library's own x1, x2 and so on name nothing."""
    if python.signatures is not None and all(re.fullmatch(r"x\d+|const|\(Intercept\)", name) for name in python.names):
        return []
    theirs, mine = ([label_key(name) for name in model.names] for model in (r, python))
    crossed = [j for j, k in pairs.items() if theirs[j] != mine[k] and theirs[j] in mine and mine[k] in theirs]
    only_counts = any(keys == [str(k + 1) for k in range(len(keys))] for keys in (theirs, mine))
    return [r.names[j] for j in crossed if not (only_counts and theirs[j].isdigit())]


def _same_people(r: FitRecord, python: FitRecord) -> bool:
    """Rows of counts stand for their people."""
    if not (r.nobs and python.nobs) or r.nobs == python.nobs:
        return True
    people = [model.nobs * (1 if model.signatures is None else model.signatures[MEAN, W]) for model in (r, python)]
    return math.isclose(people[0], people[1], rel_tol=1e-9)


def stops_early(r: FitRecord, python: FitRecord) -> bool:
    """Whether both are fits whose optimisers stop short of the maximum, at the same height."""
    is_iterative = r.method in _STOP_EARLY or r.family == "negative binomial"
    if r.method == python.method == "glm" and r.link == python.link and r.link not in _CANONICAL.get(r.family, r.link):
        return True  # Fisher scoring nears the maximum slowly, and R's glm stops on the change in deviance
    if r.loglik is None or python.loglik is None:
        return is_iterative and r.options.get("correlation") != "independence"
    return is_iterative and abs(r.loglik - python.loglik) < _SAME_HEIGHT


def model_distance(r: FitRecord, python: FitRecord, with_errors: bool = True) -> float:
    """The largest relative error between two whole fits."""
    sizes = [np.count_nonzero(~np.isnan(model.coef)) for model in (r, python)]
    is_whole = sizes[0] == sizes[1] or (sizes[0] < sizes[1] and (r.signatures is None or python.method == "estimates"))
    methods = {"glm" if model.method == "gee" else model.method for model in (r, python)} - {"", "estimates"}
    if not (sizes[0] and is_whole and len(methods) < 2 and _same_people(r, python)):
        return np.inf
    pairs, distances = match_by_numbers(r, python, with_errors)
    if crossed_names(r, python, pairs):
        return np.inf
    if r.signatures is not None and python.signatures is not None and r.nobs == python.nobs:
        outcomes = [model.signatures[MEAN, Y] for model in (r, python)]  # type: ignore[index]
        if not math.isclose(outcomes[0], outcomes[1], rel_tol=1e-4, abs_tol=1e-9):
            return np.inf
    if r.nuisance is not None and python.nuisance is not None and r.nuisance.shape == python.nuisance.shape:
        distances = np.append(distances, relative_errors(r.nuisance, python.nuisance, r.nuisance.max()))
    return float(distances.max())


def kind_of_test(test: HypothesisTest) -> str:
    """Which family of tests its name belongs to; empty if that is not known."""
    return next((kind for kind, pattern in _KINDS_OF_TEST.items() if re.search(pattern, test.name.lower())), "")


def p_error(theirs: Any, mine: Any) -> Any:
    """On the log scale, so that small p-values count. One minus a probability is 0 from 1e-16 down."""
    with np.errstate(all="ignore"):
        errors = relative_errors(np.log(theirs), np.log(mine), 1.0)
    both_nil = (np.minimum(theirs, mine) == 0) & (np.maximum(theirs, mine) < 1e-15)
    return np.where(np.isnan(theirs), np.inf, np.where(both_nil, 0.0, errors))


def hypothesis_errors(r: HypothesisTest, python: HypothesisTest) -> dict[str, float]:
    """For each part that both have."""
    errors = {"p-value": 0.0 if abs(r.p - python.p) < r.resolution else float(p_error(r.p, python.p))}
    same_kind = kind_of_test(r) == kind_of_test(python) != ""
    if r.statistic is not None and python.statistic is not None:
        forms = [(r.statistic, python.statistic)]
        if not same_kind:  # F is t squared, and chi-squared z squared
            forms += [(r.statistic**2, python.statistic), (r.statistic, python.statistic**2)]
        in_r, in_python = np.transpose(forms)
        errors["statistic"] = float(relative_errors(in_r, in_python, 0.1).min())
    for part, theirs, mine in (("degrees of freedom", r.df, python.df), ("estimate", r.estimate, python.estimate)):
        if same_kind and theirs is not None and mine is not None and theirs.shape == mine.shape:
            errors[part] = float(relative_errors(theirs, mine, 1e-6).max())
    is_telling = 1e-300 < r.p < 0.9999 or len(errors) > 1 or same_kind or r.resolution > 0
    if not is_telling:  # many different tests have a p-value of 0 or 1
        errors["kind of test"] = np.inf
    if r.rounded:
        errors = {part: error if error > _ROUNDED else 0.0 for part, error in errors.items()}
    return errors


def distance(r: Any, python: Any) -> float:
    """Between two models or two tests."""
    if isinstance(r, FitRecord) and isinstance(python, FitRecord):
        return model_distance(r, python)
    if isinstance(r, HypothesisTest) and isinstance(python, HypothesisTest):
        return max(hypothesis_errors(r, python).values())
    return np.inf


def by_variants(r: Any, python: Any, detail: str, only: tuple[str, ...] | None = None) -> Finding | None:
    """Remake Python's result in each other way that it offers, and see whether one gives R's."""
    allowed = min(OPTIMISER_SLACK if isinstance(r, FitRecord) else 1e-4, distance(r, python) / 2)
    for variant in python.variants:
        if only is not None and variant.cause not in only:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                other = variant.remake(r)
        except Exception:  # the user's library may refuse these options in any way
            continue
        for options, remade in other.items() if isinstance(other, dict) else [("", other)]:
            if distance(r, remade) <= allowed:
                change = f"{variant.change} {options}".rstrip()
                return explained(variant.cause, f"{detail} Python gives R's values {change}.".lstrip())
    return None
