"""Find out what of R is there."""

from dataclasses import dataclass

from covadjust.errors import RError
from covadjust.parity.validation import installed_packages
from covadjust.rbridge.session import RSession, worker_python


@dataclass(frozen=True)
class Requirement:
    """A part of the R set-up, with its version if it is there, or else how to get it."""

    name: str
    found: bool
    detail: str


def examine() -> list[Requirement]:
    """R with rpy2, then each package that a case uses."""
    try:
        with RSession(timeout=60) as session:
            installed = installed_packages(session)
            versions = session.call([], "invisible", {}).versions
    except RError as error:
        return [Requirement("R and rpy2", False, str(error))]
    parts = [Requirement("R and rpy2", True, f"R {versions['R']}, through {worker_python()[0]}")]
    for package, version in installed.items():
        parts.append(Requirement(package, bool(version), version or f"In R, run install.packages('{package}')"))
    return parts
