"""`simulate`: run the chunks that a store lacks, on local cores, on a Dask cluster or as one job of an array."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from covadjust.errors import InputError, check_count, warn
from covadjust.resampling.parallel import Workers
from covadjust.simulation.execution import locally, on_cluster
from covadjust.simulation.replicates import Chunk, Replicator
from covadjust.simulation.result import Simulation, summarise
from covadjust.simulation.scenarios import key
from covadjust.simulation.store import Manifest, Store
from covadjust.simulation.study import Study, estimator_names


def _manifest(study: Study, reps: int, seed: int) -> Manifest:
    names = estimator_names(study.estimators)
    truths = study.truths()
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


def _chunks(manifest: Manifest) -> Iterator[Chunk]:
    """All of them. Scenarios are shuffled, so that the pace so far is a fair guide to the time left."""
    order = sorted(range(len(manifest.scenarios)), key=lambda position: key(manifest.scenarios[position]))
    return (chunk._replace(scenario=position) for chunk in manifest.chunks(0) for position in order)


def _in_shard(manifest: Manifest, shard: tuple[int, int], chunk: Chunk) -> bool:
    """Chunks are dealt out in turn, so each scenario is spread over the shards."""
    chunks_in_scenario = math.ceil(manifest.reps / manifest.chunk)
    number = chunk.scenario * chunks_in_scenario + chunk.start // manifest.chunk + 1
    return (number - shard[0]) % shard[1] == 0


def _verify(store: Store, replicator: Replicator) -> None:
    """Settings cannot show that the code has changed, so redo one stored replicate."""
    saved = (chunk for chunk in _chunks(store.manifest) if chunk in store)
    for chunk in islice(saved, 1):
        again = replicator(store.manifest.scenarios[chunk.scenario], chunk._replace(stop=chunk.start + 1))[1]
        stored = store.read(chunk).values
        scale = np.abs(stored[np.isfinite(stored)]).max(initial=0)
        if not np.allclose(again.values[0], stored[0], rtol=1e-6, atol=1e-12 * scale, equal_nan=True):
            raise InputError(
                f"A replicate in '{store.folder}' now gives other numbers: the study's code has changed, or it draws "
                "from a generator other than rng. Use another folder, or verify=False (--no-verify) to resume anyway."
            )


def _run(store: Store, replicator: Replicator, mine: Callable[[Chunk], bool], workers: Workers, scheduler: Any) -> None:
    manifest = store.manifest
    total = 0
    done = 0
    for chunk in filter(mine, _chunks(manifest)):
        total += chunk.stop - chunk.start
        if chunk in store:
            done += chunk.stop - chunk.start
    if done == total:
        return
    pending = (chunk for chunk in _chunks(manifest) if mine(chunk) and chunk not in store)
    tasks = (partial(replicator, manifest.scenarios[chunk.scenario], chunk) for chunk in pending)
    results = locally(tasks, workers.n_jobs) if scheduler is None else on_cluster(tasks, scheduler)
    with workers.bar(manifest.study, total, done) as advance, closing(results):
        for chunk, outcomes in results:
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
    reps = study.reps if reps is None else reps
    check_count("reps", reps)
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
        mine = partial(_in_shard, manifest, shard or (1, 1))
        _run(store, replicator, mine, workers, scheduler)
        # Only the shard that ends last reads the others' work.
        whole = shard is None or all(chunk in store for chunk in _chunks(manifest))
        result = summarise(store, None if whole else mine)
    if result.failures:
        warn(result.failure_note)
    return replace(result, folder=None) if out is None else result
