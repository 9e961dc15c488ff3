"""Student's limits, moved out where the units' influence has heavy tails or is skewed."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats
from covadjust.results.distributions import t_critical_value

# A studentised mean's quantile z is off by its skewness times (2 z^2 + 1) / 6 (Johnson 1978; Hall 1992). This is that
# as a share of z, at 1.96; it is much the same at other usual levels.
_STRETCH_PER_SKEWNESS = 0.74


def welch_df(numbers: Iterable[float]) -> float:
    """Of a sum or difference of means of so many units, each with the same spread."""
    sizes = [max(float(number), 2.0) for number in numbers]
    return sum(1 / n for n in sizes) ** 2 / sum(1 / n**2 / (n - 1) for n in sizes)


class LimitShape(NamedTuple):
    """The t distribution of a quantity's limits, and the factors by which each lies further out than that says."""

    df: float
    stretch_below: float = 1.0
    stretch_above: float = 1.0

    def with_tails_of(self, terms: Floats) -> "LimitShape":
        """For a sum of these independent terms.

        A variance that rests on a few large terms has Satterthwaite's (1946) fewer degrees of freedom. A sample
        that has too little of a long tail has both its mean and its variance too small, so the limit on that side is
        moved out. The other is not moved in, since the skewness is itself poorly known.
        """
        total = float(terms @ terms)
        if not 0 < total < math.inf:
            return self
        shares = terms * terms / total
        excess = float(shares @ shares) - 1 / np.count_nonzero(terms)
        stretch = _STRETCH_PER_SKEWNESS * float(shares @ terms) / math.sqrt(total)
        df = min(self.df, 2 / excess) if excess > 0 else self.df
        return LimitShape(df, 1 + max(-stretch, 0), 1 + max(stretch, 0))

    def limits(self, value: float, error: float, alpha: float) -> tuple[float, float]:
        """Of an estimate with this standard error."""
        margin = t_critical_value(alpha, self.df) * error
        return value - margin * self.stretch_below, value + margin * self.stretch_above

    def statistic(self, value: np.float64, error: np.float64) -> float:
        """The critical value at which those limits just reach 0."""
        with np.errstate(all="ignore"):
            ratio = value / error
        return float(ratio / (self.stretch_below if ratio > 0 else self.stretch_above))
