"""`bootstrap` for a user's own statistic, and the options that every bootstrap takes."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.table import Table, is_table
from covadjust.resampling.parallel import Workers
from covadjust.resampling.rao_wu import RaoWuResampler, SurveyData
from covadjust.resampling.replicates import Bootstrap, run_bootstrap
from covadjust.resampling.schemes import Resampler, Seed

_REDUCTIONS = (np.mean, np.median, np.std, np.var, np.sum)
_CELLS = 1 << 14  # of the replicates that one call of those takes


class BootstrapOptions(TypedDict, total=False):
    """See `bootstrap`."""

    seed: Seed
    strata: Any
    cluster: Any
    indices: Any
    n_jobs: int
    backend: str
    progress: bool | None


def plan_bootstrap(
    table: Table, rows: Ints, n_boot: int, options: BootstrapOptions, default_strata: Ints | None = None
) -> tuple[Resampler, Workers]:
    """How to resample `rows` of a table. Replicates count them from 0."""
    workers = Workers(options.get("n_jobs", 1), options.get("backend", "threads"), options.get("progress"))
    if table.survey is not None:
        for name in ("cluster", "strata", "indices"):
            if options.get(name) is not None:
                raise InputError(f"A survey's bootstrap follows its design. Leave out {name}.")
        return RaoWuResampler(table.survey.on_rows(rows), n_boot, options.get("seed")), workers
    clusters = table.groups(options.get("cluster"), "cluster", rows)
    strata = table.groups(options.get("strata"), "strata", rows)
    if "strata" not in options and clusters is None:
        strata = default_strata
    return Resampler(len(rows), n_boot, options.get("seed"), strata, clusters, options.get("indices")), workers


def wants_bootstrap(n_boot: int | None, options: BootstrapOptions) -> bool:
    """Whether `n_boot` or `indices` is given. Without them, `strata` is refused."""
    is_wanted = n_boot is not None or options.get("indices") is not None
    if not is_wanted and options.get("strata") is not None:
        raise InputError("strata applies to the bootstrap. Pass n_boot.")
    return is_wanted


def plan_if_asked(
    table: Table, rows: Ints, n_boot: int | None, options: BootstrapOptions
) -> tuple[Resampler, Workers] | None:
    """For a method whose bootstrap is optional: None unless `n_boot` or `indices` is given."""
    if not wants_bootstrap(n_boot, options):
        return None
    return plan_bootstrap(table, rows, n_boot or 0, options)


def _named(value: Any) -> tuple[tuple[str, ...], Floats]:
    if isinstance(value, Mapping | pd.Series):
        return tuple(map(str, value.keys())), np.array([item for _, item in value.items()], dtype=float)
    values = np.array(value, dtype=float).ravel()
    return tuple(f"t{k + 1}" for k in range(len(values))), values


def _survey_replicate(data: SurveyData, resampler: Resampler, rows: Ints) -> SurveyData:
    return data.reweighted(resampler.counts(rows, data.table.size))


def _pandas_replicate(data: pd.DataFrame | pd.Series, rows: Ints) -> pd.DataFrame | pd.Series:
    return data.take(rows).reset_index(drop=True)


def _replicate_maker(data: Any, resampler: Resampler) -> Callable[[Ints], Any]:
    """From a replicate's rows to its data."""
    if isinstance(data, SurveyData):
        return partial(_survey_replicate, data, resampler)
    return partial(_pandas_replicate if hasattr(data, "iloc") else operator.getitem, data)


def _many_at_a_time(statistic: Callable[..., Any], data: Any, resampler: Resampler) -> Floats | None:
    """The replicates of one of NumPy's reductions of a column, if that is what is asked for and none fails."""
    is_column = isinstance(data, np.ndarray | pd.Series) and data.ndim == 1 and not np.ma.isMA(data)
    if not (is_column and any(statistic is known for known in _REDUCTIONS) and resampler.members is None):
        return None
    x = np.asarray(data)
    if not ((x.dtype == np.float64 or x.dtype.kind in "bi") and np.isfinite(x).all()):
        return None
    step, parts = _CELLS // len(x), []
    for start in range(0, resampler.count, step):
        rows = np.array([resampler.draw(task) for task in range(start, min(start + step, resampler.count))])
        parts.append(statistic(x.take(rows), axis=1))
    draws = np.concatenate(parts, dtype=float)[:, None]
    return draws if np.isfinite(draws).all() else None


def _on_rows(
    statistic: Callable[[Any], Any], replicate: Callable[[Ints], Any], names: tuple[str, ...], rows: Ints
) -> Sequence[float] | Floats:
    value = statistic(replicate(rows))
    if isinstance(value, float) and names == ("t1",):
        return (value,)
    found, values = _named(value)
    if found != names:
        if lost := [name for name in names if name not in found]:
            raise InputError(f"The statistic had no value for '{lost[0]}'. Have it return only what you need.")
        return values[[found.index(name) for name in names]]
    return values


def bootstrap(
    statistic: Callable[[Any], Any],
    data: Any,
    n_boot: int = 1000,
    *,
    seed: Seed = None,
    strata: Any = None,
    cluster: Any = None,
    indices: Any = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
) -> Bootstrap:
    """Bootstrap `statistic(data)`, which returns a number, an array, a Series or a dict (R's `boot::boot`).

    Every bootstrap in covadjust takes these options:

    - `strata`, `cluster`: a column's name or one value per row. Whole clusters are drawn, within strata.
    - `seed`: an integer; an `RRandom`, to draw as `boot()` does; or "per-replicate", for R's `set.seed(i)`
      and `sample()` in replicate i. Or `indices`: a row of row numbers per replicate, counted from 0.
    - `n_jobs` (-1 for all cores) and `backend` ("threads" or "processes"). They change nothing but rounding.
    - `progress`: whether to show a bar; by default only on a terminal.

    With a `survey` as `data` it is Rao and Wu's bootstrap. The statistic then gets a survey with the replicate's
    weights: pass it on as `data`, or read its `data` and `weights`.

    A replicate whose statistic raises ValueError or ArithmeticError, or is not finite, is counted as failed.
    Efron and Tibshirani (1993).

    >>> import covadjust as ca
    >>> result = ca.bootstrap(lambda d: {"mean": d["age"].mean()}, ca.load_nhefs(), seed=ca.RRandom(1))
    >>> result.conf_int().round(1).loc["mean"].tolist()
    [43.3, 44.5]
    """
    if not callable(statistic):
        raise InputError("The statistic comes first and the data second, as in bootstrap(np.mean, values).")
    if isinstance(data, Mapping):
        data = Table(data).frame
    elif hasattr(type(data), "_refusal") and not isinstance(data, SurveyData):
        raise InputError("Imputed sets cannot be resampled as one. Bootstrap each set, and pass the results to pool.")
    elif not is_table(data) and not isinstance(data, pd.Series | SurveyData):
        data = np.atleast_1d(data)
    table = data.table.with_survey(data.design) if isinstance(data, SurveyData) else Table.rows_of(data)
    options = BootstrapOptions(
        seed=seed, strata=strata, cluster=cluster, indices=indices, n_jobs=n_jobs, backend=backend, progress=progress
    )
    resampler, workers = plan_bootstrap(table, np.arange(table.size), n_boot, options)
    outcome = statistic(data)
    try:
        names, estimates = _named(outcome)
    except (TypeError, ValueError):
        raise InputError(
            f"The statistic must return numbers, not a {type(outcome).__name__}; try its .params."
        ) from None
    if not (estimates.ndim == 1 and estimates.size and np.isfinite(estimates).all()):
        raise InputError(f"The statistic must be finite numbers on the data themselves; it gave {outcome!r}.")
    on_rows = partial(_on_rows, statistic, _replicate_maker(data, resampler), names)
    if not progress and table.size < _CELLS and (draws := _many_at_a_time(statistic, data, resampler)) is not None:
        return Bootstrap.of(on_rows, names, estimates, draws, {}, resampler, workers)
    return run_bootstrap(on_rows, names, estimates, resampler, workers)
