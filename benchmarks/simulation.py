"""The simulation engine.

Scaling is in wall time, so it needs two idle cores.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from timing import marked, row, seconds  # isort: skip

from covadjust.simulation import builtin, simulate

HERE = Path(__file__).parent
GROWTH = """
from timing import high_water
from covadjust.simulation import Study, simulate
study = Study("draws", [dict()], lambda scenario, rng: rng.random(), dict(x=lambda x, rng: (x, 1.0)), 0.5, chunk=1000)
simulate(study, {reps}, n_jobs={n_jobs})
print(high_water() * 1e-6)
"""


def timed(clock, function):
    start = clock()
    return function(), clock() - start


def throughput():
    """CPU time through the engine, with its store and summary, on a sample of Experiment 2's scenarios."""
    study = builtin("luijken-2")
    total = 0.0
    simulate(study.sample(1), 2, n_jobs=1)
    row("n", "CPU time a replicate", "its 990,000 replicates", header=True)
    for n in (250, 1000, 1667, 6667):
        spent = timed(time.process_time, partial(simulate, study.where(n=n).sample(10), 100, n_jobs=1))[1] / 1000
        hours = spent * 990_000 / 3600
        total += hours
        row(f"{n:,}", seconds(spent), f"{hours:.2f} CPU-hours")
    row("all", "", marked(f"{total:.1f} CPU-hours", missed=total >= 20))


def scaling():
    """Wall time, with the start of the worker processes."""
    study = builtin("luijken-2").where(n=1000).sample(12)
    simulate(study.sample(1), 2, n_jobs=1)
    (one, serial), (two, parallel) = (timed(time.perf_counter, partial(simulate, study, n_jobs=k)) for k in (1, 2))
    assert one.tidy().equals(two.tidy())
    row("task", "one process", "two", "ratio", header=True)
    gain = marked(f"{serial / parallel:.2f}x", missed=serial / parallel < 1.8)
    row("12,000 replicates of Experiment 2 at n = 1,000", seconds(serial), seconds(parallel), gain)


def memory():
    """The peak of the process that holds the store, on a study so cheap that results arrive as fast as they can."""
    row("replicates", "peak memory, serial", "with two workers", header=True)
    for reps in (10_000, 100_000, 1_000_000):
        codes = (GROWTH.format(reps=reps, n_jobs=n_jobs) for n_jobs in (1, 2))
        row(
            f"{reps:,}",
            *(f"{float(subprocess.check_output([sys.executable, '-c', code], cwd=HERE)):.0f} MB" for code in codes),
        )
