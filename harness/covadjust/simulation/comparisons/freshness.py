"""Whether today's code still gives a recorded run. Beside each lie some of its first replicates, to be done again."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from covadjust.simulation.comparisons.agreement import PUBLISHED
from covadjust.simulation.listening import listening
from covadjust.simulation.replicates import FIELDS
from covadjust.simulation.runner import simulate
from covadjust.simulation.scenarios import key
from covadjust.simulation.study import Study

_MOST_SCENARIOS = 25
_LABELS = ["scenario", "estimand", "estimator"]
_SAME = 1e-5  # of a row's largest number, since a limit near zero is good only to the rounding of its larger parts


def first_replicates_path(record: str) -> Path:
    """Of a recorded run."""
    return PUBLISHED / "first-replicates" / f"{record}.csv"


def first_replicates(study: Study) -> pd.DataFrame:
    """Of a fixed sample of its scenarios, each named by a digest of its values, with the true values."""
    sampled = study.sample(_MOST_SCENARIOS)
    with TemporaryDirectory() as folder, listening():
        result = simulate(sampled, reps=1, out=folder, n_jobs=1, progress=False)
        table = result.replicates()
    digests = [f"s{key(scenario):032x}"[:9] for scenario in sampled.scenarios]
    table["scenario"] = np.repeat(digests, len(table) // len(digests))
    table["truth"] = result.tidy()["truth"]
    return table[[*_LABELS, "truth", *FIELDS]]


def stale_estimators(record: str, today: pd.DataFrame) -> list[str]:
    """Those of today's `first_replicates` that the record lacks, or has with other numbers."""
    path = first_replicates_path(record)
    stored = pd.read_csv(path) if path.exists() else today[:0]
    now = today.set_index(_LABELS)
    before = stored.set_index(_LABELS).reindex(now.index)
    allowed = _SAME * now.abs().max(axis=1).to_numpy()[:, None]
    agrees = np.isclose(now, before, rtol=0, atol=allowed, equal_nan=True).all(axis=1)
    return today["estimator"][~agrees].unique().tolist()
