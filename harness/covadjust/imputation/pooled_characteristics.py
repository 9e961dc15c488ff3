"""The table of characteristics, over imputed sets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from covadjust.diagnostics.characteristics import Characteristics
from covadjust.imputation.pooling import pool_kind
from covadjust.imputation.walk import Walk


@pool_kind.register
def _pool_characteristics(first: Characteristics, walk: Walk) -> Characteristics:
    """Each cell is its mean over the sets. A mean of p-values means nothing, so p is their median."""
    tables, sizes = zip(*walk.collect(lambda one: (one.table, one.sizes), lambda one: one.sizes), strict=True)
    by_row = pd.concat(tables).groupby(level=list(first.table.index.names), sort=False)
    table = by_row.mean().assign(p=by_row["p"].median())
    table[["count", "percent"]] = by_row[["count", "percent"]].sum(min_count=1) / len(tables)  # a set may lack a level
    mean_sizes = {group: round(np.mean([own[group] for own in sizes])) for group in first.sizes}
    return replace(first, table=table, sizes=mean_sizes, sets=len(tables))
