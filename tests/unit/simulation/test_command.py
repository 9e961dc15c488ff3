import os
import signal
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from covadjust.simulation import Study, builtin, load, simulate


@pytest.fixture
def serial(cli, study_file, tmp_path):
    assert cli("simulate", study_file, "--out", tmp_path / "serial", "--n-jobs", 1)[0] == 0
    return tmp_path / "serial"


def assert_same_run(out, serial):
    assert (out / "summary.csv").read_bytes() == (serial / "summary.csv").read_bytes()
    assert load(out).replicates().equals(load(serial).replicates())


def test_a_run_that_is_killed_resumes_to_the_serial_numbers(cli, study_file, serial, tmp_path):
    arguments = ["simulate", str(study_file), "--out", str(out := tmp_path / "killed")]
    command = [sys.executable, "-m", "covadjust", *arguments, "--n-jobs", "1"]
    assert subprocess.run(command, env=os.environ | {"DIE_AT": "95"}).returncode == -signal.SIGKILL
    saved = {path: path.stat().st_ino for path in out.glob("chunks/*")}
    assert (len(saved), (out / "summary.csv").exists()) == (94 // 7, False)
    (out / "chunks/.killed.partial").write_bytes(b"PAR1")  # as a kill during a write leaves
    assert cli(*arguments, "--n-jobs", 2)[0] == 0
    assert {path: path.stat().st_ino for path in saved} == saved
    assert_same_run(out, serial)


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_numbers(cli, study_file, serial, tmp_path):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        address, flags = (
            cluster.scheduler_address,
            ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"],
        )
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *flags, "--local-directory", tmp_path]
        workers = [
            subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL)
            for settings in ({"DIE_AT": "11"}, {"PAUSE": "0.01"})
        ]
        try:
            client.wait_for_workers(2, timeout=120)
            status = cli("simulate", study_file, "--out", tmp_path / "dask", "--scheduler", address)[0]
            assert (status, workers[0].wait(60), workers[1].poll()) == (0, -signal.SIGKILL, None)
            where = Study("where", [{}], lambda scenario, rng: 0, {"pid": lambda data, rng: os.getpid()}, 0)
            assert simulate(where, 2, scheduler=client).tidy()["bias"][0] == workers[1].pid  # a lone worker is used
            with pytest.raises(KeyError):
                simulate(replace(where, generate=lambda scenario, rng: scenario["n"]), scheduler=client)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert_same_run(tmp_path / "dask", serial)


def test_shards_at_the_same_time_give_the_serial_numbers(study_file, serial, tmp_path):
    command = [sys.executable, "-m", "covadjust", "simulate", study_file, "--out", tmp_path / "array", "--n-jobs", "1"]
    jobs = [subprocess.Popen([*command, "--shard", f"{i}/2"], stdout=subprocess.DEVNULL) for i in (1, 2)]
    assert [job.wait() for job in jobs] == [0, 0]
    assert_same_run(tmp_path / "array", serial)


def test_a_built_in_study_is_written_and_shown_beside_the_paper(cli, tmp_path):
    flags = ["--reps", 12, "--seed", 5, "--out", tmp_path, "--n", 200, "--n-boot", 10, "--n-jobs", 1]
    status, out, _ = cli("simulate", "lefebvre-1", *flags)
    written = pd.read_csv(tmp_path / "summary.csv")
    expected = simulate(builtin("lefebvre-1", 10).where(n=200), 12, 5, n_jobs=1).tidy()
    pd.testing.assert_frame_equal(written, expected, check_dtype=False, rtol=1e-12, atol=1e-15)
    assert (status, len(written), written["coverage"].notna().all()) == (0, 13, True)
    assert f"{written['bias'][1]:.3f} (0.032)" in out


def test_scenarios_are_picked_and_their_text_stays_text(cli, study_file, tmp_path):
    picks = ["--where", "label==a", "--where", "label=b,c", "--n", "5.0,10", "--sample", 1, "--by", "label"]
    assert cli("simulate", f"{study_file}:study", "--out", tmp_path / "out", "--n-jobs", 1, *picks)[0] == 0
    assert sorted(pd.read_csv(tmp_path / "out/summary.csv")["label"]) == ["'=a", "'=a", "b,c", "b,c"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("lefebre-1", "Did you mean 'lefebvre-1'"),
        ("lefebvre-3 --n 2000", "Choose from '200', '500'"),
        ("lefebvre-1 --where size=3", "no 'size'"),
        ("lefebvre-1 --where 200", "--where takes"),
        ("lefebvre-1 --n-boot 1", "n_boot"),
        ("lefebvre-1 --shard 2", "--shard takes"),
        ("lefebvre-1 --shard 3/2", "shard's number"),
        ("lefebvre-1 --by n", "--sample"),
        ("lefebvre-1 --reps 1 --scheduler nonsense://127.0.0.1", "No Dask scheduler"),
        ("luijken-1 --n-boot 100", "no bootstrap"),
        ("absent.py", "no file"),
        ("mine.py:other", "Name one of 'study'"),
        ("mine.py --n-boot 5", "built-in studies only"),
    ],
)
def test_bad_arguments_get_a_message(cli, study_file, monkeypatch, arguments, words):
    monkeypatch.chdir(study_file.parent)
    status, _, err = cli("simulate", *arguments.split(), "--out", "out")
    assert (status, words in err, "Traceback" in err) == (2, True, False), err
