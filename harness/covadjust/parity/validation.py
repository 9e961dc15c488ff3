"""Run many cases, for the parity table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch

from covadjust.data.shipped import R_REFERENCE
from covadjust.errors import CovadjustError, InputError, RUnavailableError, suggestion
from covadjust.parity.case import Case
from covadjust.parity.cases import all_cases
from covadjust.parity.comparison import Check, Comparison
from covadjust.rbridge.session import RSession


@dataclass(frozen=True)
class CaseResult:
    """A case's comparison, or why there is none."""

    case: Case
    comparison: Comparison | None
    error: str = ""
    lacking: tuple[str, ...] = ()  # R packages for want of which a live check was only replayed

    @property
    def checks(self) -> tuple[Check, ...]:
        """One for each quantity."""
        return () if self.comparison is None else self.comparison.checks

    @property
    def values(self) -> int:
        """How many were compared."""
        return sum(check.values for check in self.checks)

    @property
    def largest_error(self) -> float:
        """NaN if nothing was compared."""
        return max((check.error for check in self.checks), default=float("nan"))

    @property
    def verdict(self) -> str:
        """One of "agrees", "R is wrong", "R fails", "R is imprecise", "DIFFERS" and "ERROR"."""
        if self.comparison is None:
            return "ERROR"
        if not self.comparison.ok:
            return "DIFFERS"
        return f"R {self.case.kind_of_fault()}" if self.case.difference else "agrees"


def select_cases(patterns: Iterable[str]) -> list[Case]:
    """The cases whose names match a pattern or lie in a group such as `firth`; all if there is none."""
    chosen: dict[str, Case] = {}
    for pattern in list(patterns) or ["*"]:
        found = {c.name: c for c in all_cases() if fnmatch(c.name, pattern) or c.name.startswith(f"{pattern}/")}
        if not found:
            raise InputError(f"No case is named '{pattern}'. {suggestion(pattern, (c.name for c in all_cases()))}")
        chosen |= found
    return list(chosen.values())


def installed_packages(session: RSession) -> dict[str, str]:
    """The version of each R package that a case uses; empty where it is not installed."""
    packages = sorted({package for case in all_cases() for package in case.packages}, key=str.lower)
    return session.call([R_REFERENCE / "model.R"], "installed_versions", {"packages": packages}).decoded


def run_cases(cases: Iterable[Case], session: RSession | None = None, record: bool = False) -> Iterator[CaseResult]:
    """Check each case, live if there is a session. With `record`, R first writes its golden file."""
    installed = {} if session is None else installed_packages(session)
    for case in cases:
        lacking = tuple(package for package in case.packages if session is not None and not installed.get(package))
        try:
            if record and session is not None:
                case.record(session)
            yield CaseResult(case, case.check(None if record or lacking else session), lacking=lacking)
        except RUnavailableError:
            raise
        except CovadjustError as error:
            yield CaseResult(case, None, str(error))
