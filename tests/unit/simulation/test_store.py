import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import covadjust as ca
from covadjust.simulation import Study, grid, load, simulate

STORED = Path(__file__).parents[2] / "stored/simulation-v1"


def _estimates(data, rng):
    """Fails in some replicates, and uses both streams."""
    if data[0] < 0.25:
        raise ValueError("Too low.")
    return {"mean": (data.mean(), 0.1), "noise": rng.random()}


# The study of the stored sample, which is its shard 1 of 2 at seed 7. Nothing here may change.
SAMPLE = Study(
    "sample",
    grid(n=[2, 4], label="é"),
    lambda scenario, rng: rng.random(scenario["n"]),
    {"fragile": _estimates, "half": lambda data, rng: {"mean": 0.5, "noise": (0.5, None, 0.25, 0.75)}},
    {"mean": 0.5, "noise": 0.5},
    reps=10,
    chunk=6,
    settings={"version": 1},
)


def test_a_store_of_format_1_opens():
    result = load(STORED)
    table, stored = result.tidy(), result.replicates()
    assert (result.complete, result.manifest.seed, set(table["label"])) == (False, 7, {"é"})
    assert sorted(set(table["reps"] + table["failed"])) == [6]
    assert result.failures == {"Too low.": stored["failure"].notna().sum() / 2}
    means = stored.groupby(["n", "estimand", "estimator"])["estimate"].mean()
    np.testing.assert_allclose(table["bias"], means - 0.5)


@pytest.mark.filterwarnings("ignore:.*estimates failed")
def test_a_store_of_format_1_resumes_with_the_same_streams(tmp_path):
    shutil.copytree(STORED, tmp_path / "old")
    resumed = simulate(SAMPLE, seed=7, out=tmp_path / "old", n_jobs=1)
    assert resumed.complete
    assert resumed.replicates().equals(simulate(SAMPLE, seed=7, out=tmp_path / "new", n_jobs=1).replicates())


@pytest.fixture
def finished(location, tmp_path):
    simulate(location, out=tmp_path / "out", n_jobs=1)
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {"seed": 2}, "seed = 1, not 2"),
        ({}, {"reps": 31}, "reps = 30, not 31"),
        ({"name": "other"}, {}, "study = 'location'"),
        ({"chunk": 9}, {}, "chunk = 8"),
        ({"settings": {"n_boot": 5}}, {}, "n_boot"),
        ({"scenarios": grid(n=5, spread=1)}, {}, "other scenarios"),
        ({"estimators": {"mean": lambda x, rng: x.mean()}}, {}, "estimators = "),
        ({"truth": 3.1}, {}, "other true values"),
        ({"generate": lambda scenario, rng: rng.normal(3, 1.5, scenario["n"])}, {}, "code has changed"),
    ],
)
def test_a_store_made_otherwise_is_refused_and_left_alone(location, finished, changes, options, words):
    before = {path: path.read_bytes() for path in finished.rglob("*.*")}
    with pytest.raises(ca.InputError, match=words):
        simulate(replace(location, **changes), out=finished, n_jobs=1, **options)
    assert {path: path.read_bytes() for path in finished.rglob("*.*")} == before


def test_a_finished_store_runs_nothing(location, finished):
    assert simulate(replace(location, generate=pytest.fail), out=finished, verify=False).complete


@pytest.mark.parametrize("harm", ["cut", "flipped", "renamed", "foreign"])
def test_a_harmed_chunk_is_named_and_can_be_redone(location, finished, tmp_path, harm):
    expected, (path, other, *_) = load(finished), sorted(finished.glob("chunks/*"))
    content, estimate = path.read_bytes(), expected.replicates(0)["estimate"][3].tobytes()
    if harm == "foreign":
        simulate(location, seed=2, out=tmp_path / "other", n_jobs=1)
        other = tmp_path / "other/chunks" / path.name
    harmed = {"cut": content[:-20], "flipped": content.replace(estimate, estimate[::-1])}
    path.write_bytes(harmed.get(harm) or other.read_bytes())
    with pytest.raises(ca.InputError, match=f"(?s){path.name}.*Delete that file"):
        load(finished)
    path.unlink()
    assert simulate(location, out=finished, n_jobs=1).tidy().equals(expected.tidy())


def test_a_write_that_fails_leaves_no_chunk(location, tmp_path, monkeypatch):
    def half(table, file, **options):
        file.write(b"PAR1")
        raise KeyboardInterrupt

    monkeypatch.setattr("pyarrow.parquet.write_table", half)
    with pytest.raises(KeyboardInterrupt):
        simulate(location, out=tmp_path, n_jobs=1)
    assert not list((tmp_path / "chunks").iterdir())
    assert "covers 0.0%" in str(load(tmp_path))


def test_folders_that_are_not_this_releases_stores_are_refused(location, finished, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    for out, words in ((tmp_path, "not a store"), (tmp_path / "summary.csv", "cannot be written")):
        with pytest.raises(ca.InputError, match=words):
            simulate(location, out=out)
    with pytest.raises(ca.InputError, match="cannot be read"):
        load(tmp_path)
    manifest = finished / "study.json"
    for text, words in ((json.dumps(json.loads(manifest.read_text()) | {"version": 2}), "Upgrade"), ("[]", "manifest")):
        manifest.write_text(text)
        with pytest.raises(ca.InputError, match=words):
            load(finished)
