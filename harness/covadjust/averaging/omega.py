"""`choose_omega`: the omega with the least estimated mean squared error."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.averaging.bac import BacGrid
from covadjust.averaging.errors import BacErrors
from covadjust.averaging.model_space import ModelSpace, bac_study, check_omegas
from covadjust.averaging.spaces import Spaces
from covadjust.errors import check_choice, check_count
from covadjust.plots.canvas import Axes
from covadjust.plots.curves import omega_curve
from covadjust.resampling.parallel import Workers
from covadjust.resampling.replicates import run_bootstrap
from covadjust.resampling.rrandom import RRandom
from covadjust.resampling.schemes import Resampler, fixed_seed
from covadjust.results.origin import reportable
from covadjust.results.result import Result, Summary
from covadjust.study.terms import Covariates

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


def _estimates(space: ModelSpace, omegas: list[float], rows: Ints) -> Floats:
    return np.array([p.estimate for p in space.posteriors(Spaces(space.layout, rows), omegas, False)])


def _split(space: ModelSpace, omegas: list[float], half: Ints) -> Floats:
    """The estimates on one half, then that at infinite omega on the other."""
    rest = np.setdiff1d(np.arange(len(space.layout.study.y)), half)
    return np.concatenate([_estimates(space, omegas, half), _estimates(space, [math.inf], rest)])


def _halves(n: int, repeats: int, seed: int | RRandom) -> list[Ints]:
    """The rows of one half of each split."""
    if isinstance(seed, RRandom):
        return [seed.sample(n, n // 2) - 1 for _ in range(repeats)]
    generator = np.random.default_rng(seed)
    return [generator.permutation(n)[: n // 2] for _ in range(repeats)]


@reportable
def choose_omega(
    data: Any,
    outcome: str,
    exposure: str,
    covariates: Any,
    omega: Iterable[float] = OMEGAS,
    by: str = "cvm",
    repeats: int = 100,
    *,
    family: str | None = None,
    forced: Covariates = (),
    min_size: int = 0,
    max_size: int | None = None,
    method: str = "auto",
    chains: int = 4,
    draws: int = 1000,
    variance: str = "robust",
    seed: int | RRandom | None = None,
    n_jobs: int = 1,
    backend: str = "threads",
    progress: bool | None = None,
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
    check_choice("by", by, ["cvm", "cv", "bootstrap"])
    check_count("repeats", repeats, 2, 100_000)
    omegas = check_omegas(omega)
    study = bac_study(data, outcome, exposure, covariates, family, forced)
    seed = seed if isinstance(seed, RRandom) else fixed_seed(seed)
    chain_seed = 0 if isinstance(seed, RRandom) else seed
    space = ModelSpace.of(study, forced, min_size, max_size, method, chains, draws, chain_seed)
    spaces, workers, n = Spaces(space.layout), Workers(n_jobs, backend, progress), len(study.y)

    with_reference = omegas if math.inf in omegas else [*omegas, math.inf]
    found = space.posteriors(spaces, with_reference, with_models=False)
    reference = found[with_reference.index(math.inf)].estimate
    grid = BacGrid.of(space, spaces, found[: len(omegas)], BacErrors(space.layout, variance))
    names = [f"omega {value:g}" for value in omegas]
    estimates = np.array([posterior.estimate for posterior in grid.posteriors])

    if by == "bootstrap":
        plan = Resampler(n, repeats, seed)
        runs = run_bootstrap(partial(_estimates, space, omegas), names, estimates, plan, workers)
        errors, notes = runs.good - reference, runs.notes()
    else:
        plan = Resampler(n, repeats, indices=_halves(n, repeats, seed))
        statistic = partial(_split, space, omegas)
        runs = run_bootstrap(statistic, [*names, "rest"], np.append(estimates, reference), plan, workers)
        references = runs.good[:, -1:]
        errors = runs.good[:, :-1] - (references.mean() if by == "cvm" else references)
        stream = "R's stream" if isinstance(seed, RRandom) else f"seed {seed}"
        notes = [f"Criterion {by}, from {repeats:,} splits in half; {stream}.", *runs.notes()[1:]]
    return OmegaChoice(grid, np.square(errors).mean(axis=0), runs.n_failed, tuple(notes))
