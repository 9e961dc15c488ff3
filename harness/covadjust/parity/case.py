"""A case: an R function, a Python function, data and arguments; and how it is checked."""

import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from covadjust.data.examples import load_fixture
from covadjust.data.shipped import FIXTURES, R_REFERENCE
from covadjust.errors import CovadjustWarning, InputError
from covadjust.parity.comparison import Check, Comparison, compare_values
from covadjust.rbridge.golden import digest, read_golden, write_golden
from covadjust.rbridge.session import Reply, RSession
from covadjust.rbridge.tolerances import EXACT, Tolerance

GOLDEN = FIXTURES / "golden"
_IMPRECISE = 1e-3  # a relative error that changes no conclusion
_ROUNDING = 1e-15  # an absolute one, as of a p-value that was rounded to zero


@dataclass(frozen=True)
class Case:
    """Both functions take `data` and `arguments`, and return quantities by name.

    A case with a `difference` pins a fault of R. Its R function returns `shown`, what R's usual call
    gives (or its error's text), and `right`, worked out another way. Python must equal `right`, and
    `shown` must not. Where no answer exists, `right` is "refused", and Python must raise `InputError`.
    """

    name: str
    scripts: tuple[str, ...]  # in r_reference/
    function: str
    python: Callable[..., Any]
    data: str | None  # a fixture
    arguments: Mapping[str, Any] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    difference: str = ""
    judge: Callable[[Any, Any], Comparison] | None = None  # in place of tolerances, for two samplers

    def _compare(self, theirs: Any, ours: Any) -> Comparison:
        return self.judge(theirs, ours) if self.judge else compare_values(theirs, ours, self.tolerances)

    def _inputs(self) -> dict[str, Any]:
        return ({"data": load_fixture(self.data)} if self.data else {}) | dict(self.arguments)

    def hashes(self) -> dict[str, str]:
        """Of everything that R's answer depends on."""
        files = [FIXTURES / f"{self.data}{suffix}" for suffix in (".csv", ".levels.json")]
        return {
            "script": digest(*((R_REFERENCE / script).read_bytes() for script in self.scripts)),
            "data": digest(*(file.read_bytes() for file in files if file.exists())),
            "arguments": digest(json.dumps([self.function, self.arguments], sort_keys=True).encode()),
        }

    def ask_r(self, session: RSession) -> Reply:
        """Run the R side."""
        return session.call([R_REFERENCE / script for script in self.scripts], self.function, self._inputs())

    def record(self, session: RSession, folder: Path = GOLDEN) -> None:
        """Have R write the golden file."""
        write_golden(folder / f"{self.name}.json", self.ask_r(session), self.hashes(), self.packages)

    def stored(self, folder: Path = GOLDEN) -> Reply:
        """The golden file's reply. A missing or stale file is an error."""
        remedy = f"With R installed, run: covadjust validate --record {self.name}"
        return read_golden(folder / f"{self.name}.json", self.hashes(), remedy)

    def kind_of_fault(self) -> str:
        """Of a case with a `difference`: whether R "fails" with an error, "is imprecise" or "is wrong"."""
        stored = self.stored().decoded
        right, shown = stored["right"], stored["shown"]
        if isinstance(shown, str):
            return "fails"
        is_tiny = isinstance(right, float) and isinstance(shown, float) and abs(right - shown) < _ROUNDING
        is_near = all(check.error < _IMPRECISE for check in self._compare(right, shown).checks)
        return "is imprecise" if is_tiny or is_near else "is wrong"

    def _ours(self) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CovadjustWarning)
            try:
                return self.python(**self._inputs())
            except InputError:
                if self.difference:
                    return "refused"
                raise

    def _judge(self, theirs: Any, ours: Any) -> tuple[Check, ...]:
        if not self.difference:
            return self._compare(theirs, ours).checks
        agrees = self._compare(theirs["right"], theirs["shown"]).ok
        fault = Check("fault", 1, float(agrees), EXACT, "R no longer shows this fault")
        return (*self._compare(theirs["right"], ours).checks, fault)

    def check(self, session: RSession | None = None, folder: Path = GOLDEN) -> Comparison:
        """Compare Python with the golden file. With a session, also with today's R, and R with the file."""
        stored = self.stored(folder).decoded
        ours = self._ours()
        checks = self._judge(stored, ours)
        if session is not None and checks:
            today = self.ask_r(session).decoded
            # A faulty value need not be reproducible; `_judge` checks that it is still faulty.
            pair = (stored["right"], today["right"]) if self.difference else (stored, today)
            drift = self._compare(*pair).checks
            checks += tuple(replace(check, quantity=f"live.{check.quantity}") for check in self._judge(today, ours))
            checks += tuple(
                replace(
                    check,
                    quantity=f"drift.{check.quantity}",
                    detail=check.detail.replace("R has", "the file has").replace("Python", "today's R"),
                )
                for check in drift
            )
        return Comparison(checks, (self.difference,) if self.difference else ())
