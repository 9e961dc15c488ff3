"""The log-rank test, and the family of Harrington and Fleming (1982)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from covadjust.arrays import Floats, Ints
from covadjust.errors import InputError
from covadjust.formula.values import Factor
from covadjust.models.survival.score_test import score_statistic
from covadjust.results.distributions import chi_square_p
from covadjust.results.result import Result, Summary, table_of
from covadjust.results.sums import count_below, distinct, running_sums, sums_between, sums_by
from covadjust.study.follow_up import FollowUp

_MOST_CELLS = 50_000_000  # groups times rows


@dataclass(frozen=True, eq=False, repr=False)
class LogRank(Result):
    """A test that some groups have the same hazard: `statistic` is chi-square on `df` degrees of freedom."""

    name: str
    statistic: float
    df: int
    _groups: tuple[str, ...]
    _counts: dict[str, Floats]  # the table's columns

    @property
    def p(self) -> float:
        """The p-value."""
        return float(chi_square_p(self.statistic, self.df))

    def tidy(self) -> pd.DataFrame:
        """Each group's `n`, and its `observed` and `expected` events."""
        return table_of(self._counts, pd.Index(self._groups, dtype=object, name="group"))

    def in_words(self) -> str:
        """The result as a sentence."""
        return f"{self.name}: chi-square {self.statistic:.4g} on {self.df} degrees of freedom, p = {self.p:.3g}."

    def summary(self) -> Summary:
        """`tidy()` with the test."""
        return Summary(self.name, self.tidy(), (self.in_words(),))


def log_rank(
    follow_up: FollowUp,
    groups: Factor,
    strata: Ints,
    weights: Floats,
    rho: float,
    robust: bool,
    clusters: Ints | None,
) -> LogRank:
    """Of any event in `follow_up`. The robust variance is that of the score residuals (Lin and Wei 1989)."""
    count = len(groups.levels)
    if count * len(weights) > _MOST_CELLS:
        raise InputError(f"{count:,} groups of {len(weights):,} rows are too many to test. Merge some groups.")
    died = follow_up.status > 0
    # The strata are laid end to end on one axis of time, and each row enters at the start of its own.
    span = len(follow_up.times) + 1
    starts = strata * span + (0 if follow_up.start is None else follow_up.start + 1)
    stops = strata * span + follow_up.stop + 1
    event_times = distinct(stops[died])
    size = len(event_times)
    first, last = count_below(event_times, starts + 1), count_below(event_times, stops + 1)

    members = [groups.codes == group for group in range(count)]
    at_risk = np.array([sums_between(first[rows], last[rows], weights[rows], size) for rows in members])
    total = at_risk.sum(axis=0)
    shares = at_risk / total
    time_of_death = last[died] - 1
    events = sums_by(time_of_death, weights[died], size)
    hazard = events / total
    emphasis = np.ones(size)
    if rho:
        by_stratum = event_times // span
        survival = pd.Series(1 - hazard).groupby(by_stratum).cumprod()
        emphasis = survival.groupby(by_stratum).shift(fill_value=1.0).to_numpy() ** rho
    observed = sums_by(groups.codes[died], weights[died] * emphasis[time_of_death], count)
    expected = shares @ (emphasis * events)

    if robust:
        scores = []
        for rows, share in zip(members, shares, strict=True):
            own, mean = running_sums(emphasis * hazard), running_sums(emphasis * hazard * share)
            score = mean[last] - mean[first] - rows * (own[last] - own[first])
            score[died] += emphasis[time_of_death] * (rows[died] - share[time_of_death])
            scores.append(weights * score if clusters is None else sums_by(clusters, weights * score))
        variance = np.array(scores) @ np.array(scores).T
    else:  # hypergeometric
        spread = emphasis**2 * events * (total - events) / np.maximum(total - 1, 1)
        variance = np.diag(shares @ spread) - (shares * spread) @ shares.T
    statistic, df = score_statistic(observed - expected, variance, np.diag(variance))

    columns = {"n": sums_by(groups.codes, weights, count), "observed": observed, "expected": expected}
    name = "Robust log-rank test" if robust else "Log-rank test"
    if rho:
        name += f" with rho = {rho:g}"
    if strata.any():
        name += ", stratified"
    return LogRank(name, statistic, df, groups.levels, columns)
