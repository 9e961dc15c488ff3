"""CPU time on one thread, peak memory, and tables. Import this before NumPy."""

import os
import resource
import time
import tracemalloc
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"


def clock():
    """Of this process and of the commands that it has run."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def once(function):
    """The CPU time of one call, and its value."""
    start = clock()
    value = function()
    return clock() - start, value


def cpu_time(function, budget=0.25):
    """The least mean CPU time of a call over five batches, and its value. A slow call is timed once or twice."""
    best, value = once(function)
    if budget <= best < 20 * budget:  # the first may have built its input
        best = min(best, once(function)[0])
    calls = int(budget / 5 / max(best, 1e-6)) + 1
    for _ in range(5 if best < budget else 0):
        best = min(best, once(lambda: [None for _ in range(calls) if function() is None])[0] / calls)
    return best, value


def peak_memory(function):
    """The most bytes that a call holds at once, in Python, NumPy and numba."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def high_water():
    """This process's peak memory in bytes. `getrusage` would count its parent's too."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def seconds(value):
    """A time in a fitting unit."""
    if value >= 100:
        return f"{value:,.0f} s"
    if value >= 0.9995:
        return f"{value:.3g} s"
    return f"{value * 1e3:.3g} ms"


def marked(text, missed):
    """A figure, with a mark if it misses its target."""
    return f"{text} (missed)" if missed else text


def ratio(peer, ours, target):
    """The speed-up, marked if it misses its target."""
    times = peer / ours
    digits = 1 if times >= 1 else 2
    if times >= 20:
        digits = 0
    return marked(f"{times:,.{digits}f}x", missed=times < target)


def row(*cells, header=False):
    """A line of a Markdown table."""
    if header:
        print()
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + " --- |" * len(cells))
