"""The report's section on subgroups."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import pandas as pd

from covadjust.analysis import descriptions
from covadjust.effects.subgroups import SubgroupEffect
from covadjust.formula.attributes import with_labels
from covadjust.inference.comparison import EffectComparison
from covadjust.measures import row_in_words
from covadjust.report.analysis import Analysis
from covadjust.report.contents import SUBGROUPS, Contents
from covadjust.report.estimates import Estimates, estimates_of
from covadjust.results.result import Summary
from covadjust.rounding import interval_text, p_text


def _by_method(analysis: Analysis) -> list[SubgroupEffect]:
    result = analysis.result
    results = result.results.values() if isinstance(result, EffectComparison) else [result]
    return [one for one in results if isinstance(one, SubgroupEffect)]


def _estimates(analysis: Analysis, overall: Estimates) -> Estimates:
    results, rows = _by_method(analysis), []
    for result in results:
        for subgroup, effect in result.results.items():
            name = with_labels(subgroup, analysis.labels) + (f", {result.estimator}" if len(results) > 1 else "")
            rows += estimates_of(name, effect, analysis.alpha, analysis.display.get("method"))
    return replace(overall, rows=rows, by="Subgroup")


def _interaction(result: SubgroupEffect, alpha: float) -> Summary:
    table = result.interaction(alpha)
    shown = pd.DataFrame({"p": list(map(p_text, table["p"]))}, table.index)
    notes = ["p is from Wald's test. An effect can be the same on one scale and differ on another."]
    if "estimate" in table:
        first, second = result.results
        contrasts = [interval_text(*row) for row in table[["estimate", "lower", "upper"]].to_numpy().tolist()]
        shown.insert(0, f"Difference or ratio ({100 * (1 - alpha):g}% CI)", contrasts)
        notes.append(f"A difference at {second} is given less that at {first}, and a ratio over it.")
    shown = shown.rename(index=partial(row_in_words, kind=result.outcome_kind)).rename_axis("Measure")
    return Summary(f"Is the effect the same in all subgroups? {result.estimator}", table, tuple(notes), shown)


def add_subgroups(contents: Contents, analysis: Analysis, overall: Callable[[], Estimates]) -> None:
    """Each method's effects in the subgroups; the first method's test, and the first weights' balance in each."""
    results = _by_method(analysis)
    estimates = cache(lambda: _estimates(analysis, overall()))
    notes = ["CI is the confidence interval."]
    contents.add_summary("subgroups", lambda: estimates().summary("Effects in subgroups", notes), SUBGROUPS)
    contents.add_figure("Effects in subgroups, with their limits.", lambda: estimates().plot(), SUBGROUPS)
    if results[0].uncertainty.can_test:
        contents.add_summary("interaction", partial(_interaction, results[0], analysis.alpha), SUBGROUPS)
    weighted = [result for result in results if result.has_weights]
    if weighted and analysis.described.terms:
        contents.add_balance(weighted[0].balance, analysis.labels, is_dose=not analysis.described.is_categorical)
    contents.words.append(descriptions.subgroups(results[0], analysis.labels))
