"""`Characteristics`: the table of who was analysed, with the flow of rows and the missing values."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from covadjust.arrays import Bools
from covadjust.diagnostics.table_one import OVERALL, lay_out
from covadjust.results.export import INDENT
from covadjust.results.result import Result, Summary, rows_note
from covadjust.survey_design import SurveyDesign

_SCALES = {"ATT": "the exposed's", "ATC": "the unexposed's"}


@dataclass(frozen=True, eq=False, repr=False)
class Characteristics(Result):
    """The outcome and the covariates in each group of the exposure, on the rows that an analysis uses."""

    table: pd.DataFrame  # with the group OVERALL
    exposure: str
    sizes: dict[str, int]  # of the groups
    used: Bools  # of the rows in the data
    terms: tuple[str, ...]
    is_categorical: bool  # whether the groups are the exposure's own values
    missing: pd.Series  # rows without a value, by variable
    labels: Mapping[str, str]
    estimand: str
    survey: SurveyDesign | None = None  # of the rows used
    lost: int = 0  # rows that are used without an outcome
    sets: int = 0  # imputed sets that the cells are averaged over

    @property
    def has_arms(self) -> bool:
        """Whether the groups are the two values of the exposure."""
        return self.is_categorical and len(self.sizes) == 2

    def tidy(self, overall: bool = False) -> pd.DataFrame:
        """A row for each `variable`, `level` and `group`; with `overall=True`, also for the group "overall".

        Numbers have `mean`, `sd`, `median`, `q1` and `q3`, and levels `count` and `percent`. All have `p` and
        `missing`; unless the exposure is a dose also `smd`, and with weights `smd_weighted`.
        """
        return self.table.copy() if overall else self.table[self.table.index.get_level_values("group") != OVERALL]

    def _label(self, name: str) -> str:
        return self.labels.get(name, name)

    def _groups(self) -> dict[str, int]:
        """Their sizes, by names that have the exposure's label."""
        label = self._label(self.exposure)
        return {label + group.removeprefix(self.exposure): size for group, size in self.sizes.items()}

    def rows(self) -> Summary:
        """How many rows were given, left out and used."""
        given, used = len(self.used), self.used.sum()
        counts = {"in the data": given, "left out for missing values": given - used}
        counts |= {f"without {name}": count for name, count in self.missing.items()} | {"used": used}
        counts |= {"used without an outcome": self.lost} if self.lost else {}
        counts |= {f"used with {group}": size for group, size in self.sizes.items()}
        table = pd.DataFrame({"count": counts}).rename_axis("rows")
        flow = {"In the data": given, "Left out for missing values": given - used, "Used": used}
        flow |= {INDENT + group: size for group, size in self._groups().items()}
        flow |= {"Used without an outcome": self.lost} if self.lost else {}
        shown = pd.DataFrame({"n": {name: f"{count:,}" for name, count in flow.items()}}).rename_axis("Rows")
        return Summary("The flow of rows", table, (), shown)

    def missing_values(self) -> Summary:
        """The `count` and `percent` of the rows in the data that lack each variable, if any do."""
        table = pd.DataFrame({"count": self.missing, "percent": 100 * self.missing / len(self.used)})
        cells = [f"{count:,.0f} ({percent:.1f}%)" for count, percent in table.to_numpy()]
        shown = pd.DataFrame({"Missing, n (%)": cells}, pd.Index(list(map(self._label, table.index)), name="Variable"))
        notes = ("A row may lack several values.",) if len(table) > 1 else ()
        return Summary("Missing values by column", table.rename_axis("variable"), notes, shown)

    def summary(self) -> Summary:
        """A column for all rows and one for each group, then the missing values and the differences."""
        sizes = {"Overall": int(self.used.sum())} | self._groups()
        table, shown = lay_out(self.table, [f"{group} (n = {size:,})" for group, size in sizes.items()], self.labels)
        notes = ["SD is the standard deviation, and Q1 and Q3 are the quartiles. Missing counts all rows in the data."]
        if "smd" in self.table:
            scale = _SCALES.get(self.estimand, "the pooled")
            which = "the second group less the first" if self.has_arms else "the largest between two groups"
            notes.append(f"SMD is the standardised mean difference: {which}, over {scale} unweighted SD.")
        tests = "Welch's test or the chi-square test" if self.survey is None else "Wald's test or Rao and Scott's"
        notes += [
            f"p is from {tests}. It is no guide to what to adjust for.",
            rows_note(self.used.sum(), len(self.used)),
        ]
        if self.lost:
            notes.append(f"The outcome is described in the rows that have one; {self.lost:,} have none.")
        if self.survey is not None:
            notes += ["Counts are of rows, and every other figure has the survey's weights.", self.survey.describe()]
        if self.sets:
            notes.append(
                f"Cells are means over {self.sets} imputed sets, and p is the median. Missing is before imputing."
            )
        return Summary(f"Characteristics by {self._label(self.exposure)}", table, tuple(notes), shown)
