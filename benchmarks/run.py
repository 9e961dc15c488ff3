"""Time the tables of docs/benchmarks.md. Linux only."""

import argparse
import io
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from timing import row  # isort: skip

import numpy as np

import averaging
import bayes
import commands
import event_times
import incomplete
import large
import libraries
import ports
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
    "watching": ports.watching,
    "memory": resources.large_inputs,
    "throughput": simulation.throughput,
    "scaling": simulation.scaling,
    "store": simulation.memory,
}


def write(name, tables):
    """Put what a function printed between its marks in the docs."""
    page = Path(__file__).parents[1] / "docs/benchmarks.md"
    before, mark, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    page.write_text(f"{before}{mark}{tables.strip()}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE", help=f"by default all: {', '.join(TABLES)}")
    parser.add_argument("--write", action="store_true", help="put them in the docs, in place of printing them")
    given = parser.parse_args()
    if unknown := set(given.names) - set(TABLES):
        parser.error(f"There is no table {unknown.pop()!r}. Choose from {', '.join(TABLES)}.")
    # Once it has freed a large block, glibc keeps freed memory. Otherwise a time would depend on the tables before it.
    np.empty(31 << 20, np.uint8)
    warnings.simplefilter("ignore", CovadjustWarning)
    for name in given.names or TABLES:
        print(f"\n## {name}")
        if not given.write:
            TABLES[name]()
            continue
        with redirect_stdout(io.StringIO()) as printed:
            TABLES[name]()
        write(name, printed.getvalue())
