"""Tables 5 to 7 of Lefebvre et al. (2014)."""

import numpy as np
import pandas as pd

from covadjust.simulation.comparisons.agreement import PUBLISHED, Agreement

_REPS = 1000
_TOO_NOISY = 0.1  # an error, as a share of the published figure
_KEYS = ["scenario", "n", "estimator"]


def agreement(table: pd.DataFrame) -> Agreement:
    """If several runs hold a cell, the one with most replicates is used."""
    paper = pd.read_csv(PUBLISHED / "lefebvre.csv").set_index(_KEYS)
    parts = []
    for measure in paper.columns:
        count = "intervals" if measure == "coverage" else "reps"
        own = table.sort_values(count, kind="stable").groupby(_KEYS).tail(1).set_index(_KEYS)
        own = own.reindex(paper.index).dropna(subset=measure)
        ours, theirs, reps = own[measure], paper.loc[own.index, measure], own[count]
        variance = own[f"{measure}_mcse"] ** 2 * reps  # of one replicate
        if measure == "coverage":
            pooled = (ours * reps + theirs * _REPS) / (reps + _REPS)
            variance = pooled * (1 - pooled)
        error = np.sqrt(variance * (1 / reps + 1 / _REPS))
        if measure in ("sd", "rmse"):  # a few wild replicates make the error so large that anything would agree
            error = error.mask(error > _TOO_NOISY * theirs)
        parts.append(pd.DataFrame({"measure": measure, "ours": ours, "published": theirs, "error": error, "digits": 3}))
    title = f"Table {4 + table['scenario'].iloc[0]} of Lefebvre et al. (2014)"
    note = f"An sd or rmse whose error is over {_TOO_NOISY:.0%} of the published figure is shown, but not judged."
    return Agreement(title, _KEYS[1:], pd.concat(parts).reset_index().drop(columns="scenario"), (note,))
