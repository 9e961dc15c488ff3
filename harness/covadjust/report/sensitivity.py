"""The report's section on unmeasured confounding."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from covadjust.inference.e_values import e_values
from covadjust.inference.effect import Effect
from covadjust.measures import row_in_words
from covadjust.report.estimates import ReportedNumber
from covadjust.results.result import Summary
from covadjust.rounding import fixed

WORDS = "Sensitivity to unmeasured confounding was measured by the E-value (VanderWeele and Ding 2017)."
_NOTE = (
    "To explain an estimate away, an unmeasured confounder needs a risk ratio of at least the E-value with both the "
    "exposure and the outcome, beyond the covariates. The second column is what it needs to bring the nearer limit to "
    "no effect, and is 1 if the interval holds that already."
)
_HEADINGS = ["For the estimate", "For the confidence limit"]
_APPROXIMATE = "A measure that is no risk ratio was first converted to one, which is approximate."


def e_value_table(effects: Mapping[str, Effect], alpha: float) -> Summary:
    """A risk difference and an odds ratio have the E-value of their risk ratio, so readers get that alone."""
    tables = {name: effect.e_value(alpha) for name, effect in effects.items()}
    cells, is_approximate = {}, False
    for name, table in tables.items():
        has_risk_ratio = any(label.startswith("RR") for label in table.index)
        for label, row in table.iterrows():
            if not (has_risk_ratio and label.startswith(("RD", "OR"))):
                words = row_in_words(label, effects[name].outcome_kind)
                cells[f"{name}: {words[0].lower()}{words[1:]}"] = [fixed(value, 2) for value in row]
                is_approximate |= not label.startswith("RR")
    shown = pd.DataFrame(list(cells.values()), pd.Index(list(cells), name="Method"), _HEADINGS)
    whole = pd.concat(tables, names=["method"]) if len(tables) > 1 else next(iter(tables.values()))
    return Summary("E-values", whole, (_NOTE, _APPROXIMATE) if is_approximate else (_NOTE,), shown)


def of_risk_ratios(rows: list[ReportedNumber]) -> Summary:
    """For a result that is no `Effect`, such as that of selection."""
    found = [e_values(np.array([row.estimate, row.lower, row.upper])) for row in rows]
    table = pd.DataFrame(found, pd.Index([row.method for row in rows], name="Method"), ["estimate", "limit"])
    return Summary("E-values", table, (_NOTE,), table.map(lambda value: fixed(value, 2)).set_axis(_HEADINGS, axis=1))
