"""`SurvivalEffect`: what an estimator returns for a time to an event."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.effects.survival.at_horizon import AtHorizon
from covadjust.effects.survival.losses import Loss
from covadjust.errors import InputError, check_fraction
from covadjust.inference.effect import Effect
from covadjust.inference.uncertainty import Uncertainty
from covadjust.plots import survival as figures
from covadjust.plots.canvas import Axes
from covadjust.results.export import cell_text
from covadjust.results.result import Summary, table_of
from covadjust.study.follow_up import check_times

_CURVE_POINTS = 50
_MOST_TIMES = 10_000


def _columns(means: Uncertainty, alpha: float, origin: float = 0.0, scale: float = 1.0) -> dict[str, Floats]:
    """Of origin + scale times the mean at each level."""
    levels = range(len(means.contrasts.levels))
    lower, upper = np.sort(origin + scale * means.limits(levels, alpha, None), axis=1).T
    estimate, se = origin + scale * means.values[levels], abs(scale) * means.errors[levels]
    return {"estimate": estimate, "se": se, "lower": lower, "upper": upper}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurvivalEffect(Effect):
    """Effects at a horizon: RD and RR of the risk, and RMST, the difference in mean time without the event.

    With competing events, RMTL is the difference in mean time lost to the `cause`. From `ipw`, HR is the hazard ratio.
    """

    censoring: str  # what is assumed of it, in words
    _analysis: AtHorizon
    _risks: dict[float, Uncertainty] = field(default_factory=dict, init=False)  # by time

    @property
    def horizon(self) -> float:
        """The time at which the risks are compared."""
        return self._analysis.endpoint.horizon

    @property
    def cause(self) -> str | None:
        """The event of interest, if others compete with it."""
        return self._analysis.endpoint.cause

    @property
    def outcome_kind(self) -> str:
        """The means are risks."""
        return "risk"

    @property
    def _levels(self) -> pd.Index:
        return pd.Index(self.contrasts.levels, dtype=object, name="level")

    def restricted_means(self, alpha: float = 0.05) -> pd.DataFrame:
        """At each level, the mean time without the event up to the horizon; or, if events compete, that lost to it."""
        origin, scale = (self.horizon, -self.horizon) if self.cause is None else (0.0, self.horizon)
        return table_of(_columns(self._analysis.time_lost, alpha, origin, scale), self._levels)

    def at_risk(self, times: Any = None) -> pd.DataFrame:
        """How many rows of each arm are at risk, unweighted, with a column for each of `times`. A dose has all rows."""
        times = figures.round_times(self.horizon) if times is None else check_times("times", times)
        analysis = self._analysis
        counts = [
            analysis.endpoint.follow_up.at_risk(times, rows * (analysis.arm_weights > 0.0) * 1.0)
            for rows in analysis.arms
        ]
        return pd.DataFrame(counts, self._levels, pd.Index(times, name="time"))

    def _steps(self) -> Floats | None:
        """All the times at which a curve changes, and its ends, if they are few."""
        endpoint = self._analysis.endpoint
        times = np.union1d(endpoint.follow_up.times[endpoint.follow_up.stop[endpoint.has_event]], [0, self.horizon])
        return times if len(times) <= _CURVE_POINTS + 1 else None

    def curves(self, times: Any = None, alpha: float = 0.05, survival: bool = False) -> pd.DataFrame:
        """The adjusted risk at each `level` and each of `times`, with its limits and the rows `at_risk`.

        The default times are those of the events, or 51 evenly spaced ones if there are more. `survival=True` gives
        one minus the risk. The limits hold for each time by itself, and never come from a bootstrap.
        """
        check_fraction("alpha", alpha)
        if survival and self.cause is not None:
            raise InputError(
                "With competing events, one minus a cause's risk is not survival. Leave out survival=True."
            )
        if times is None:
            steps = self._steps()
            times = np.linspace(0, self.horizon, _CURVE_POINTS + 1) if steps is None else steps
        times = np.unique(check_times("times", times))
        if times[-1] > self.horizon * (1 + 1e-12) or len(times) > _MOST_TIMES:
            raise InputError(
                f"times must be at most {_MOST_TIMES:,} times up to the horizon, {self.horizon:g}. For later ones, "
                "estimate the effect at a later horizon."
            )
        origin, scale = (1.0, -1.0) if survival else (0.0, 1.0)
        by_time = []
        for time in times.tolist():
            if time not in self._risks:
                self._risks[time] = self._analysis.expected_losses(Loss(time))
            by_time.append(_columns(self._risks[time], alpha, origin, scale))
        labels = {"level": np.repeat(self._levels, len(times)), "time": np.tile(times, len(self._levels))}
        columns = {name: np.array([one[name] for one in by_time]).T.ravel() for name in by_time[0]}
        return pd.DataFrame(labels | {"at_risk": self.at_risk(times).to_numpy().ravel()} | columns)

    def plot_curves(self, alpha: float = 0.05, survival: bool = False, ax: Axes | None = None) -> Axes:
        """The adjusted `curves` with their limits, above the numbers at risk."""
        return self._plot(self.curves(alpha=alpha, survival=survival), alpha, survival, ax)

    def _plot(self, table: pd.DataFrame, alpha: float, survival: bool, ax: Axes | None) -> Axes:
        title, label = f"Adjusted curves: {self.comparison}", "Survival" if survival else "Risk"
        return figures.curves(table, "level", self.at_risk(), title, label, alpha, self._steps() is not None, ax)

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """`tidy()` with the risks and the notes."""
        return self._with_risks(super().summary(alpha, method), self.values)

    def _with_risks(self, summary: Summary, values: Floats) -> Summary:
        levels = self.contrasts.levels
        risks = ", ".join(f"{cell_text(risk)} at {level}" for risk, level in zip(values, levels, strict=False))
        event = "" if self.cause is None else f" of '{self.cause}'"
        return replace(summary, notes=(f"Risk{event} by time {self.horizon:g}: {risks}.", *summary.notes[1:]))
