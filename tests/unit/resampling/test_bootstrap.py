import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.mcmc.convergence import monte_carlo_error, r_hat
from covadjust.results.quantiles import quantiles

VALUES = np.random.default_rng(1).exponential(size=40)


@pytest.mark.parametrize("backend", ["threads", "processes"])
@pytest.mark.parametrize("seed", [lambda: 5, lambda: ca.RRandom(5), lambda: "per-replicate"])
def test_workers_never_change_the_numbers(backend, seed):
    serial, parallel = (ca.bootstrap(np.mean, VALUES, 60, seed=seed(), n_jobs=jobs, backend=backend) for jobs in (1, 2))
    np.testing.assert_array_equal(serial.draws, parallel.draws)


@pytest.mark.parametrize("n", [7, 3000, 20_000])
def test_a_replicate_depends_only_on_the_seed_and_its_number(n):
    values = np.arange(n, dtype=float)
    few, many = (ca.bootstrap(np.mean, values, count, seed=5, n_jobs=jobs) for count, jobs in ((12, 1), (60, 2)))
    np.testing.assert_array_equal(few.draws, many.draws[:12])
    many.indices(11)[:] = 0
    assert [values[many.indices(k)].mean() for k in (11, 59, 0)] == many.draws[[11, 59, 0], 0].tolist()
    assert len({many.indices(k).tobytes() for k in range(60)}) == 60


def test_given_indices_and_a_recorded_seed_repeat_a_run():
    first = ca.bootstrap(np.median, VALUES, 30)
    indices = [first.indices(k) for k in range(30)]
    for again in (
        ca.bootstrap(np.median, VALUES, indices=indices),
        ca.bootstrap(np.median, VALUES, 30, seed=first.resampler.seed),
    ):
        np.testing.assert_array_equal(again.draws, first.draws)


def test_strata_keep_their_sizes_and_clusters_stay_whole(mixed):
    def sizes(data):
        return {"events": data.rare.sum(), "broken": (data.id.value_counts() % 4).sum()}

    assert np.ptp(ca.bootstrap(sizes, mixed, 20, strata="rare", seed=1).replicates.events) == 0
    assert not ca.bootstrap(sizes, mixed, 20, cluster="id", strata=mixed.id > 9, seed=1).replicates.broken.any()


def test_failed_replicates_are_counted_and_shown(mixed):
    data = mixed.assign(g=mixed.g.mask(mixed.index < 2, "seldom"))
    with pytest.warns(ca.CovadjustWarning, match="of 60 replicates failed.*no value for 'gseldom'"):
        result = ca.bootstrap(lambda d: ca.glm("y ~ g", d).params, data, 60, seed=1)
    assert 0 < result.n_failed == result.replicates.isna().all(axis=1).sum()
    assert "failed" in str(pickle.loads(pickle.dumps(result)))
    with pytest.raises(ca.ConvergenceError, match="Too few replicates"):
        ca.bootstrap(lambda x: 1 / float(len(set(x)) == 40), VALUES, 10)


def test_a_fault_in_the_statistic_is_not_a_failed_replicate():
    with pytest.raises(KeyError):
        ca.bootstrap(lambda x: {40: 1.0}[len(set(x))], VALUES, 10)


def test_the_grouped_jackknife_estimates_the_skewness():
    values = np.random.default_rng(2).lognormal(sigma=1.2, size=3000)
    centred = values - values.mean()
    expected = np.sum(centred**3) / (6 * np.sum(centred**2) ** 1.5)
    assert ca.bootstrap(np.mean, values, 20, seed=1).acceleration()[0] == pytest.approx(expected, rel=0.1)


def test_a_progress_bar_is_shown_on_request(capsys):
    ca.bootstrap(np.mean, VALUES, 10, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize(("n_jobs", "backend"), [(1, "threads"), (2, "threads"), (2, "processes")])
def test_ctrl_c_stops_a_run(n_jobs, backend):
    code = (
        "import signal, time, covadjust as ca\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def slow(x): print('going', flush=True); time.sleep(0.05); return 1.0\n"
        f"ca.bootstrap(slow, [1, 2, 3], 100_000, n_jobs={n_jobs}, backend='{backend}')"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for _ in range(4):
            process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]  # a chunk alone would take 100 s
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_boot": 1}, "n_boot"),
        ({"seed": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"indices": [[1, 40], [2, 3]]}, "Subtract 1"),
        ({"strata": np.arange(40)}, "one unit"),
        ({"strata": np.arange(40) % 2, "cluster": np.arange(40) // 4}, "span several strata"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ca.InputError, match=message):
        ca.bootstrap(np.mean, pd.Series(VALUES), **options)


def test_r_stream_does_not_depend_on_how_calls_are_split():
    whole, parts = ca.RRandom(9), ca.RRandom(9)
    np.testing.assert_array_equal(
        whole.sample(70, 500, True), np.concatenate([parts.sample(70, 100, True) for _ in range(5)])
    )
    assert whole.runif(1) == pickle.loads(pickle.dumps(parts)).runif(1)
    with pytest.raises(ca.InputError, match="replace=True"):
        whole.sample(3, 4)


def test_chain_diagnostics_on_an_autoregression():
    noise = np.random.default_rng(1).normal(size=(4, 20_000))
    for t in range(1, noise.shape[1]):
        noise[:, t] += 0.8 * noise[:, t - 1]
    assert monte_carlo_error(noise) == pytest.approx(5 / np.sqrt(noise.size), rel=0.1)
    assert r_hat(noise) < 1.01 < 1.2 < r_hat(noise + 2 * np.arange(4)[:, None])


def test_a_bootstrap_says_where_its_draws_came_from():
    def note(**options):
        return ca.bootstrap(np.mean, VALUES, 5, **options).notes()[0]

    stream = ca.RRandom(np.int8(7))
    assert note(seed=stream).endswith("R's set.seed(7).")
    stream = ca.RRandom(7)
    stream.runif(3)
    assert note(seed=stream).endswith("R's stream 3 numbers after set.seed(7).")
    assert note(indices=[[0, 1], [1, 1]]).endswith("from the given indices.")


@pytest.mark.parametrize("statistic", [np.mean, np.median, np.std, np.var, np.sum])
@pytest.mark.parametrize("column", ["wt71", "age", "sbp"])
def test_numpys_reductions_give_the_replicates_that_one_call_each_gives(statistic, column):
    values = ca.load_nhefs()[column]
    if statistic is np.median:  # which alone does not skip a Series' gaps
        values = values.dropna()
    quick, plain = (ca.bootstrap(one, values, 25, seed=1) for one in (statistic, lambda x: statistic(x)))
    np.testing.assert_allclose(quick.draws, plain.draws, rtol=1e-13)


def test_quantiles_are_numpys():
    shares = [0, 0.025, 1 / 3, 0.5, 0.975, 1]
    for n in (1, 2, 7, 230):
        values = np.random.default_rng(n).normal(size=n)
        np.testing.assert_array_equal(quantiles(values, shares), np.quantile(values, shares))
