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
from covadjust.rounding import decimals_for, fixed, interval_decimals, interval_parts, interval_text, p_text

CRUDE = "Crude"
_LIMITS = ["estimate", "lower", "upper"]


class Estimate(NamedTuple):
    """One number with its limits."""

    method: str
    level: str  # of a mean; or of a contrast, if there are several to tell apart
    measure: str
    estimate: float
    lower: float
    upper: float
    p: float = np.nan


def estimates_of(name: str, effect: Effect, alpha: float, interval: str | None = None) -> list[Estimate]:
    """Its means, then its contrasts."""
    quantities = effect.contrasts.quantities
    contrasts = effect.tidy(alpha, interval).loc[[one.label for one in quantities if one.measure != MEAN]]
    table = pd.concat([effect.means(alpha, interval), contrasts]).reindex(columns=[*_LIMITS, "p"])
    rows = zip(quantities, table.to_numpy().tolist(), strict=True)
    return [Estimate(name, one.label.removeprefix(one.measure).strip(), one.measure, *row) for one, row in rows]


def is_credible(effect: Effect | None) -> bool:
    """Whether its limits are those of a posterior."""
    return effect is not None and isinstance(effect.uncertainty, PosteriorDraws)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Several methods' answers to one question."""

    rows: list[Estimate]
    kind: str  # of the outcome: "risk", "rate" or "mean"
    alpha: float
    exposure: str
    outcome: str
    by: str = "Method"  # what tells the rows apart

    @property
    def _level(self) -> str:
        return f"{100 * (1 - self.alpha):g}%"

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

    def _numbers(self, row: Estimate) -> tuple[float, float, float]:
        scale = self._scale(row.measure)
        return scale * row.estimate, scale * row.lower, scale * row.upper

    def _decimals(self, measure: str) -> int:
        """One number for a column, from its usual row. Means are given as their differences are."""
        if measure == MEAN and "RD" in self.measures:
            measure = "RD"
        found = [interval_decimals(*self._numbers(row)) for row in self.rows if row.measure == measure]
        if self._scale(measure) == 100:
            margins = [(row.upper - row.lower) * 50 for row in self.rows if row.measure == measure]
            found = [max(decimals_for(margin, 2), 1) for margin in margins]
        return max(int(np.median(found)), 2 if measure in RATIOS else 0)

    def _heading(self, measure: str) -> str:
        name = measure_name(measure, self.kind)
        return name[0].upper() + name[1:] + (", percentage points" if self._scale(measure) == 100 else "")

    def _row_name(self, row: Estimate) -> str:
        if not row.level:
            return row.method
        against = f" against {self._arms[0]}" if row.level in self._arms else ""
        return f"{row.method}: {row.level}{against}"

    def summary(self, title: str, notes: list[str]) -> Summary:
        """A row for each method and a column for each measure. A file gets a row for each number."""
        cells: dict[str, dict[str, str]] = {}
        for row in self.rows:
            numbers = self._numbers(row)
            if row.measure != MEAN:
                own = cells.setdefault(self._row_name(row), {})
                measure = "OR" if row.measure == "cOR" and "OR" in self.measures else row.measure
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
            if len(rows) < 2 or (measure == "OR" and "RR" in self.measures):
                continue
            table = pd.DataFrame(list(map(self._numbers, rows)), list(map(self._row_name, rows)), _LIMITS)
            label = f"{self._heading(measure)} ({self._level} CI)"
            panels.append(ForestPanel(table, label, measure in RATIOS, self._decimals(measure)))
        return stacked_forests(panels) if panels else None

    def _contrast_words(self, row: Estimate, interval: str) -> str:
        value, lower, upper = interval_parts(*self._numbers(row), self._decimals(row.measure))
        unit = " percentage points" if self._scale(row.measure) == 100 else ""
        limits = f" ({self._level} {interval} {lower} to {upper})" if lower and upper else ""
        return f"the {measure_name(row.measure, self.kind)} was {value}{unit}{limits}"

    def sentence(self, method: str, interval: str = "CI") -> str:
        """One method's means and contrasts, as the end of a sentence."""
        own = [row for row in self.rows if row.method == method]
        unit = "%" if self.kind == "risk" else ""
        means = [
            f"{fixed(self._numbers(row)[0], self._decimals(MEAN))}{unit} with {self.exposure} = {row.level}"
            for row in reversed(own)
            if row.measure == MEAN
        ]
        by_level: dict[str, list[str]] = {}
        for row in own:
            if row.measure != MEAN and not (row.measure in ("OR", "cOR") and "RR" in self.measures):
                by_level.setdefault(row.level, []).append(self._contrast_words(row, interval))
        clauses = [f"the {self.kind} of {self.outcome} was {in_series(means)}"] if means else []
        for level, contrasts in by_level.items():
            against = f" against {self._arms[0]}" if level in self._arms else ""
            clauses.append((f"for {level}{against}, " if level else "") + in_series(contrasts))
        return "; ".join(clauses)


def in_series(items: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def method_name(effect: Effect) -> str:
    """Without its estimand, which is the same for every row of a table."""
    return re.sub(r" \((ATE|ATT|ATC|overlap)\)", "", effect.estimator)


def distinct_names(effects: Mapping[str, Effect]) -> list[str]:
    """Each estimator's own name, with its key if another has the same."""
    names = list(map(method_name, effects.values()))
    return [name if names.count(name) == 1 else f"{name}, {key}" for name, key in zip(names, effects, strict=True)]
