"""Record the study of random designs: python benchmarks/random_designs.py [ESTIMATOR ...].

It runs the estimators named, or else those whose numbers have changed since they were recorded. Then it rewrites the
table and the figure of docs/validation.md. With --trial it only prints their coverage on other designs, for use while
a method is being developed.
"""

import argparse
import re
import warnings
from pathlib import Path

from timing import clock  # isort: skip

import matplotlib
import pandas as pd

from covadjust import CovadjustWarning
from covadjust.simulation import published, simulate
from covadjust.simulation.comparisons.agreement import PUBLISHED
from covadjust.simulation.comparisons.coverage import DesignCoverage
from covadjust.simulation.comparisons.freshness import first_replicates, first_replicates_path, stale_estimators
from covadjust.simulation.studies.defaults import CANDIDATES, study_of
from published import markdown, write_table

NAME = "random-designs"
DOCS = Path(__file__).parents[1] / "docs"
FIRST_TRIAL_DESIGN = 1001


def is_stale(name):
    study = study_of(name)
    return bool(stale_estimators(study.name, first_replicates(study)))


def run(study, reps, n_jobs):
    start = clock()
    coverage = DesignCoverage(simulate(study, reps, n_jobs=n_jobs).tidy())
    print(coverage.summary().table.to_string())
    print(f"It took {clock() - start:,.0f} s of this process's CPU time.\n", flush=True)
    return coverage.tidy()


def record(name, n_jobs):
    study = study_of(name)
    write_table(run(study, None, n_jobs), PUBLISHED / "recorded" / f"{study.name}.csv", digits=4)
    write_table(first_replicates(study), first_replicates_path(study.name), digits=8)


def trial(name, reps, n_jobs):
    study = study_of(name, FIRST_TRIAL_DESIGN)
    table = run(study, reps, n_jobs).merge(pd.DataFrame(study.scenarios))
    print(table.nsmallest(8, "coverage").to_string(index=False), end="\n\n")


def show():
    page = DOCS / "validation.md"
    page.write_text(re.sub(rf"(?s)<!-- ({NAME}) -->\n.*?<!-- end -->", markdown, page.read_text("utf-8")), "utf-8")
    matplotlib.use("Agg")
    figure = published(NAME).plot().figure
    figure.set_size_inches(8, 1.5 + 0.36 * len(CANDIDATES))
    figure.savefig(DOCS / f"{NAME}.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ESTIMATOR")
    parser.add_argument("--trial", type=int, metavar="REPS", help="data sets for each of the other designs")
    parser.add_argument("--n-jobs", type=int, default=1)
    given = parser.parse_args()
    warnings.simplefilter("ignore", CovadjustWarning)
    for name in given.names or filter(is_stale, CANDIDATES):
        if given.trial:
            trial(name, given.trial, given.n_jobs)
        else:
            record(name, given.n_jobs)
    if not given.trial:
        show()
