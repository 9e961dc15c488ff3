"""Restricted fits of a model whose levels are eliminated."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from covadjust.arrays import Floats
from covadjust.errors import ConvergenceError
from covadjust.formula.grouped import MANY_LEVELS
from covadjust.models.grouped.likelihood import GroupedLikelihood
from covadjust.models.grouped.optimum import GroupedOptimum, fit_within
from covadjust.models.optimum import Optimum
from covadjust.models.profiling import Profiler


class GroupedProfiler:
    """As a `Profiler`. To hold a level's coefficient fixed, it builds that level's column, and no other."""

    def __init__(self, optimum: GroupedOptimum) -> None:
        self.optimum = optimum
        self._is_level = np.isin(np.arange(len(optimum.beta)), optimum.likelihood.level_columns)

    @cached_property
    def _of_others(self) -> Profiler:
        return Profiler(self.optimum.inner)

    @cached_property
    def _of_whole(self) -> Profiler:
        return Profiler(self.optimum.whole)

    def _holding(self, columns: Sequence[int]) -> tuple[Profiler, list[int]]:
        """A profiler that can hold some columns fixed, and their positions in it."""
        own = self.optimum.likelihood
        levels = [column for column in columns if self._is_level[column]]
        if not levels:
            return self._of_others, np.searchsorted(own.other_columns, columns).tolist()
        if len(levels) < MANY_LEVELS:
            wider = GroupedLikelihood(own.matrix, own.y, own.w, own.offset, own.family, own.firth, levels)
            if optimum := fit_within(wider, None if self.optimum.separation else self.optimum.beta):
                return Profiler(optimum.inner), np.searchsorted(wider.other_columns, columns).tolist()
        return self._of_whole, list(columns)

    def statistic(self, columns: Sequence[int] | Floats, name: str, value: float = 0.0) -> float:
        """As `Profiler.statistic`."""
        if isinstance(columns, np.ndarray):
            return self._of_whole.statistic(columns, name, value)
        profiler, positions = self._holding(columns)
        with suppress(ConvergenceError):  # the whole matrix has more ways to recover
            return profiler.statistic(positions, name, value)
        return self._of_whole.statistic(columns, name, value)

    def limits(self, columns: list[int], names: Sequence[str], drop: float) -> Floats:
        """As `Profiler.limits`."""
        limits = np.empty((len(columns), 2))
        for row, column in zip(limits, columns, strict=True):
            profiler, (position,) = self._holding([column])
            try:
                row[:] = profiler.limits([position], [names[column]] * (position + 1), drop)[0]
            except ConvergenceError:
                row[:] = self._of_whole.limits([column], names, drop)[0]
        return limits


def profiler_of(optimum: Optimum, fits: int = 1) -> Profiler | GroupedProfiler:
    """The kind that suits an optimum. `fits` says about how many will be asked for."""
    return GroupedProfiler(optimum) if isinstance(optimum, GroupedOptimum) else Profiler(optimum, fits)
