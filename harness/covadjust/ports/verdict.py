"""The result of comparing a port with R."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from covadjust.errors import MismatchError
from covadjust.ports.findings import (
    ACCEPTED,
    AGREES,
    CONSISTENT,
    DATA,
    DIFFERS,
    IGNORED,
    PRINTED,
    UNCHECKED,
    UNEXPLAINED,
    VARIABLE,
    Finding,
)
from covadjust.ports.sources import CHECKPOINTS_SUFFIX
from covadjust.results.result import Result, Summary

_COLUMNS = ["kind", "verdict", "stage", "cause", "detail", "remedy", "r_place", "python_place", "fails"]
_COUNTED = {AGREES: "agree", DIFFERS: "differ", ACCEPTED: "accepted", UNCHECKED: "unchecked", IGNORED: "ignored"}
_MOST_LISTED = 12  # names in one line of those that were not compared


def _counts(findings: list[Finding]) -> Counter[str]:
    return Counter(_COUNTED[DIFFERS if finding.verdict == CONSISTENT else finding.verdict] for finding in findings)


def _in_words(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[word]} {word}" for word in _COUNTED.values() if counts[word])


@dataclass(frozen=True, repr=False)
class Verdict(Result):
    """`findings` has the first divergence first. `left_out` says why each other variable was not compared."""

    findings: tuple[Finding, ...]
    left_out: tuple[tuple[str, str], ...] = ()
    stopped: tuple[str, ...] = ()  # where a script stopped
    checked_script: str = ""  # its language, if there was only one
    versions: dict[str, str] = field(default_factory=dict)  # of the languages and their packages
    files: tuple[Path, ...] = ()  # the scripts, and the data that they read

    @property
    def checkpoints(self) -> list[str]:
        """Those of `covadjust port` that the port still reads."""
        return [path.name for path in self.files if path.parent.name.endswith(CHECKPOINTS_SUFFIX)]

    @property
    def coverage(self) -> dict[str, int]:
        """Of R's fits, tests and written tables. `differ` takes in the `accepted`, and `unchecked` the `ignored`."""
        counts = _counts([finding for finding in self.findings if finding.is_result])
        return {
            "r_results": counts.total(),
            "agree": counts["agree"],
            "differ": counts["differ"] + counts["accepted"],
            "unchecked": counts["unchecked"] + counts["ignored"],
            "accepted": counts["accepted"],
            "ignored": counts["ignored"],
        }

    @property
    def status(self) -> int:
        """0 if all agrees; 1 if something differs or is unchecked; 2 if a script stopped or made nothing to compare."""
        if self.stopped:
            return 2
        if any(finding.fails for finding in self.findings):
            return 1
        compared = [finding for finding in self.findings if finding.binding and finding.verdict in (AGREES, ACCEPTED)]
        return 0 if compared else 2

    @property
    def ok(self) -> bool:
        """Whether something was compared, and every result agrees or is accepted or ignored."""
        return self.status == 0

    def __bool__(self) -> bool:
        return self.ok

    def assert_ok(self) -> None:
        """Raise `MismatchError`, an `AssertionError`, with the diagnosis unless all is well."""
        if not self.ok:
            raise MismatchError(repr(self))

    def remedy(self, finding: Finding) -> str:
        """How to mend it."""
        if finding.verdict == UNCHECKED and finding.binding and not finding.cause:
            first_choice = "Check it yourself, and" if self.checked_script else "Port it, or"
            return f"{first_choice} ignore it in covadjust.toml with a reason."
        return finding.remedy

    def _conclusion(self) -> list[str]:
        failing = [finding for finding in self.findings if finding.fails]
        if self.ok:
            return ["Python agrees with R in all that was checked."]
        if not failing:
            return [] if self.stopped else ["Nothing was compared. Check that each script makes its results."]
        first = failing[0]
        places = f" ({first.places})" if first.places else ""
        if first.verdict == UNCHECKED:
            return [f"Not checked: {first.variable}{places}. {first.detail}", self.remedy(first)]
        remedy = "No known cause reproduces it." if first.cause == UNEXPLAINED else self.remedy(first)
        return [
            f"First divergence: {first.variable}{places}, in the {first.stage}. {first.detail}",
            f"Cause: {first.cause}. {remedy}",
        ]

    @property
    def headline(self) -> list[str]:
        """How much was checked; then the first divergence, its cause and how to mend it."""
        coverage = self.coverage
        results = _in_words(_counts([finding for finding in self.findings if finding.is_result]))
        side = self.checked_script or "R"
        checked = f"{coverage['agree'] + coverage['differ']} of {coverage['r_results']} {side} results checked"
        lines = [*self.stopped, f"{checked}: {results or f'{side} made no fit, test or file'}."]
        others = []
        for kind, words in ((VARIABLE, "Variables"), (PRINTED, "Printed values"), (DATA, "Data frames")):
            if counts := _counts([finding for finding in self.findings if finding.kind == kind]):
                others.append(f"{words}: {_in_words(counts)}.")
        if others:
            lines.append(" ".join(others))
        if checkpoints := self.checkpoints:
            count = f"{len(checkpoints)} checkpoint{'s' if len(checkpoints) > 1 else ''}"
            lines.append(f"The port still reads {count}, whose data steps are not ported: {', '.join(checkpoints)}.")
        return lines + self._conclusion()

    def tidy(self) -> pd.DataFrame:
        """One row for each result or value of R's."""
        rows = [vars(finding) | {"remedy": self.remedy(finding), "fails": finding.fails} for finding in self.findings]
        return pd.DataFrame(rows, pd.Index([finding.variable for finding in self.findings], name="variable"), _COLUMNS)

    def summary(self) -> Summary:
        """The table, under the headline."""
        return Summary("\n".join(self.headline), self.tidy(), tuple(f"{name}: {why}" for name, why in self.left_out))

    def __repr__(self) -> str:
        lines = []
        reasons: dict[str, list[str]] = {}
        for finding in self.findings:
            if finding.kind == PRINTED and finding.verdict == UNCHECKED and not finding.binding:
                reasons.setdefault("printed with no counterpart", []).append(finding.r_place or finding.variable)
                continue
            cause = f" ({finding.cause})" if finding.cause else ""
            places = f"  [{finding.places}]" if finding.places else ""
            lines.append(f"{finding.verdict}{cause}: {finding.variable}{places}")
            aside = (
                " Data frames do not fail alone."
                if finding.kind == DATA and not (finding.ok or finding.binding)
                else ""
            )
            if finding.verdict != AGREES:
                lines.append(f"    {finding.detail}{aside}")
        for name, why in self.left_out:
            reasons.setdefault(why, []).append(name)
        rest = []
        for why, names in reasons.items():
            more = f"; and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
            rest.append(f"Not compared, {why}: {'; '.join(names[:_MOST_LISTED])}{more}")
        return "\n\n".join("\n".join(part) for part in (self.headline, lines, rest) if part)
