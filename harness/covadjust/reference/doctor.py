"""Find out what of R is there."""

from dataclasses import dataclass

from covadjust.errors import RError
from covadjust.reference.session import RSession, worker_python
from covadjust.reference.validation import installed_packages


@dataclass(frozen=True)
class Finding:
    """A part of the R set-up, with its version if it is there, or else how to get it."""

    part: str
    found: bool
    detail: str


def examine() -> list[Finding]:
    """R with rpy2, then each package that a case uses."""
    try:
        with RSession(timeout=60) as session:
            installed, versions = installed_packages(session), session.call([], "invisible", {}).versions
    except RError as error:
        return [Finding("R and rpy2", False, str(error))]
    findings = [Finding("R and rpy2", True, f"R {versions['R']}, through {worker_python()[0]}")]
    for package, version in installed.items():
        findings.append(Finding(package, bool(version), version or f"In R, run install.packages('{package}')"))
    return findings
