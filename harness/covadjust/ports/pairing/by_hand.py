"""Find a result of R's that Python worked out by hand, among its tables and loose numbers."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from covadjust.ports.diagnosis.equality import distance, match_by_numbers
from covadjust.ports.diagnosis.models import models_agree, swapped_names
from covadjust.ports.findings import AGREES, Finding
from covadjust.ports.pairing.context import TABLES, Context, as_model
from covadjust.ports.pairing.numbers import Numbers, exactly, joined, numbers_in
from covadjust.ports.records import BootstrapRecord, FitRecord, HypothesisTest, results_in

_PRECISE = 1e-5  # a p-value that is shown so closely needs no statistic beside it


class ByHand:
    """Python's variables, and what it printed and wrote."""

    def __init__(self, context: Context) -> None:
        self.context = context
        python = context.python
        shown = [value for capture in python.captures if capture.role != "result" for value in capture.values]
        self.values = [*python.values(), *shown]

    @cached_property
    def _numbers(self) -> Numbers:
        """Without those of Python's own fits and tests, which are judged as such."""
        return joined([numbers_in(value) for value in self.values if not any(results_in(value))])

    @cached_property
    def _tables(self) -> list[FitRecord]:
        """Those that hold estimates with their errors."""
        tables = (as_model(value, needs_errors=True) for value in self.values if not isinstance(value, FitRecord))
        return [table for table in tables if table is not None]

    @cached_property
    def _models(self) -> list[FitRecord]:
        """Every fit and table that has errors."""
        results = self.context.results(self.context.python)
        return [fit for fit in results if isinstance(fit, FitRecord) and fit.se is not None] + self._tables

    @cached_property
    def _all_rows(self) -> FitRecord:
        coef = np.concatenate([np.empty(0), *(model.coef for model in self._models)])
        se = np.concatenate([np.empty(0), *(model.se for model in self._models if model.se is not None)])
        return FitRecord([""] * len(coef), coef, se, method="estimates")

    def _test(self, test: HypothesisTest, tolerance: float) -> Finding | None:
        pool, p = self._numbers, exactly([test.p])
        if not p.found_in(pool, tolerance):
            return None
        is_precise = p.found_in(pool.where(pool.slack <= _PRECISE * np.abs(pool.values)), _PRECISE)
        if is_precise or test.statistic is None or exactly([test.p, test.statistic]).found_in(pool, tolerance):
            return Finding(AGREES, "Python works out the same p-value.")
        two_sided = replace(test, p=2 * min(test.p, 1 - test.p))
        if any(distance(two_sided, other) <= tolerance for other in self.context.results(self.context.python)):
            return Finding(AGREES, "Python works out the one-sided p-value from its two-sided test.")
        return None

    def _bootstrap(self, bootstrap: BootstrapRecord, tolerance: float) -> Finding | None:
        arrays = (
            value for value in self.values if isinstance(value, TABLES) and np.size(value) == bootstrap.draws.size
        )
        findings = (self.context.compare_result(bootstrap, array, tolerance) for array in arrays)
        return next((finding for finding in findings if finding.ok), None)

    def _fit(self, fit: FitRecord, tolerance: float) -> Finding | None:
        """A table with R's labels decides. Failing that, the numbers may stand anywhere."""
        for table in self._tables:
            if finding := models_agree(fit, table, tolerance):
                return finding
        for model in self._models:
            if finding := swapped_names(fit, model, tolerance):
                return finding
        if fit.se is None:
            return None
        if fit.signatures is None:
            distances = match_by_numbers(fit, self._all_rows)[1]
            if distances.size and distances.max() <= tolerance:
                return Finding(AGREES, f"Python has each of its {len(distances)} estimates, with the standard error.")
        if numbers_in(fit).found_in(self._numbers.where(self._numbers.slack == 0), tolerance):
            return Finding(AGREES, "Python works out the same estimates and standard errors.")
        return None

    def find(self, result: Any, tolerance: float) -> Finding | None:
        """None if Python does not have its numbers."""
        if isinstance(result, HypothesisTest):
            return self._test(result, tolerance)
        if isinstance(result, BootstrapRecord):
            return self._bootstrap(result, tolerance)
        return self._fit(result, tolerance) if isinstance(result, FitRecord) else None
