"""From two runs to a verdict: pair everything, apply the settings, and decide what may fail."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from covadjust.errors import InputError
from covadjust.ports.adapters.conversion import from_python, namespace
from covadjust.ports.findings import (
    ACCEPTED,
    DATA,
    DEFAULT_TOLERANCE,
    FIT,
    IGNORED,
    PRINTED,
    UNCHECKED,
    UNEXPLAINED,
    Finding,
    unexplained,
)
from covadjust.ports.pairing.context import Context, as_model
from covadjust.ports.pairing.printed import PrintedPairing
from covadjust.ports.pairing.results import ResultPairing
from covadjust.ports.pairing.variables import compare_values, variable_findings
from covadjust.ports.pairing.written import written_findings
from covadjust.ports.records import Capture, FitRecord, Several, Variables, results_in
from covadjust.ports.settings import Settings
from covadjust.ports.verdict import Verdict


def settled(finding: Finding, subject: str | Capture, settings: Settings) -> Finding:
    """With what the settings say of it."""
    if ignored := settings.find("ignore", subject):
        return replace(finding, verdict=IGNORED, detail=f"Ignored: {ignored[-1]['reason']}", cause="", stage="")
    reasons = [entry["reason"] for entry in settings.find("accept", subject) if entry["cause"] == finding.cause]
    if not reasons:
        return finding
    verdict = IGNORED if finding.verdict == UNCHECKED else ACCEPTED  # accepting a gap does not check it
    return replace(finding, verdict=verdict, detail=f"{finding.detail} Accepted: {reasons[-1]}")


def rank(finding: Finding) -> tuple[bool, ...]:
    """A fit says more of a fault than the number that shows it too, and a difference more than a gap."""
    is_vague = finding.cause == UNEXPLAINED and finding.kind != FIT
    return not finding.fails, finding.ok, finding.verdict == UNCHECKED, is_vague


def judge(
    r: Variables, python: Variables, settings: Settings, strict: bool = False, stopped: tuple[str, ...] = ()
) -> Verdict:
    """With `strict`, printed values and variables that could not be checked fail too."""
    context = Context(r, python, settings)
    left_out: list[tuple[str, str]] = []
    results = [*ResultPairing(context).findings(), *written_findings(context)]
    differing = [capture for capture, finding in results if not finding.ok and capture.role == "result"]
    values: list[tuple[Any, Finding]] = [*variable_findings(context, left_out)]
    values += PrintedPairing(context, differing).findings()

    has_results = bool(results)
    only_data = not has_results and all(finding.kind == DATA for _, finding in values)
    findings = [settled(finding, capture, settings) for capture, finding in results]
    for subject, finding in values:
        if finding.kind == DATA:
            finding = replace(finding, binding=only_data)
        elif finding.verdict == UNCHECKED:  # where R made nothing else, what it printed is its result
            finding = replace(finding, binding=strict or (finding.kind == PRINTED and not has_results))
        findings.append(settled(finding, subject, settings))
    return Verdict(
        tuple(sorted(findings, key=rank)),
        tuple(left_out),
        stopped,
        versions=r.versions | python.versions,
        files=tuple(dict.fromkeys([*r.files, *python.files])),
    )


def _compare_two(r: Any, python: Any, settings: Settings) -> Verdict:
    """The caller has paired them, so whatever cannot be compared differs."""
    sides = [Variables(value=value).capture_variables() for value in (r, python)]
    context = Context(sides[0], sides[1], settings)
    if isinstance(python, FitRecord) and not isinstance(r, FitRecord) and as_model(r, needs_errors=True):
        r = sides[0]["value"] = as_model(r)
        sides[0].capture_variables()
    tolerance = settings.tolerance("value")
    if any(result is r for _, result in results_in(r)) and not any(isinstance(side, Several) for side in (r, python)):
        return Verdict((replace(context.compare_result(r, python, tolerance), variable="value", kind=FIT),))
    findings = [finding for _, finding in ResultPairing(context).findings()]
    for finding in compare_values("value", r, python, context.tables(tolerance)):
        is_open = finding.verdict == UNCHECKED
        findings.append(
            replace(unexplained("values", finding.detail), variable=finding.variable) if is_open else finding
        )
    return Verdict(tuple(sorted(findings, key=rank)))


def compare(r_value: Any, python_value: Any, tolerance: float = DEFAULT_TOLERANCE) -> Verdict:
    """Compare a value from `run_r` with Python's, and if they differ say where first, and why.

    Python's may be a number, an array, a pandas or polars table, a fit or test of a known library, or a dict or list
    of those. Given all that `run_r` returned and a dict, it wants a counterpart for each of R's fits and tests, and
    compares other variables by name. `tolerance` is relative. The result has `ok`, `assert_ok()` and `tidy()`.

    >>> import pandas as pd, covadjust as ca
    >>> r = pd.Series({"(Intercept)": 1.0, "gb:x": 2.0})
    >>> ca.compare(r, pd.Series({"x:C(g)[T.b]": 2.0, "const": 1.0})).ok
    True
    """
    if not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise InputError(f"tolerance must be a number from 0 up, such as 1e-6; got {tolerance!r}.")
    settings = Settings({"tolerance": [{"name": "*", "relative": tolerance}]})
    if isinstance(r_value, Variables) and isinstance(python_value, Mapping):
        return judge(r_value, namespace(python_value), settings)
    return _compare_two(from_python(r_value), from_python(python_value), settings)
