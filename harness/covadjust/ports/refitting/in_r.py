"""Fit a Python script's models again in R, with R's defaults wherever the script left the choice to its library."""

import pickle
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from covadjust.data.shipped import R_REFERENCE
from covadjust.errors import CovadjustError, RError, listing
from covadjust.ports.capture.r_run import execute
from covadjust.ports.diagnosis.equality import OPTIMISER_SLACK, match_by_numbers
from covadjust.ports.diagnosis.hypotheses import compare_curves, compare_tests
from covadjust.ports.diagnosis.models import ModelPair
from covadjust.ports.diagnosis.recomputing import close, in_span, refit
from covadjust.ports.findings import AGREES, Finding, explained, unexplained
from covadjust.ports.records import Capture, CurveRecord, FitRecord, HypothesisTest, Rows, Skipped, Variables, parts_of
from covadjust.ports.refitting.remaking import unchecked
from covadjust.ports.settings import Settings
from covadjust.ports.sources import code_of
from covadjust.rbridge.session import RSession

_KNOWN_COVARIANCES = ("nonrobust", "robust", "cluster", "HC0", "HC1", "HC2", "HC3")
_CARET = re.compile(r"I\((.+?) ?\^ ?(\d)\)")


class _NotInRError(Exception):
    """Why a result cannot be made again."""


def _as_meant(record: FitRecord, specification: dict[str, Any]) -> tuple[Rows, list[str]]:
    """The rows and the columns' names, as R would take the same call."""
    assert record.rows is not None
    rows, names = replace(record.rows, x=record.rows.x.copy()), list(record.names)
    if specification.get("models_first_level"):
        rows = replace(rows, y=1 - rows.y)
    for j, name in enumerate(names):
        if (power := _CARET.fullmatch(name)) and np.array_equal(rows.x[:, j], np.round(rows.x[:, j])):
            rows.x[:, j] = np.bitwise_xor(rows.x[:, j].astype(np.int64), int(power[2])) ** float(power[2])
            names[j] = name.replace(" ", "")
    ones = np.ones((len(rows.y), 1))
    is_centred = np.all(np.abs(rows.x.mean(axis=0)) <= 1e-9 * rows.x.std(axis=0))
    if record.method == "glm" and not (specification.get("has_formula") or is_centred or in_span(ones, rows.x)):
        return replace(rows, x=np.hstack([ones, rows.x])), ["(Intercept)", *names]
    return rows, names


def _given(record: Any, specification: dict[str, Any], code: str) -> dict[str, Any]:
    """What `refit` in r_reference/refit.R takes, and the `names` of the coefficients."""
    if isinstance(record, Skipped):
        raise _NotInRError(f"in Python {record.reason}")
    if isinstance(record, HypothesisTest) and "test" in specification:
        options = {name: own for name, own in specification["options"].items() if np.isscalar(own)}
        return specification | {"method": "test", "options": options}
    if isinstance(record, CurveRecord) and "stop" in specification:
        return specification | {"method": "curve"}
    if not isinstance(record, FitRecord) or record.method in ("", "estimates"):
        raise _NotInRError("no counterpart in R is known")
    if specification.get("own_options"):
        raise _NotInRError(f"R has no counterpart of the script's choice of {listing(specification['own_options'])}")
    given = {"covariance": "nonrobust", "ties": "efron"} | specification
    if given["covariance"] not in _KNOWN_COVARIANCES:
        raise _NotInRError(f"no counterpart of the covariance '{given['covariance']}' is known")
    if not re.search(r"[\"']breslow[\"']", code.lower()):  # then the script did not ask for it
        given["ties"] = "efron"
    given |= {"method": record.method, "family": record.family, "link": record.link, "names": record.names}
    if record.rows is not None:
        rows, given["names"] = _as_meant(record, specification)
        given |= vars(rows)
    elif "x" not in given:
        raise _NotInRError("its data were not kept")
    return given


def _run_in_r(given: list[dict[str, Any]], timeout: float) -> Variables:
    """The script holds no text of the user's: the models cross as data."""
    lines = ["source(reference)", *(f"fit{k} <- refit(models[[{k + 1}]])" for k in range(len(given)))]
    models = [{name: part for name, part in own.items() if name != "names" and part is not None} for own in given]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "refit.R")
        script.write_text("\n".join([*lines, "rm(models)\n"]), "utf-8")
        run = execute(script, {"reference": str(R_REFERENCE / "refit.R"), "models": models}, timeout=timeout)
    if run.variables.stopped:
        raise RError(f"R stopped while it fitted the models again: {run.variables.stopped}")
    return run.variables


def _are_untied(r: dict[str, Any], record: FitRecord) -> bool:
    if r.get("untied_se") is None or record.se is None:
        return False
    return close(record.se, np.ravel(r["untied_se"])) and not close(record.se, np.ravel(r["se"]), OPTIMISER_SLACK)


def _compared(r: Any, record: Any, given: dict[str, Any], tolerance: float) -> Finding:
    if isinstance(r, dict) and "failure" in r:
        return unchecked(f"R refuses it: {r['failure']}").finding
    if given.get("ignores_weights"):
        return explained("weights-ignored", "The call has weights=, which R would use. Python's fit is unweighted.")
    if isinstance(r, dict) and _are_untied(r, record):
        detail = "lifelines' robust errors take tied times one after another. Taken so, R gives them too."
        return explained("covariance-type", f"The first error is {np.ravel(r['se'])[0]:.6g} in R. {detail}")
    if isinstance(r, dict):  # a fit with robust errors, which leave out what is aliased
        se = np.full(len(r["fit"].coef), np.nan)
        se[~np.isnan(r["fit"].coef)] = r["se"]
        r = replace(r["fit"], se=se, settled_se=None)
    (r,) = parts_of(r)
    if isinstance(r, Skipped):
        return unchecked(f"in R {r.reason}").finding
    if isinstance(r, HypothesisTest):
        return compare_tests(r, record, tolerance)
    if isinstance(r, CurveRecord):
        return compare_curves(r, record, tolerance)
    r = replace(r, family=record.family if "theta" in given else r.family)
    r = replace(r, names=given["names"], terms=given["names"], formula=record.formula, levels={})
    if record.se is None and match_by_numbers(r, record, with_errors=False)[1].max() <= OPTIMISER_SLACK:
        return Finding(AGREES, "Compared the estimates, to where the optimiser stops. Python has no errors.")
    if r.rows is not None and (ours := refit(r, r.rows)) is not None and ours.optimum.separation and not record.ridge:
        return explained("separation", "The data are separated, so some estimates are infinite in either language.")
    finding = ModelPair(r, record, [], tolerance).compare()
    frequencies = given.get("frequencies", np.ones(1))
    if finding.stage != "errors" or np.all(frequencies == 1):
        return finding
    if np.any(frequencies % 1):
        return explained("freq-weights", f"{finding.detail} Its freq_weights are not whole numbers, and so no counts.")
    return unchecked("R's weights are not frequencies. The estimates agree").finding


def _cross_validated(saved: bytes | None, session: RSession) -> Finding:
    from covadjust.parity.crosscheck import cross_validate

    if saved is None:
        return unchecked("it is too large to pass on").finding
    try:
        comparison = cross_validate(pickle.loads(saved), session=session)
    except CovadjustError as error:
        return unchecked(f"cross_validate refuses it: {error}").finding
    if comparison.ok:
        return Finding(AGREES, " ".join(["cross_validate gives R's numbers.", *comparison.notes]))
    return unexplained("estimates", " ".join(str(comparison).split()))


def findings_in_r(
    run: Variables, settings: Settings, timeout: float
) -> tuple[dict[Capture, list[Finding]], dict[str, str]]:
    """For each place that made results, one for each result; and the versions of R and its packages."""
    code = code_of(run.files[0])
    found: dict[Capture, list[Finding]] = {}
    waiting: list[tuple[Capture, Any, dict[str, Any]]] = []
    with RSession(timeout) as session:
        for capture, record, specification in _results(run):
            if specification.get("is_prediction"):
                continue
            findings = found.setdefault(capture, [])
            if "saved" in specification:
                findings.append(_cross_validated(specification["saved"], session))
                continue
            try:
                waiting.append((capture, record, _given(record, specification, code)))
            except _NotInRError as why:
                findings.append(unchecked(str(why)).finding)
    in_r = _run_in_r([given for _, _, given in waiting], timeout)
    for k, (capture, record, given) in enumerate(waiting):
        found[capture].append(_compared(in_r[f"fit{k}"], record, given, settings.tolerance(capture)))
    return found, in_r.versions


def _results(run: Variables) -> Iterator[tuple[Capture, Any, dict[str, Any]]]:
    for capture in run.captured("result"):
        specifications: list[Any] = [*capture.specifications, *[{}] * len(capture.values)]
        for record, specification in zip(capture.values, specifications, strict=False):
            yield capture, record, specification if isinstance(specification, dict) else {}
