"""The `r_script` fixture and the `--r` option. Nothing heavy is imported until a test uses the fixture."""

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
    from covadjust.ports import r_side
    from covadjust.ports.settings import read_settings

    mode = pytestconfig.getoption("covadjust_r")

    @cache
    def load(script: Path) -> Any:
        converters, golden = read_settings(None, script).r_converters, r_side.golden_path(script)
        if mode == "live":
            return r_side.run_r(script, converters=converters)
        if mode == "record":  # the file is replaced atomically, so xdist's workers may all write it
            r_side.record(script, golden, converters=converters)
        return r_side.replay(script, golden)

    return load


@pytest.fixture
def r_script(request: pytest.FixtureRequest, _covadjust_scripts: Callable[[Path], Any]) -> Callable[[str], Any]:
    """A function from an R script's path, relative to the test's file, to its variables for `covadjust.compare`."""
    from covadjust.ports.python_side import existing

    return lambda script: _covadjust_scripts(existing(request.path.parent / script))
