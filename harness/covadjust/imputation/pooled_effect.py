"""An effect, pooled over imputed sets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import pandas as pd

from covadjust.diagnostics.differences import Balance
from covadjust.errors import InputError
from covadjust.imputation.pooling import pool, pool_kind
from covadjust.imputation.walk import SetResults, Walk, after
from covadjust.inference.effect import Effect
from covadjust.inference.pooled import Pooled, WithinSet
from covadjust.results.result import table_of

if TYPE_CHECKING:
    from covadjust.imputation.imputed import Imputed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledEffect(Effect):
    """An effect in imputed sets. `results` has each set's own, and `imputed` the sets, if they were its `data`."""

    uncertainty: Pooled
    results: Sequence[Any]
    imputed: "Imputed | None"
    _kind: type  # of each set's result

    @classmethod
    def of(cls, first: Effect, uncertainty: Pooled, notes: Iterable[str], results: Sequence[Any]) -> "PooledEffect":
        """With the words of the `first` set's effect."""
        return cls(
            estimator=first.estimator,
            comparison=first.comparison,
            uncertainty=uncertainty,
            notes=tuple(notes),
            results=results,
            imputed=results.sets if isinstance(results, SetResults) else None,
            _outcome=first._outcome,
            _kind=type(first),
        )

    @property
    def has_weights(self) -> bool:
        """Whether the method weights or matches the rows, and so has `balance()`."""
        return hasattr(self._kind, "weights")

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


def what_is_estimated(effect: Effect) -> list[str]:
    """What the effects of all sets must have in common."""
    return [effect.estimator, effect.comparison]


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
    return PooledEffect.of(first, Pooled.of(within), walk.notes(), walk.results)
