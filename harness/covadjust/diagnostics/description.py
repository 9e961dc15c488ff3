"""`characteristics`: who was analysed, by exposure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Bools, Ints
from covadjust.diagnostics.group_tests import chi_square, welch
from covadjust.errors import InputError
from covadjust.formula.evaluator import evaluate
from covadjust.formula.levels import in_one_case, oriented
from covadjust.formula.syntax import names_in, number_text, parse, quote
from covadjust.formula.table import Table
from covadjust.formula.values import Factor, Logical, Value, as_factor, is_missing, numbers, ranges, take
from covadjust.results.result import Result, Summary, rows_note
from covadjust.study.terms import Covariates, as_expression, covariate_terms

_MOST_GROUPS = 12


def _p_text(p: float) -> str:
    if np.isnan(p):
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


@dataclass(frozen=True, eq=False, repr=False)
class Characteristics(Result):
    """The outcome and the covariates in each group of the exposure, on the complete rows."""

    table: pd.DataFrame
    exposure: str
    sizes: dict[str, int]  # of the groups
    used: Bools  # of the rows in the data
    terms: tuple[str, ...]
    has_arms: bool  # whether the groups are the two values of the exposure
    missing: pd.Series  # rows without a value, by variable

    def tidy(self) -> pd.DataFrame:
        """A row for each `variable`, `level` and `group`: `mean` and `sd`, or `count` and `percent`; and `p`."""
        return self.table.copy()

    def rows(self) -> Summary:
        """How many rows were given, left out and used."""
        given, used = len(self.used), self.used.sum()
        counts = {"in the data": given, "left out for missing values": given - used}
        counts |= {f"without {name}": count for name, count in self.missing.items()} | {"used": used}
        counts |= {f"used with {group}": size for group, size in self.sizes.items()}
        table = pd.DataFrame({"count": counts}).rename_axis("rows")
        notes = ("A row may lack several values.",) if len(self.missing) > 1 else ()
        return Summary("Rows", table, notes)

    def summary(self) -> Summary:
        """As in Table 1 of Lefebvre et al. (2014): a column for each group."""
        header = [f"{group} (n = {size:,})" for group, size in self.sizes.items()]
        lines: dict[tuple[str, str], list[str]] = {}
        for (variable, level), part in self.table.groupby(level=["variable", "level"], sort=False):
            if level:
                cells = [f"{count:,.0f} ({percent:.1f}%)" for count, percent in part[["count", "percent"]].to_numpy()]
            else:
                digits = int(np.clip(2 - np.floor(np.log10(np.nan_to_num(part["sd"].max()) or 1)), 0, 12))
                cells = [f"{mean:.{digits}f} ({sd:.{digits}f})" for mean, sd in part[["mean", "sd"]].to_numpy()]
            is_first_level = not lines or next(reversed(lines))[0] != variable
            lines[variable, level] = [*cells, _p_text(part["p"].iloc[0]) if is_first_level else ""]
        index = pd.Index([f"{name} = {level}" if level else name for name, level in lines], name="characteristic")
        notes = (
            "Cells are mean (standard deviation), or count (percent of the group). p is from Welch's test of means "
            "or the chi-square test. It describes the sample, and is no guide to what to adjust for.",
            rows_note(self.used.sum(), len(self.used)),
        )
        return Summary(
            f"Characteristics by {self.exposure}", pd.DataFrame(lines.values(), index, [*header, "p"]), notes
        )


def _categories(value: Value) -> Factor | None:
    """A factor, a logical or two numbers, with the levels in use."""
    if not isinstance(value, Factor | Logical) and not ranges(numbers(value))[2]:
        return None
    factor = as_factor(value)
    return factor.recode(factor.used_levels())


def _groups(name: str, value: Value) -> tuple[list[str], Ints]:
    if (factor := _categories(value)) is None:
        x = numbers(value)
        middle = float(np.median(x))
        if middle == x.max():
            return [f"{name} {sign} {number_text(middle)}" for sign in "<="], (x == middle).astype(np.int64)
        return [f"{name} {sign} {number_text(middle)}" for sign in "≤>"], (x > middle).astype(np.int64)
    factor = in_one_case(factor)
    factor = oriented(factor, name, "exposed") if factor.text else factor
    if len(factor.levels) > _MOST_GROUPS:
        raise InputError(f"'{name}' has {len(factor.levels)} levels, and a table takes {_MOST_GROUPS}. Merge some.")
    return [f"{name} = {level}" for level in factor.levels], factor.codes


def _describe(value: Value, labels: list[str], groups: Ints) -> dict[tuple[str, str], list[float]]:
    """By level and group: mean, sd, count, percent and p. Of 0 and 1, or FALSE and TRUE, the second says it all."""
    if (factor := _categories(value)) is None:
        parts = [numbers(value)[groups == k] for k in range(len(labels))]
        p = welch(parts)
        return {
            ("", label): [x.mean(), x.std(ddof=1) if len(x) > 1 else np.nan, np.nan, np.nan, p]
            for label, x in zip(labels, parts, strict=True)
        }
    counts = np.zeros((len(factor.levels), len(labels)))
    np.add.at(counts, (factor.codes, groups), 1)
    p, percent = chi_square(counts), 100 * counts / counts.sum(axis=0)
    first = int(factor.levels in (("0", "1"), ("FALSE", "TRUE")))
    return {
        (level or '""', label): [np.nan, np.nan, counts[j, k], percent[j, k], p]
        for j, level in list(enumerate(factor.levels))[first:]
        for k, label in enumerate(labels)
    }


def _shown(values: dict[str, Value], reads: dict[str, list[str]], table: Table) -> dict[str, Value]:
    """A term that makes categories stands for itself. A spline or another transform stands for its columns."""
    shown: dict[str, Value] = {}
    for label, value in values.items():
        plain = [name for name in reads[label] if label in (quote(name), f"factor({quote(name)})")]
        if plain or isinstance(value, Factor | Logical):
            shown[plain[0] if plain else label] = value
        else:
            shown |= {name: table[name] for name in reads[label] if name not in shown}
    return shown


def characteristics(
    data: Any, exposure: str, covariates: Covariates, outcome: str | None = None, also: Mapping[str, Any] | None = None
) -> Characteristics:
    """Describe the outcome and the covariates by exposure: the first table of a paper.

    The rows are those that an analysis would use: complete in all of these, and in any named values `also`.
    An exposure with many numbers is split at its median. R's tests are `t.test`, `oneway.test` and `chisq.test`.

    >>> import covadjust as ca
    >>> ca.characteristics(ca.load_nhefs(), "qsmk", ["ns(age, 3)"], "wt82_71").summary().table.loc["age"].tolist()
    ['42.8 (11.8)', '46.2 (12.2)', '<0.001']
    """
    table = Table(data)
    roles = {name: parse(as_expression(name, table, "The column")) for name in (exposure, outcome) if name}
    taken = {name for node in roles.values() for name in names_in(node)}
    parsed = covariate_terms(covariates, table, taken)
    nodes = {label: parsed.variables[label] for members in parsed.terms for label in members}
    own, terms = ({label: evaluate(node, table, {}) for label, node in part.items()} for part in (roles, nodes))
    reads = {label: [name for name in names_in(node) if name in table] for label, node in (nodes | roles).items()}
    gaps = {label: is_missing(value) for label, value in (own | terms).items()}
    further = {name: is_missing(table.vector(values, name)) for name, values in (also or {}).items()}
    used = ~np.any([*gaps.values(), *further.values()], axis=0)
    if not (rows := np.flatnonzero(used)).size:
        raise InputError("No row is complete. Leave out or impute the columns with most missing values.")
    missing: dict[str, Bools] = {}
    for label, gap in gaps.items():  # a transform is named only if it loses rows that its columns do not
        columns = {name: is_missing(table[name]) for name in reads[label]}
        in_any_column = np.any([np.zeros_like(gap), *columns.values()], axis=0)
        missing |= columns if np.array_equal(gap, in_any_column) else {label: gap}
    labels, groups = _groups(exposure, take(own[exposure], rows))
    shown = {name: take(value, rows) for name, value in _shown(terms, reads, table).items() if name != exposure}
    if outcome:
        y = take(own[outcome], rows)
        shown = {outcome: in_one_case(y) if isinstance(y, Factor) else y} | shown
    lines = {
        (name, *key): line for name, value in shown.items() for key, line in _describe(value, labels, groups).items()
    }
    index = pd.MultiIndex.from_tuples(lines, names=["variable", "level", "group"])
    counts = pd.Series({name: gap.sum() for name, gap in (missing | further).items() if gap.any()}, dtype=int)
    sizes = dict(zip(labels, np.bincount(groups).tolist(), strict=True))
    frame = pd.DataFrame(list(lines.values()), index, ["mean", "sd", "count", "percent", "p"], dtype=float)
    has_arms = len(labels) == 2 and _categories(take(own[exposure], rows)) is not None
    return Characteristics(frame, exposure, sizes, used, tuple(map(":".join, parsed.terms)), has_arms, counts)
