"""Compare two tests, or two survival curves."""

from dataclasses import replace

import numpy as np

from covadjust.ports.diagnosis.equality import by_variants, hypothesis_errors
from covadjust.ports.diagnosis.tables import TableComparer
from covadjust.ports.findings import AGREES, Finding, explained, unexplained
from covadjust.ports.records import CurveRecord, HypothesisTest


def _shown(test: HypothesisTest, part: str) -> str:
    values = {"p-value": test.p, "statistic": test.statistic, "degrees of freedom": test.df, "estimate": test.estimate}
    return ", ".join(f"{value:.6g}" for value in np.atleast_1d(values[part]))  # type: ignore[arg-type]


def compare_tests(r: HypothesisTest, python: HypothesisTest, tolerance: float) -> Finding:
    """The p-value, and each other part that means the same on both sides."""
    errors = hypothesis_errors(r, python)
    differing = [part for part, error in errors.items() if error > tolerance]
    if not differing:
        return Finding(AGREES, f"Compared the {', '.join(errors)}.")
    if differing == ["kind of test"]:
        return unexplained("test", f"R's is {r.name} and Python's {python.name}.")
    parts = [part for part in differing[:2] if part != "kind of test"]
    detail = " ".join(f"The {part} is {_shown(r, part)} in R and {_shown(python, part)} in Python." for part in parts)
    if finding := by_variants(r, python, detail):
        return finding
    smaller, larger = sorted([r.p, python.p])
    if differing == ["p-value"] and "statistic" in errors and np.isclose(2 * smaller, larger, rtol=1e-6, atol=0):
        return explained("alternative", f"{detail} The statistic is the same, and one p-value is half the other.")
    if python.statistic is not None:
        mirrored = replace(python, statistic=-python.statistic, estimate=None)
        if max(hypothesis_errors(r, mirrored).values()) <= tolerance:
            return explained("swapped-arms", f"{detail} Only the sign differs.")
    return unexplained("test", detail)


def compare_curves(r: CurveRecord, python: CurveRecord, tolerance: float) -> Finding:
    """The numbers at risk and the events fix Greenwood's errors, so those agree if these do."""
    finding = TableComparer(tolerance).compare(r.steps, python.steps)
    if finding.ok:
        return Finding(AGREES, "Compared the survival, the number at risk and the events at each time, but no limits.")
    counts = f"R's curve '{r.label}' has {r.events:,.6g} events, and Python's {python.events:,.6g}."
    if r.events < python.events and python.events >= python.subjects:
        return explained("censoring-ignored", f"{counts} Python counts every time as an event.")
    return unexplained("estimates", finding.detail if r.events == python.events else counts)
