"""Keep docs/published.md in step with the recorded runs: python benchmarks/published.py [record FOLDER... | tails].

With no argument it rewrites the page's tables. `record` first copies the summaries of finished runs into the
fixtures, each under its folder's name. `tails` repeats the two heavy-tailed cells of Lefebvre's Table 7.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from covadjust.effects.aipw import augmented_mean
from covadjust.effects.ipw import weighted_mean
from covadjust.models.family import LOGISTIC
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.simulation import builtin, load, published, simulate
from covadjust.simulation.comparisons.agreement import PUBLISHED
from covadjust.simulation.comparisons.freshness import first_replicates, first_replicates_path

PAGE = Path(__file__).parents[1] / "docs/published.md"


def write_table(table, path, digits=6):
    path.parent.mkdir(exist_ok=True)
    packing = {"method": "gzip", "mtime": 0} if path.suffix == ".gz" else None
    table.to_csv(path, index=False, float_format=f"%.{digits}g", na_rep="NA", lineterminator="\n", compression=packing)


def record(folder):
    result = load(folder)
    assert result.complete
    table = result.tidy()
    name = Path(folder).name
    write_table(table, PUBLISHED / "recorded" / (f"{name}.csv.gz" if len(table) > 500 else f"{name}.csv"))
    study = result.manifest.study
    write_table(first_replicates(builtin(study, n_boot=0)), first_replicates_path(study), digits=8)


def markdown(match):
    agreement = published(match[1])
    table = agreement.summary().table.reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines).replace("*", r"\*")
    return f"<!-- {match[1]} -->\n{text}<!-- end -->"


def _full_models(data, rng):
    """`ipw_full` and `dr_full` alone, without the cost of the posterior."""
    y, a, *covariates = data.values()
    ones = np.ones(len(y))
    x = np.column_stack([ones, *covariates, a])
    score = LOGISTIC.means(find_optimum(Likelihood(x[:, :-1], a, ones, None, LOGISTIC)).eta())
    beta = np.linalg.solve(x.T @ x, x.T @ y)
    w1 = a / score[0]
    w0 = (1 - a) / score[1]
    m0 = x[:, :-1] @ beta[:-1]
    return {
        "ipw_full": weighted_mean(w1, y) - weighted_mean(w0, y),
        "dr_full": augmented_mean(ones, w1, y, m0 + beta[-1]) - augmented_mean(ones, w0, y, m0),
    }


def tails():
    scenarios = [{"n": 200, "run": run} for run in range(200)]
    study = replace(builtin("lefebvre-3"), scenarios=scenarios, estimators={("ipw_full", "dr_full"): _full_models})
    spreads = simulate(replace(study, chunk=1000), n_jobs=1).tidy().pivot(index="run", columns="estimator", values="sd")
    print(spreads.quantile([0, 0.05, 0.5, 0.95, 1]).round(3))
    print("Runs at or below the published:", (spreads < [0.3195, 0.2805]).sum().to_dict())


if __name__ == "__main__":
    if sys.argv[1:] == ["tails"]:
        tails()
    else:
        for folder in sys.argv[2:]:
            record(folder)
        page = re.sub(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", markdown, PAGE.read_text("utf-8"), flags=re.DOTALL)
        PAGE.write_text(page, "utf-8")
