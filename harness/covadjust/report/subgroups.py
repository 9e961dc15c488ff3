"""The report's section on subgroups."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from covadjust.effects.subgroups import SubgroupEffect
from covadjust.formula.attributes import with_labels
from covadjust.inference.comparison import EffectComparison
from covadjust.measures import row_in_words
from covadjust.report.analysis import Analysis
from covadjust.report.contents import SUBGROUPS, Contents
from covadjust.report.estimates import Estimates, estimates_of, in_series, method_name
from covadjust.results.result import Summary
from covadjust.rounding import confidence_level, interval_text, p_text


def _by_method(analysis: Analysis) -> list[SubgroupEffect]:
    result = analysis.result
    results = result.results.values() if isinstance(result, EffectComparison) else [result]
    return [one for one in results if isinstance(one, SubgroupEffect)]


def _estimates(analysis: Analysis, overall: Estimates) -> Estimates:
    results, rows = _by_method(analysis), []
    for subgroup in results[0].results:
        for result in results:
            name = with_labels(subgroup, analysis.labels) + (f", {method_name(result)}" if len(results) > 1 else "")
            rows += estimates_of(name, result.results[subgroup], analysis.alpha, analysis.display.get("method"))
    return replace(overall, rows=rows, by="Subgroup")


def _interaction(result: SubgroupEffect, analysis: Analysis) -> Summary:
    table, kind = result.interaction(analysis.alpha), result.outcome_kind
    in_points = np.array([kind == "risk" and label.startswith("RD") for label in table.index])
    names = [row_in_words(label, kind) for label in table.index]
    names = [f"{name}, percentage points" if points else name for name, points in zip(names, in_points, strict=True)]
    shown = pd.DataFrame({"p": list(map(p_text, table["p"]))}, pd.Index(names, name="Measure"))
    notes = [f"The method is {method_name(result)}, and p is from Wald's test."]
    if "estimate" in table:
        first, second = (with_labels(subgroup, analysis.labels) for subgroup in result.results)
        numbers = table[["estimate", "lower", "upper"]].to_numpy() * np.where(in_points, 100, 1)[:, None]
        heading = f"Between the subgroups ({confidence_level(analysis.alpha)} CI)"
        shown.insert(0, heading, [interval_text(*row) for row in numbers.tolist()])
        notes.append(
            f"For a difference, this is that of {second} less that of {first}. For a ratio, it is their ratio."
        )
    notes.append("An effect can be the same on one scale and differ on another.")
    return Summary("Tests of interaction", table, tuple(notes), shown)


def add_subgroups(contents: Contents, analysis: Analysis, overall: Callable[[], Estimates]) -> None:
    """Each method's effects in the subgroups; the first method's test, and the first weights' balance in each."""
    results = _by_method(analysis)
    estimates = cache(lambda: _estimates(analysis, overall()))
    notes = ["CI is the confidence interval."]
    contents.add_summary("subgroups", lambda: estimates().summary("Effects in subgroups", notes), SUBGROUPS)
    contents.add_figure("Effects in subgroups, with their limits.", lambda: estimates().plot(), SUBGROUPS)
    if results[0].uncertainty.can_test:
        contents.add_summary("interaction", partial(_interaction, results[0], analysis), SUBGROUPS)
    weighted = [result for result in results if result.has_weights]
    if weighted and analysis.described.terms:
        contents.add_balance(weighted[0].balance, analysis.labels, is_dose=not analysis.described.is_categorical)
    names = [with_labels(name, analysis.labels) for name in results[0].results]
    contents.words.append(
        f"The analysis was repeated in the subgroups {in_series(names)}. Whether the effect differs between the "
        "subgroups was judged by Wald's test, on each measure's own scale."
    )
