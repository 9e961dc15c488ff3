"""`check_script`: make one script's results again in the other language."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from covadjust.errors import CovadjustError
from covadjust.formula.functions import FUNCTIONS
from covadjust.formula.special_forms import SPECIAL_FORMS
from covadjust.ports.capture.hooks import loaded_versions
from covadjust.ports.capture.python_run import started
from covadjust.ports.capture.r_run import RRun, execute
from covadjust.ports.findings import VARIABLE, Finding, worst_of
from covadjust.ports.judging import rank, settled
from covadjust.ports.records import Capture, Variables
from covadjust.ports.refitting.in_r import findings_in_r
from covadjust.ports.refitting.model_calls import Specification
from covadjust.ports.refitting.r_faults import omega_finding, prediction_finding, rows_finding
from covadjust.ports.refitting.remaking import Remaker, of_place
from covadjust.ports.settings import Settings, read_settings
from covadjust.ports.sources import existing, language_of
from covadjust.ports.verdict import Verdict


def run_with_specifications(script: Path, settings: Settings, timeout: float) -> RRun:
    """An R script's run, with all that `Remaker` and a golden file need."""
    functions = [*FUNCTIONS, *SPECIAL_FORMS]
    return execute(script, None, settings.r_converters, timeout, send_tables=True, formula_functions=functions)


def _aside_finding(aside: Specification, remaker: Remaker) -> Finding | None:
    if aside["method"] == "omega":
        return omega_finding(aside)
    if aside["method"] == "compared":
        return rows_finding(aside)
    if (found := remaker.fit_of(aside["models"][0])) is None:
        return None
    call, specification = found
    is_as_written = (specification.get("written") or {}).get("formula") in call.arguments
    if not (is_as_written and specification["written"]["is_plain"]) or call.result.optimum.separation:
        return None
    try:
        return prediction_finding(call.result, aside)
    except CovadjustError:
        return None


def _asides(run: Variables, remaker: Remaker, settings: Settings) -> Iterator[tuple[Capture, Finding]]:
    for capture in run.captured("aside"):
        findings = list(filter(None, (_aside_finding(aside, remaker) for aside in capture.specifications)))
        if findings:
            worst = worst_of(findings, settings.accepted(capture))
            yield capture, replace(worst, variable=capture.label, kind=VARIABLE)


def _of_places(by_place: dict[Capture, list[Finding]], settings: Settings) -> list[tuple[Capture, Finding]]:
    return [(own, of_place(own, findings, settings.accepted(own))) for own, findings in by_place.items()]


def _verdict(
    run: Variables, found: list[tuple[Capture, Finding]], settings: Settings, language: str, versions: dict[str, str]
) -> Verdict:
    script = run.files[0]
    side = "r_place" if language == "R" else "python_place"
    findings = [settled(replace(own, **{side: capture.place}), capture, settings) for capture, own in found]  # type: ignore[arg-type]
    written = tuple((capture.code, "as only fits and tests are made again") for capture in run.captured("written"))
    stopped = (f"{script.name} stopped at {run.stopped}",) if run.stopped else ()
    return Verdict(
        tuple(sorted(findings, key=rank)),
        written,
        stopped,
        checked_script=language,
        versions=versions | run.versions,
        files=tuple(run.files),
    )


def check_script(
    script: str | os.PathLike[str], *, config: str | os.PathLike[str] | None = None, timeout: float = 3600
) -> Verdict:
    """Run one script or notebook, and make each of its fits and tests again in the other language: `covadjust check`.

    R's are made with covadjust and SciPy, from the formula and the rows that R used, and Python's in R. The verdict is
    that of `compare_scripts`. It also says where R's own result is wrong or unsafe. Either way it needs R.

    >>> import covadjust as ca
    >>> ca.check_script("analysis.R").assert_ok()  # doctest: +SKIP
    """
    path = existing(script)
    settings = read_settings(None if config is None else Path(config), path)
    if language_of(path) == "R":
        run = run_with_specifications(path, settings, timeout).variables
        remaker = Remaker(run, settings)
        by_place = {capture: [own.finding for own in remade] for capture, remade in remaker.by_place.items()}
        found = [*_of_places(by_place, settings), *_asides(run, remaker, settings)]
        return _verdict(run, found, settings, "R", loaded_versions())
    with started(path, settings.python_converters, timeout, specify=True) as wait:
        run = wait()
    by_place, versions = findings_in_r(run, settings, timeout)
    return _verdict(run, _of_places(by_place, settings), settings, "Python", versions)
