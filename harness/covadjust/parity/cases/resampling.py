"""`RRandom` against R's stream, and the bootstrap against `boot` and `boot.ci`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from covadjust.parity.case import Case
from covadjust.rbridge.tolerances import DIRECT, EXACT
from covadjust.resampling.bootstrap import bootstrap
from covadjust.resampling.intervals import METHODS
from covadjust.resampling.rrandom import RRandom

_STREAMS: dict[str, list[list[Any]]] = {
    "runif": [["runif", 5], ["runif", 2000], ["runif", 9, -2.0, 5.0]],
    "rnorm": [["rnorm", 3], ["rnorm", 5000], ["rnorm", 12, [1.0, 2.0], [3.0, 0.0, 0.5]]],
    "rbinom-small": [
        ["rbinom", 3000, 1, 0.3],
        ["rbinom", 3000, 40, 0.9],
        ["rbinom", 900, [0, 5, 12], [0.0, 0.2, 0.7, 1.0]],
    ],
    "rbinom-large": [["rbinom", 50000, 100, 0.35], ["rbinom", 50000, 1000, 0.8], ["rbinom", 50000, 10**7, 0.01]],
    "sample": [
        ["sample", 10, 10],
        ["sample", 1, 1],
        ["sample", 5000, 4000],
        ["sample", 70000, 900],
        ["sample", 2 * 10**7, 9000],
    ],
    "sample-replace": [["sample", n, 3000, True] for n in (1, 2, 60, 2206, 32768, 32769, 65536, 2**31 - 1)],
}
_SCHEMES: dict[str, dict[str, Any]] = {
    "plain": {"n_boot": 999},
    "interpolated": {"n_boot": 500, "alpha": 0.1},
    "jackknife": {"n_boot": 150, "alpha": 0.2},
    "stratified": {"n_boot": 700, "strata": "rare"},
    "stratified-jackknife": {"n_boot": 120, "strata": "k", "alpha": 0.2},
    "cluster": {"n_boot": 400, "cluster": "id"},
}


def _stream(seed: int, calls: list[list[Any]]) -> dict[str, Any]:
    stream = RRandom(seed)
    draws = [getattr(stream, name)(*arguments) for name, *arguments in calls]
    return {f"call{k}": np.concatenate([x[:8], x[-8:], [x.sum()]]) for k, x in enumerate(draws, 1)}


def _statistic(data: pd.DataFrame) -> dict[str, float]:
    return {"ratio": data["cost"].mean() / data["pos"].mean(), "r": np.corrcoef(data["x"], data["y"])[0, 1]}


def _boot(data: pd.DataFrame, seed: int, alpha: float = 0.05, **scheme: Any) -> dict[str, Any]:
    used = ["cost", "pos", "x", "y"]
    groups = {name: data[scheme.pop(name)] for name in ("strata", "cluster") if name in scheme}
    result = bootstrap(_statistic, data[used], seed=RRandom(seed), **scheme, **groups)
    limits = {method: result.conf_int(alpha, method) for method in METHODS}
    found = {"estimate": result.tidy()["estimate"], "first": result.draws[:6], "last": result.draws[-1:]}
    return found | {name: pd.DataFrame({m: limits[m].loc[name] for m in METHODS}).T for name in result.names}


def _bca(**arguments: Any) -> Any:
    return _boot(**arguments)["ratio"].loc["bca"].to_numpy()


def cases() -> Iterator[Case]:
    """Each generator under two seeds, and each way to resample."""
    scripts = ("resampling.R",)
    for name, calls in _STREAMS.items():
        tolerances = {f"call{k + 1}": DIRECT if name in ("runif", "rnorm") else EXACT for k in range(len(calls))}
        for seed in (1, -20200618):
            arguments = {"seed": seed, "calls": calls}
            yield Case(f"random/{name}-seed{seed}", scripts, "random_stream", _stream, None, arguments, (), tolerances)
    for name, scheme in _SCHEMES.items():
        yield Case(f"bootstrap/{name}", scripts, "boot_summary", _boot, "data/mixed", {"seed": 7} | scheme, ("boot",))
    yield Case(
        "bootstrap/default-bca", scripts, "boot_default_bca", _bca, "data/mixed", {"seed": 3, "n_boot": 600}, ("boot",)
    )
    yield Case(
        "difference/boot-stratified-bca",
        scripts,
        "boot_stratified_bca",
        _bca,
        "data/mixed",
        {"seed": 3, "n_boot": 600, "strata": "rare"},
        ("boot",),
        difference="boot.ci()'s BCa acceleration weights strata as if they were of one size",
    )
