"""The crude and the adjusted estimates as one table, one forest plot and one sentence."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from covadjust.inference.contrasts import MEAN
from covadjust.inference.effect import Effect
from covadjust.inference.uncertainty import PosteriorDraws
from covadjust.measures import RATIOS, measure_name
from covadjust.plots.canvas import AxesArray
from covadjust.plots.intervals import ForestPanel, stacked_forests
from covadjust.results.result import Summary
from covadjust.rounding import (
    confidence_level,
    decimals_for,
    fixed,
    interval_decimals,
    interval_parts,
    interval_text,
    p_text,
)

CRUDE = "Crude"
_LIMITS = ["estimate", "lower", "upper"]


class ReportedNumber(NamedTuple):
    """One number with its limits."""

    method: str
    level: str  # of a mean; or of a contrast, if there are several to tell apart
    measure: str
    estimate: float
    lower: float
    upper: float
    p: float = np.nan


def estimates_of(name: str, effect: Effect, alpha: float, interval: str | None = None) -> list[ReportedNumber]:
    """Its means, then its contrasts."""
    quantities = effect.contrasts.quantities
    contrasts = effect.tidy(alpha, interval).loc[[one.label for one in quantities if one.measure != MEAN]]
    table = pd.concat([effect.means(alpha, interval), contrasts]).reindex(columns=[*_LIMITS, "p"])
    rows = zip(quantities, table.to_numpy().tolist(), strict=True)
    return [ReportedNumber(name, one.label.removeprefix(one.measure).strip(), one.measure, *row) for one, row in rows]


def is_credible(effect: Effect | None) -> bool:
    """Whether its limits are those of a posterior."""
    return effect is not None and isinstance(effect.uncertainty, PosteriorDraws)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Several methods' answers to one question."""

    rows: list[ReportedNumber]
    kind: str  # of the outcome: "risk", "rate" or "mean"
    alpha: float
    exposure: str
    outcome: str
    by: str = "Method"  # what tells the rows apart

    @property
    def _level(self) -> str:
        return confidence_level(self.alpha)

    @property
    def measures(self) -> list[str]:
        """Those of the contrasts."""
        return list(dict.fromkeys(row.measure for row in self.rows if row.measure != MEAN))

    @property
    def _arms(self) -> list[str]:
        return list(dict.fromkeys(row.level for row in self.rows if row.measure == MEAN))

    def _scale(self, measure: str) -> int:
        """Risks are percentages."""
        return 100 if self.kind == "risk" and measure in (MEAN, "RD") else 1

    def _numbers(self, row: ReportedNumber) -> tuple[float, float, float]:
        scale = self._scale(row.measure)
        return scale * row.estimate, scale * row.lower, scale * row.upper

    def _decimals(self, measure: str) -> int:
        """One number for a column, from its usual row. Means are given as their differences are."""
        if measure == MEAN and "RD" in self.measures:
            measure = "RD"
        rows = [self._numbers(row) for row in self.rows if row.measure == measure]
        margins = [(upper - lower) / 2 for _, lower, upper in rows]
        if measure in RATIOS:
            found = [max(decimals_for(margin, 1), 2) for margin in margins]
        elif self._scale(measure) == 100:
            found = [max(decimals_for(margin, 2), 1) for margin in margins]
        else:
            found = [interval_decimals(*row) for row in rows]
        return int(np.median(found))

    def _heading(self, measure: str) -> str:
        name = measure_name(measure, self.kind)
        return name[0].upper() + name[1:] + (", percentage points" if self._scale(measure) == 100 else "")

    def _stands_under_marginal(self, row: ReportedNumber) -> bool:
        """A conditional odds ratio has a row of its own, so that no one takes it for the marginal one."""
        return row.measure == "cOR" and "OR" in self.measures

    def _row_name(self, row: ReportedNumber) -> str:
        name = f"{row.method}, conditional" if self._stands_under_marginal(row) else row.method
        if not row.level:
            return name
        against = f" against {self._arms[0]}" if row.level in self._arms else ""
        return f"{name}: {row.level}{against}"

    def summary(self, title: str, notes: list[str]) -> Summary:
        """A row for each method and a column for each measure. A file gets a row for each number."""
        cells: dict[str, dict[str, str]] = {}
        for row in self.rows:
            numbers = self._numbers(row)
            if row.measure != MEAN:
                own = cells.setdefault(self._row_name(row), {})
                measure = "OR" if self._stands_under_marginal(row) else row.measure
                own[f"{self._heading(measure)} ({self._level} CI)"] = interval_text(*numbers, self._decimals(measure))
                own.setdefault("p", p_text(row.p))
            elif len(self._arms) == 2:
                unit = ", %" if self.kind == "risk" else ""
                heading = f"{self.kind.capitalize()}{unit} ({self.exposure} = {row.level})"
                cells.setdefault(row.method, {})[heading] = fixed(numbers[0], self._decimals(MEAN))
        headings = sorted(dict.fromkeys(name for own in cells.values() for name in own), key="p".__eq__)
        shown = pd.DataFrame(list(cells.values()), pd.Index(list(cells), name=self.by), headings).fillna("")
        if not any(shown["p"]):
            shown = shown.drop(columns="p")
        elif len(self.measures) > 1:
            notes = [*notes, "p is that of the first measure in its row."]
        table = pd.DataFrame(self.rows).rename(columns={"method": self.by.lower()})
        return Summary(title, table.set_index([self.by.lower(), "measure", "level"]), tuple(notes), shown)

    def plot(self) -> AxesArray | None:
        """A panel for each measure that has several rows. Odds ratios say nothing that risk ratios do not."""
        panels = []
        for measure in self.measures:
            rows = [row for row in self.rows if row.measure == measure]
            if len(rows) < 2 or (measure in ("OR", "cOR") and "RR" in self.measures):
                continue
            table = pd.DataFrame(list(map(self._numbers, rows)), list(map(self._row_name, rows)), _LIMITS)
            label = f"{self._heading(measure)} ({self._level} CI)"
            panels.append(ForestPanel(table, label, measure in RATIOS, self._decimals(measure)))
        return stacked_forests(panels) if panels else None

    def _contrast_words(self, row: ReportedNumber, interval: str) -> str:
        value, lower, upper = interval_parts(*self._numbers(row), self._decimals(row.measure))
        unit = " percentage points" if self._scale(row.measure) == 100 else ""
        limits = f" ({self._level} {interval} {lower} to {upper})" if lower and upper else ""
        return f"the {measure_name(row.measure, self.kind)} was {value}{unit}{limits}"

    def _sentence_of_levels(self, rows: list[ReportedNumber], interval: str) -> str:
        """With three or more levels, one measure is as much as a sentence can hold."""
        first, *others = rows
        parts = [f"{self._contrast_words(first, interval)} for {first.level}"]
        parts += [
            f"{interval_text(*self._numbers(row), self._decimals(row.measure))} for {row.level}" for row in others
        ]
        return f"compared with {self.exposure} = {self._arms[0]}, {in_series(parts)}"

    def sentence(self, method: str, interval: str = "CI") -> str:
        """One method's means and contrasts, as the end of a sentence."""
        own = [row for row in self.rows if row.method == method]
        if len(self._arms) > 2:
            return self._sentence_of_levels([row for row in own if row.measure == self.measures[0]], interval)
        unit = "%" if self.kind == "risk" else ""
        means = [
            f"{fixed(self._numbers(row)[0], self._decimals(MEAN))}{unit} with {self.exposure} = {row.level}"
            for row in reversed(own)
            if row.measure == MEAN
        ]
        hidden = (MEAN, "OR", "cOR") if "RR" in self.measures else (MEAN,)
        contrasts = in_series([self._contrast_words(row, interval) for row in own if row.measure not in hidden])
        return f"the {self.kind} of {self.outcome} was {in_series(means)}; {contrasts}" if means else contrasts


def in_series(items: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def method_name(effect: Effect) -> str:
    """Without its estimand, which is the same for every row of a table."""
    name = re.sub(r" \((ATE|ATT|ATC|overlap)\)", "", effect.estimator)
    return name.replace("BPSA", "Bayesian regression on the score").replace("PSA", "Regression on the score")


def distinct_names(effects: Mapping[str, Effect]) -> list[str]:
    """Each estimator's own name, with its key if another has the same."""
    names = list(map(method_name, effects.values()))
    return [name if names.count(name) == 1 else f"{name}, {key}" for name, key in zip(names, effects, strict=True)]
