"""Section 4.2 and Tables 3 and 4 of Luijken et al. (2022), which sum up many scenarios in each figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from covadjust.arrays import Floats
from covadjust.simulation.comparisons.agreement import PUBLISHED, Agreement
from covadjust.simulation.studies.luijken import MIXTURES
from covadjust.simulation.studies.omission import omission_mse

_SHARES = {"log_cOR": 0.9, "log_mRR": 0.2}
_FIRST_SCENARIOS = 144
_FIRST_REPS = 10_000
_REPS, _ROWS, _DRAWS, _FEWEST = 1000, 8, 400, 10
_CENTRES = ["bias_full", "bias_selected", "bias_omit", "median"]
_COUNTS = ["better", "instruments", "noise", "neither"]
_MEASURES = [*_CENTRES, "least", "most", *_COUNTS]


def experiment_1(table: pd.DataFrame) -> Agreement:
    """The share of scenarios in which inequality (1) holds."""
    cells = []
    for estimand, share in _SHARES.items():
        full, omit = (
            table[(table["estimand"] == estimand) & (table["estimator"] == name)].reset_index(drop=True)
            for name in ("full", "omit")
        )
        margin = full["sd"] ** 2 - omit["sd"] ** 2 - omit["bias"] ** 2
        score = margin / (omit["relative_efficiency_mcse"] * full["rmse"] ** 2)
        chances = ndtr(np.concatenate([score, score * np.sqrt(_FIRST_REPS / omit["reps"])]))  # in our run, then theirs
        error = np.sqrt(chances @ (1 - chances)) / len(full) if len(full) == _FIRST_SCENARIOS else np.nan
        cells.append((estimand, "share in which omitting wins", (margin > 0).mean(), share, error, 2))
    last = omission_mse(range(5, 1000)).query("omit < full").index.max()
    notes = (
        f"Ours are over {len(full)} of the {_FIRST_SCENARIOS} scenarios.",
        f"Figure 1, in closed form: omitting wins up to n = {last} (about 60).",
    )
    frame = pd.DataFrame(cells, columns=["estimand", "measure", "ours", "published", "error", "digits"])
    return Agreement("Inequality (1) of Luijken et al. (2022)", ["estimand"], frame, notes)


def _by_scenario(row: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """(scenarios, 8) values and errors: three biases, the efficiency, and flags for the counts. Then the replicates."""
    wide = row.pivot(index="mixture", columns="estimator")
    names = [("bias", "full"), ("bias", "selected"), ("bias", "omit"), ("relative_efficiency", "selected")]
    sets = [set(mixture.split()) for mixture in wide.index]
    instruments, noise = (np.array([bool(own & kind) for own in sets]) for kind in ({"10", "20"}, {"00"}))
    values = np.column_stack(
        [wide[names].to_numpy(float), np.ones(len(sets)), instruments, noise, ~(instruments | noise)]
    )
    errors = wide[[(f"{measure}_mcse", name) for measure, name in names]].to_numpy(float)
    return values, np.pad(errors, ((0, 0), (0, 4))), wide["reps", "selected"].to_numpy(float)


def _statistics(rows: Sequence[Floats]) -> Floats:
    """_MEASURES. A sampled scenario stands for its share of the row."""
    values = np.concatenate(rows)
    weights = np.concatenate([np.full(len(row), len(MIXTURES) / len(row)) for row in rows])
    efficiency = values[:, 3]
    order = np.argsort(values[:, 3])
    middles = np.cumsum(weights[order]) - weights[order] / 2
    median = np.interp(weights.sum() / 2, middles, efficiency[order])
    counts = (weights * (efficiency < 1)) @ values[:, 4:]
    return np.array([*weights @ values[:, :3] / weights.sum(), median, efficiency.min(), efficiency.max(), *counts])


def _with_errors(rows: list[tuple[Floats, Floats, Floats]]) -> tuple[Floats, Floats]:
    """A row's figures, and the errors of their differences from the paper's.

    Ours come from redrawing each scenario within its Monte Carlo error; or, in a sample, from resampling scenarios.
    The paper's come from redrawing a whole row at its replicates.
    """
    rng = np.random.default_rng(0)
    size = len(MIXTURES)
    ours, theirs = [], []
    for _ in range(_DRAWS):
        own, other = [], []
        for values, errors, reps in rows:
            count = len(values)
            own.append(rng.normal(values, errors) if count == size else values[rng.integers(count, size=count)])
            filled = np.arange(size) % count
            other.append(rng.normal(values[filled], (errors * np.sqrt(reps / _REPS)[:, None])[filled]))
        ours.append(_statistics(own))
        theirs.append(_statistics(other))
    error = np.sqrt(np.var(ours, axis=0) + np.var(theirs, axis=0))
    # Extremes and counts depend on how many scenarios and replicates there are.
    if not all(len(values) == size and abs(np.median(reps) - _REPS) < 10 for values, _, reps in rows):
        error[len(_CENTRES) :] = np.nan
    if min(len(values) for values, _, _ in rows) < _FEWEST:
        error[:] = np.nan
    return _statistics([values for values, _, _ in rows]), error


def experiment_2(table: pd.DataFrame) -> Agreement:
    """The rows of Tables 3 and 4 that have scenarios, and the overall row if all do."""
    paper = pd.read_csv(PUBLISHED / "luijken-2.csv")
    cells = []
    for estimand, lines in paper.groupby("estimand"):
        own = table[table["estimand"] == estimand]
        rows = {place: _by_scenario(row) for place, row in own.groupby(["odds_ratio", "n"])}
        for line in lines.itertuples():
            overall = np.isnan(line.n)
            used = [row for place, row in rows.items() if overall or place == (line.odds_ratio, line.n)]
            if len(used) == (_ROWS if overall else 1):
                label = "overall" if overall else f"OR {line.odds_ratio:g}, n {line.n:.0f}"
                cells += [
                    (estimand, label, sum(len(row[0]) for row in used), name, ours, getattr(line, name), error, digits)
                    for name, ours, error in zip(_MEASURES, *_with_errors(used), strict=True)
                    for digits in [0 if name in _COUNTS else 2]
                ]
    labels = ["estimand", "row", "scenarios"]
    notes = (
        "median, least and most are of the selected model's MSE over the full model's. better counts the scenarios "
        "where that is below 1: all, then those with instruments, with noise covariates, and with neither.",
        f"Extremes and counts are judged only in whole rows at {_REPS:,} replicates. A sample's counts are scaled up.",
    )
    frame = pd.DataFrame(cells, columns=[*labels, "measure", "ours", "published", "error", "digits"])
    return Agreement("Tables 3 and 4 of Luijken et al. (2022)", labels, frame, notes)
