"""What a comparison finds for one of R's results or values, and the causes that it can name."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

AGREES, DIFFERS, UNCHECKED, ACCEPTED, IGNORED = "agrees", "differs", "unchecked", "accepted", "ignored"
CONSISTENT = "consistent within Monte Carlo error"
UNEXPLAINED = "unexplained"
DEFAULT_TOLERANCE = 1e-5  # R's glm and logistf stop at about this by default

# What was compared. The first two are R's results, and each of those must agree.
FIT, TABLE, VARIABLE, PRINTED, DATA = "fit or test", "written table", "variable", "printed value", "data"

# A cause's stage, and how to mend it.
CAUSES = {
    "missing-values": ("rows", "Drop rows on the same columns as R: data.dropna(subset=[...])."),
    "none-is-missing": (
        "rows",
        "Read with pd.read_csv(..., keep_default_na=False, na_values=['NA', '']), or with ca.read.",
    ),
    "missing-level": (
        "rows",
        "Give the missing values a level on both sides, as with fillna('unknown'), or on neither.",
    ),
    "join-repeats": ("rows", "Make the key unique before the join, and let merge(validate='many_to_one') check it."),
    "filter": ("rows", "Keep the same rows as R."),
    "different-rows": ("rows", "Fit both models to the rows that are complete for the larger."),
    "other-data": ("rows", "The test is the same. Give it the same data."),
    "censoring-ignored": ("outcome", "Pass the event indicator too."),
    "outcome-level": ("outcome", "Code the event as 1 yourself, as in (data.y == 'yes').astype(int)."),
    "xor": ("design", "In patsy and formulaic a power is **, as in I(age**2)."),
    "power-outside-I": ("design", "In a formula x**2 is x crossed with itself, which is x. Write I(x**2)."),
    "omitted-term": ("design", "Add the term."),
    "extra-term": ("design", "Leave the term out, as R does."),
    "cut-side": ("design", "R's cut and pd.cut both close intervals on the right by default. Use the same `right`."),
    "reference-level": ("design", "Name R's reference level, as in C(g, Treatment('a')), or accept this coding."),
    "not-a-factor": ("design", "Make it a factor, as in C(code)."),
    "ordered-factor": ("design", "Give it polynomial contrasts, as in C(grade, Poly), or accept this coding."),
    "scale": ("design", "R's scale() divides by n - 1: write standardize(x, ddof=1), or accept this coding."),
    "spline-basis": (
        "design",
        "Use R's basis, which ca.glm builds from the same ns() or bs() term, or accept the coding if it fits alike.",
    ),
    "coding": ("design", "Code the term as R does, or accept this coding."),
    "no-intercept": ("design", "Add one, as with sm.add_constant(X)."),
    "aliased": ("design", "Leave the redundant column out, as R does."),
    "weights-ignored": (
        "weights",
        "statsmodels ignores weights= in glm and ols: use glm(var_weights=) or wls(weights=).",
    ),
    "freq-weights": ("weights", "Pass var_weights=, not freq_weights=."),
    "dispersion": ("weights", "R's quasi families are fit(scale='X2') in statsmodels."),
    "ridge": ("estimates", "Turn the penalty off: C=np.inf, or alpha=0."),
    "offset": ("estimates", "Pass the same offset as R."),
    "family": ("estimates", "Use R's family, link and method."),
    "separation": ("estimates", "Use Firth's method: logistf in R, and ca.firth in Python."),
    "r-fault": ("estimates", "Python is right. Mend the R call, or accept the difference."),
    "ties": ("estimates", "R's coxph and lifelines use Efron's rule by default, and statsmodels' PHReg Breslow's."),
    "reml": ("estimates", "Use REML on both sides, or on neither."),
    "working-correlation": ("estimates", "Give cov_struct= the structure of R's corstr, and fit(ddof_scale=0)."),
    "convergence": ("estimates", "Fit with Newton's method, or with a smaller tolerance."),
    "our-default": ("estimates", "covadjust's default differs on purpose. Pass that option, or accept the difference."),
    "no-errors": ("errors", "Give the fit itself, from a library that has standard errors, or accept the lack."),
    "observed-information": ("errors", "Both are valid, and differ little in large samples. Accept the difference."),
    "ddof": ("errors", "R divides by n - 1, or by n less the coefficients. Pass ddof=1, or the like correction."),
    "fisher-information": ("errors", "logistf inverts X'diag((w + h) p (1 - p))X, which ca.firth gives as bse."),
    "covariance-type": (
        "errors",
        "Ask for the same covariance. R's vcovHC defaults to HC3, and lm_robust to HC2.",
    ),
    "interval-type": (
        "intervals",
        "R's confint is a profile interval, which ca.glm(...).conf_int() gives; confint.default is Wald's.",
    ),
    "t-or-normal": (
        "intervals",
        "Pass use_t=True or False to statsmodels' fit, or call with_df() on covadjust's; or accept the difference.",
    ),
    "curve-limits": (
        "intervals",
        "Use ca.kaplan_meier, which has R's limits, or pass conf.type='log-log' in R; or accept the difference.",
    ),
    "percentile-rule": (
        "intervals",
        "boot.ci takes the (R + 1) q-th value: conf_int(method='percentile-boot'), or np.percentile(method='weibull').",
    ),
    "yates": ("test", "Use the continuity correction on both sides, or on neither."),
    "welch": ("test", "R's t.test is Welch's by default, and SciPy's is not: pass equal_var=False."),
    "exact-test": ("test", "Ask for the exact test on both sides, or for the approximation on both."),
    "alternative": ("test", "Test the same alternative."),
    "test-choice": ("test", "Use R's test."),
    "loop-range": ("values", "Loop over the same values. R's seq includes its end, and range and np.arange do not."),
    "swapped-arms": ("values", "Take the groups in R's order, and check their labels."),
    "exp": ("values", "Report ratios on both sides, or logarithms on both."),
    "parameter-count": ("values", "R's AIC and BIC count a linear model's variance as a parameter. Add it, or accept."),
    "percent": ("values", "Report percentages on both sides, or proportions on both."),
    "rounding": ("values", "Round alike."),
    "day-month": ("values", "Give the format, as in pd.to_datetime(x, format='%d/%m/%Y')."),
    "not-stored": ("values", "Compare live, or store it if it is safe. To pass a replay without it, accept this."),
    "random-draws": ("intervals", "Share R's draws with seed=ca.RRandom(...), or accept the difference."),
}


@dataclass(frozen=True)
class Finding:
    """One verdict. A `cause` other than "unexplained" was confirmed by recomputing under it."""

    verdict: str
    detail: str = ""
    cause: str = ""
    stage: str = ""
    variable: str = ""  # R's name for it, or else its code
    kind: str = VARIABLE
    r_place: str = ""
    python_place: str = ""
    binding: bool = True  # whether the comparison fails unless this is `ok`

    @property
    def ok(self) -> bool:
        """Whether nothing is left to mend or to accept."""
        return self.verdict in (AGREES, ACCEPTED, IGNORED)

    @property
    def fails(self) -> bool:
        """Whether the comparison fails for this."""
        return self.binding and not self.ok

    @property
    def is_result(self) -> bool:
        """Whether this is one of R's fits, tests and written tables."""
        return self.kind in (FIT, TABLE)

    @property
    def remedy(self) -> str:
        """How to mend its cause."""
        return CAUSES[self.cause][1] if self.cause in CAUSES else ""

    @property
    def places(self) -> str:
        """Where it is on each side."""
        sides = (("R", self.r_place), ("Python", self.python_place))
        return "; ".join(f"{side}: {place}" for side, place in sides if place)


def explained(cause: str, detail: str, stage: str = "") -> Finding:
    """A difference with a confirmed cause."""
    return Finding(CONSISTENT if cause == "random-draws" else DIFFERS, detail, cause, stage or CAUSES[cause][0])


def unexplained(stage: str, detail: str) -> Finding:
    """A difference that no known cause reproduces."""
    return Finding(DIFFERS, detail, UNEXPLAINED, stage)


def worst_of(findings: Iterable[Finding], accepted: Container[str] = ()) -> Finding:
    """The one that speaks for all: a difference before a gap, and either before one whose cause is `accepted`."""
    return min(findings, key=lambda finding: (finding.ok, finding.cause in accepted, finding.verdict == UNCHECKED))


def fault_words(name: str) -> str:
    """For a variant that has one of R's named faults."""
    return f"when it is given R's known fault '{name}'"
