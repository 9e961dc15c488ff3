import numpy as np
import pytest

from covadjust.simulation import Study, grid

# A user's file. A process with DIE_AT in its environment is killed, without warning, at that many data sets.
STUDY_FILE = """
import os, signal, sys, time
import numpy as np
from covadjust.simulation import Study, grid

def generate(scenario, rng):
    sys.drawn = getattr(sys, "drawn", 0) + 1
    if str(sys.drawn) == os.environ.get("DIE_AT"):
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return rng.normal(size=scenario["n"])

study = Study(
    "mine",
    grid(n=[5, 10], label=["=a", "b,c"]),
    generate,
    {"mean": lambda x, rng: (x.mean(), x.std(ddof=1) / len(x) ** 0.5), "any": lambda x, rng: rng.choice(x)},
    truth=0,
    reps=50,
    chunk=7,
)
"""


@pytest.fixture
def study_file(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(STUDY_FILE)
    return path


@pytest.fixture
def location():
    """The mean against the median and one value drawn at random."""
    return Study(
        "location",
        grid(n=[5, 20], spread=[1.0, 2.0]),
        lambda scenario, rng: rng.normal(3, scenario["spread"], scenario["n"]),
        {
            "mean": lambda x, rng: (x.mean(), x.std(ddof=1) / len(x) ** 0.5),
            "median": lambda x, rng: np.median(x),
            "any": lambda x, rng: rng.choice(x),
        },
        truth=3,
        reps=30,
        chunk=8,
    )
