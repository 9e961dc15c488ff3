"""An effect, pooled over imputed sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import pandas as pd

from covadjust.diagnostics.differences import Balance
from covadjust.errors import InputError
from covadjust.imputation.pooling import pool, pool_kind
from covadjust.imputation.walk import Walk, after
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

    def pooling(self) -> pd.DataFrame:
        """The variances `within` and `between` the sets, `df`, `missing_information` and `monte_carlo_error`."""
        index = pd.Index(self.contrasts.names, dtype=object, name="quantity")
        return table_of(self.uncertainty.rubin.columns(), index)

    def each(self, step: Callable[[Any], Any]) -> Any:
        """Apply a function to each set's effect, and `pool` what it gives."""
        return pool(after(self.results, step))

    def balance(self) -> Balance:
        """The covariates' mean balance over the sets, with that of the worst set."""
        if not hasattr(self._kind, "balance"):
            raise InputError(f"{self.estimator} has no weights, so it has no balance to show.")
        return self.each(methodcaller("balance"))


def _what_is_estimated(effect: Effect) -> list[str]:
    return [effect.estimator, effect.comparison]


def pooled_fields(walk: Walk, within: list[WithinSet]) -> dict[str, Any]:
    """Those of a `PooledEffect`, once the walk is done."""
    return {
        "estimator": walk.first.estimator,
        "comparison": walk.first.comparison,
        "uncertainty": Pooled.of(within),
        "notes": tuple(walk.notes()),
        "results": walk.results,
        "imputed": walk.sets,
        "_kind": type(walk.first),
    }


@pool_kind.register
def _pool_effects(first: Effect, walk: Walk) -> PooledEffect:
    if isinstance(first, PooledEffect):
        raise InputError("These effects are pooled already. Pass one effect for each imputed set.")
    within = walk.collect(lambda effect: WithinSet.of(effect.uncertainty), _what_is_estimated)
    return PooledEffect(**pooled_fields(walk, within))
