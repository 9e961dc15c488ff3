"""Make each of R's results again, and judge R's by ours."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covadjust.errors import CovadjustError, listing
from covadjust.ports.diagnosis.equality import distance, match_by_numbers
from covadjust.ports.diagnosis.hypotheses import compare_curves
from covadjust.ports.diagnosis.limits import other_limits
from covadjust.ports.diagnosis.models import ModelPair, models_agree
from covadjust.ports.findings import AGREES, FIT, UNCHECKED, Finding, worst_of
from covadjust.ports.records import (
    Capture,
    CurveRecord,
    FitRecord,
    HypothesisTest,
    Several,
    Skipped,
    Variables,
    parts_of,
)
from covadjust.ports.refitting.calls import PythonCall
from covadjust.ports.refitting.model_calls import Specification, derived_calls, model_calls
from covadjust.ports.refitting.proportions import proportions_test
from covadjust.ports.refitting.r_faults import elimination_fault, no_convergence, separation
from covadjust.ports.refitting.scipy_calls import scipy_calls
from covadjust.ports.settings import Settings


@dataclass(frozen=True)
class Remade:
    """The finding on one result, and the call that it rests on."""

    finding: Finding
    call: PythonCall | None = None


def unchecked(why: str) -> Remade:
    """`why` completes "It was not made again, because"."""
    return Remade(Finding(UNCHECKED, f"It was not made again, because {why.rstrip('.')}."))


def _same_rows(r: FitRecord, ours: FitRecord) -> bool:
    """Whether both were fitted to the same numbers. A survey's weights may have another sum."""
    if r.rows is None or ours.rows is None or r.rows.x.shape != ours.rows.x.shape:
        return False
    theirs, mine = (np.column_stack([own.x, own.y, own.w / own.w.mean(), own.offset]) for own in (r.rows, ours.rows))
    return bool(np.all(np.abs(theirs - mine) <= 1e-9 * np.abs(theirs).max(axis=0)))


def _has_equal(part: Any, ours: Any, tolerance: float) -> bool:
    if isinstance(part, FitRecord):
        return isinstance(ours, FitRecord) and models_agree(part, ours, tolerance) is not None
    if isinstance(part, CurveRecord):
        return isinstance(ours, CurveRecord) and compare_curves(part, ours, tolerance).ok
    return distance(part, ours) <= tolerance


def gives(call: PythonCall, record: Any, tolerance: float) -> bool:
    """Whether a call's result has an equal of each part of R's."""
    ours = parts_of(call.record)
    return all(any(_has_equal(part, own, tolerance) for own in ours) for part in parts_of(record))


def _with_rs_df(remade: Remade, record: Any, tolerance: float) -> Remade:
    """So that a port shows R's p-values too."""
    if remade.call is None or other_limits(record, remade.call.record, tolerance) is None:
        return remade
    if not (isinstance(record, FitRecord) and float(record.df or np.inf).is_integer()):
        return remade
    return replace(remade, call=PythonCall("with_df", (int(record.df or 0),), on=remade.call))


def of_place(capture: Capture, findings: list[Finding], accepted: Container[str] = ()) -> Finding:
    """The one finding that speaks for all that a place made. An `accepted` cause hides no other."""
    finding, count = worst_of(findings, accepted), len(findings)
    if capture.count > count and (finding.ok or finding.cause in accepted):
        finding = Finding(UNCHECKED, f"The first {count} of its {capture.count:,} pass. No more are kept.")
    elif count > 1 and finding.ok:
        finding = replace(finding, detail=f"All {count} agree.")
    elif count > 1:
        open_count = sum(not own.ok for own in findings)
        finding = replace(finding, detail=f"{open_count} of its {count} do not agree. The first: {finding.detail}")
    return replace(finding, variable=capture.label, kind=FIT)


class Remaker:
    """`by_place` has, for each place of the run that made results, what became of each."""

    def __init__(self, run: Variables, settings: Settings) -> None:
        self.by_place: dict[Capture, list[Remade]] = {}
        self._by_result: dict[int, tuple[Remade, Specification]] = {}
        for capture in run.captured("result"):
            if any(map(parts_of, capture.values)):
                self.by_place[capture] = list(self._of_capture(capture, settings.tolerance(capture)))

    def fit_of(self, record: Any) -> tuple[PythonCall, Specification] | None:
        """Our call for one of R's fits, if there is one."""
        remade, specification = self._by_result.get(id(record), (Remade(Finding(UNCHECKED)), {}))
        return None if remade.call is None else (remade.call, specification)

    def _of_capture(self, capture: Capture, tolerance: float) -> Iterator[Remade]:
        specifications = [*capture.specifications, *[{"method": "none"}] * len(capture.values)]
        for record, specification in zip(capture.values, specifications, strict=False):
            remade = self._remade(record, specification, tolerance)
            self._by_result[id(record)] = remade, specification
            yield _with_rs_df(remade, record, tolerance)

    def _remade(self, record: Any, specification: Specification, tolerance: float) -> Remade:
        if isinstance(record, Skipped):
            return unchecked(f"in R {record.reason}")
        if specification["method"] == "none":
            return unchecked(specification.get("reason", "its call was not seen"))
        if specification["method"] == "test" and isinstance(record, HypothesisTest) and not specification["models"]:
            return self._test(record, specification, tolerance)
        if specification["method"] in ("test", "derived"):
            return self._derived(record, specification, tolerance)
        if isinstance(record, FitRecord):
            return self._model(record, specification, tolerance)
        lack = "covadjust does not get its numbers from its formula and data"
        return self._first_equal(model_calls(record, specification), record, tolerance, lack)

    def _test(self, record: HypothesisTest, specification: Specification, tolerance: float) -> Remade:
        lack = f"SciPy has no form of this test ({record.name.strip()}) that is known to be R's"
        remade = self._first_equal(scipy_calls(record, specification), record, tolerance, lack)
        if remade.call is None and distance(record, proportions_test(record, specification)) <= tolerance:
            return Remade(Finding(AGREES, "The score test of the counts gives it."))
        return remade

    def _first_equal(self, calls: Iterator[PythonCall], record: Any, tolerance: float, lack: str) -> Remade:
        """Other numbers may come of an option that we did not guess, so they are no difference."""
        for call in calls:
            try:
                if gives(call, record, tolerance):
                    count = f"all {len(record)} parts" if isinstance(record, Several) and len(record) > 1 else "it"
                    return Remade(Finding(AGREES, f"{call.function} gives {count}."), call)
            except (CovadjustError, ValueError, TypeError):  # the call does not suit these data
                continue
        return unchecked(lack)

    def _derived(self, record: Any, specification: Specification, tolerance: float) -> Remade:
        lack = f"covadjust has no counterpart of this result of the class '{specification['class']}'"
        fits = [self.fit_of(model) for model in specification["models"]]
        if not fits:
            return unchecked(lack)
        if None in fits:
            return unchecked("the model that it comes from was not")
        lack = "no call of covadjust's on its model is known to give its numbers"
        models = [fit[0] for fit in fits if fit]
        if len(models) == 1 and gives(models[0], record, tolerance):
            return Remade(Finding(AGREES, "It repeats its model's estimates."), models[0])
        if isinstance(record, FitRecord) and models[0].record.family != "gaussian":
            record = replace(record, options=record.options | {"lags": True})
        return self._first_equal(derived_calls(models, specification), record, tolerance, lack)

    def _model(self, record: FitRecord, specification: Specification, tolerance: float) -> Remade:
        why = "covadjust does not get R's rows and columns from its call"
        for call in model_calls(record, specification):
            try:
                ours = call.record
            except CovadjustError as error:
                why = f"covadjust refuses it: {error}"
                continue
            if not isinstance(ours, FitRecord):
                continue
            agreement = models_agree(record, ours, tolerance)
            if agreement or _same_rows(record, ours):
                finding = self._judged(record, call, specification, agreement, tolerance)
                return Remade(finding, call)
        return unchecked(why)

    def _judged(
        self,
        record: FitRecord,
        call: PythonCall,
        specification: Specification,
        agreement: Finding | None,
        tolerance: float,
    ) -> Finding:
        if finding := separation(record, call):
            return finding
        if specification.get("backward") and specification["models"]:
            full = self.fit_of(specification["models"][0])
            if full and (finding := elimination_fault(record, full[0].result, specification["backward"])):
                return finding
        if agreement:
            return agreement
        if not specification["converged"]:
            return no_convergence(record, call.record)
        if unknown := specification["unknown_arguments"]:
            return unchecked(f"covadjust has no counterpart of its argument {listing(unknown)}").finding
        has_other_errors = specification.get("robust") or record.method == "gee"
        if has_other_errors and match_by_numbers(record, call.record, with_errors=False)[1].max() <= tolerance:
            return unchecked("covadjust lacks this form of robust errors. The estimates agree").finding
        if specification["own_stopping_rule"] and record.method != "gee" and not specification.get("survey"):
            return no_convergence(record, call.record)
        if record.options.get("ties") == "exact":
            return unchecked("covadjust has no exact partial likelihood for tied events").finding
        if record.options.get("correlation", "independence") != "independence":
            return unchecked("covadjust has no working correlations").finding
        return ModelPair(record, call.record, [], tolerance).compare()
