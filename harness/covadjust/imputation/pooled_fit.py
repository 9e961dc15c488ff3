"""A regression, pooled over imputed sets."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.errors import InputError
from covadjust.formula.design import Design
from covadjust.imputation.pooling import pool, pool_kind
from covadjust.imputation.walk import Walk, after
from covadjust.models.fit import Fit
from covadjust.models.multinomial import MultinomialFit
from covadjust.models.survival.cox import CoxFit
from covadjust.models.wald import WaldFit, is_invertible
from covadjust.results.result import rows_note, table_of
from covadjust.results.rubin import Rubin, joint_test, total_covariance

if TYPE_CHECKING:
    from covadjust.imputation.imputed import Imputed


@dataclass(frozen=True, eq=False, repr=False)
class PooledFit(WaldFit):
    """A fit to imputed sets. `results` has each set's own fit, and `imputed` the sets, if they were its `data`."""

    design: Design  # of the first set
    model: str
    nobs: int
    results: Sequence[Any]
    imputed: "Imputed | None"
    rubin: Rubin
    notes: tuple[str, ...]
    _index: pd.Index
    _estimates: Floats  # (sets, coefficients)
    _mean_covariance: Floats

    @property
    def title(self) -> str:
        return f"{self.model}, pooled: {self.formula}"

    @property
    def params(self) -> pd.Series:
        return pd.Series(self.rubin.estimates, self._index, name="estimate", copy=True)

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(total_covariance(self._estimates, self._mean_covariance), self._index, self._index)

    def pooling(self) -> pd.DataFrame:
        """The variances `within` and `between` the sets, `df`, `missing_information` and `monte_carlo_error`."""
        return table_of(self.rubin.columns(), self._index)

    def each(self, step: Callable[[Any], Any]) -> Any:
        """Apply a function to each set's fit, and `pool` what it gives."""
        return pool(after(self.results, step))

    def robust(self, *args: Any, **options: Any) -> "PooledFit":
        """The same, with each set's `robust` errors."""
        if not hasattr(self.results[0], "robust"):
            raise InputError(f"{self.model} has no robust errors. Use glm.")
        return self.each(methodcaller("robust", *args, **options))

    def predict(self, data: Any, **options: Any) -> pd.Series | pd.DataFrame:
        """The mean of the sets' predictions for new `data`. For limits, pool each fit's table with `each`."""
        if options.get("alpha") is not None:
            raise InputError("For limits, use fit.each(lambda one: one.predict(data, scale='link', alpha=0.05)).")
        return sum(fit.predict(data, **options) for fit in self.results) / len(self.results)

    def _df(self) -> Floats:
        return self.rubin.df

    def _joint_test(self, positions: list[int]) -> tuple[float, float]:
        covariance = self._mean_covariance[np.ix_(positions, positions)]
        if not is_invertible(covariance):
            return np.nan, np.nan
        return joint_test(self._estimates[:, positions], covariance, float(self.rubin.complete_df))

    def _notes(self) -> list[str]:
        notes = [self.rubin.note(), rows_note(len(self.design.rows), self.design.size)]
        if unknown := self._index[np.isnan(self.rubin.estimates)].tolist():
            notes.append(f"Not estimated in every set, as earlier columns determine them: {', '.join(unknown)}.")
        return [*notes, *self.notes, *self.design.notes]


def _complete_df(fit: Any) -> float:
    """The degrees of freedom, had nothing been missing."""
    if getattr(fit, "clusters", None) is not None:
        return len(np.unique(fit.clusters)) - 1
    if isinstance(fit, CoxFit) and fit.design.survey is None:
        return fit.n_events - fit.rank
    return fit.df_resid


def _method_name(fit: Fit | MultinomialFit) -> str:
    return fit._description()[0] if isinstance(fit, Fit) else "multinomial"


def _what_is_estimated(fit: Any) -> list[str]:
    return [fit.design.response_name, _method_name(fit), *fit.params.index]


def _check_same_basis(states: list[dict[str, Any]]) -> None:
    """Coefficients of splines with different knots, or of differently scaled columns, mean different things."""
    for label, first in states[0].items():
        if any(pickle.dumps(other.get(label)) != pickle.dumps(first) for other in states[1:]):
            raise InputError(
                f"'{label}' has other knots, centres or levels in each set, so its coefficients cannot be pooled. "
                "Pass the imputed sets themselves as data, as in glm(formula, sets), or fix the knots in the formula."
            )


@pool_kind.register(Fit)
@pool_kind.register(MultinomialFit)
def _pool_fits(first: Any, walk: Walk) -> PooledFit:
    if getattr(first, "selected", False):
        raise InputError(
            "Selection cannot be pooled: each set chose its own terms, and the errors would ignore that. "
            "Fit the full model to the imputed sets, and test its terms with drop1."
        )

    def keep(fit: Any) -> tuple[Any, ...]:
        return fit.params.to_numpy(), fit.cov_params().to_numpy(), _complete_df(fit), fit.design.states

    estimates, covariances, df, states = zip(*walk.collect(keep, _what_is_estimated), strict=True)
    if walk.sets is None:
        _check_same_basis(list(states))
    stacked = np.array(estimates)
    rubin = Rubin.of(stacked, np.array([one.diagonal() for one in covariances]), max(float(np.mean(df)), 1.0))
    notes = [getattr(getattr(first, "response", None), "note", "")]
    if getattr(first, "cov_type", "model") not in ("model", "survey"):
        notes.append(f"Standard errors within the sets are {first.cov_type}.")
    return PooledFit(
        design=first.design,
        model=_method_name(first),
        nobs=first.nobs,
        results=walk.results,
        imputed=walk.sets,
        rubin=rubin,
        notes=(*filter(None, notes), *walk.notes(first.design.response_name)),
        _index=first.params.index,
        _estimates=stacked,
        _mean_covariance=np.mean(covariances, axis=0),
    )
