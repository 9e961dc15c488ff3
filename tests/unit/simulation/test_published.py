import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.simulation import builtin, published, simulate
from covadjust.simulation.comparisons import lefebvre, luijken, recorded
from covadjust.simulation.comparisons.freshness import first_replicates, stale_estimators
from covadjust.simulation.studies import STUDIES

PAGE = Path(__file__).parents[3] / "docs/published.md"
PAPERS = [name for name in STUDIES if name != "random-designs"]


@pytest.mark.parametrize("name", PAPERS)
def test_the_page_shows_the_recorded_run(name):
    summary, page = pickle.loads(pickle.dumps(published(name))).summary(), PAGE.read_text("utf-8").replace(r"\*", "*")
    rows = [f"| {' | '.join(map(str, row))} |" for row in summary.table.reset_index().to_numpy()]
    assert "\n".join(rows) in page


@pytest.mark.parametrize("name", PAPERS)
def test_todays_code_still_gives_the_recorded_run(name):
    stale = stale_estimators(name, first_replicates(builtin(name, n_boot=0)))
    assert not stale, "Their numbers have changed. Record the study again, as docs/published.md says."


def test_a_fresh_run_agrees_with_table_5_and_a_planted_bias_does_not():
    result = simulate(builtin("lefebvre-1", n_boot=0).where(n=200), 400, seed=2, n_jobs=1)
    cells = published(result).tidy()
    assert (len(cells), (cells["z"].abs() <= 3).all()) == (13 * 3 + 3, True)
    planted = lefebvre.agreement(result.tidy().eval("bias = bias + 0.1"))
    assert (planted.tidy().query("measure == 'bias'")["z"] > 3).all()
    assert "29 of 42 cells" in str(planted)


def test_a_recorded_scenario_of_experiment_2_is_reproduced():
    wanted = {"odds_ratio": 1.5, "n": 250, "mixture": "00 12 20 22"}
    stored = recorded("luijken-2").set_index(list(wanted)).sort_index(kind="stable").loc[[tuple(wanted.values())]]
    fresh = simulate(builtin("luijken-2").where(**wanted), stored["reps"].max(), n_jobs=1).tidy()
    fresh = fresh.select_dtypes("number")
    np.testing.assert_allclose(fresh, stored.reset_index()[fresh.columns], rtol=1e-5, atol=1e-8)


def test_a_row_of_table_3_sums_up_its_scenarios():
    table = recorded("luijken-2").query("n == 250 and odds_ratio == 1")
    selected = table.query("estimand == 'log_cOR' and estimator == 'selected'")
    ours = luijken.experiment_2(table).tidy().query("estimand == 'log_cOR'").set_index("measure")["ours"]
    efficiency = selected["relative_efficiency"]
    expected = [selected["bias"].mean(), efficiency.median(), efficiency.min(), efficiency.max()]
    assert ours[["bias_selected", "median", "least", "most"]].tolist() == pytest.approx(expected)
    everywhere = luijken.experiment_2(table.assign(relative_efficiency=0.9)).tidy().query("estimand == 'log_cOR'")
    # Multisets of four from nine kinds: all, those with either instrument, with noise, and from the other six.
    assert everywhere["ours"].tolist()[-4:] == [495, 495 - 210, 495 - 330, 126]
    assert everywhere["z"].iloc[3] < -3


@pytest.mark.parametrize("name", ["luijken-1", "luijken-2"])
def test_a_few_scenarios_are_shown_but_not_judged(cli, tmp_path, name):
    status, out, _ = cli("simulate", name, "--sample", 2, "--reps", 3, "--out", tmp_path, "--n-jobs", 1)
    assert (status, "Luijken et al." in out, "within 3" in out) == (0, True, False)


def test_only_built_in_studies_have_published_figures(location):
    with pytest.raises(ca.InputError, match="lefebvre-1"):
        published(simulate(location, 2, n_jobs=1))


def test_the_page_counts_every_published_figure():
    cells = pd.concat([published(name).tidy() for name in PAPERS]).dropna(subset="published")
    judged = cells["z"].dropna()
    assert (judged.abs() <= 3).all()
    assert f"print {len(cells)} figures. We could judge {len(judged)}, and all" in PAGE.read_text("utf-8")
