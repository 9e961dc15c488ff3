"""CPU time on one thread, with each peer timed in the same run. Import this before NumPy."""

import os
import time
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

PEERS = Path(__file__).with_name("peers.R")


def cpu_time(function, budget=0.6):
    """The least mean CPU time of a call over five batches, after one call to warm up."""
    start = time.process_time()
    function()
    first = time.process_time() - start
    start = time.process_time()
    function()
    once = time.process_time() - start
    if once > budget:
        return min(first, once)
    calls, best = max(1, int(budget / 5 / max(once, 1e-6))), once
    for _ in range(5):
        start = time.process_time()
        for _ in range(calls):
            function()
        best = min(best, (time.process_time() - start) / calls)
    return best


def in_r(session, function, **arguments):
    """Run a function of peers.R, which returns its CPU `time` and its `value`."""
    from covadjust.reference.codec import decode

    return decode(session.call([PEERS], function, arguments).value)


def seconds(value):
    """A time in a fitting unit."""
    return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def ratio(peer, ours, target):
    """The speed-up, marked if it misses its target."""
    times = peer / ours
    return (f"{times:,.0f}x" if times >= 20 else f"{times:.1f}x") + (" (missed)" if times < target else "")


def row(*cells, header=False):
    """A line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + " --- |" * len(cells))


def versus(task, function, peer, peer_time, target):
    """Time `function`, and print it beside a peer's time."""
    ours = cpu_time(function)
    row(task, seconds(ours), peer, seconds(peer_time), ratio(peer_time, ours, target))
