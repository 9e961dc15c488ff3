"""Balance across imputed sets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from covadjust.diagnostics.differences import IMBALANCED, Balance
from covadjust.imputation.pooling import pool_kind
from covadjust.imputation.walk import Walk


@pool_kind.register
def _pool_balance(first: Balance, walk: Walk) -> Balance:
    """Imbalances of opposite sign would cancel in the mean, so the worst set is shown too, as by R's cobalt."""
    tables = np.array(walk.collect(lambda one: one.table.to_numpy(float), lambda one: one.table.index))
    table = pd.DataFrame(tables.mean(axis=0), first.table.index, first.table.columns)
    name = next(name for name in table if name.endswith("_after"))
    after = tables[:, :, table.columns.get_loc(name)]
    worst = after[np.nan_to_num(np.abs(after)).argmax(axis=0), np.arange(len(table))]
    worst_name = name.replace("_after", "_worst")
    table.insert(table.columns.get_loc(name) + 1, worst_name, worst)
    note = (
        f"Figures are means over {len(tables)} imputed sets. {worst_name} is {name} in the set where it is furthest "
        f"from 0; it exceeds {IMBALANCED} for {np.sum(np.abs(worst) > IMBALANCED)} of {len(table)}."
    )
    return replace(first, table=table, notes=(note, *walk.notes()))
