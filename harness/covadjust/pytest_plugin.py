"""The `r_script` and `compare_port` fixtures, and the `--r` option. They import nothing heavy until they are used."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add --r."""
    parser.getgroup("covadjust").addoption(
        "--r",
        dest="covadjust_r",
        choices=["replay", "live", "record"],
        default="replay",
        help="where r_script gets R's values: golden files (the default), R itself, or R while rewriting the files",
    )


@pytest.fixture(scope="session")
def _covadjust_scripts(pytestconfig: pytest.Config) -> Callable[[Path], Any]:
    from covadjust.ports.capture.r_run import run_r
    from covadjust.ports.record.golden import golden_path, record, replay
    from covadjust.ports.settings import read_settings

    mode = pytestconfig.getoption("covadjust_r")

    @cache
    def load(script: Path) -> Any:
        settings = read_settings(None, script)
        if mode == "live":
            return run_r(script, converters=settings.r_converters)
        if mode == "record":  # the file is replaced atomically, so xdist's workers may all write it
            record(script, golden_path(script), settings)
        return replay(script, golden_path(script))

    return load


@pytest.fixture
def r_script(request: pytest.FixtureRequest, _covadjust_scripts: Callable[[Path], Any]) -> Callable[[str], Any]:
    """A function from an R script's path, relative to the test's file, to its variables for `covadjust.compare`."""
    from covadjust.ports.sources import existing

    return lambda script: _covadjust_scripts(existing(request.path.parent / script))


@pytest.fixture
def compare_port(request: pytest.FixtureRequest, r_script: Callable[[str], Any]) -> Callable[..., Any]:
    """A function that fails unless `covadjust compare` would exit 0. Paths are relative to the test's file."""
    from covadjust.ports.scripts import compare_scripts

    mode = request.config.getoption("covadjust_r")

    def check(r: str, python: str, strict: bool = False) -> Any:
        if mode == "record":
            r_script(r)
        folder = request.path.parent
        verdict = compare_scripts(folder / r, folder / python, replay=mode != "live", strict=strict)
        verdict.assert_ok()
        return verdict

    return check
