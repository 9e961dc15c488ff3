"""Several estimators of one effect, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from covadjust.errors import Warned, check_choice
from covadjust.inference.effect import Effect
from covadjust.measures import measure_name
from covadjust.plots.canvas import Axes
from covadjust.plots.intervals import measure_forest
from covadjust.results.result import Result, Summary
from covadjust.rounding import confidence_level

_COLUMNS = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class EffectComparison(Result):
    """`results` holds the result of each of the `estimators` that has one."""

    title: str
    estimators: tuple[str, ...]
    results: Mapping[str, Effect]
    notes: tuple[str, ...]

    @property
    def _outcome_kind(self) -> str:
        kinds = (result.outcome_kind for result in self.results.values())
        return next((kind for kind in kinds if kind != "mean"), "mean")

    def tidy(self, alpha: float = 0.05, measure: str = "RD") -> pd.DataFrame:
        """A row for each estimator, of "RD", "RR" or "OR". One without an answer has NaN."""
        quantities = {name: result.contrasts.quantities for name, result in self.results.items()}
        offered = dict.fromkeys(one.measure for own in quantities.values() for one in own if one.measure != "mean")
        check_choice("measure", measure, offered)
        rows = {}
        for name in self.estimators:
            wanted = [quantity for quantity in quantities.get(name, ()) if quantity.measure == measure]
            if not wanted:
                rows[name] = pd.Series(index=_COLUMNS, dtype=float)
            for quantity in wanted:
                label = name + quantity.label.removeprefix(measure)
                rows[label] = self.results[name].tidy(alpha).loc[quantity.label, _COLUMNS]
        return pd.DataFrame(rows).T.rename_axis("estimator")

    def conf_int(self, alpha: float = 0.05, measure: str = "RD") -> pd.DataFrame:
        """The limits `lower` and `upper` of `tidy()`."""
        return self.tidy(alpha, measure)[["lower", "upper"]]

    def e_value(self, alpha: float = 0.05) -> pd.DataFrame:
        """Each estimator's `Effect.e_value`."""
        return pd.concat({name: result.e_value(alpha) for name, result in self.results.items()}, names=["estimator"])

    def summary(self, alpha: float = 0.05, measure: str = "RD") -> Summary:
        """`tidy()` with what casts doubt on any row."""
        words = measure_name(measure, self._outcome_kind)
        notes = [f"Rows give the {words} ({measure}) with {confidence_level(alpha)} limits.", *self.notes]
        for name, result in self.results.items():
            notes += [f"{name}: {note}" for note in result.notes if isinstance(note, Warned)]
        return Summary(self.title, self.tidy(alpha, measure), tuple(notes))

    def plot(self, alpha: float = 0.05, measure: str = "RD", ax: Axes | None = None) -> Axes:
        """A forest plot of `tidy()`."""
        return measure_forest(self.tidy(alpha, measure), measure, self.title, alpha, ax, self._outcome_kind)
