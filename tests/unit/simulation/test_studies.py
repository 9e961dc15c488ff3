import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import covadjust as ca
from covadjust.simulation import Study, builtin, grid, omission_mse, published, simulate
from covadjust.simulation.studies import feedback
from covadjust.simulation.studies.luijken import MIXTURES, mechanism
from covadjust.simulation.studies.spertus import POPULATION

STRONGEST = {"odds_ratio": 1.5, "event_fraction": 0.03, "events": 50, "n": 1667, "mixture": "02 20 22 22"}


def test_the_designs_have_the_papers_sizes():
    sizes = {"lefebvre-1": 4, "lefebvre-2": 4, "lefebvre-3": 2, "luijken-1": 144, "luijken-2": 3960}
    assert {name: len(builtin(name).scenarios) for name in sizes} == sizes
    assert len({tuple(sorted(mixture.split())) for mixture in MIXTURES}) == 495
    assert {scenario["n"] for scenario in builtin("luijken-2").scenarios} == {250, 1000, 1667, 6667}


@pytest.mark.parametrize("number", [1, 2, 3])
def test_lefebvres_full_model_finds_the_true_effect_in_a_large_sample(number):
    data = builtin(f"lefebvre-{number}").generate({"n": 200_000}, np.random.default_rng(number))
    row = ca.glm("y ~ .", data).tidy().loc["x"]
    assert abs(row["estimate"] - 0.1) < 3 * row["se"]


def test_quadrature_agrees_with_a_large_sample():
    study, n = builtin("luijken-2"), 400_000
    design = study.generate(STRONGEST | {"n": n}, np.random.default_rng(1))
    covariates, model = design.matrix[:, 2:], mechanism("02 20 22 22", 1.5, 0.03)
    assert np.exp(model.on_exposure) == pytest.approx([1.05] * 12 + [1] * 3 + [1.2] * 9)
    assert np.exp(model.on_outcome) == pytest.approx([1.05] * 12 + [1.2] * 3 + [1] * 3 + [1.2] * 6)
    np.testing.assert_allclose(np.cov(covariates.T), 0.3 + 0.7 * np.eye(24), atol=4 * math.sqrt(2 / n))
    assert abs(design.response.mean() - 0.03) < 3 * math.sqrt(0.03 / n)
    eta = model.intercept + covariates @ model.on_outcome
    exposed, unexposed = expit(eta + math.log(1.5)), expit(eta)
    error = np.std(exposed / exposed.mean() - unexposed / unexposed.mean()) / math.sqrt(n)
    assert abs(math.log(exposed.mean() / unexposed.mean()) - study.truth(STRONGEST)["log_mRR"]) < 3 * error


@pytest.mark.parametrize("seed", range(4))
def test_luijkens_estimators_are_the_public_functions(seed):
    study = builtin("luijken-2")
    design = study.generate(STRONGEST | {"n": 250, "event_fraction": 0.2}, np.random.default_rng(seed))
    (estimators,) = study.estimators.values()
    data = pd.DataFrame(design.matrix[:, 2:]).add_prefix("l").assign(a=design.matrix[:, 1], y=design.response)
    full = ca.flic("y ~ .", data)
    fits = {"full": full, "selected": ca.backward(full, keep="a").fit, "omit": ca.flic("y ~ a", data)}
    for name, found in estimators(design, None).items():
        ratio = ca.standardize(fits[name], "a").tidy().loc["RR", "estimate"]
        expected = fits[name].params["a"], fits[name].bse["a"], math.log(ratio)
        assert (*found["log_cOR"], found["log_mRR"]) == pytest.approx(expected, abs=1e-8)


def test_the_closed_form_of_figure_1_agrees_with_simulation():
    def generate(scenario, rng):
        covariate, own, noise = rng.normal(0, np.sqrt([[8], [1.22], [9.071]]), (3, scenario["n"]))
        a = 0.4 * covariate + own
        return np.column_stack([np.ones(len(a)), a, covariate]), 0.3 * a + 0.2 * covariate + noise

    def slopes(data, rng):
        return {name: np.linalg.lstsq(data[0][:, :p], data[1], rcond=None)[0][1] for name, p in models.items()}

    models = {"full": 3, "omit": 2}
    study = Study("linear", grid(n=[10, 150]), generate, {("full", "omit"): slopes}, 0.3, chunk=8000)
    table = simulate(study, 8000, n_jobs=1).tidy()
    exact = np.sqrt(omission_mse([10, 150]).to_numpy().ravel())
    assert (abs(table["rmse"] - exact) < 3 * table["rmse_mcse"]).all()
    with pytest.raises(ca.InputError, match="no room"):
        omission_mse(50, on_exposure=2)


@pytest.mark.parametrize("population", [POPULATION, feedback.population({"risk": "covariates"})])
def test_the_exact_risk_difference_agrees_with_a_large_sample(population):
    unexposed, n = replace(population, exposure_level=-np.inf), 100_000
    data = unexposed.draw(n, np.random.default_rng(3))
    parts = [
        c.on_outcome[data[name].astype(int)] - c.probability @ c.on_outcome for name, c in population.covariates.items()
    ]
    eta = population.outcome_level + np.sum(parts, axis=0)
    assert abs(data["y"].mean() - expit(eta).mean()) < 3 * data["y"].std() / math.sqrt(n)
    differences = expit(eta + population.effect) - expit(eta)
    assert abs(differences.mean() - population.risk_difference()) < 3 * differences.std() / math.sqrt(n)


@pytest.mark.parametrize(("name", "cells"), [("spertus", 9), ("bpsa-feedback", 6)])
def test_the_bayesian_studies_run_with_an_interval_for_every_estimator(name, cells):
    result = simulate(builtin(name).sample(1), 1, n_jobs=1)
    table = result.tidy()
    assert (len(table), table["intervals"].sum()) == (cells, cells)
    assert (table["bias"].abs() < table["width"]).all()
    assert "(published)" in str(published(result))


def test_an_odds_ratio_given_the_true_score_is_nearer_1_than_that_given_the_covariates():
    """The limit that docs/published.md quotes. Each row enters at both exposures, with its expected outcome."""
    population, n = feedback.population({"risk": "covariates"}), 20_000
    data, z, eta = population.draw(n, np.random.default_rng(1)), population.exposure_level, population.outcome_level
    for name, (probability, on_exposure, on_outcome) in population.covariates.items():
        z = z + on_exposure[data[name].astype(int)] - probability @ on_exposure
        eta = eta + on_outcome[data[name].astype(int)] - probability @ on_outcome
    a, z, eta = np.repeat([0, 1], n), np.tile(z, 2), np.tile(eta, 2)
    both = {"y": expit(eta + population.effect * a), "a": a, "z": z}
    fit = ca.glm("y ~ a + ns(z, 3)", both, "quasibinomial", weights=expit((2 * a - 1) * z))
    assert fit.params["a"] == pytest.approx(-0.286, abs=0.001)
