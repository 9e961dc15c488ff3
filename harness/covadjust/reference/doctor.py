"""Find out what of R is there."""

from dataclasses import dataclass

from covadjust.data.shipped import R_REFERENCE
from covadjust.errors import RError
from covadjust.reference.cases import all_cases
from covadjust.reference.codec import decode
from covadjust.reference.session import RSession, worker_python


@dataclass(frozen=True)
class Finding:
    """A part of the R set-up, with its version if it is there, or else how to get it."""

    part: str
    found: bool
    detail: str


def examine() -> list[Finding]:
    """R with rpy2, then each package that a case uses."""
    packages = sorted({package for case in all_cases() for package in case.packages})
    try:
        with RSession(timeout=60) as session:
            reply = session.call([R_REFERENCE / "model.R"], "installed_versions", {"packages": packages})
    except RError as error:
        return [Finding("R and rpy2", False, str(error))]
    findings = [Finding("R and rpy2", True, f"R {reply.versions['R']}, through {worker_python()[0]}")]
    for package, version in decode(reply.value).items():
        findings.append(Finding(package, bool(version), version or f"In R, run install.packages('{package}')"))
    return findings
