"""What a comparison finds for one variable, and the causes that it can name."""

from dataclasses import dataclass

AGREES, DIFFERS, ACCEPTED = "agrees", "differs", "accepted"
CONSISTENT = "consistent within Monte Carlo error"
UNEXPLAINED = "unexplained"
DEFAULT_TOLERANCE = 1e-5  # R's glm and logistf stop at about this by default

# A cause's stage, and how to mend it.
CAUSES = {
    "missing-values": ("rows", "Drop rows on the same columns as R: data.dropna(subset=[...])."),
    "none-is-missing": (
        "rows",
        "Read with pd.read_csv(..., keep_default_na=False, na_values=['NA', '']), or with ca.read.",
    ),
    "outcome-level": ("outcome", "Code the event as 1 yourself, as in (data.y == 'yes').astype(int)."),
    "xor": ("design", "In patsy and formulaic a power is **, as in I(age**2)."),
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
    "separation": ("estimates", "Use Firth's method on both sides: logistf and ca.firth."),
    "r-fault": ("estimates", "Python is right. Mend the R call, or accept the difference."),
    "fisher-information": ("errors", "logistf inverts X'diag((w + h) p (1 - p))X, which ca.firth gives as bse."),
    "covariance-type": ("errors", "Ask for the same covariance. R's vcovHC is HC3 by default."),
    "interval-type": (
        "intervals",
        "R's confint is a profile interval, which ca.glm(...).conf_int() gives; confint.default is Wald's.",
    ),
    "percentile-rule": (
        "intervals",
        "boot.ci takes the (R + 1) q-th value: conf_int(method='percentile-boot'), or np.percentile(method='weibull').",
    ),
    "random-draws": ("intervals", "Share R's draws with seed=ca.RRandom(...), or accept the difference."),
}


@dataclass(frozen=True)
class Finding:
    """One variable's verdict. A `cause` other than "unexplained" was confirmed by recomputing under it."""

    verdict: str
    detail: str = ""
    cause: str = ""
    stage: str = ""
    variable: str = ""

    @property
    def ok(self) -> bool:
        """Whether nothing is left to mend or to accept."""
        return self.verdict in (AGREES, ACCEPTED)

    @property
    def remedy(self) -> str:
        """How to mend it."""
        return CAUSES[self.cause][1] if self.cause in CAUSES else ""


def explained(cause: str, detail: str, stage: str = "") -> Finding:
    """A difference with a confirmed cause."""
    return Finding(CONSISTENT if cause == "random-draws" else DIFFERS, detail, cause, stage or CAUSES[cause][0])


def unexplained(stage: str, detail: str) -> Finding:
    """A difference that no known cause reproduces."""
    return Finding(DIFFERS, detail, UNEXPLAINED, stage)
