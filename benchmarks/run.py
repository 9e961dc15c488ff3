"""Print every table of docs/benchmarks.md, or some: python benchmarks/run.py [TABLE ...]. Linux only."""

import sys
import warnings

from timing import row  # isort: skip

import numpy as np

import averaging
import bayes
import commands
import event_times
import incomplete
import large
import libraries
import regression
import resources
import selection
import simulation
import summaries
import weights
from covadjust import CovadjustWarning
from tasks import COLUMNS


def by_size(module):
    return lambda: (row(*COLUMNS, header=True), module.sizes())


TABLES = {
    "regression": by_size(regression),
    "selection": by_size(selection),
    "averaging": by_size(averaging),
    "bayes": by_size(bayes),
    "summaries": by_size(summaries),
    "incomplete": incomplete.sizes,
    "commands": by_size(commands),
    "shapes": lambda: regression.shapes([selection.backward_firth()]),
    "separation": regression.separation,
    "grid": lambda: (regression.grid(), selection.paper_sizes()),
    "large": lambda: (large.fits(), large.other_methods()),
    "kernel": regression.kernel_rate,
    "libraries": lambda: (libraries.products(), libraries.diagnostics()),
    "weights": lambda: (weights.sizes(), weights.cross_fitting(), weights.million()),
    "survival": event_times.beside_peers,
    "survival-levels": event_times.many_levels,
    "survival-large": event_times.million_rows,
    "cabg": selection.cabg,
    "samplers": bayes.samplers,
    "every-command": commands.every_command,
    "formats": commands.formats,
    "first": commands.first_uses,
    "waiting": commands.waiting,
    "memory": resources.large_inputs,
    "throughput": simulation.throughput,
    "scaling": simulation.scaling,
    "store": simulation.memory,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(TABLES):
        sys.exit(f"There is no table {unknown.pop()!r}. Choose from {', '.join(TABLES)}.")
    # Once it has freed a large block, glibc keeps freed memory. Otherwise a time would depend on the tables before it.
    np.empty(31 << 20, np.uint8)
    warnings.simplefilter("ignore", CovadjustWarning)
    for name in sys.argv[1:] or TABLES:
        print(f"\n## {name}")
        TABLES[name]()
