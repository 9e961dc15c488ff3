"""Keep docs/published.md in step with the recorded runs.

Usage: python benchmarks/published.py [record FOLDER... | tails | counts]

With no argument it rewrites the page's tables. `record` first copies the summaries of finished runs into the
fixtures, each under its folder's name. `tails` repeats the two heavy-tailed cells of Lefebvre's Table 7, and
`counts` finds how much of a count in Luijken's Tables 3 and 4 is noise.
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from covadjust.effects.aipw import augmented_mean
from covadjust.effects.ipw import weighted_mean
from covadjust.models.family import LOGISTIC
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.simulation import builtin, load, published, simulate
from covadjust.simulation.comparisons import recorded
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


def counts():
    """Take the true ratios of a sampled row as normal, with the variance that their Monte Carlo errors leave."""
    table = recorded("luijken-2").query("estimator == 'selected' and n > 250")
    for estimand, own in table.groupby("estimand"):
        observed, variance, expected = 0.0, 0.0, np.zeros(3)
        for _, row in own.groupby(["odds_ratio", "n"]):
            ratios, noise = row["relative_efficiency"], np.mean(row["relative_efficiency_mcse"] ** 2)
            share = np.mean(ratios < 1)
            observed += 495 * share
            variance += 495 * (495 - len(row)) * share * (1 - share) / len(row)
            spreads = np.sqrt(max(ratios.var() - noise, 1e-12) + noise * np.array([1, 0.5, 0]))
            expected += 495 * ndtr((1 - ratios.mean()) / spreads)
        print(f"{estimand}: {observed:.0f} observed, with a sampling error of {np.sqrt(variance):.0f}")
        print("  scaled to 1,000 replicates, and to no noise:", (observed * expected[1:] / expected[0]).round())


if __name__ == "__main__":
    if sys.argv[1:] == ["tails"]:
        tails()
    elif sys.argv[1:] == ["counts"]:
        counts()
    else:
        for folder in sys.argv[2:]:
            record(folder)
        page = re.sub(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", markdown, PAGE.read_text("utf-8"), flags=re.DOTALL)
        PAGE.write_text(page, "utf-8")
