"""Rubin's (1987) rules, on arrays whose first axis runs over the imputed sets."""

from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats


def _observed_df(complete_df: Floats | float) -> Floats | float:
    return complete_df * (complete_df + 1) / (complete_df + 3)


@dataclass(frozen=True, eq=False)
class Rubin:
    """Some quantities, pooled over `count` sets."""

    count: int
    estimates: Floats
    within: Floats  # the mean of the sets' variances
    between: Floats  # the variance of their estimates
    complete_df: Floats | float  # had nothing been missing

    @classmethod
    def of(cls, estimates: Floats, variances: Floats, complete_df: Floats | float) -> "Rubin":
        """From arrays that are each (sets, quantities)."""
        with np.errstate(invalid="ignore"):
            between = estimates.var(axis=0, ddof=1)
            return cls(len(estimates), estimates.mean(axis=0), variances.mean(axis=0), between, complete_df)

    @property
    def added(self) -> Floats:
        """The variance that is due to the missing values and to the finite number of sets."""
        return (1 + 1 / self.count) * self.between

    @property
    def errors(self) -> Floats:
        """The roots of the total variances."""
        return np.sqrt(self.within + self.added)

    @property
    def added_share(self) -> Floats:
        """Of the total variance; the papers' lambda."""
        with np.errstate(invalid="ignore"):
            return np.where(self.added == 0, 0.0, self.added / (self.within + self.added))

    @property
    def df(self) -> Floats:
        """Barnard and Rubin's (1999) degrees of freedom."""
        share = self.added_share
        with np.errstate(divide="ignore"):
            return 1 / (share**2 / (self.count - 1) + 1 / (_observed_df(self.complete_df) * (1 - share)))

    @property
    def missing_information(self) -> Floats:
        """The fraction of information that the missing values cost."""
        share = self.added_share
        return share + (1 - share) * 2 / (self.df + 3)

    def columns(self) -> dict[str, Floats]:
        """What a table of pooling shows, in the order of R's `mice::pool`."""
        return {
            "within": self.within,
            "between": self.between,
            "df": self.df,
            "missing_information": self.missing_information,
            "monte_carlo_error": np.sqrt(self.between / self.count),
        }

    def note(self, positions: slice = slice(None)) -> str:
        """The method, and the largest share of missing information among some quantities."""
        share = float(np.nan_to_num(self.missing_information[positions]).max(initial=0))
        note = (
            f"Pooled over {self.count} imputed sets by Rubin's rules; up to {share:.0%} of the information is missing."
        )
        # White, Royston and Wood (2011) ask for as many sets as that percentage.
        if 100 * float(np.nan_to_num(self.added_share[positions]).max(initial=0)) > 2 * self.count:
            note += f" About {10 * np.ceil(10 * share):.0f} sets would make the result depend less on the seed."
        return note


def total_covariance(estimates: Floats, mean_covariance: Floats) -> Floats:
    """Of several quantities, from their estimates, (sets, quantities), and the mean of the sets' covariances."""
    count = len(estimates)
    deviations = estimates - estimates.mean(axis=0)
    return mean_covariance + (1 + 1 / count) * deviations.T @ deviations / (count - 1)


def _joint_df(t: int, increase: float, complete_df: float) -> float:
    """Reiter's (2007) degrees of freedom for D1; where those are undefined, Li, Raghunathan and Rubin's (1991)."""
    observed = float(_observed_df(complete_df))
    if t <= 4:
        return min(observed, t / 2 * (1 + 1 / increase) ** 2) if increase else observed
    a = increase * t / (t - 2)
    first, second = observed - 2 * (1 + a), observed - 4 * (1 + a)
    if second <= 0:
        return observed / (1 + increase)
    terms = (
        first / ((1 + a) ** 2 * second)
        + 8 * first / ((1 + a) * second**2)
        + 4 / ((1 + a) * second)
        + 4 / (second * first)
        + 16 * first / second**3
        + 8 / second**2
    )
    return 4 + 1 / (1 / second + a**2 / (t - 4) * terms)


def joint_test(estimates: Floats, mean_covariance: Floats, complete_df: float) -> tuple[float, float]:
    """The F statistic D1 that some quantities are all zero, and its denominator's degrees of freedom."""
    count, size = estimates.shape
    mean = estimates.mean(axis=0)
    added = total_covariance(estimates, mean_covariance) - mean_covariance
    increase = max(float(np.trace(np.linalg.solve(mean_covariance, added))) / size, 0.0)
    statistic = float(mean @ np.linalg.solve(mean_covariance, mean)) / (size * (1 + increase))
    if size == 1:
        return statistic, float(Rubin.of(estimates, mean_covariance, complete_df).df[0])
    return statistic, _joint_df(size * (count - 1), increase, complete_df)
