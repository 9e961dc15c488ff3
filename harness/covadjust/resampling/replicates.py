"""The bootstrap that every method uses: a statistic of row numbers, run over a `Resampler`."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import ConvergenceError, InputError, check_choice, warn
from covadjust.plots.canvas import Axes
from covadjust.plots.distributions import histograms
from covadjust.resampling.intervals import METHODS, interval
from covadjust.resampling.parallel import Workers
from covadjust.resampling.schemes import Resampler
from covadjust.results.distributions import t_critical_value, two_sided_p
from covadjust.results.result import Result, Summary, row_index, table_of
from covadjust.rounding import confidence_level

Values = Sequence[float] | Floats
Statistic = Callable[[Ints], Values]
_MAX_REGRESSION, _MAX_JACKKNIFE = 3_000, 2_000  # units


def _attempt(statistic: Statistic, size: int, rows_of: Callable[[int], Ints], task: int) -> Values | str:
    """The statistic, or why there is none. Other errors are faults of the code, and stop the run."""
    try:
        values = statistic(rows_of(task))
    except (ArithmeticError, ValueError) as error:
        return str(error) or type(error).__name__
    if len(values) != size:
        return f"The statistic gave {len(values)} values, not {size}."
    return values if all(map(math.isfinite, values)) else "The statistic was missing or infinite."


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Result):
    """Estimates and their replicates. A failed replicate is a row of NaN, with its reason in `failures`."""

    names: tuple[str, ...]
    estimates: Floats
    draws: Floats  # (replicates, quantities)
    failures: dict[int, str]
    resampler: Resampler
    _rerun: dict[str, Any] = field(default_factory=dict)  # what BCa needs; a user's function may not pickle

    @classmethod
    def of(
        cls,
        statistic: Statistic,
        names: Sequence[str],
        estimates: Floats,
        draws: Floats,
        failures: dict[int, str],
        resampler: Resampler,
        workers: Workers,
    ) -> "Bootstrap":
        """It keeps the `statistic` and the `workers` for BCa's jackknife."""
        return cls(tuple(names), estimates, draws, failures, resampler, {"statistic": statistic, "workers": workers})

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_rerun": {key: value for key, value in self._rerun.items() if key != "statistic"}}

    @property
    def replicates(self) -> pd.DataFrame:
        """One row per replicate (`boot`'s `t`)."""
        return pd.DataFrame(self.draws, columns=list(self.names))

    @property
    def n_failed(self) -> int:
        """How many replicates have no value."""
        return len(self.failures)

    @property
    def good(self) -> Floats:
        """The replicates that have values."""
        return np.delete(self.draws, list(self.failures), axis=0) if self.failures else self.draws.copy()

    @property
    def errors(self) -> Floats:
        """Standard errors: the standard deviations of the replicates."""
        return self.good.std(axis=0, ddof=1)

    def indices(self, replicate: int) -> Ints:
        """The rows of one replicate, counted from 0."""
        return self.resampler.replicate(replicate).copy()

    def _by_regression(self) -> Floats:
        plan = self.resampler
        kept = [task for task in range(plan.count) if task not in self.failures]
        counts = np.array([np.bincount(plan.draw(task), minlength=plan.units) for task in kept], dtype=float)
        # Counts add up within each stratum; the shortest solution is the one that is centred there.
        return np.linalg.lstsq(counts - counts.mean(axis=0), self.good - self.good.mean(axis=0), rcond=1e-10)[0]

    def _by_jackknife(self) -> Floats:
        if "statistic" not in self._rerun:
            raise InputError("BCa needs the statistic, which is not pickled. Ask for BCa limits before pickling.")
        plan = self.resampler
        everything = np.arange(self.resampler.units)
        share = min(_MAX_JACKKNIFE / plan.units, 1.0)  # beyond that many units, leave them out in groups
        sized = [(units, max(int(len(units) * share), 2)) for units in plan.strata if len(units) > 1]
        groups = [(units[k::count], 1 - 1 / count) for units, count in sized for k in range(count)]

        def without(task: int) -> Ints:
            return plan.rows(np.delete(everything, groups[task][0]))

        attempt = partial(_attempt, self._rerun["statistic"], len(self.names), without)
        values = self._rerun["workers"].map(attempt, len(groups), "jackknife")
        reasons = [value for value in values if isinstance(value, str)]
        if reasons:
            raise ConvergenceError(f"BCa's jackknife failed: {reasons[0]} Use method='percentile'.")
        return (self.estimates - np.array(values)) * np.array([factor for _, factor in groups])[:, None]

    def acceleration(self) -> Floats:
        """BCa's a. As in `boot.ci` it comes from regression if replicates outnumber units; else by jackknife."""
        if "acceleration" not in self._rerun:
            regress = self.resampler.units < min(len(self.good), _MAX_REGRESSION)
            influence = self._by_regression() if regress else self._by_jackknife()
            spread = np.square(influence).sum(axis=0) ** 1.5
            self._rerun["acceleration"] = (influence**3).sum(axis=0) / (6 * np.where(spread > 0, spread, np.inf))
        return self._rerun["acceleration"]

    def limits(self, alpha: float, method: str, columns: Sequence[int] | None = None, log: Any = False) -> Floats:
        """(quantities, 2). Quantities flagged in `log` are logarithms, whose ratios' limits are wanted."""
        check_choice("method", method, METHODS)
        columns = range(len(self.names)) if columns is None else columns
        if (df := self.resampler.degrees_of_freedom) is not None:
            if method == "bca":
                raise InputError("BCa's limits are not defined for a survey's bootstrap. Use method='percentile'.")
            alpha = float(two_sided_p(t_critical_value(alpha, df)))  # the expanded interval of Hesterberg (2015)
        acceleration = self.acceleration() if method == "bca" else np.zeros(len(self.names))
        good, limits = self.good, []
        for j, is_log in zip(columns, np.broadcast_to(log, len(columns)), strict=True):
            estimate, draws = self.estimates[j], good[:, j]
            with np.errstate(over="ignore", invalid="ignore"):
                if is_log and method not in ("basic", "normal"):  # order statistics are interpolated between ratios
                    estimate = np.exp(estimate)
                    draws = np.exp(np.minimum(draws, 700))
                    is_log = False
                ends = interval(estimate, draws, alpha, method, acceleration[j])
                limits.append(np.exp(ends) if is_log else ends)
        return np.array(limits)

    def conf_int(self, alpha: float = 0.05, method: str = "percentile") -> pd.DataFrame:
        """Limits by "percentile" (R's `quantile`), or `boot.ci`'s "percentile-boot", "basic", "normal" or "bca"."""
        return self.tidy(alpha, method)[["lower", "upper"]]

    def tidy(self, alpha: float = 0.05, method: str = "percentile") -> pd.DataFrame:
        """Estimates with the replicates' standard deviation, limits and bias."""
        lower, upper = self.limits(alpha, method).T
        bias = self.good.mean(axis=0) - self.estimates
        columns = {"estimate": self.estimates, "se": self.errors, "lower": lower, "upper": upper, "bias": bias}
        return table_of(columns, row_index(self.names, "quantity", dtype=None))

    def notes(self) -> list[str]:
        """The scheme, and what failed."""
        reasons = Counter(self.failures.values()).most_common(3)
        failed = f"{self.n_failed:,} of {len(self.draws):,} replicates failed and are left out."
        why = "".join(f" {count:,} times: {reason}" for reason, count in reasons)
        notes = [self.resampler.describe()]
        if reasons:
            notes.append(failed + why)
        return notes

    def summary(self, alpha: float = 0.05, method: str = "percentile") -> Summary:
        """`tidy()` with the scheme and the failures."""
        level = f"Limits are {confidence_level(alpha)} {method} limits."
        return Summary("Bootstrap", self.tidy(alpha, method), (level, *self.notes()))

    def plot(self, quantity: str | None = None, ax: Axes | None = None) -> Axes:
        """A histogram of the replicates of one of `names`, by default the first."""
        quantity = self.names[0] if quantity is None else quantity
        check_choice("quantity", quantity, self.names)
        j = self.names.index(quantity)
        marks = {"estimate": float(self.estimates[j])}
        return histograms({"replicates": self.good[:, j]}, "Bootstrap distribution", quantity, marks, ax=ax)


def run_bootstrap(
    statistic: Statistic, names: Sequence[str], estimates: Floats, resampler: Resampler, workers: Workers
) -> Bootstrap:
    """Run `statistic` on each replicate. It warns if some fail, and raises if most do."""
    attempt = partial(_attempt, statistic, len(names), resampler.replicate)
    values = workers.map(attempt, resampler.count, "bootstrap")
    failures = {task: value for task, value in enumerate(values) if isinstance(value, str)}
    for task in failures:
        values[task] = [np.nan] * len(names)
    result = Bootstrap.of(statistic, names, estimates, np.array(values), failures, resampler, workers)
    if 2 * len(failures) >= resampler.count:
        raise ConvergenceError(f"Too few replicates are left for an interval. {result.notes()[-1]}")
    if failures:
        warn(result.notes()[-1])
    return result
