"""`Contents`: the tables and figures that a result can show, each in a section of the report."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import pandas as pd

from covadjust.diagnostics.differences import Balance
from covadjust.inference.effect import Effect
from covadjust.plots.canvas import Axes
from covadjust.report.estimates import ReportedNumber
from covadjust.results.result import Summary

Figures = dict[str, Callable[[], Any]]  # by caption; each gives its axes, or None if it has nothing to show

# The report's sections that a result fills, in their order.
ESTIMATES, BALANCE, SUBGROUPS, SENSITIVITY, DETAILS = SECTIONS = (
    "Estimates",
    "Balance",
    "Subgroups",
    "Sensitivity",
    "Details",
)

_MOST_DOTS = 80  # rows of a love plot, which then fills a page


@dataclass
class Contents:
    """Each table and figure is made when it is asked for. A table that has no section goes under DETAILS."""

    effects: dict[str, Effect] = field(default_factory=dict)  # by their names in the main table
    further_estimates: Callable[[], list[ReportedNumber]] = list  # rows of that table which are no `Effect`
    tables: dict[str, Callable[[], Summary]] = field(default_factory=dict)
    sections: dict[str, str | None] = field(default_factory=dict)  # of the tables; None keeps one out of the report
    figures: dict[str, Figures] = field(default_factory=lambda: defaultdict(dict))  # by section
    words: list[str] = field(default_factory=list)  # further paragraphs of the methods
    balance_words: str = ""  # how balance was checked
    weights: pd.Series | None = None  # for Table 1
    estimand: str = "ATE"
    is_random: bool = False
    answer: Callable[[], str] = str

    def add_summary(self, name: str, summary: Callable[[], Summary], section: str | None = DETAILS) -> None:
        """A table with its title and notes. A table of single rows has the section None, since reports are shared."""
        self.tables[name] = summary
        self.sections[name] = section

    def add_table(
        self, name: str, title: str, table: Callable[[], pd.DataFrame], section: str | None = DETAILS
    ) -> None:
        """One that has no notes."""
        self.add_summary(name, lambda: Summary(title, table()), section)

    def add_figure(self, caption: str, draw: Callable[[], Any], section: str = DETAILS) -> None:
        """`draw` returns its axes."""
        self.figures[section][caption] = draw

    def add_balance(self, check: Callable[[], Balance], labels: Mapping[str, str], is_dose: bool = False) -> None:
        """Standardised differences, or a dose's correlations, as a table and a love plot."""
        once = cache(lambda: replace(check().with_labels(labels), title="Balance of the covariates"))

        def love_plot() -> Axes | None:
            dots = once().table.filter(regex="^(smd|correlation)_").size
            return once().plot(top=_MOST_DOTS) if dots > 1 else None

        self.add_summary("balance", lambda: once().summary(), BALANCE)
        measure = "Correlations with the dose" if is_dose else "Standardised mean differences"
        self.add_figure(f"{measure}. The dotted lines are at 0.1.", love_plot, BALANCE)
        self.balance_words = "The arms were compared by standardised mean differences (Austin and Stuart 2015)."
        if is_dose:
            self.balance_words = "Balance was measured by each covariate's correlation with the dose."
