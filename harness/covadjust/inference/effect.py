"""`Effect`: what every estimator of a causal effect returns."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.inference import e_values
from covadjust.inference.contrasts import Contrasts
from covadjust.inference.dose_curve import DoseCurve
from covadjust.inference.uncertainty import Replicates, Uncertainty, as_reported
from covadjust.measures import key_to
from covadjust.plots.canvas import Axes
from covadjust.plots.dose import dose_response
from covadjust.plots.intervals import estimators
from covadjust.resampling.replicates import Bootstrap
from covadjust.results.export import cell_text
from covadjust.results.result import Result, Summary, row_index, table_of
from covadjust.study.variables import Outcome


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(Result):
    """Effects of an exposure. A ratio's `se` is the ratio times the standard error of its logarithm."""

    estimator: str  # its name in titles and plots
    comparison: str  # what is compared with what
    uncertainty: Uncertainty
    notes: tuple[str, ...]
    _outcome: Outcome | None = None
    _dose_curve: DoseCurve | None = None
    _r_forms: Mapping[str, Callable[[], "Effect"]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        """The estimator and the comparison."""
        return f"{self.estimator}: effect of {self.comparison}"

    @property
    def contrasts(self) -> Contrasts:
        """The levels and the measures; its `quantities` label `values` and `errors`."""
        return self.uncertainty.contrasts

    @property
    def outcome_kind(self) -> str:
        """What the outcome's means are: "risk", "rate" or "mean"."""
        if self._outcome is not None and self._outcome.person_time is not None:
            return "rate"
        is_binary = self._outcome is not None and self._outcome.family == "binomial"
        return "risk" if is_binary or "OR" in self.contrasts.measures else "mean"

    @property
    def values(self) -> Floats:
        """The means, then the contrasts, with ratios as logarithms."""
        return self.uncertainty.values

    @property
    def errors(self) -> Floats:
        """The standard errors of `values`."""
        return self.uncertainty.errors

    @property
    def variance(self) -> str:
        """Where the errors come from, in words."""
        return self.uncertainty.source

    @property
    def bootstrap(self) -> Bootstrap | None:
        """The replicates, if there are any."""
        return self.uncertainty.bootstrap if isinstance(self.uncertainty, Replicates) else None

    def _columns(self, positions: range, alpha: float, method: str | None) -> dict[str, Floats]:
        is_ratio = self.contrasts.is_ratio[positions]
        estimates = as_reported(self.values[positions], is_ratio)
        with np.errstate(invalid="ignore"):
            errors = self.errors[positions] * np.where(is_ratio, estimates, 1)
        lower, upper = self.uncertainty.limits(positions, alpha, method).reshape(-1, 2).T
        return {"estimate": estimates, "se": errors, "lower": lower, "upper": upper}

    def means(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The mean potential outcome (the marginal risk) at each level of the exposure."""
        levels = self.contrasts.levels
        return table_of(self._columns(range(len(levels)), alpha, method), pd.Index(levels, dtype=object, name="level"))

    def _table(self, alpha: float, method: str | None) -> dict[str, Floats]:
        """The columns of `tidy()`."""
        positions = range(len(self.contrasts.levels), len(self.values))
        columns = self._columns(positions, alpha, method)
        p_values = self.uncertainty.p_values(positions)
        return columns if p_values is None else columns | {"p": p_values}

    def tidy(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """Rows RD (a difference of means), and the ratios that apply. `method` is as for `Bootstrap.conf_int`."""
        labels = [quantity.label for quantity in self.contrasts.quantities[len(self.contrasts.levels) :]]
        return table_of(self._table(alpha, method), row_index(labels, "measure"))

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha, method)[["lower", "upper"]]

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """`tidy()` with the means and the notes."""
        means = [f"{cell_text(self.values[j])} at {level}" for j, level in enumerate(self.contrasts.levels)]
        notes = [f"Mean outcome: {', '.join(means)}."] if means else []
        notes.append(key_to([quantity.measure for quantity in self.contrasts.quantities], self.outcome_kind))
        notes += [*self.uncertainty.notes(alpha, method), *filter(None, self.notes)]
        return Summary(self.title, self.tidy(alpha, method), tuple(notes))

    @property
    def has_dose_response(self) -> bool:
        """Whether the exposure is a dose, with a curve from `standardize` or `ipw`."""
        return self._dose_curve is not None

    def _curve(self) -> DoseCurve:
        if self._dose_curve is None:
            raise InputError("Only a dose has a dose-response curve: one from standardize or ipw, for the ATE.")
        return self._dose_curve

    def dose_response(self, doses: Sequence[float] | None = None, alpha: float = 0.05) -> pd.DataFrame:
        """The mean outcome had everyone had each of some `doses`, by default 25 over the middle 95% of the rows.

        Its limits hold for each dose alone, and never come from a bootstrap.
        """
        return self._curve().table(doses, alpha)

    def plot_dose_response(
        self, doses: Sequence[float] | None = None, alpha: float = 0.05, ax: Axes | None = None
    ) -> Axes:
        """`dose_response()` as a curve in a band."""
        exposure, title = self._curve().exposure, f"{self.estimator}: dose-response curve"
        return dose_response(self.dose_response(doses, alpha), exposure.values, exposure.name, title, alpha, ax)

    def _risk_ratios(self, alpha: float, sd: float | None) -> dict[str, Floats]:
        """The estimate and limits of each row that has an E-value, on the scale of a risk ratio."""
        table = self.tidy(alpha)[["estimate", "lower", "upper"]]
        rows = dict(zip(table.index, table.to_numpy(), strict=True))
        family = None if self._outcome is None else self._outcome.family
        y = np.full(2, np.nan) if self._outcome is None else self._outcome.known_values
        ratios = {}
        for quantity in self.contrasts.quantities[len(self.contrasts.levels) :]:
            own, risk_ratio = rows[quantity.label], rows.get(quantity._replace(measure="RR").label)
            if quantity.measure in ("RD", "RR", "OR") and risk_ratio is not None:
                ratios[quantity.label] = risk_ratio  # whatever explains one of these away explains all
            elif quantity.measure == "RD" and (family == "gaussian" or sd is not None):
                ratios[quantity.label] = e_values.from_difference(own, sd or float(y.std(ddof=1)))
            elif quantity.measure == "RD":
                reference = self.values[0] if self.contrasts.levels else y.mean()
                ratios[quantity.label] = e_values.from_risk_difference(own, reference)
            elif quantity.measure == "cOR":
                ratios[quantity.label] = e_values.from_odds_ratio(own, y.mean())
            elif quantity.measure == "HR":
                ratios[quantity.label] = e_values.from_hazard_ratio(own, y.mean())
        return ratios

    def e_value(self, alpha: float = 0.05, sd: float | None = None) -> pd.DataFrame:
        """How strong an unmeasured confounder must be to explain away each `estimate`, and its `limit` nearer none.

        A continuous outcome's difference is measured in `sd`, by default the outcome's standard deviation.
        """
        if sd is not None and not (isinstance(sd, Real) and 0 < float(sd) < np.inf):
            raise InputError(f"sd must be a positive number, the outcome's standard deviation; got {sd!r}.")
        rows = {label: e_values.e_values(ratios) for label, ratios in self._risk_ratios(alpha, sd).items()}
        index = pd.Index(list(rows), dtype=object, name="measure")
        return pd.DataFrame(list(rows.values()), index, ["estimate", "limit"], dtype=float)

    def as_in_r(self) -> dict[str, "Effect"]:
        """The same analysis in R's and the papers' forms, by the options that give each. `compare` tries these."""
        with warnings.catch_warnings(action="ignore"):  # this result has given them already
            return {options: estimate() for options, estimate in self._r_forms.items()}

    def plot(
        self,
        measure: str | None = None,
        others: Mapping[str, Result] | None = None,
        alpha: float = 0.05,
        method: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of "RD" (the default), "RR" or "OR", above that of any `others`, which are results by name."""
        own = {self.estimator: self.tidy(alpha, method)}
        return estimators(own, others, measure, f"Effect of {self.comparison}", alpha, ax, self.outcome_kind)
