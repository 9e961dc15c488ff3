"""`kaplan_meier`: survival curves by group, or each cause's risk if events compete."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import FormulaError, InputError, check_fraction, warn
from covadjust.formula.design import Design
from covadjust.formula.evaluator import evaluate
from covadjust.formula.survival import crossed
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, take
from covadjust.models.survival.design import build_outcome_design, calls_of, parse_survival_formula, read_sampling
from covadjust.models.survival.limits import probability_columns
from covadjust.models.survival.log_rank import LogRank, log_rank
from covadjust.models.survival.product_limit import Curve
from covadjust.plots import survival as figures
from covadjust.plots.canvas import Axes
from covadjust.results.distributions import normal_columns
from covadjust.results.result import Result, Summary, rows_note, table_of
from covadjust.results.sums import running_sums
from covadjust.rounding import confidence_level
from covadjust.study.follow_up import FollowUp, check_horizon, check_times, merged_codes

_MOST_GROUPS = 1000
_ROUNDING = float(np.sqrt(np.finfo(float).eps))


def _first_reaching(times: Floats, curve: Floats, height: float, end: float) -> float:
    """When a curve first falls to a height; or the middle of the time for which it stays at just that height."""
    reached = np.flatnonzero(curve < height + _ROUNDING)
    if not len(reached):
        return np.nan
    passed = np.flatnonzero(curve < height - _ROUNDING)
    return float(times[reached[0]] + (times[passed[0]] if len(passed) else end)) / 2


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(Result):
    """The result of `kaplan_meier`. Counts at risk and of events are sums of the weights."""

    formula: str
    design: Design  # with the outcome, the weights and the rows used, but no columns
    follow_up: FollowUp
    weights: Floats
    robust: bool
    clusters: Ints | None
    notes: tuple[str, ...]
    _groups: Factor  # a curve for each level
    _compared: Factor  # the same without the strata
    _strata: Ints

    @property
    def groups(self) -> list[str]:
        """The curves' labels."""
        return list(self._groups.levels)

    @property
    def nobs(self) -> int:
        """Rows used, without those of weight zero."""
        return len(self.weights)

    @property
    def n_events(self) -> int:
        """Of any cause, whatever their weights."""
        return int(np.count_nonzero(self.follow_up.status))

    @property
    def has_competing_events(self) -> bool:
        """If so, each `estimate` is the risk of one cause. Otherwise it is survival."""
        return self.follow_up.has_competing_events

    @cached_property
    def _curves(self) -> dict[str, Curve]:
        order = np.argsort(self._groups.codes.astype(np.int16), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(self._groups.codes))[:-1])
        curves = {}
        for group, rows in zip(self.groups, members, strict=True):
            clusters = None if self.clusters is None else self.clusters[rows]
            curves[group] = Curve(self.follow_up.take(rows), self.weights[rows], self.robust, clusters)
        return curves

    @property
    def _causes(self) -> dict[int | None, str]:
        """By their codes; or None, if there is only one."""
        return dict(enumerate(self.follow_up.causes, 1)) if self.has_competing_events else {None: ""}

    def _labelled(self, parts: dict[tuple[str, str], dict[str, Any]]) -> pd.DataFrame:
        """Columns for each group and cause, as one table."""
        sizes = [np.size(part["estimate"]) for part in parts.values()]
        groups, causes = np.repeat(np.array(list(parts), dtype=object), sizes, axis=0).T
        labels = {"group": groups, "cause": causes} if self.has_competing_events else {"group": groups}
        names = next(iter(parts.values()))
        return pd.DataFrame(labels | {name: np.hstack([part[name] for part in parts.values()]) for name in names})

    def tidy(self, times: Any = None, alpha: float = 0.05, method: str = "log") -> pd.DataFrame:
        """A row for each `group`, any `cause`, and each of `times`, by default the group's event times.

        `events` are those since the row before. The `estimate` is NaN beyond the group's follow-up, unless nobody is
        left. `method` is the scale of the limits: "log", "log-log" or "plain".
        """
        asked = None if times is None else np.unique(check_times("times", times))
        parts = {}
        for group, curve in self._curves.items():
            own_times = curve.times if asked is None else asked
            steps = curve.steps_at(own_times)
            at_risk = curve.follow_up.at_risk(own_times, curve.weights)
            for code, cause in self._causes.items():
                product_limit = curve.product_limit(code)
                events = np.diff(running_sums(product_limit.own_events)[steps], prepend=0)
                estimate, se = curve.survival() if code is None else curve.risk(code)
                is_known = curve.follow_up.reaches(own_times) | (product_limit.survival[-1] == 0)
                estimate, se = np.where(is_known, [estimate[steps], se[steps]], np.nan)
                counts = {"time": own_times, "at_risk": at_risk, "events": events}
                columns = probability_columns(estimate, se, alpha, method)
                if code is not None:  # as in R, a cause that has not occurred yet has the limits 0
                    columns |= {side: np.where(estimate == 0, 0.0, columns[side]) for side in ("lower", "upper")}
                parts[group, cause] = counts | columns
        return self._labelled(parts)

    def at_risk(self, times: Any = None) -> pd.DataFrame:
        """The numbers at risk in each group, with a column for each of `times`."""
        times = figures.round_times(self.follow_up.end) if times is None else check_times("times", times)
        counts = [curve.follow_up.at_risk(times, curve.weights) for curve in self._curves.values()]
        return pd.DataFrame(counts, self._index, pd.Index(times, name="time"))

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.groups, dtype=object, name="group")

    def _counts(self) -> dict[str, list[float]]:
        curves = self._curves.values()
        return {"n": [one.weights.sum() for one in curves], "events": [one.weights @ one.died for one in curves]}

    def medians(self, alpha: float = 0.05, method: str = "log", quantile: float = 0.5) -> pd.DataFrame:
        """The time by which half of each group, or another `quantile`, has had the event; NaN if it is not reached.

        Its limits are where the curve's limits reach that height (Brookmeyer and Crowley 1982).
        """
        check_fraction("quantile", quantile)
        if self.has_competing_events:
            raise InputError("With competing events, many never have a given one, so it has no median. Use tidy().")
        rows = []
        for curve in self._curves.values():
            columns = probability_columns(*curve.survival(), alpha, method)
            lines = [columns[name][1:] for name in ("estimate", "lower", "upper")]
            rows.append([_first_reaching(curve.times, line, 1 - quantile, curve.end) for line in lines])
        estimate, lower, upper = np.array(rows).T
        return table_of(self._counts() | {"estimate": estimate, "lower": lower, "upper": upper}, self._index)

    def restricted_means(self, horizon: float, alpha: float = 0.05) -> pd.DataFrame:
        """Each group's mean time without the event, up to `horizon`. If events compete, the time lost to each cause."""
        horizon = check_horizon(horizon)
        parts = {}
        for group, curve in self._curves.items():
            if curve.product_limit(None).survival[-1] > 0:
                curve.follow_up.check_reaches(horizon, group)
            for code, cause in self._causes.items():
                lost, se = curve.loss(code, np.maximum(horizon - curve.times, 0))
                columns = normal_columns(horizon - lost if code is None else lost, np.array([se]), alpha)
                limits = {name: np.clip(columns[name], 0, horizon) for name in ("lower", "upper")}
                parts[group, cause] = {"estimate": columns["estimate"], "se": se} | limits
        return self._labelled(parts).set_index(["group", "cause"] if self.has_competing_events else "group")

    def log_rank(self, rho: float = 0.0, cause: Any = None) -> LogRank:
        """Test that the groups have the same hazard within any `strata()`, as R's `survdiff` does.

        Each event counts by the pooled survival to the power `rho`, so 1 stresses early ones. With competing events
        it compares the hazards of one `cause`, which is not the same as comparing its risks.
        """
        if not (isinstance(rho, int | float) and 0 <= rho < np.inf):
            raise InputError(f"rho must be 0 or more; got {rho!r}.")
        if len(self._compared.levels) < 2:
            raise InputError("The log-rank test needs two or more groups. Name a column after the formula's ~.")
        is_own = self.follow_up.status == self.follow_up.cause_code(cause)
        follow_up = replace(self.follow_up, status=is_own.astype(np.int64))
        return log_rank(follow_up, self._compared, self._strata, self.weights, rho, self.robust, self.clusters)

    @property
    def _title(self) -> str:
        return f"{'Aalen-Johansen risks' if self.has_competing_events else 'Kaplan-Meier curves'}: {self.formula}"

    def summary(self, times: Any = None, alpha: float = 0.05, method: str = "log") -> Summary:
        """The medians and the log-rank test; or `tidy()` at some `times`, which competing events always get."""
        notes = [rows_note(len(self.design.rows), self.design.size), *self.notes]
        if times is None and not self.has_competing_events:
            table = self.medians(alpha, method)
            notes.append("The estimate is the median time to the event; NA if it is not reached.")
        else:
            table = self.tidy(figures.round_times(self.follow_up.end)[1:] if times is None else times, alpha, method)
            table = table.set_index("group")
            notes.append(f"The estimate is {'the risk of each cause' if self.has_competing_events else 'survival'}.")
        notes.append(f"Limits are {confidence_level(alpha)}, on the {method} scale.")
        if self.robust:
            notes.append("Errors are robust, and take the weights as known.")
        if len(self._compared.levels) > 1 and not self.has_competing_events:
            notes.append(self.log_rank().in_words())
        return Summary(self._title, table, tuple(filter(None, notes)))

    def plot(self, alpha: float = 0.05, method: str = "log", cause: Any = None, ax: Axes | None = None) -> Axes:
        """The curves with their limits, above the numbers at risk. With competing events, all risks or one `cause`."""
        ends = [curve.end for curve in self._curves.values()]
        table = self.tidy(figures.thinned(np.concatenate([[0], self.follow_up.times]), ends), alpha, method)
        if cause is not None and self.has_competing_events:
            table = table[table["cause"] == self.follow_up.causes[self.follow_up.cause_code(cause) - 1]]
        label = "Risk" if self.has_competing_events else "Survival"
        return figures.curves(table, "group", self.at_risk(), self._title, label, alpha, ax=ax)


def _crossing(labels: list[str], strata: list[str], values: dict[str, Any], size: int) -> Factor:
    if not labels:
        return Factor(np.zeros(size, dtype=np.int64), ("all",))
    return crossed([("" if label in strata else label, values[label]) for label in labels])


def kaplan_meier(
    formula: str, data: Any, weights: Any = None, *, cluster: Any = None, robust: bool | None = None
) -> KaplanMeier:
    """Survival curves for each combination of the formula's variables, as R's `survival::survfit` gives.

    If the event is a factor of several causes, the curves are each cause's risk, by the estimator of Aalen and
    Johansen (1978). `weights`, `cluster` and `robust` are as in `cox`. Kaplan and Meier (1958).

    >>> import covadjust as ca
    >>> curves = ca.kaplan_meier("Surv(years, died) ~ treated", ca.load_cohort())
    >>> curves.tidy(times=5)["group"].tolist()
    ['treated=0', 'treated=1']
    """
    table = Table(data)
    formula, cluster = read_sampling(formula, table, cluster, robust)
    parsed = parse_survival_formula(formula, table)
    if parsed.offsets:
        raise FormulaError("kaplan_meier takes no offset. Leave it out, or use cox.")
    labels = list(dict.fromkeys(variable for members in parsed.terms for variable in members))
    design = build_outcome_design(parsed, labels, table, weights)
    follow_up = FollowUp.of(design.response, design.response_name)
    all_weights = np.ones(len(design.rows)) if design.weights is None else design.weights
    used = np.flatnonzero(all_weights)
    rows, follow_up, own_weights = design.rows[used], follow_up.take(used), all_weights[used]
    has_fractions = design.weights is not None and bool(np.any(own_weights % 1))
    if not follow_up.status.any():
        raise InputError("There are no events with a positive weight. Check the weights.")

    values = {label: take(evaluate(parsed.variables[label], table, design.states), rows) for label in labels}
    strata = calls_of("strata", parsed)
    groups = _crossing(labels, strata, values, len(rows))
    if len(groups.levels) > _MOST_GROUPS:
        raise InputError(
            f"The formula gives {len(groups.levels):,} curves, and the limit is {_MOST_GROUPS:,}. Group a continuous "
            "variable with cut(), or use cox."
        )
    compared = (
        _crossing([label for label in labels if label not in strata], [], values, len(rows)) if strata else groups
    )
    clusters = table.groups(cluster, "cluster", rows)
    if robust is None:
        robust = clusters is not None or has_fractions
    elif not robust and has_fractions:
        raise InputError("Weights that are not whole numbers count no people. Leave out robust=False.")
    notes = [getattr(design.response, "note", ""), *design.notes]
    if doubt := merged_codes(parsed.variables[design.response_name], table, rows):
        notes.append(warn(doubt))
    within = _crossing(strata, strata, values, len(rows)).codes
    return KaplanMeier(
        parsed.text, design, follow_up, own_weights, robust, clusters, tuple(notes), groups, compared, within
    )
