"""Compare two models stage by stage: rows, outcome, design, weights, estimates, errors, intervals."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import listing
from covadjust.ports.diagnosis.design import explain_design, explain_from_python, explain_terms, line_up
from covadjust.ports.diagnosis.equality import (
    OPTIMISER_SLACK,
    by_variants,
    crossed_names,
    match_by_numbers,
    model_distance,
    stops_early,
)
from covadjust.ports.diagnosis.estimates import explain_estimates, r_fault
from covadjust.ports.diagnosis.recipes import Cookbook
from covadjust.ports.diagnosis.recomputing import close, refit
from covadjust.ports.findings import AGREES, Finding, explained, unexplained
from covadjust.ports.records import OFFSET, FitRecord, Rows, W, Y
from covadjust.ports.signatures import BY_POSITION, MEAN, SKEW, SPREAD, WITH_OUTCOME, same_signature
from covadjust.rbridge.tolerances import relative_errors

if TYPE_CHECKING:
    from covadjust.ports.diagnosis.recovery import Sources

_LIMIT_FLOOR = 10  # standard errors. logistf finds a limit to 1e-5 of the likelihood, not of the limit


def _with_columns(model: FitRecord, order: list[int]) -> FitRecord:
    model = copy(model)
    model.names = [model.names[k] for k in order]
    for name in ("coef", "se", "settled_se", "lower", "upper"):
        if (values := getattr(model, name)) is not None:
            setattr(model, name, values[order])
    if model.signatures is not None:
        model.known_signatures = model.signatures[:, [*order, Y, W, OFFSET]]
    if model.rows is not None and order != list(range(model.rows.x.shape[1])):
        model.rows = replace(model.rows, x=model.rows.x[:, order])
    return model


def _rows_that_r_has(r: FitRecord, python: FitRecord) -> FitRecord:
    """A table of estimates may hold more than R's, and so may a fit whose fixed effects R has absorbed."""
    is_absorbed = r.signatures is None and not r.method and len(r.names) > 1
    if not (python.method == "estimates" or is_absorbed) or len(python.names) <= len(r.names):
        return python
    pairs, distances = match_by_numbers(r, python, with_errors=False)
    if not distances.size or distances.max() > OPTIMISER_SLACK:
        return python
    return _with_columns(python, list(pairs.values()))


def _limits_differ(r: FitRecord, python: FitRecord, pairs: dict[int, int], tolerance: float) -> tuple[str, int] | None:
    """The side and R's coefficient. R's FLIC intercept has faults of its own, which `flic-variance` names."""
    shared = [j for j in pairs if j or r.method != "flic"]
    for side in ("lower", "upper"):
        theirs, mine = getattr(r, side), getattr(python, side)
        if theirs is not None and mine is not None and r.se is not None and shared:
            errors = relative_errors(theirs[shared], mine[[pairs[j] for j in shared]], _LIMIT_FLOOR * r.se[shared])
            if errors.max() > tolerance:
                return side, shared[int(errors.argmax())]
    return None


def models_agree(r: FitRecord, python: FitRecord, tolerance: float) -> Finding | None:
    """Equal estimates and errors are the same fit, whatever the columns' names and order."""
    apart = model_distance(r, python)
    if apart > (max(tolerance, OPTIMISER_SLACK) if stops_early(r, python) else tolerance):
        return None
    if _limits_differ(r, python, match_by_numbers(r, python)[0], tolerance):
        return None
    count = np.count_nonzero(~np.isnan(r.coef))
    detail = f"Compared {count} estimate{'' if count == 1 else 's'}"
    if r.se is not None:
        detail += " with standard errors"
    if apart > tolerance:
        detail += f", to {apart:.0e} of an error, which is where their optimisers stop"
    return Finding(AGREES, f"{detail}.")


def swapped_names(r: FitRecord, python: FitRecord, tolerance: float) -> Finding | None:
    """Whether Python has all of R's numbers, but some under another of R's names."""
    pairs, distances = match_by_numbers(r, python)
    if distances.size and distances.max() <= tolerance and (crossed := crossed_names(r, python, pairs)):
        return explained("swapped-arms", f"Python has R's numbers for {listing(crossed)} under each other's names.")
    return None


class ModelPair:
    """R's model and Python's. `others` are further variables that R's rows may be rebuilt from."""

    def __init__(self, r: FitRecord, python: FitRecord, others: list[Any], tolerance: float) -> None:
        self.r = r
        self.python = python = _rows_that_r_has(r, python)
        self.others = [*others, *python.frames]
        self.tolerance = max(tolerance, OPTIMISER_SLACK) if stops_early(r, python) else tolerance
        self.has_data = r.signatures is not None and python.signatures is not None
        self.pairs = line_up(r, python)
        if not self.has_data and len(self.pairs) < len(r.names) == len(python.names):
            self.pairs = self._pairs_by_size()

    @cached_property
    def sources(self) -> "Sources":
        """Where R's rows may come from."""
        from covadjust.ports.diagnosis.recovery import Sources

        return Sources(self.r, self.others)

    def _pairs_by_size(self) -> dict[int, int]:
        """Where names do not tell, equal estimates do; and failing that, the order."""
        pairs, distances = match_by_numbers(self.r, self.python, with_errors=False)
        if len(pairs) == len(self.r.names) and distances.max() < OPTIMISER_SLACK:
            return pairs
        return self.pairs or {j: j for j in range(len(self.r.names))}

    def _same(self, column: int) -> bool:
        """In either the same or another order of rows."""
        theirs, mine = self.r.signatures, self.python.signatures
        assert theirs is not None and mine is not None  # noqa: PT018
        in_order = not np.isnan(theirs[BY_POSITION, column]) and all(
            same_signature(theirs[:, j], mine[:, k], [BY_POSITION]) for j, k in self.pairs.items()
        )
        rows = [MEAN, SPREAD, SKEW, BY_POSITION if in_order and self.pairs else WITH_OUTCOME]
        return bool(same_signature(theirs[:, column], mine[:, column], rows))

    def _worst(self, what: str, theirs: Floats, mine: Floats, floor: Any = 0.0) -> str:
        errors = relative_errors(theirs, mine, floor)
        if not errors.size or errors.max() <= self.tolerance:
            return ""
        j = int(errors.argmax())
        return f"The {what} of '{self.r.names[j]}' is {theirs[j]:.6g} in R and {mine[j]:.6g} in Python."

    def _rows_and_outcome(self) -> Finding | None:
        from covadjust.ports.diagnosis.recovery import has_signature
        from covadjust.ports.diagnosis.rows import explain_rows

        r, python = self.r, self.python
        if r.nobs and python.nobs and r.nobs != python.nobs:
            finding = explain_rows(r, python, self.sources) if self.has_data else None
            return finding or unexplained("rows", f"R uses {r.nobs:,} rows and Python {python.nobs:,}.")
        if not self.has_data or self._same(Y):
            return None
        outcome = r.formula.partition("~")[0].strip()
        if python.rows is not None and has_signature(r, Y, 1 - python.rows.y):
            effect = "its events are R's censored times" if r.method == "cox" else "every sign is flipped"
            return explained("outcome-level", f"Python models the other level of '{outcome}', so {effect}.")
        if python.rows is not None and r.method == "cox" and python.rows.y.all():
            return explained("censoring-ignored", "Python counts every time as an event, and R does not.")
        means = [model.signatures[MEAN, Y] for model in (r, python)]  # type: ignore[index]
        detail = f"The outcomes or the rows differ: the mean is {means[0]:.6g} in R and {means[1]:.6g} in Python."
        return explain_rows(r, python, self.sources) or unexplained("outcome", detail)

    def _design(self) -> Finding | None:
        from covadjust.ports.diagnosis.rows import frames_beside

        r, python, pairs = self.r, self.python, self.pairs
        lone = [j for j in range(len(r.names)) if j not in pairs]
        extra = [name for k, name in enumerate(python.names) if k not in pairs.values()]
        if not extra and np.isnan(r.coef[lone]).all():  # leaving out what R found aliased is the same model
            return None
        only = f"Only in R: {listing(r.names[j] for j in lone) or 'none'}. Only in Python: {listing(extra) or 'none'}."
        if not self.has_data or python.rows is None:
            return unexplained("design", f"The terms differ. {only}")
        finding = explain_from_python(r, python, pairs, frames_beside(python, self.sources))
        if finding is None and (rows := self.sources.rows(python.rows, None)) is not None:
            finding = explain_design(r, rows, python, pairs)
        return (
            finding or explain_terms(r, python, pairs) or unexplained("design", f"The columns' values differ. {only}")
        )

    def _weights(self) -> Finding | None:
        from covadjust.ports.diagnosis.recovery import has_signature

        if not self.has_data or self._same(W):
            return None
        r, python = self.r, self.python
        theirs, mine = (model.signatures[:, W] for model in (r, python))  # type: ignore[index]
        own = python.rows
        if own is not None and r.method in ("glm", "gee") and has_signature(r, W, own.w * theirs[MEAN] / mine[MEAN]):
            return None  # a constant factor, as svyglm applies, can matter only to the errors
        if own is not None and np.ptp(own.w) == 0 and theirs[SPREAD] > 0:
            return explained("weights-ignored", "R's model is weighted. Python's has the same rows and no weights.")
        sides = [f"the mean {side[MEAN]:.6g} and the spread {side[SPREAD]:.6g}" for side in (theirs, mine)]
        return unexplained("weights", f"R's weights have {sides[0]}, and Python's {sides[1]}.")

    def _estimates(self) -> Finding | None:
        r, python = self.r, self.python
        floor = 0.0 if r.se is None else r.se
        if not (detail := self._worst("estimate", r.coef, python.coef, floor)):
            return None
        finding = None if self._r_rows is None else explain_estimates(r, self._r_rows, python)
        if finding:
            return replace(finding, detail=f"{detail} {finding.detail}")
        if not self._worst("", r.coef, -python.coef, floor):
            cause = "swapped-arms" if r.method == "estimates" else "outcome-level"
            return explained(cause, f"{detail} Every sign is flipped.")
        with np.errstate(over="ignore"):
            if close(r.coef, np.exp(python.coef)) or close(np.exp(r.coef), python.coef):
                return explained("exp", f"{detail} One side's are the exponentials of the other's.")
        if self.has_data and not self._same(OFFSET):
            detail += " The offsets differ."
        return unexplained("estimates", detail)

    def _small_sample_factor(self, detail: str) -> Finding | None:
        """Whether all errors differ by one of the usual corrections."""
        r, python = self.r, self.python
        assert r.se is not None and python.se is not None  # noqa: PT018
        n, k = r.nobs or python.nobs, len(python.coef)
        groups = python.options.get("clusters") or n
        if min(n - k, groups - 1) <= 0:
            return None
        factors = {"n / (n - k)": n / (n - k), "(n - 1) / (n - k)": (n - 1) / (n - k)}
        factors["G / (G - 1)"] = groups / (groups - 1)
        factors["G / (G - 1) times (n - 1) / (n - k)"] = groups / (groups - 1) * (n - 1) / (n - k)
        for words, factor in factors.items():
            for side, larger, smaller in (("R", r.se, python.se), ("Python", python.se, r.se)):
                if close(larger, smaller * np.sqrt(factor), min(1e-5, (factor - 1) / 20)):
                    return explained("ddof", f"{detail} {side}'s variances have the factor {words}.")
        return None

    def _errors(self) -> Finding | None:
        r, python = self.r, self.python
        if r.se is None:
            return None
        if python.se is None:
            return explained("no-errors", "The estimates agree, but Python gives no standard errors.")
        if not (detail := self._worst("standard error", r.se, python.se)):
            return None
        if r.settled_se is not None and not self._worst("", r.settled_se, python.se):
            return None
        rows, right = self._r_rows, self._r_refit
        if rows is not None and right is not None and r.method == "glm" and close(right.bse.to_numpy(), r.se, 1e-3):
            counted = right.bse.to_numpy() * np.sqrt(right.df_resid / max(rows.w.sum() - right.rank, 1e-300))
            if np.ptp(rows.w) and close(counted, python.se):
                return explained("freq-weights", f"{detail} Counting each row as often as its weight gives Python's.")
            other = refit(replace(r, family=python.family), rows) if r.family != python.family else None
            if other is not None and close(other.bse.to_numpy(), python.se):
                return explained(
                    "dispersion", f"{detail} R's family is {r.family}, and {python.family} gives Python's."
                )
        known = python if rows is None else replace(r, rows=rows)
        if finding := Cookbook([known], []).explain(r.se, python.se):
            return None if finding.ok else replace(finding, detail=f"{detail} {finding.detail}")
        return self._small_sample_factor(detail) or unexplained("errors", detail)

    def _nuisance(self) -> Finding | None:
        theirs, mine = self.r.nuisance, self.python.nuisance
        if theirs is None or mine is None or theirs.shape != mine.shape:
            return None
        if relative_errors(theirs, mine, theirs.max()).max() <= self.tolerance:
            return None
        shown = [", ".join(f"{value:.6g}" for value in values) for values in (theirs, mine)]
        return unexplained("estimates", f"The variance parameters are {shown[0]} in R and {shown[1]} in Python.")

    def _limits(self) -> Finding | None:
        from covadjust.results.distributions import critical_value

        r, python = self.r, self.python
        where = _limits_differ(r, python, {j: j for j in range(len(r.names))}, self.tolerance)
        if where is None:
            return None
        side, j = where
        theirs, mine = getattr(r, side), getattr(python, side)
        right = self._r_refit
        if right is not None and close(right.conf_int()[side].to_numpy(), mine):
            reached = right.profile(right.params.index[j], [theirs[j]])["statistic"].iloc[0]
            if reached < critical_value(0.05) ** 2 - 1e-4:  # R's limit lies inside the true interval
                return r_fault("firth-profile-branch' or 'firth-separated-limits", "intervals")
        return unexplained(
            "intervals", f"The {side} limit of '{r.names[j]}' is {theirs[j]:.6g} in R and {mine[j]:.6g} in Python."
        )

    def compare(self) -> Finding:
        """The first divergence, or agreement."""
        r, python = self.r, self.python
        if finding := models_agree(r, python, self.tolerance) or swapped_names(r, python, self.tolerance):
            return finding
        finding = self._rows_and_outcome() or self._design()
        if finding is None:
            self.r = _with_columns(r, list(self.pairs))
            self.python = _with_columns(python, list(self.pairs.values()))
            self.sources.model = self.r
            self.pairs = {j: j for j in range(len(self.pairs))}
            finding = self._weights() or self._estimates() or self._errors() or self._nuisance() or self._limits()
        if finding is None:
            return Finding(AGREES, "Compared the estimates; recomputing gives both sides' standard errors.")
        is_open = finding.cause == "unexplained" and finding.stage not in ("rows", "outcome")
        return (by_variants(r, python, finding.detail) if is_open else None) or finding

    @cached_property
    def _r_refit(self) -> Any:
        return None if self._r_rows is None else refit(self.r, self._r_rows)

    @cached_property
    def _r_rows(self) -> Rows | None:
        """Once the designs agree and Python's columns are in R's order."""
        own = self.python.rows
        return self.sources.rows(own, None if own is None else own.x)
