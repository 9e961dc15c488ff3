"""`pool`, which finds the rule for each kind of result."""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import TYPE_CHECKING, Any, overload

from covadjust.errors import InputError
from covadjust.imputation.pooled_table import pool_tables
from covadjust.imputation.walk import Walk
from covadjust.resampling.replicates import Bootstrap
from covadjust.results.result import Result

if TYPE_CHECKING:
    from covadjust.diagnostics.differences import Balance
    from covadjust.imputation.pooled_effect import PooledEffect
    from covadjust.imputation.pooled_fit import PooledFit
    from covadjust.inference.effect import Effect
    from covadjust.models.fit import Fit
    from covadjust.models.multinomial import MultinomialFit


@singledispatch
def pool_kind(first: Any, walk: Walk) -> Any:
    """Pool results of the class of the `first`. Each of our classes that can be pooled registers its rule."""
    if isinstance(first, Result) and not isinstance(first, Bootstrap):
        raise InputError(
            f"A {type(first).__name__} cannot be pooled. Fits, effects and balance can. To choose among terms, fit "
            "the full model to the imputed sets, and test them with drop1."
        )
    return pool_tables(walk)


@overload
def pool(results: "Iterable[Fit | MultinomialFit]") -> "PooledFit": ...
@overload
def pool(results: "Iterable[Effect]") -> "PooledEffect": ...
@overload
def pool(results: "Iterable[Balance]") -> "Balance": ...
@overload
def pool(results: Iterable[Any]) -> Result: ...
def pool(results: Iterable[Any]) -> Result:
    """Combine the results of one analysis in several imputed sets by Rubin's rules, as R's `mice::pool` does.

    Fits give a `PooledFit`, and effects a `PooledEffect`, whose ratios are pooled as logarithms. Balance tables are
    averaged. Anything else needs `params` and `bse`, as statsmodels' results have, or must be a table with `estimate`
    and `se`. The degrees of freedom are Barnard and Rubin's (1999). Rubin (1987).

    Passing the sets themselves as `data` does this for you, and gives every set the same knots.

    >>> import covadjust as ca
    >>> sets = ca.impute(ca.load_nhefs(), m=5, seed=1, columns=["sbp", "age", "sex"])
    >>> pooled = ca.pool([ca.glm("sbp ~ age + sex", sets.complete(k)) for k in range(5)])
    >>> pooled.pooling().columns.tolist()
    ['within', 'between', 'df', 'missing_information', 'monte_carlo_error']
    """
    if not isinstance(results, Iterable) or isinstance(results, str) or hasattr(results, "columns"):
        raise InputError("results must be a list, with one result for each imputed set.")
    results = results if isinstance(results, Sequence) else list(results)
    if len(results) < 2:
        raise InputError(f"Rubin's rules need the results of two or more imputed sets; got {len(results)}.")
    walk = Walk(results)
    return pool_kind(walk.first, walk)
