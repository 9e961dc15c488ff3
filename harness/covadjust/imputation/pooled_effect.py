"""An effect, pooled over imputed sets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covadjust.diagnostics.differences import Balance
from covadjust.errors import InputError, holding_warnings
from covadjust.imputation.pooling import pool, pool_kind
from covadjust.imputation.walk import SetResults, Walk, after
from covadjust.inference.effect import Effect
from covadjust.inference.pooled import Pooled, WithinSet, pooled_columns
from covadjust.results.result import table_of

if TYPE_CHECKING:
    from covadjust.imputation.imputed import Imputed

_WITH_LIMITS = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledEffect(Effect):
    """An effect in imputed sets. `results` has each set's own, and `imputed` the sets, if they were its `data`."""

    uncertainty: Pooled
    results: Sequence[Any]
    imputed: "Imputed | None"
    first: Effect  # the first set's result

    @staticmethod
    def of(first: Effect, uncertainty: Pooled, notes: Iterable[str], results: Sequence[Any]) -> "PooledEffect":
        """With the words of the `first` set's effect."""
        return pooled_class(first)(
            estimator=first.estimator,
            comparison=first.comparison,
            uncertainty=uncertainty,
            notes=tuple(notes),
            results=results,
            imputed=results.sets if isinstance(results, SetResults) else None,
            _outcome=first._outcome,
            _dose_curve=first._dose_curve,
            first=first,
        )

    @property
    def has_weights(self) -> bool:
        """Whether the method weights or matches the rows, and so has `balance()`."""
        return hasattr(type(self.first), "weights")

    @property
    def outcome_kind(self) -> str:
        return self.first.outcome_kind

    def _row_by_row(
        self, make: Callable[[Any], pd.DataFrame], alpha: float, lowest: float, highest: float
    ) -> pd.DataFrame:
        """Pool a table that each set's effect gives, with limits that stay within some bounds."""
        with holding_warnings():  # each set would repeat those of the first
            tables = [make(effect) for effect in self.results]
        columns = pooled_columns(np.array([table[_WITH_LIMITS] for table in tables]), alpha)
        limits = {name: np.clip(columns[name], lowest, highest) for name in ("lower", "upper")}
        return tables[0].assign(**columns | limits)

    def dose_response(self, doses: Sequence[float] | None = None, alpha: float = 0.05) -> pd.DataFrame:
        points = self.first.dose_response(doses, alpha).index.tolist()
        bounds = {"risk": (0, 1), "rate": (0, np.inf)}.get(self.outcome_kind, (-np.inf, np.inf))
        return self._row_by_row(methodcaller("dose_response", points, alpha), alpha, *bounds)

    def pooling(self) -> pd.DataFrame:
        """The variances `within` and `between` the sets, `df`, `missing_information` and `monte_carlo_error`."""
        index = pd.Index(self.contrasts.names, dtype=object, name="quantity")
        return table_of(self.uncertainty.rubin.columns(), index)

    def each(self, step: Callable[[Any], Any]) -> Any:
        """Apply a function to each set's effect, and `pool` what it gives."""
        return pool(after(self.results, step))

    def balance(self) -> Balance:
        """The covariates' mean balance over the sets, with that of the worst set."""
        if not self.has_weights:
            raise InputError(f"{self.estimator} has no weights, so it has no balance to show.")
        return self.each(methodcaller("balance"))


@singledispatch
def pooled_class(first: Effect) -> type[PooledEffect]:
    """A kind of effect that has tables of its own to pool registers a subclass."""
    return PooledEffect


def outcome_of(effect: Effect) -> str | None:
    """Its name."""
    return None if effect._outcome is None else effect._outcome.name


def what_is_estimated(effect: Effect) -> list[str]:
    """What the effects of all sets must have in common."""
    return [effect.estimator, effect.comparison, f"horizon {getattr(effect, 'horizon', None)}"]


def _within(effect: Effect) -> WithinSet:
    """With the conditional odds ratio that the default method adds to its table."""
    within, conditional = WithinSet.of(effect.uncertainty), getattr(effect, "conditional", None)
    if conditional is None or list(conditional.contrasts) != ["cOR"]:
        return within
    return within.with_ratio("cOR", *conditional.tidy(0.05).to_numpy()[0, :4])


@pool_kind.register
def _pool_effects(first: Effect, walk: Walk) -> PooledEffect:
    if isinstance(first, PooledEffect):
        raise InputError("These effects are pooled already. Pass one effect for each imputed set.")
    within = walk.collect(_within, what_is_estimated)
    return PooledEffect.of(first, Pooled.of(within), walk.notes(outcome_of(first)), walk.results)
