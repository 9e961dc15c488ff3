"""What the harness adds to a port's own time, in wall time: python benchmarks/ports.py"""

import subprocess
import sys
import time
from pathlib import Path

from timing import row, seconds  # isort: skip

import numpy as np
import pandas as pd

from covadjust.reference.session import RSession

EXAMPLE = Path(__file__).parents[1] / "examples/port"


def least(function):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments):
    return least(lambda: subprocess.run([sys.executable, *arguments], cwd=EXAMPLE, capture_output=True, check=True))


if __name__ == "__main__":
    row("task", "wall time", header=True)
    for port in ("port_covadjust.py", "port_statsmodels.py"):
        added = python("-m", "covadjust", "compare", "analysis.R", port, "--replay") - python(port)
        row(f"what `compare --replay` adds to `{port}`", seconds(added))
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(10**6, 8))).add_prefix("x")
    frame = frame.assign(flag=frame.x0 > 0, arm=rng.choice(["control", "Drug"], 10**6))
    with RSession() as r:
        row("sending 1,000,000 rows of 10 columns to R", seconds(least(lambda: r.call([], "nrow", {"x": frame}))))
