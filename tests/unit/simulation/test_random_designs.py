"""The study of every default interval: its designs, its recorded run, and whether that run is still today's."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import covadjust as ca
from covadjust.simulation import published
from covadjust.simulation.comparisons.freshness import first_replicates, stale_estimators
from covadjust.simulation.studies.defaults import CANDIDATES, study_of
from covadjust.simulation.studies.random_designs import OUTCOMES, draw_design, generate, mechanism

PAGE = Path(__file__).parents[3] / "docs/validation.md"


@pytest.mark.parametrize("name", CANDIDATES)
def test_todays_code_still_gives_the_recorded_run(name):
    study = study_of(name)
    stale = stale_estimators(study.name, first_replicates(study))
    assert not stale, f"Its numbers have changed. Run: python benchmarks/random_designs.py '{name}'"


def test_another_default_makes_the_record_stale():
    def plain_ipw(sample, rng, **options):
        return ca.ipw(sample.data, "y", "a", sample.covariates, family=sample.family, cluster=sample.cluster, **options)

    study = study_of("ipw")
    changed = replace(CANDIDATES["ipw"], estimate=partial(plain_ipw, variance="stacked"))
    assert stale_estimators(study.name, first_replicates(replace(study, estimators={"ipw": changed}))) == ["ipw"]


def test_the_page_shows_the_recorded_run_of_every_method():
    table = published("random-designs").summary().table
    assert list(table.index) == list(CANDIDATES)
    rows = [f"| {' | '.join(map(str, row))} |" for row in table.reset_index().to_numpy()]
    assert "\n".join(rows) in PAGE.read_text("utf-8")


def test_each_default_covers_in_nearly_every_design():
    table = published("random-designs").summary().table
    ours = table[[CANDIDATES[name].is_ours for name in table.index]]
    assert (ours["clearly under 92%"] <= 0.05 * ours["designs"]).all()


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_large_sample_has_its_designs_true_effect_and_share_exposed(outcome):
    design = draw_design(3) | {"outcome": outcome, "shape": 0.4, "n": 100_000, "modification": 0.5, "clusters": 0}
    design |= {"exposure_correlation": 0.0, "outcome_correlation": 0.0}
    sample, population = generate(design, np.random.default_rng(1)), mechanism(design)
    a, y, scores = sample.data["a"], sample.data["y"], population.scores[sample.members]
    terms = a * y / scores - (1 - a) * y / (1 - scores)
    assert abs(terms.mean() - population.effect) < 3.5 * terms.sem()
    assert abs(a.mean() - design["exposed"]) < 3.5 * a.sem()


def test_the_command_runs_some_designs(cli, tmp_path):
    arguments = "--where", "design=3,6", "--reps", 2, "--n-jobs", 1
    status, out, _ = cli("simulate", "random-designs", *arguments, "--out", tmp_path)
    assert (status, "clearly under 92%" in out, "aipw" in out) == (0, True, True)
