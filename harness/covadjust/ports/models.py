"""Compare two models stage by stage: rows, outcome, design, weights, estimates, errors, intervals."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import listing
from covadjust.parity.tolerances import relative_errors
from covadjust.ports.design_causes import explain_design, line_up
from covadjust.ports.estimate_causes import explain_estimates, r_fault
from covadjust.ports.findings import AGREES, Finding, explained, unexplained
from covadjust.ports.objects import (
    BY_POSITION,
    MEAN,
    OFFSET,
    SKEW,
    SPREAD,
    WITH_OUTCOME,
    Model,
    Rows,
    W,
    Y,
    same_signature,
)
from covadjust.ports.recipes import Cookbook
from covadjust.ports.recomputing import close, refit, reproduces
from covadjust.ports.recovery import Sources, has_signature


def _reordered(model: Model, order: list[int]) -> Model:
    model = copy(model)
    model.names = [model.names[k] for k in order]
    for name in ("coef", "se", "settled_se", "lower", "upper"):
        if (values := getattr(model, name)) is not None:
            setattr(model, name, values[order])
    if model.rows is not None and order != list(range(model.rows.x.shape[1])):
        model.rows = replace(model.rows, x=model.rows.x[:, order])
    return model


class ModelPair:
    """R's model and Python's. `others` are further variables that R's rows may be rebuilt from."""

    def __init__(self, r: Model, python: Model, others: list[Any], tolerance: float) -> None:
        self.r, self.python, self.tolerance = r, python, tolerance
        self.sources = Sources(r, [*others, *python.frames])
        self.has_data = r.signatures is not None and python.signatures is not None
        self.pairs = line_up(r, python)

    def _same(self, column: int) -> bool:
        """In either the same or another order of rows."""
        assert self.r.signatures is not None and self.python.signatures is not None  # noqa: PT018
        both = self.r.signatures[:, column], self.python.signatures[:, column]
        in_order = all(
            same_signature(self.r.signatures[:, j], self.python.signatures[:, k], [BY_POSITION])
            for j, k in self.pairs.items()
        )
        return bool(same_signature(*both, [MEAN, SPREAD, SKEW, BY_POSITION if in_order else WITH_OUTCOME]))

    def _worst(self, what: str, theirs: Floats, mine: Floats, floor: Any = 0.0) -> str:
        errors = relative_errors(theirs, mine, floor)
        j = int(errors.argmax()) if errors.size else 0
        differs = errors.size and errors[j] > self.tolerance
        return (
            f"The {what} of '{self.r.names[j]}' is {theirs[j]:.6g} in R and {mine[j]:.6g} in Python." if differs else ""
        )

    def _data(self) -> Finding | None:
        r, python = self.r, self.python
        if r.nobs != python.nobs:
            return self.sources.explain_rows(python) or unexplained(
                "rows", f"R uses {r.nobs:,} rows and Python {python.nobs:,}."
            )
        if not self._same(Y):
            if python.rows is not None and has_signature(r, Y, 1 - python.rows.y):
                outcome = r.formula.partition("~")[0].strip()
                return explained(
                    "outcome-level", f"Python models the other level of '{outcome}', so every sign is flipped."
                )
            return unexplained("outcome", "The outcomes differ, or the rows are not the same ones.")
        return None

    def _design(self) -> Finding | None:
        r, python, pairs = self.r, self.python, self.pairs
        lone = [j for j in range(len(r.names)) if j not in pairs]
        extra = [name for k, name in enumerate(python.names) if k not in pairs.values()]
        if not extra and np.isnan(r.coef[lone]).all():  # leaving out what R found aliased is the same model
            return None
        rows = self.sources.rows(python.rows, None) if self.has_data else None
        finding = explain_design(r, rows, python, pairs) if rows is not None and python.rows is not None else None
        only = f"Only in R: {listing(r.names[j] for j in lone) or 'none'}. Only in Python: {listing(extra) or 'none'}."
        return finding or unexplained("design", f"The columns differ{' in their values' * self.has_data}. {only}")

    def _weights(self) -> Finding | None:
        if self._same(W):
            return None
        r, python = self.r, self.python
        assert r.signatures is not None and python.signatures is not None  # noqa: PT018
        own, factor = python.rows, r.signatures[MEAN, W] / python.signatures[MEAN, W]
        if own is not None and r.method == "glm" and has_signature(r, W, own.w * factor):
            return None  # a constant factor, as svyglm applies, can matter only to the errors
        if own is not None and np.ptp(own.w) == 0 and reproduces(refit(r, own), python.coef):
            return explained("weights-ignored", "R's model is weighted. Without weights, it gives Python's estimates.")
        return unexplained("weights", "The weights differ.")

    def _errors(self) -> Finding | None:
        r, python = self.r, self.python
        if r.se is None or python.se is None or not (detail := self._worst("standard error", r.se, python.se)):
            return None
        if r.settled_se is not None and not self._worst("", r.settled_se, python.se):
            return None
        if (rows := self._r_rows) is None or (right := self._r_refit) is None:
            both = relative_errors(r.se, python.se).max() < 1e-3 and r.signatures is None
            return None if both else unexplained("errors", detail)  # a summary's errors are one iterate behind
        if r.method == "glm" and close(right.bse.to_numpy(), r.se, 1e-3):
            if close(
                right.bse.to_numpy() * np.sqrt(right.df_resid / max(rows.w.sum() - right.rank, 1e-300)), python.se
            ) and np.ptp(rows.w):
                return explained("freq-weights", f"{detail} Counting each row as often as its weight gives Python's.")
            other = refit(replace(r, family=python.family, rows=None), rows)
            if r.family != python.family and other is not None and close(other.bse.to_numpy(), python.se):
                return explained(
                    "dispersion", f"{detail} R's family is {r.family}, and {python.family} gives Python's."
                )
        finding = Cookbook([replace(r, rows=rows)], []).explain(r.se, python.se)
        return None if finding and finding.ok else finding or unexplained("errors", detail)

    def _limits(self) -> Finding | None:
        from covadjust.results.distributions import critical_value

        r, python, first = self.r, self.python, int(self.r.method == "flic")  # R's FLIC intercept has its own faults
        for side in ("lower", "upper"):
            theirs, mine = getattr(r, side), getattr(python, side)
            if theirs is None or mine is None:
                return None
            theirs = np.append(mine[:first], theirs[first:])
            if detail := self._worst(f"{side} limit", theirs, mine, 10 * r.se if r.se is not None else 0):
                j, right = int(np.abs(theirs - mine).argmax()), self._r_refit
                if right is not None and close(right.conf_int()[side].to_numpy(), mine):
                    reached = right.profile(right.params.index[j], [theirs[j]])["statistic"].iloc[0]
                    if reached < critical_value(0.05) ** 2 - 1e-4:  # R's limit lies inside the true interval
                        return r_fault("firth-profile-branch' or 'firth-separated-limits", "intervals")
                return unexplained("intervals", detail)
        return None

    def compare(self) -> Finding:
        """The first divergence, or agreement."""
        if finding := (self._data() if self.has_data else None) or self._design():
            return finding
        python_order = list(self.pairs.values())
        if len(self.pairs) < len(self.r.names):
            signatures = self.r.signatures
            self.r = _reordered(self.r, list(self.pairs))
            self.r.signatures = None if signatures is None else signatures[:, [*self.pairs, Y, W, OFFSET]]
            self.sources.model, self.pairs = self.r, dict(enumerate(python_order))
        if finding := self._weights() if self.has_data else None:
            return finding
        same_offset = not self.has_data or self._same(OFFSET)
        r, python = self.r, _reordered(self.python, python_order)
        self.python = python
        detail = self._worst("estimate", r.coef, python.coef, 0.0 if r.se is None else r.se)
        if detail:
            rows = self._r_rows
            finding = explain_estimates(r, rows, python) if rows is not None else None
            return (
                replace(finding, detail=f"{detail} {finding.detail}")
                if finding
                else unexplained("estimates", detail + " The offsets differ." * (not same_offset))
            )
        checked = "rows, design, estimates" if self.has_data else "estimates by name"
        errors = " and standard errors" * (r.se is not None and python.se is not None)
        return self._errors() or self._limits() or Finding(AGREES, f"Compared {checked}{errors}.")

    @cached_property
    def _r_refit(self) -> Any:
        return None if self._r_rows is None else refit(self.r, self._r_rows)

    @cached_property
    def _r_rows(self) -> Rows | None:
        """Once the designs agree and Python's columns are in R's order."""
        own = self.python.rows
        return self.sources.rows(own, None if own is None else own.x)
