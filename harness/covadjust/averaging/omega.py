"""`choose_omega`: the omega with the least estimated mean squared error."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.averaging.bac import BacGrid
from covadjust.averaging.settings import Averager, ModelOptions, bac_study, check_omegas
from covadjust.averaging.spaces import Spaces
from covadjust.errors import check_choice, check_count, check_keywords
from covadjust.plots.canvas import Axes
from covadjust.plots.curves import omega_curve
from covadjust.resampling.parallel import Workers
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.rrandom import RRandom
from covadjust.resampling.schemes import Resampler
from covadjust.results.result import Result, Summary
from covadjust.study.study import Covariates

OMEGAS = (1, 1.1, 1.3, 1.6, 2, 5, 10, 30, 50, 100, math.inf)


@dataclass(frozen=True, eq=False, repr=False)
class OmegaChoice(Result):
    """The criterion at each omega, beside the estimate on all the data."""

    grid: BacGrid
    criterion: Floats
    n_failed: int
    notes: tuple[str, ...]

    @property
    def best(self) -> float:
        """The omega with the least criterion."""
        return self.grid.posteriors[int(np.argmin(self.criterion))].omega

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """One row per omega."""
        return self.grid.tidy(alpha).assign(criterion=self.criterion)

    def summary(self, alpha: float = 0.05) -> Summary:
        """`tidy()` with the choice."""
        table = self.tidy(alpha).rename(index="omega {:g}".format)
        choice = f"The least criterion is at omega = {self.best:g}. The limits ignore that choice."
        return Summary(self.grid.title, table, (choice, *self.notes, *self.grid.notes))

    def plot(self, ax: Axes | None = None) -> Axes:
        """The criterion at each omega. `grid.plot()` shows the estimates."""
        return omega_curve(
            self.tidy()["criterion"], self.grid.title, "Estimated mean squared error", best=self.best, ax=ax
        )


def _estimates(averager: Averager, omegas: list[float], rows: Ints) -> Floats:
    return np.array([p.estimate for p in averager.posteriors(Spaces(averager.layout, rows), omegas, False)])


def _split(averager: Averager, omegas: list[float], half: Ints) -> Floats:
    """The estimates on one half, then that at infinite omega on the other."""
    rest = np.setdiff1d(np.arange(len(averager.layout.study.y)), half)
    return np.concatenate([_estimates(averager, omegas, half), _estimates(averager, [math.inf], rest)])


def choose_omega(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Covariates,
    omega: Iterable[float] = OMEGAS,
    by: str = "cvm",
    repeats: int = 100,
    *,
    seed: int | RRandom | None = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> OmegaChoice:
    """Choose BAC's omega by how far its estimates fall from that at infinite omega, the least biased.

    `by="cv"` halves the rows `repeats` times, and compares the estimates on one half with the reference on the
    other; "cvm" first averages the reference over the splits. "bootstrap" compares resamples with the reference on
    all rows. With an `RRandom` as `seed` the draws are those of R's `BACprior.CV` and `BACprior.boot`. Other
    arguments are those of `bac`. Lefebvre, Atherton and Talbot (2014).

    >>> import covadjust as ca
    >>> choice = ca.choose_omega(ca.load_nhefs(), "wt82_71", "smokeintensity", ["sex", "age", "wt71"], seed=1)
    >>> choice.best in choice.tidy().index
    True
    """
    check_keywords(options, ModelOptions)
    check_choice("by", by, ["cvm", "cv", "bootstrap"])
    check_count("repeats", repeats, 2, 100_000)
    omegas, study = check_omegas(omega), bac_study(data, outcome, exposure, covariates, options)
    averager, n = Averager.of(study, options, 0 if isinstance(seed, RRandom) else seed), len(study.y)
    spaces, workers = Spaces(averager.layout), Workers(n_jobs, backend, progress)
    found = averager.posteriors(spaces, omegas + [math.inf] * (math.inf not in omegas), False)
    posteriors, reference = found[: len(omegas)], max(found, key=lambda posterior: posterior.omega)
    grid = BacGrid.of(averager, spaces, posteriors)
    names, estimates = [f"omega {value:g}" for value in omegas], np.array([p.estimate for p in posteriors])
    if by == "bootstrap":
        runs = run_bootstrap(
            partial(_estimates, averager, omegas), names, estimates, Resampler(n, repeats, seed), workers
        )
        errors, notes = runs.good - reference.estimate, runs.notes()
    else:
        if isinstance(seed, RRandom):
            halves = [seed.sample(n, n // 2) - 1 for _ in range(repeats)]
        else:
            check_count("seed", seed or 0, 0, 2**128)
            generator = np.random.default_rng(seed)
            halves = [generator.permutation(n)[: n // 2] for _ in range(repeats)]
        plan = Resampler(n, repeats, indices=halves)
        runs = run_bootstrap(
            partial(_split, averager, omegas), [*names, "rest"], np.append(estimates, reference.estimate), plan, workers
        )
        references = runs.good[:, -1:]
        errors = runs.good[:, :-1] - (references.mean() if by == "cvm" else references)
        notes = [f"Criterion {by}, from {repeats:,} splits in half.", *runs.notes()[1:]]
    return OmegaChoice(grid, np.square(errors).mean(axis=0), runs.n_failed, tuple(notes))
