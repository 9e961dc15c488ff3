import doctest
import pickle
import threading
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import covadjust as ca
from covadjust import simulation
from covadjust.simulation import Study, grid, load, simulate
from covadjust.simulation.listening import listening


def same(first, second):
    assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True), check_exact=True)


def run(study, *arguments, **options):
    return simulate(study, *arguments, **{"n_jobs": 1} | options)


@pytest.mark.parametrize("name", simulation.__all__)
def test_each_public_name_has_an_example_that_runs(name):
    (example,) = doctest.DocTestFinder(recurse=False).find(getattr(simulation, name), globs={})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0 == outcome.failed


def test_processes_give_the_serial_numbers_and_another_seed_does_not(location):
    serial = run(location).tidy()
    same(run(location, n_jobs=2).tidy(), serial)
    assert (run(location, seed=2).tidy()["bias"] != serial["bias"]).all()


def test_a_replicate_does_not_depend_on_what_else_is_run(location, tmp_path):
    whole = run(location, out=tmp_path / "a").replicates().query("n == 20 and spread == 2 and estimator == 'any'")
    estimators = {"first": lambda x, rng: rng.random(), "any": location.estimators["any"]}
    other = replace(location, scenarios=[{"spread": 2, "n": np.int64(20)}], estimators=estimators, chunk=3)
    part = run(other, 10, out=tmp_path / "b").replicates().query("estimator == 'any'")
    assert part["estimate"].tolist() == whole["estimate"].tolist()[:10]
    assert whole["estimate"].is_unique


@pytest.mark.parametrize("numbers", [(3, 1, 2), (0, 1, 2)])
def test_shards_share_the_work_and_the_last_has_the_whole(location, tmp_path, numbers):
    results = [run(location, out=tmp_path, shard=(number, 3)) for number in numbers]
    assert [result.complete for result in results] == [False, False, True]
    assert results[0].tidy()["reps"].between(6, 16).all()
    assert "Unfinished" in str(results[0])
    same(results[-1].tidy(), run(location).tidy())


def test_failures_and_warnings_are_counted_and_kept(location, tmp_path):
    def fragile(x, rng):
        if x[0] > 4:
            raise ca.ConvergenceError("No answer.")
        if x[0] > 3:
            warnings.warn("Shaky.", stacklevel=1)
        return np.inf if x[0] < 2 else x[0]

    study = replace(location.where(n=5, spread=1), estimators={"first": lambda x, rng: x[0], "fragile": fragile})
    with pytest.warns(ca.CovadjustWarning, match="estimates failed.*No answer"):
        result = run(study, 100, out=tmp_path)
    first, table = result.replicates().query("estimator == 'first'")["estimate"], result.tidy()
    high, low = (first > 4).sum(), (first < 2).sum()
    assert result.failures == {"No answer.": high, "The estimate was missing or infinite.": low}
    assert table[["failed", "warned"]].to_numpy().tolist() == [[0, 0], [high + low, first.between(3, 4).sum()]]
    assert table["bias"][1] == pytest.approx(first[first.between(2, 4)].mean() - 3)
    assert table["relative_efficiency"][1] == pytest.approx(1)  # on the replicates that both have
    assert "Shaky." in str(result)


def test_a_fault_in_the_code_stops_the_run_and_says_where(location):
    with pytest.raises(KeyError) as raised:
        run(replace(location, estimators={"broken": lambda x, rng: {}["y"]}))
    assert "replicate 0 of the scenario {'n'" in raised.value.__notes__[0]


def test_threads_hear_only_their_own_warnings():
    heard, barrier, before = {}, threading.Barrier(2), (warnings.showwarning, list(warnings.filters))

    def speak(name):
        with listening() as heard[name]:
            barrier.wait()
            warnings.warn(name, ca.CovadjustWarning, stacklevel=1)
            barrier.wait()

    threads = [threading.Thread(target=speak, args=(name,)) for name in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert heard == {"a": ["a"], "b": ["b"]}
    assert (warnings.showwarning, warnings.filters) == before


def test_the_librarys_results_serve_as_they_are(mixed, tmp_path):
    def ipw(data, rng):
        return ca.ipw(data, "event", "a", ["x"])

    def strategies(data, rng):
        return ca.bac_strategies(data, "event", "a", ["x"], n_boot=0)

    study = Study("fixed", [{}], lambda scenario, rng: mixed, {"ipw": ipw}, {"RR": 1, "RD": 0})
    stored = run(study, 1, out=tmp_path).replicates().set_index("estimand")
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_array_equal(stored[columns], ipw(mixed, None).tidy().loc[["RR", "RD"], columns])
    joint = run(replace(study, estimators={("dr_full", "om_ma"): strategies}, truth=0), 1).tidy()
    assert joint["bias"].tolist() == strategies(mixed, None).tidy().loc[["dr_full", "om_ma"], "estimate"].tolist()


def test_a_result_pickles_and_displays(location, capsys):
    result = run(location, progress=True)
    assert "120/120" in (bar := capsys.readouterr().err)
    assert "left" in bar
    same(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())
    assert "30 replicates of 4 scenarios" in result._repr_html_()
    assert "medians" in str(run(replace(location, scenarios=grid(n=range(2, 32), spread=1)), 2))
    with pytest.raises(ca.InputError, match="Pass out="):
        result.replicates()


def test_memory_does_not_grow_with_the_replicates(location):
    study, peaks = replace(location.where(n=5, spread=1), estimators={"first": lambda x, rng: x[0]}, chunk=100), []
    for reps in (200, 500, 5000):
        tracemalloc.start()
        run(study, reps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 8 * 4500  # less than one number for each added replicate


def test_a_sample_is_seeded_and_drawn_within_groups(location):
    study = replace(location, scenarios=pd.DataFrame(grid(n=[5, 6], spread=range(1, 50))))
    drawn = study.sample(10, by="n", seed=3).scenarios
    assert [scenario["n"] for scenario in drawn] == [5] * 10 + [6] * 10
    assert drawn == study.sample(10, by="n", seed=3).scenarios != study.sample(10, by="n", seed=4).scenarios


def test_the_nested_loop_plot_orders_scenarios_by_its_loops(location):
    from matplotlib.figure import Figure

    result = run(replace(location, scenarios=[{**one, "twice": 2 * one["n"]} for one in location.scenarios]))
    values, loops = result.plot("rmse", estimators="median", by="spread", ax=Figure().subplots(2))
    expected = result.tidy().query("estimator == 'median'").sort_values(["spread", "n"])["rmse"]
    assert values.lines[0].get_ydata()[:-1].tolist() == expected.tolist()
    assert [text.get_text() for text in loops.texts] == ["spread: 1, 2", "n: 5, 20"]
    with pytest.raises(ca.InputError, match="no coverage"):
        result.plot("coverage", estimators="median")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"scenarios": []}, "one or more dicts"),
        ({"scenarios": {"n": [1, 2]}}, "grid"),
        ({"scenarios": [{"n": 1}, {"m": 1}]}, "Only some scenarios"),
        ({"scenarios": [{"n": 1}, {"n": 1.0}]}, "twice"),
        ({"scenarios": [{"n": np.ones(2)}]}, "Give it a label"),
        ({"scenarios": [{"n": np.nan}]}, "Give it a label"),
        ({"scenarios": [{"sd": 1}]}, "own columns 'sd'"),
        ({"generate": None}, "generate must"),
        ({"estimators": [np.mean]}, "estimators must be a dict"),
        ({"estimators": {"a": max, ("a", "b"): max}}, "distinct"),
        ({"estimators": {"a": lambda x, rng: None}}, "must return a number"),
        ({"estimators": {"a": lambda x, rng: x}}, "must return a number"),
        ({"estimators": {"a": lambda x, rng: (1, 0, 2)}}, "must return a number"),
        ({"estimators": {"a": lambda x, rng: (1, 1, 2, 0)}}, "crossed limits"),
        ({"estimators": {"a": lambda x, rng: {"RD": 1}}}, "keys of truth"),
        ({"estimators": {("a", "b"): lambda x, rng: {"a": 1}}}, "each estimator"),
        ({"truth": {"RD": 0, "RR": 1}}, "each estimand"),
        ({"truth": lambda scenario: np.nan}, "finite number"),
        ({"truth": lambda scenario: {str(scenario["n"]): 0}}, "same estimands"),
        ({"reference": "mode"}, "reference='mode'"),
        ({"chunk": 0}, "chunk"),
    ],
)
def test_a_faulty_study_is_refused(location, changes, words):
    with pytest.raises(ca.InputError, match=words):
        run(replace(location, **changes))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"reps": 0}, "reps"), ({"seed": -1}, "seed"), ({"n_jobs": 0}, "n_jobs"), ({"shard": (1, 2)}, "out folder")],
)
def test_bad_arguments_are_refused(location, options, words):
    with pytest.raises(ca.InputError, match=words):
        run(location, **options)


def test_load_gives_what_the_run_did(location, tmp_path):
    result = run(location, out=tmp_path)
    same(load(tmp_path).tidy(), result.tidy())
    same(result.replicates(3), result.replicates().query("n == 20 and spread == 2"))
    assert len(pd.read_parquet(tmp_path / "chunks")) == 4 * 30 * 3
