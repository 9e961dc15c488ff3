"""Ctrl-C, the cache of compiled code, and the vector width."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import covadjust as ca
from problems import confounded

pytestmark = pytest.mark.filterwarnings("ignore::covadjust.CovadjustWarning")
ONE_KERNEL = "from covadjust.kernels.elementary import expit; print(expit(0.0))"


@contextmanager
def ctrl_c_after(seconds):
    """Python's own handler of Ctrl-C, on a timer."""
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _covariates(data):
    return list(data.filter(regex="^x"))


# Each call takes many seconds at these numbers of rows and covariates, and most of them in one kernel.
LONG_CALLS = {
    "exact bac": (lambda d: ca.bac(d, "y", "a", _covariates(d)), 30_000, 16),
    "profile limits": (lambda d: ca.firth("y ~ .", d).conf_int(), 5_000, 300),
    "elimination": (lambda d: ca.backward(ca.firth("y ~ .", d)), 5_000, 400),
    "one chain": (lambda d: ca.bayes_propensity(d, "a", _covariates(d), "bart", chains=1, draws=50), 20_000, 5),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name):
    call, n, covariates = LONG_CALLS[name]
    call(confounded(1, 200, 4, family="binomial"))  # compiles
    data = confounded(1, n, covariates, family="binomial")
    start = time.thread_time()
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.7):
        call(data)
    assert time.thread_time() - start < 0.7 + 2


def test_ctrl_c_at_any_moment_of_short_calls_is_keyboard_interrupt():
    data = confounded(1, 40, 4, family="binomial")
    optimum = ca.firth("y ~ .", data).optimum

    def for_ever():
        while True:
            optimum.likelihood.with_columns([0, 1]).work()

    for delay in np.random.default_rng(1).uniform(1e-3, 2e-3, 300):
        with pytest.raises(KeyboardInterrupt), ctrl_c_after(delay):
            for_ever()


def run(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)


def test_a_damaged_cache_is_rebuilt_and_an_unwritable_one_is_skipped(tmp_path):
    def compiles():
        result = run(ONE_KERNEL, NUMBA_CACHE_DIR=tmp_path)
        assert result.stdout.strip() == "0.5", result.stderr
        return "compiling kernels" in result.stderr

    assert compiles()
    files = sorted(tmp_path.rglob("*.nbc"))
    for file in files:
        content = bytearray(file.read_bytes())
        content[len(content) // 3] ^= 1
        file.write_bytes(content)
    assert compiles()
    assert not compiles()
    for file in files:  # nothing can be read from a folder or written over it, even by root
        file.unlink()
        file.mkdir()
    assert compiles()


def test_a_cache_restored_into_another_install_compiles_nothing(tmp_path):
    code = (
        "import covadjust as ca; from covadjust.cli.main import main; "
        "print(ca.__file__, ca.RRandom(1).sample(10, 1)); main(['compile', '--key'])"
    )
    first = run(code, NUMBA_CACHE_DIR=tmp_path / "saved")
    shutil.copytree(tmp_path / "saved", tmp_path / "restored", copy_function=shutil.copy)
    package = Path(ca.__file__).parent
    shutil.copytree(
        package, tmp_path / "site/covadjust", ignore=shutil.ignore_patterns("*.pyc"), copy_function=shutil.copy
    )
    second = run(code, NUMBA_CACHE_DIR=tmp_path / "restored", PYTHONPATH=tmp_path / "site")
    assert ("compiling kernels" in first.stderr, second.stderr) == (True, "")
    assert second.stdout == first.stdout.replace(str(package), str(tmp_path / "site/covadjust"))


def test_compile_builds_every_kernel_that_the_demo_calls():
    code = (
        "from covadjust.kernels.cache import KernelCache\n"
        "from covadjust.cli.first_uses import FIRST_USES, first_use\n"
        "from covadjust.parity.validation import run_cases, select_cases\n"
        "for position in range(len(FIRST_USES)): first_use(position)\n"
        "KernelCache.load_overload = lambda cache, signature, context: print(cache._name, signature)\n"
        "list(run_cases(select_cases(['*/cabg'])))"
    )
    result = run(code)
    assert (result.returncode, result.stdout) == (0, "")


def test_compile_names_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    result = run("from covadjust.cli.main import main; main(['compile'])", NUMBA_CACHE_DIR=tmp_path / "file")
    assert (result.returncode, "Set NUMBA_CACHE_DIR" in result.stderr) == (2, True)


def test_the_vector_width_can_be_set():
    code = "from covadjust.kernels.simd import LANES; print(LANES)"
    assert [run(code, COVADJUST_VECTOR_WIDTH=width).stdout.strip() for width in (4, 8)] == ["4", "8"]
    assert "Choose from '4', '8'" in run(code, COVADJUST_VECTOR_WIDTH=5).stderr
