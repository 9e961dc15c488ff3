import os
import sys

import pytest
from hypothesis import settings

import covadjust as ca
from covadjust.cli.main import main
from covadjust.data.examples import load_fixture

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _no_open_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def mixed():
    return load_fixture("data/mixed")


@pytest.fixture(scope="session")
def cabg_fit():
    return ca.flic("Postoperative.stroke ~ .", ca.load_cabg())


@pytest.fixture
def cli(capsys):
    """Run a command; gives its status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run
