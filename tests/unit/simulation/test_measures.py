from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from covadjust.simulation import simulate
from covadjust.simulation.measures import COLUMNS, MEASURES, Performance


def measured(values, truth, size):
    performance = Performance(np.full(values.shape[1], truth), [0] * values.shape[1])
    for low in range(0, len(values), size):
        performance.add(values[low : low + size], np.zeros(values.shape[1]))
    return pd.DataFrame(performance.table(), columns=COLUMNS)


def with_limits(estimate, se):
    return np.stack([estimate, se, estimate - 2 * se, estimate + 2 * se], axis=-1)


@pytest.mark.parametrize("size", [1, 7, 200])
@pytest.mark.parametrize("truth", [0.0, 1e9])
def test_measures_are_their_definitions_however_they_are_chunked(size, truth):
    rng = np.random.default_rng(1)
    values = with_limits(truth + rng.normal(0.3, 1, (200, 2)), rng.uniform(0.5, 1.5, (200, 2)))
    values[:9, 1] = values[50:55, 0] = np.nan
    row, has = measured(values, truth, size).iloc[1], ~np.isnan(values[..., 0])
    (estimate, se, lower, upper), paired = values[9:, 1].T, (values[has.all(axis=1), :, 0] - truth) ** 2
    error, covered = estimate - truth, (lower <= truth) & (truth <= upper)
    expected = {
        "bias": error.mean(),
        "bias_mcse": error.std(ddof=1) / 191**0.5,
        "sd": error.std(ddof=1),
        "model_se": np.mean(se**2) ** 0.5,
        "model_se_mcse": np.sqrt(np.var(se**2, ddof=1) / (4 * 191 * np.mean(se**2))),
        "rmse": np.mean(error**2) ** 0.5,
        "coverage": covered.mean(),
        "coverage_mcse": covered.std() / 191**0.5,
        "width": np.mean(upper - lower),
        "relative_efficiency": paired[:, 1].mean() / paired[:, 0].mean(),
        "reps": 191,
        "failed": 9,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-10)


def test_each_monte_carlo_error_is_the_spread_of_its_measure_under_heavy_tails():
    rng, runs = np.random.default_rng(2), 600
    shared = rng.laplace(0.5, 1, (1000, runs, 1))
    values = with_limits(shared + rng.laplace(0, [0.2, 0.7], (1000, runs, 2)), rng.gamma(9, 0.15, (1000, runs, 2)))
    table = pd.DataFrame([measured(values[:, run], 0.0, 1000).iloc[1] for run in range(runs)])
    for measure in MEASURES:  # a standard deviation of 600 has an error of 3%
        assert table[f"{measure}_mcse"].mean() == pytest.approx(table[measure].std(), rel=0.09), measure


def test_degenerate_cells_are_missing_or_exact_and_never_warn():
    values = np.full((4, 4, 4), np.nan)
    values[:, 0, 0], values[2, 1, 0], values[:, 3] = 5.0, 1.0, [1, np.nan, -np.inf, np.inf]
    table = measured(values, 5.0, 3)
    assert table.loc[0, ["bias", "sd", "sd_mcse", "rmse", "rmse_mcse"]].tolist() == [0] * 5
    assert (table.loc[1, "bias"], np.isnan(table.loc[1, "sd"])) == (-4, True)
    assert table.loc[2, list(MEASURES)].isna().all()
    assert table.loc[3, ["coverage", "width"]].tolist() == [1, np.inf]


def test_a_study_recovers_what_theory_says(location):
    table = simulate(replace(location.where(n=20, spread=2), chunk=1000), 3000, n_jobs=1).tidy().set_index("estimator")
    theory = {
        ("mean", "bias"): 0,
        ("mean", "sd"): 2 / 20**0.5,
        ("mean", "model_se"): 2 / 20**0.5,
        ("mean", "coverage"): 0.9352,  # P(|t on 19 df| < 1.96)
        ("any", "relative_efficiency"): 20,
    }
    for (name, measure), value in theory.items():
        assert abs(table.loc[name, measure] - value) < 3 * table.loc[name, f"{measure}_mcse"], (name, measure)
