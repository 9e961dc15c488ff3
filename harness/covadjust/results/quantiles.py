"""Sample quantiles."""

from collections.abc import Iterable

import numpy as np

from covadjust.arrays import Floats


def quantiles(values: Floats, shares: Iterable[float]) -> Floats:
    """Of finite values, as R's `quantile`. `np.quantile` gives the same, in ten times as long for a few hundred."""
    ordered, last = np.sort(values), len(values) - 1
    found = []
    for share in shares:
        place, part = divmod(last * share, 1)
        low, high = ordered[int(place)], ordered[min(int(place) + 1, last)]
        found.append(low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part))
    return np.array(found)
