"""`simulate`: run the chunks that a store lacks, on local cores, on a Dask cluster or as one job of an array."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config

from covadjust.errors import InputError, check_count, warn
from covadjust.inference.parallel import Workers
from covadjust.simulation.replicates import Chunk, Replicator
from covadjust.simulation.result import Simulation, summarise
from covadjust.simulation.scenarios import key
from covadjust.simulation.store import Manifest, Store
from covadjust.simulation.study import Study, estimator_names


def _manifest(study: Study, reps: int, seed: int) -> Manifest:
    names, truths = estimator_names(study.estimators), study.truths()
    return Manifest(
        study.name,
        int(seed),
        int(reps),
        int(study.chunk),
        dict(study.settings),
        names,
        study.reference or names[0],
        list(truths[0]),
        list(study.scenarios),
        [list(truth.values()) for truth in truths],
    )


def _share(manifest: Manifest, shard: tuple[int, int]) -> Iterator[Chunk]:
    """A shard's chunks. Scenarios are shuffled, so that the pace so far is a fair guide to the time left."""
    order = sorted(range(len(manifest.scenarios)), key=lambda position: key(manifest.scenarios[position]))
    count = -(-manifest.reps // manifest.chunk)
    for k, chunk in enumerate(manifest.chunks(0), 1):
        for rank, position in enumerate(order):
            if (rank * count + k - shard[0]) % shard[1] == 0:  # each scenario is spread over the shards
                yield chunk._replace(scenario=position)


def _verify(store: Store, replicator: Replicator) -> None:
    """Settings cannot show that the code has changed, so redo one stored replicate."""
    saved = (chunk for chunk in _share(store.manifest, (1, 1)) if chunk in store)
    for chunk in islice(saved, 1):
        again = replicator(store.manifest.scenarios[chunk.scenario], chunk._replace(stop=chunk.start + 1))[1]
        stored = store.read(chunk).values
        scale = np.abs(stored[np.isfinite(stored)]).max(initial=0)
        if not np.allclose(again.values[0], stored[0], rtol=1e-6, atol=1e-12 * scale, equal_nan=True):
            raise InputError(
                f"A replicate in '{store.folder}' now gives other numbers: the study's code has changed, or it draws "
                "from a generator other than rng. Use another folder, or verify=False (--no-verify) to resume anyway."
            )


@contextmanager
def _cluster(scheduler: Any) -> Iterator[None]:
    """Send joblib's work to a Dask scheduler, given by its address or a client."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scheduler needs Dask. Run: pip install 'covadjust[dask]'") from None
    with ExitStack() as stack:
        try:
            client = scheduler if isinstance(scheduler, Client) else stack.enter_context(Client(scheduler))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"No Dask scheduler answers at scheduler={scheduler!r}: {error}") from None
        client.wait_for_workers(1)
        stack.enter_context(parallel_config(backend="dask", client=client))
        yield


@contextmanager
def _bar(label: str, total: int, done: int, shown: bool | None) -> Iterator[Callable[[int], None]]:
    """The time left comes from the pace of this whole run, not of the last seconds."""
    from rich import progress
    from rich.console import Console

    shown = sys.stderr is not None and sys.stderr.isatty() if shown is None else shown
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    options = {"speed_estimate_period": np.inf, "refresh_per_second": 2, "disable": not shown}
    with progress.Progress(*columns, console=Console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task(label, total=total, completed=done)
        yield lambda count: bar.advance(task, count)


def _run(store: Store, replicator: Replicator, shard: tuple[int, int], workers: Workers, scheduler: Any) -> None:
    manifest, total, left = store.manifest, 0, 0
    for chunk in _share(manifest, shard):
        total += chunk.stop - chunk.start
        left += (chunk.stop - chunk.start) * (chunk not in store)
    if not left:
        return
    pending = (chunk for chunk in _share(manifest, shard) if chunk not in store)
    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_cluster(scheduler))
        advance = stack.enter_context(_bar(manifest.study, total, total - left, workers.progress))
        n_jobs = workers.n_jobs if scheduler is None else -1
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        for chunk, outcomes in parallel(delayed(replicator)(manifest.scenarios[c.scenario], c) for c in pending):
            store.write(chunk, outcomes)
            advance(chunk.stop - chunk.start)


def simulate(
    study: Study,
    reps: int | None = None,
    seed: int = 1,
    out: str | PathLike[str] | None = None,
    *,
    n_jobs: int = -1,
    scheduler: Any = None,
    shard: tuple[int, int] | None = None,
    verify: bool = True,
    progress: bool | None = None,
) -> Simulation:
    """Run `reps` replicates of each of a study's scenarios, and measure how its estimators perform.

    Random streams are keyed by `seed`, the scenario's values and the replicate, so workers and their order change
    nothing. Replicates are saved in the folder `out` as they finish, and the same call resumes there. A folder made
    with other settings is refused; with `verify`, so is one whose first replicate the study no longer reproduces.

    The work goes to `n_jobs` local processes (-1 for all cores), or to the Dask `scheduler`, an address or a client.
    `shard=(i, n)` does the i-th of n parts, counted from 1 or from 0; the result is `complete` once all have run.
    The measures are those of Morris, White and Crowther (2019). R's nearest equivalent is `rsimsum::simsum`.

    >>> from covadjust.simulation import builtin, simulate
    >>> result = simulate(builtin("lefebvre-1", n_boot=0).where(n=200), reps=100, n_jobs=1)
    >>> rmse = result.tidy().set_index("estimator")["rmse"]
    >>> bool(rmse["om_full"] < rmse["ipw_full"])
    True
    """
    if not isinstance(study, Study):
        raise InputError(f"study must be a Study, as from builtin('lefebvre-1'); got {study!r}.")
    check_count("reps", reps := study.reps if reps is None else reps)
    check_count("seed", seed, 0, 2**128 - 1)
    workers = Workers(n_jobs, "processes", progress)
    if shard is not None:
        if not (isinstance(shard, tuple | list) and len(shard) == 2 and out is not None):
            raise InputError("shard must be a pair such as (2, 10), and needs an out folder that all shards share.")
        check_count("The number of shards", shard[1])
        check_count("The shard's number", shard[0], 0, shard[1])
    manifest = _manifest(study, reps, seed)
    replicator = Replicator(study.generate, study.estimators, manifest.estimands, manifest.seed)
    with ExitStack() as stack:
        store = Store.prepare(Path(stack.enter_context(TemporaryDirectory()) if out is None else out), manifest)
        if verify:
            _verify(store, replicator)
        _run(store, replicator, shard or (1, 1), workers, scheduler)
        # Only the shard that ends last reads the others' work.
        whole = shard is None or all(chunk in store for chunk in _share(manifest, (1, 1)))
        result = summarise(store, None if whole or shard is None else set(_share(manifest, shard)))
    if result.failures:
        warn(result.failure_note)
    return replace(result, folder=None) if out is None else result
