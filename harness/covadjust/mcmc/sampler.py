"""Run Markov chains side by side until they agree, and hold their draws."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from covadjust.arrays import Floats
from covadjust.data.extras import require
from covadjust.errors import ConvergenceError, InputError, check_count, check_fraction, listed, suggestion, warn
from covadjust.kernels.interrupts import off_main_thread
from covadjust.mcmc.convergence import MAX_R_HAT, rank_diagnostics
from covadjust.plots.canvas import AxesArray
from covadjust.plots.curves import traces
from covadjust.resampling.parallel import Workers

if TYPE_CHECKING:
    from xarray import DataTree

MIN_ESS = 100
MAX_STORED = 4e9  # bytes of draws
_LONGER = (1, 4, 16)
_AT_ONCE = 50  # iterations between looks at the progress bar and at Ctrl-C


class MarkovChain(Protocol):
    """Fills the rows of `out` with its state after every `thin` iterations. While `warming` it may tune itself."""

    def __call__(self, out: Floats, thin: int, warming: bool) -> None: ...


@dataclass(frozen=True, eq=False)
class NamedDraws:
    """Quantities by name, each (chains, draws), or (chains, draws, m) with m `labels`."""

    values: Mapping[str, Floats]
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    lenient: str = ""  # a quantity that is judged by its median member, and not by its worst

    @cached_property
    def _by_quantity(self) -> dict[str, Floats]:
        return {name: rank_diagnostics(np.atleast_3d(values)) for name, values in self.values.items()}

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """`r_hat` and `ess` of each quantity and member."""
        keys = [(name, label) for name in self.values for label in self.labels.get(name, [""])]
        table = np.concatenate(list(self._by_quantity.values()))
        return pd.DataFrame(table, pd.MultiIndex.from_tuples(keys, names=["quantity", "member"]), ["r_hat", "ess"])

    @cached_property
    def _judged(self) -> tuple[float, float]:
        judged = dict(self._by_quantity)
        if len(judged.get(self.lenient, ())):
            judged[self.lenient] = np.median(judged[self.lenient], axis=0)
        table = np.vstack(list(judged.values()))
        return float(table[:, 0].max()), float(table[:, 1].min())

    @property
    def converged(self) -> bool:
        """Whether R-hat is at most 1.05, and the effective size at least 100."""
        return self._judged[0] <= MAX_R_HAT and self._judged[1] >= MIN_ESS

    def verdict(self, what: str) -> str:
        """The diagnostics in words. Poor ones also warn."""
        note = f"For {what}, R-hat is at most {self._judged[0]:.3f} and the effective sample size at least "
        note += f"{self._judged[1]:,.0f}."
        if not self.converged:
            note += (
                f" The chains have not converged, which needs {MAX_R_HAT} and {MIN_ESS}. Raise draws or thin, "
                "or use fewer covariates or a narrower prior."
            )
        return note if self.converged else warn(note)

    def chains_of(self, name: str) -> tuple[str, Floats]:
        """A label and (chains, draws) for a quantity or a member. A quantity's slowest member stands for it."""
        members = {str(label): (own, j) for own, labels in self.labels.items() for j, label in enumerate(labels)}
        if name in self.labels:
            members[name] = name, int(np.argmin(self.diagnostics["ess"][name].to_numpy()))
        elif name in self.values:
            return name, self.values[name]
        elif name not in members:
            raise InputError(f"There are no draws of '{name}'. {suggestion(name, [*self.values, *members])}")
        own, j = members[name]
        return f"{own}: {self.labels[own][j]}", self.values[own][..., j]

    def to_arviz(self) -> "DataTree":
        """As ArviZ's `DataTree`, with the group `posterior`."""
        from_dict = require("arviz_base", "arviz", "Handing draws to ArviZ").from_dict
        coords = {f"{name}_member": list(labels) for name, labels in self.labels.items()}
        dims = {name: [f"{name}_member"] for name in self.labels}
        return from_dict({"posterior": dict(self.values)}, coords=coords, dims=dims)


@dataclass(frozen=True)
class Sampler:
    """The settings of a run. Unless `thin` is given, chains that disagree go on, 4 and then 16 times as long."""

    chains: int
    draws: int
    warmup: int
    thin: int | None
    seed: int
    workers: Workers

    def generator(self, *key: int) -> np.random.Generator:
        """A stream of its own for each key. A chain's key is its number."""
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.seed, spawn_key=key)))

    def _advance(self, chains: Sequence[MarkovChain], out: Floats, warmup: int, thin: int, label: str) -> None:
        stop = threading.Event()
        size = max(_AT_ONCE // thin, 1)

        def work(number: int) -> None:
            tasks = [(out[number, :1], min(_AT_ONCE, warmup - done), True) for done in range(0, warmup, _AT_ONCE)]
            tasks += [(out[number, low : low + size], thin, False) for low in range(0, self.draws, size)]
            for rows, every, warming in tasks:
                if stop.is_set():
                    return
                chains[number](rows, every, warming)
                if not np.isfinite(rows[-1]).all():
                    raise ConvergenceError("A chain ran off to infinity. Use fewer covariates or a narrower prior.")
                report(len(rows) * every)

        with self.workers.bar(label, self.chains * (warmup + self.draws * thin)) as report:
            try:
                # The kernels take a generator, so the main thread must not call them.
                off_main_thread(partial(replace(self.workers, progress=False).map, work, self.chains, label))
            finally:
                stop.set()

    def run(
        self,
        start: Callable[[np.random.Generator], MarkovChain],
        width: int,
        watch: Callable[[Floats], NamedDraws],
        label: str,
        dtype: type = np.float64,
        usual_thin: int = 1,
    ) -> tuple[Floats, NamedDraws, str]:
        """The states, (chains, draws, width); what `watch` makes of them; and the run in words."""
        size = self.chains * self.draws * width * np.dtype(dtype).itemsize
        if size > MAX_STORED:
            raise InputError(f"The draws would take {size / 1e9:,.1f} GB, and the limit is 4. Lower draws or chains.")
        states: Floats = np.empty((self.chains, self.draws, width), dtype)
        chains = [start(self.generator(number)) for number in range(self.chains)]
        before = self.warmup
        spacings = [self.thin] if self.thin else [usual_thin * factor for factor in _LONGER]
        for turn, thin in enumerate(spacings):
            if turn == 0:
                self._advance(chains, states, self.warmup, thin, label)
            else:
                self._advance(chains, states, 0, thin, f"{label}, longer")
            note = f"{self.chains} chains of {self.draws:,} draws"
            if thin > 1:
                note += f", one from every {thin} iterations"
            note += f", after {before:,} to warm up; seed {self.seed}."
            before += self.draws * thin
            draws = watch(states)
            if draws.converged:
                break
        return states, draws, note


@dataclass(frozen=True)
class ChainSettings:
    """The arguments that every function with Markov chains takes. Each model has its own default `warmup`."""

    chains: int
    draws: int
    warmup: int | None
    thin: int | None
    seed: int
    n_jobs: int
    progress: bool | None

    def sampler(self, usual_warmup: int = 500) -> Sampler:
        """Checked."""
        warmup = usual_warmup if self.warmup is None else self.warmup
        check_count("chains", self.chains, 1, 1024)
        check_count("draws", self.draws, 10, 10_000_000)
        check_count("warmup", warmup, 0, 10_000_000)
        if self.thin is not None:
            check_count("thin", self.thin, 1, 100_000)
        thin = None if self.thin is None else int(self.thin)
        workers = Workers(self.n_jobs, progress=self.progress)
        return Sampler(int(self.chains), int(self.draws), int(warmup), thin, self.seed, workers)


class Sampled:
    """What results with Markov chains behind them have in common."""

    draws: NamedDraws

    @property
    def diagnostics(self) -> pd.DataFrame:
        """The rank-normalised split `r_hat` and the bulk effective sample size `ess` of each quantity."""
        return self.draws.diagnostics.copy()

    @property
    def converged(self) -> bool:
        """Whether R-hat is at most 1.05, and the effective sample size at least 100."""
        return self.draws.converged

    def to_arviz(self) -> "DataTree":
        """The draws as ArviZ's `DataTree`. It needs the extra `arviz`."""
        return self.draws.to_arviz()

    def plot_trace(self, names: Iterable[str] | None = None, ax: Any = None) -> AxesArray:
        """The chains of some quantities or coefficients, an axes each. Of a vector it shows the slowest member."""
        names = [name for name in self.draws.values if name not in ("log_RR", "log_OR")] if names is None else names
        return traces(dict(map(self.draws.chains_of, listed(names))), ax=ax)


def posterior_table(draws: Floats, index: pd.Index, alpha: float) -> pd.DataFrame:
    """The mean, standard deviation and central interval of each column of (draws, quantities)."""
    check_fraction("alpha", alpha)
    lower, upper = np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0)
    table = {
        "estimate": draws.mean(axis=0),
        "se": draws.std(axis=0, ddof=len(draws) > 1),
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(table, index)
