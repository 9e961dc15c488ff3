"""`by=`: an estimator run in each subgroup, with its models fitted there."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeGuard, TypeVar

import numpy as np
import pandas as pd

from covadjust.arrays import Ints
from covadjust.diagnostics.differences import Balance
from covadjust.effects.weighted import WeightedEffect
from covadjust.errors import ConvergenceError, InputError, Warned, holding_warnings, listing, warn
from covadjust.formula.table import Table
from covadjust.formula.values import ranges
from covadjust.imputation.pooled_effect import PooledEffect, outcome_of, what_is_estimated
from covadjust.imputation.pooling import pool_kind
from covadjust.imputation.walk import Walk, after, merged_notes
from covadjust.inference.effect import Effect
from covadjust.inference.pooled import Pooled, WithinSet
from covadjust.inference.subgroups import BySubgroup
from covadjust.plots.canvas import Axes
from covadjust.plots.intervals import measure_forest
from covadjust.resampling.schemes import fixed_seed
from covadjust.results.result import Result, Summary
from covadjust.study.study import lost_rows_notes
from covadjust.study.subsets import arguments_on_rows, subgroup_rows
from covadjust.study.survey import Survey

R = TypeVar("R")


def _has_weights(effect: Effect) -> TypeGuard[WeightedEffect | PooledEffect]:
    return isinstance(effect, WeightedEffect) or (isinstance(effect, PooledEffect) and effect.has_weights)


def _in_subgroup(label: str, note: str) -> str:
    return Warned(f"{label}: {note}") if isinstance(note, Warned) else f"{label}: {note}"


def _notes_once(notes: Mapping[str, tuple[str, ...]]) -> list[str]:
    """Those that all subgroups have, then the others with their subgroup."""
    first = filter(None, next(iter(notes.values())))
    shared = [note for note in first if all(note in own for own in notes.values())]
    rest = [_in_subgroup(label, note) for label, own in notes.items() for note in own if note and note not in shared]
    return shared + rest


def stacked_balance(parts: Mapping[str, Balance]) -> Balance:
    """One table, with a row for each subgroup and covariate."""
    table = pd.concat({label: part.table for label, part in parts.items()}, names=["subgroup"])
    notes = _notes_once({label: part.notes for label, part in parts.items()})
    first = next(iter(parts.values()))
    return replace(first, table=table, title=f"{first.title}, by subgroup", notes=tuple(notes))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SubgroupEffect(Effect):
    """The result with `by=`, in rows such as "RD sex = 1". `results` holds each subgroup's own, by its label."""

    uncertainty: BySubgroup
    results: Mapping[str, Effect]

    @classmethod
    def of(cls, results: Mapping[str, Effect], are_dependent: bool, notes: list[str]) -> "SubgroupEffect":
        """`are_dependent` says whether the subgroups share clusters or a fit."""
        (first_label, first), *_ = results.items()
        for label, result in results.items():
            if result.comparison != first.comparison:
                raise InputError(
                    f"The subgroups would not compare the same things: {first_label} has {first.comparison}, and "
                    f"{label} has {result.comparison}. Name the exposure's values, or merge subgroups."
                )
        return cls(
            estimator=first.estimator,
            comparison=f"{first.comparison}, by subgroup",
            uncertainty=BySubgroup.of({label: one.uncertainty for label, one in results.items()}, are_dependent),
            notes=(*_notes_once({label: one.notes for label, one in results.items()}), *notes),
            results=results,
            _outcome=first._outcome,
        )

    def interaction(self, alpha: float = 0.05) -> pd.DataFrame:
        """For each measure, Wald's test that it is the same in all subgroups: `F`, `df`, `df_error` and `p`.

        With two subgroups `estimate` is the second's RD less the first's, or its ratio over the first's.
        """
        table = pd.DataFrame(self.uncertainty.interaction(alpha)).T.rename_axis("measure")
        return table if len(self.results) == 2 else table.drop(columns=["estimate", "se", "lower", "upper"])

    @property
    def outcome_kind(self) -> str:
        return next(iter(self.results.values())).outcome_kind

    @property
    def has_weights(self) -> bool:
        """Whether the method weights or matches the rows, and so has `balance()`."""
        return all(map(_has_weights, self.results.values()))

    def balance(self) -> Balance:
        """The covariates' balance within each subgroup."""
        weighted = {label: one for label, one in self.results.items() if _has_weights(one)}
        if not weighted:
            raise InputError(f"{self.estimator} has no weights. Use balance(data, exposure, covariates, by=...).")
        return stacked_balance({label: result.balance() for label, result in weighted.items()})

    def _risk_ratios(self, alpha: float, sd: float | None) -> dict[str, Any]:
        found = {label: result._risk_ratios(alpha, sd) for label, result in self.results.items()}
        ratios = {f"{row} {label}": values for label, own in found.items() for row, values in own.items()}
        return {one.label: ratios[one.label] for one in self.contrasts.quantities if one.label in ratios}

    def as_in_r(self) -> dict[str, Effect]:
        forms = {label: result.as_in_r() for label, result in self.results.items()}
        shared = [options for options in next(iter(forms.values())) if all(options in own for own in forms.values())]
        combined = partial(SubgroupEffect.of, are_dependent=self.uncertainty.are_dependent, notes=[])
        return {options: combined({label: own[options] for label, own in forms.items()}) for options in shared}

    def summary(self, alpha: float = 0.05, method: str | None = None) -> Summary:
        """`tidy()` with the test of interaction and each subgroup's notes."""
        summary = super().summary(alpha, method)
        if not self.uncertainty.can_test:
            return summary
        tests = [f"{p:.2g} for the {measure}" for measure, p in self.interaction(alpha)["p"].dropna().items()]
        if not tests:
            return summary
        note = f"The test that the effect is the same in all subgroups has p = {', '.join(tests)}."
        return replace(summary, notes=(note, *summary.notes))

    def plot(
        self,
        measure: str | None = None,
        others: Mapping[str, Result] | None = None,
        alpha: float = 0.05,
        method: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of "RD" (the default), "RR" or "OR", with a row for each subgroup."""
        measure = measure or self.contrasts.measures[0]
        if others is not None or measure not in self.contrasts.measures:
            return super().plot(measure, others, alpha, method, ax)
        rows = {one.label: one for one in self.contrasts.quantities if one.measure == measure}
        names = {label: ", ".join(filter(None, (one.level, one.subgroup))) for label, one in rows.items()}
        table = self.tidy(alpha, method).loc[list(rows)].rename(index=names)
        return measure_forest(table, measure, self.title, alpha, ax, self.outcome_kind)


def _own_result(label: str, effect: SubgroupEffect) -> Effect:
    return effect.results[label]


@pool_kind.register
def _pool_subgroups(first: SubgroupEffect, walk: Walk) -> SubgroupEffect:
    """Each subgroup is pooled apart. They share their imputations, which the test of interaction allows for."""

    def keep(effect: SubgroupEffect) -> dict[str, Any]:
        return {label: (WithinSet.of(one.uncertainty), one.notes) for label, one in effect.results.items()}

    kept = walk.collect(keep, lambda effect: [*what_is_estimated(effect), *effect.results])
    results, offset = {}, 0
    for label, own in first.results.items():
        within, notes = zip(*(one[label] for one in kept), strict=True)
        pooled = Pooled.of(within)
        if first.uncertainty.can_test:
            pooled = pooled.with_units(own.uncertainty, offset)
            offset = 0 if first.uncertainty.are_dependent else int(pooled.terms.units.max())
        own_results = after(walk.results, partial(_own_result, label))
        results[label] = PooledEffect.of(own, pooled, merged_notes(notes).values(), own_results)
    in_subgroups = _notes_once({label: one.notes for label, one in first.results.items()})
    others = [note for note in first.notes if note not in in_subgroups]
    return SubgroupEffect.of(results, True, [*others, *walk.imputation_notes(outcome_of(own))])


def labelled(label: str, run: Callable[[], R]) -> R:
    """Run one subgroup's analysis. Its warnings and errors say which subgroup they are of."""
    with holding_warnings() as held:
        try:
            result = run()
        except (InputError, ConvergenceError) as error:
            raise type(error)(f"In the subgroup {label}: {error}") from None
    for message, category in held.items():
        warn(f"{label}: {message}", category)
    return result


def unassigned_notes(groups: Mapping[str, Ints], size: int) -> list[str]:
    """Of the rows that are in no subgroup."""
    assigned = sum(map(len, groups.values()))
    if assigned == size:
        return []
    note = f"{size - assigned:,} rows are in no subgroup, for lack of a value, and are left out."
    return [note, *lost_rows_notes(assigned, size, {"by": size - assigned})]


def _with_one_family(table: Table, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """An amount is continuous in every subgroup, even one in which it has only two values."""
    outcome = arguments.get("outcome")
    is_open = arguments.get("family") is None and arguments.get("person_time") is None
    if is_open and isinstance(outcome, str) and outcome in table and isinstance(y := table[outcome], np.ndarray):
        known = y[~np.isnan(y)]
        if known.size and not ranges(known)[2]:
            return {**arguments, "family": "gaussian"}
    return dict(arguments)


def in_each_subgroup(
    method: Callable[..., R], arguments: Mapping[str, Any]
) -> tuple[dict[str, R], dict[str, Ints], Table]:
    """The result of a function in each subgroup; the subgroups' rows; and the data. `arguments` hold `by`."""
    data = arguments["data"]
    table = data.as_table() if isinstance(data, Survey) else Table(data)
    groups = subgroup_rows(table, arguments["by"])
    shared = _with_one_family(table, arguments)
    del shared["by"]
    if shared.get("seed", 0) is None:  # one for all subgroups, so that it repeats them all
        shared["seed"] = fixed_seed(None)
    results = {}
    for label, rows in groups.items():
        own = arguments_on_rows(table, shared, rows)
        if isinstance(data, Survey):  # a domain, which a method that takes no survey refuses
            own["data"] = data.on_rows(rows)
        results[label] = labelled(label, partial(method, **own))
    return results, groups, table


def by_subgroup(method: Callable[..., Any], arguments: Mapping[str, Any]) -> SubgroupEffect:
    """An estimator's result with `by=`, from its arguments by name."""
    results, groups, table = in_each_subgroup(method, arguments)
    if not all(isinstance(result, Effect) for result in results.values()):
        raise InputError(f"by needs one estimate in each of {listing(groups)}, and these options give several.")
    are_dependent = table.survey is not None
    if arguments.get("cluster") is not None:
        codes = table.group_codes(arguments["cluster"], "cluster")
        occupied = np.concatenate([np.unique(codes[rows]) for rows in groups.values()])
        are_dependent = np.bincount(occupied[occupied >= 0]).max() > 1
    notes = ["The models were fitted in each subgroup apart.", *unassigned_notes(groups, table.size)]
    return SubgroupEffect.of(results, bool(are_dependent), notes)
