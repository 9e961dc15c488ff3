"""`SelectionBootstrap`: the limits, the stability and the plots of an effect under selection."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.effects.selected_models import MODELS
from covadjust.effects.standardization import event_note
from covadjust.errors import check_choice
from covadjust.inference.uncertainty import Uncertainty
from covadjust.models.survival.cox import CoxFit
from covadjust.plots import distributions, dots, intervals
from covadjust.plots.canvas import MOST_ROWS, Axes
from covadjust.resampling.replicates import Bootstrap
from covadjust.results.result import Result, Summary, rows_note
from covadjust.rounding import confidence_level
from covadjust.stepwise.selection import Selection, describe

_PROFILED = ("cOR", "cHR")  # the conditional effects that differ from the marginal ones


@dataclass(frozen=True, eq=False, repr=False)
class SelectionBootstrap(Result):
    """An effect under the full and the selected model, with selection repeated in each replicate."""

    selection: Selection
    bootstrap: Bootstrap
    estimands: dict[str, bool]  # whether each is a ratio, and so a logarithm in `bootstrap`
    title: str
    notes: tuple[str, ...]
    _coefficient: tuple[str, str, float] | None  # the conditional estimand, if one coefficient times a number is it
    _fixed: dict[str, Uncertainty]  # of the marginal effects under the "full" and the "refitted" model
    _against_bootstrap: str
    _has_clusters: bool

    def _profile_limits(self, estimand: str, model: str, alpha: float) -> Floats | None:
        """If the estimand is a multiple of one coefficient."""
        if self._coefficient is None or self._coefficient[0] != estimand:
            return None
        _, name, multiplier = self._coefficient
        fit = self.selection.full if model == "full" else self.selection.fit
        limits = np.sort(
            fit.conf_int(alpha, "profile" if isinstance(fit, CoxFit) else None, name).to_numpy()[0] * multiplier
        )
        with np.errstate(over="ignore"):
            return np.exp(limits) if self.estimands[estimand] else limits

    def _fixed_model_limits(self, estimand: str, model: str, alpha: float) -> tuple[Floats | None, str]:
        """That need no bootstrap, and their kind. With an identity or log link, conditional and marginal agree."""
        if estimand in _PROFILED:
            return None if self._has_clusters else self._profile_limits(estimand, model, alpha), "profile"
        measures = [quantity.measure for quantity in self._fixed[model].contrasts.quantities]
        if estimand[1:] not in measures:
            return None, "jackknife"
        position = measures.index(estimand[1:])
        return self._fixed[model].limits(range(position, position + 1), alpha, None)[0], "jackknife"

    def _limits(self, estimand: str, model: str, alpha: float, method: str | None) -> tuple[Floats, str, bool]:
        """With their kind, and whether they would hold had the model been chosen beforehand or each time anew."""
        if method is not None and model != "selected":  # as in the paper
            profile = self._profile_limits(estimand, model, alpha)
            if profile is not None:
                return profile, "profile", True
        if method is None and (self._against_bootstrap or (estimand in _PROFILED and model != "selected")):
            fixed = ("full", "refitted") if model == "selected" else (model,)
            found = [self._fixed_model_limits(estimand, name, alpha) for name in fixed]
            if ends := [limits for limits, _ in found if limits is not None]:
                return np.array([np.min(ends), np.max(ends)]), found[0][1], True
        position = self.bootstrap.names.index(f"{estimand} {model}")
        (limits,) = self.bootstrap.limits(alpha, method or "percentile", [position], self.estimands[estimand])
        return limits, "bootstrap", not self._against_bootstrap

    def _row(self, estimand: str, model: str, alpha: float, method: str | None) -> list[Any]:
        value = self.bootstrap.estimates[self.bootstrap.names.index(f"{estimand} {model}")]
        limits, kind, holds = self._limits(estimand, model, alpha, method)
        if model == "refitted":
            kind += ", selection ignored"
        elif model == "selected":
            kind += ", selection repeated" if kind == "bootstrap" else ", over both models"
        return [np.exp(value) if self.estimands[estimand] else value, *limits, kind, holds and model != "refitted"]

    def tidy(self, alpha: float = 0.05, method: str | None = None, invalid: bool = False) -> pd.DataFrame:
        """Each estimand under the full and the selected model, with valid limits.

        They are the bootstrap's percentiles, but for the full model's cOR. With few events, rows or clusters they are
        the jackknife's, and the selected model's then span its own and the full model's. A `method` always asks for the
        bootstrap. With "percentile" and `invalid=True`, which adds limits that ignore selection, this is Table 1.
        """
        labels = {"full": "full", "refitted": "selected (invalid)", "selected": "selected"}
        rows = {
            f"{estimand} {label}": self._row(estimand, model, alpha, method)
            for estimand in self.estimands
            for model, label in labels.items()
            if invalid or model != "refitted"
        }
        return pd.DataFrame(
            list(rows.values()), pd.Index(rows, name="estimand"), ["estimate", "lower", "upper", "interval", "valid"]
        )

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha, method)[["lower", "upper"]]

    @property
    def stability(self) -> pd.DataFrame:
        """Relative conditional bias and root mean squared difference ratio (Heinze et al. 2018), ratios as logs."""
        rows = {}
        for estimand in self.estimands:
            j = self.bootstrap.names.index(f"{estimand} full")
            value, full, selected = self.bootstrap.estimates[j], *self.bootstrap.good[:, j : j + 2].T
            with np.errstate(all="ignore"):
                rows[estimand] = (
                    selected.mean() / value - 1,
                    np.sqrt(np.mean((selected - value) ** 2)) / full.std(ddof=1),
                )
        return pd.DataFrame(list(rows.values()), pd.Index(rows, name="estimand"), ["RCB", "RMSDR"])

    @property
    def _flags(self) -> Floats:
        return self.bootstrap.good[:, len(MODELS) * len(self.estimands) :]

    @property
    def inclusion(self) -> pd.DataFrame:
        """The share of replicates that select each term, and whether the data do."""
        terms = pd.Index(self.selection.full.design.term_columns, name="term")
        return pd.DataFrame(
            {"frequency": self._flags.mean(axis=0), "selected": terms.isin(self.selection.selected)}, terms
        )

    @property
    def models(self) -> pd.DataFrame:
        """The selected sets of terms, most frequent first."""
        terms = np.array(list(self.selection.full.design.term_columns))
        counts = Counter(tuple(terms[flags > 0].tolist()) for flags in self._flags).most_common()
        rows = [
            (model, count, count / len(self._flags), list(model) == self.selection.selected) for model, count in counts
        ]
        return pd.DataFrame(rows, columns=["terms", "count", "frequency", "selected"])

    def summary(self, alpha: float = 0.05, method: str | None = None, invalid: bool = False) -> Summary:
        """`tidy()` with the stability measures."""
        full, models = self.selection.full, self.models
        notes = [
            f"{describe(self.selection.procedure)} Left out: {', '.join(self.selection.removed) or 'nothing'}.",
            *(f"{name}: RCB {rcb:+.1%}, RMSDR {rmsdr:.3f}." for name, (rcb, rmsdr) in self.stability.iterrows()),
            f"The replicates chose {len(models):,} different models, "
            f"and this one {models['count'][models['selected']].sum():,} times.",
            f"Limits are {confidence_level(alpha)}. " + " ".join(self.bootstrap.notes()),
        ]
        if self._against_bootstrap:
            notes.append(f"The bootstrap's limits do not hold here, since {self._against_bootstrap}.")
        notes += [*self.notes, rows_note(len(full.design.rows), full.design.size), *full.design.notes]
        table = self.tidy(alpha, method, invalid).drop(columns="valid")
        notes += [event_note(full.design, full.response, full.family), *full.notes]
        return Summary(self.title, table, tuple(dict.fromkeys(filter(None, notes))))

    def plot(
        self, alpha: float = 0.05, method: str | None = None, invalid: bool = False, ax: Axes | None = None
    ) -> Axes:
        """A forest plot of `tidy()`."""
        table, ratios = self.tidy(alpha, method, invalid), all(self.estimands.values())
        return intervals.forest(table, self.title, intervals.with_level("Estimate", alpha), ratios, ax=ax)

    def plot_inclusion(self, top: int | None = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """How often the replicates select each term, for the `top` most frequent; None shows all."""
        frequency, selected = self.inclusion["frequency"], self.inclusion["selected"]
        table = pd.DataFrame({"selected on the data": frequency.where(selected), "left out": frequency.mask(selected)})
        return dots.shares(table, "Selection frequencies", "Share of replicates that select the term", top, ax)

    def plot_bootstrap(self, estimand: str | None = None, ax: Axes | None = None) -> Axes:
        """An estimand's replicates under the full model and with selection repeated; by default the marginal one's."""
        estimand = list(self.estimands)[-1] if estimand is None else estimand
        check_choice("estimand", estimand, self.estimands)
        full, runs = self.bootstrap.names.index(f"{estimand} full"), self.bootstrap
        draws = {"full model": runs.good[:, full], "selection repeated": runs.good[:, full + 1]}
        marks = {"full estimate": runs.estimates[full], "selected estimate": runs.estimates[full + 1]}
        return distributions.histograms(draws, self.title, estimand, marks, self.estimands[estimand], ax=ax)
