"""The result of comparing a port with R."""

from dataclasses import dataclass

import pandas as pd

from covadjust.errors import MismatchError
from covadjust.ports.findings import ACCEPTED, UNEXPLAINED, Finding
from covadjust.results.result import Result, Summary


@dataclass(frozen=True, repr=False)
class Verdict(Result):
    """`findings` has the first divergence first. `left_out` says why each other variable was not compared."""

    findings: tuple[Finding, ...]
    left_out: tuple[tuple[str, str], ...] = ()
    stopped: tuple[str, ...] = ()  # where a script stopped

    @property
    def status(self) -> int:
        """0 if all agrees, 1 if something differs, and 2 if a script stopped or nothing was compared."""
        return 2 if self.stopped or not self.findings else int(not all(finding.ok for finding in self.findings))

    @property
    def ok(self) -> bool:
        """Whether something was compared, and all of it agrees or was accepted."""
        return self.status == 0

    def __bool__(self) -> bool:
        return self.ok

    def assert_ok(self) -> None:
        """Raise `MismatchError`, an `AssertionError`, with the diagnosis unless all is well."""
        if not self.ok:
            raise MismatchError(repr(self))

    @property
    def headline(self) -> list[str]:
        """The verdict; then the first divergence, its cause and how to mend it."""
        open_findings = [finding for finding in self.findings if not finding.ok]
        if not self.findings:
            return [*self.stopped, "Nothing was compared. Give the port's variables R's names, or add renames."]
        if not open_findings:
            accepted = sum(finding.verdict == ACCEPTED for finding in self.findings)
            return [
                *self.stopped,
                f"Python agrees with R: {len(self.findings)} compared"
                + f", {accepted} of them accepted" * bool(accepted)
                + ".",
            ]
        first = open_findings[0]
        cause = (
            "unexplained. No known cause reproduces it."
            if first.cause == UNEXPLAINED
            else f"{first.cause}. {first.remedy}"
        )
        return [
            *self.stopped,
            f"Python differs from R in {len(open_findings)} of {len(self.findings)} variables.",
            f"First divergence: {first.variable}, in the {first.stage}. {first.detail}",
            f"Cause: {cause}",
        ]

    def tidy(self) -> pd.DataFrame:
        """One row per variable compared."""
        columns = ["verdict", "stage", "cause", "detail", "remedy"]
        rows = [[getattr(finding, name) for name in columns] for finding in self.findings]
        return pd.DataFrame(rows, pd.Index([finding.variable for finding in self.findings], name="variable"), columns)

    def summary(self) -> Summary:
        """The table, under the headline."""
        return Summary("\n".join(self.headline), self.tidy(), tuple(f"{name}: {why}" for name, why in self.left_out))

    def __repr__(self) -> str:
        width = max((len(finding.variable) for finding in self.findings), default=0)
        lines = [
            f"  {f.variable:<{width}}  {f.verdict}{f' ({f.cause})' * bool(f.cause)}. {f.detail}" for f in self.findings
        ]
        reasons: dict[str, list[str]] = {}
        for name, why in self.left_out:
            reasons.setdefault(why, []).append(name)
        rest = [f"Not compared, {why}: {', '.join(names)}" for why, names in reasons.items()]
        return "\n\n".join("\n".join(part) for part in (self.headline, lines, rest) if part)
