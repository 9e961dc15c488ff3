"""One chain of equations, which gives one imputed set (van Buuren 2018, chapter 4)."""

from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.formula.syntax import Name, quote
from covadjust.formula.values import as_factor, numbers, take
from covadjust.imputation.draws import draw_levels, match_means
from covadjust.imputation.plan import IncompleteColumn, Plan
from covadjust.kernels.linalg import aligned_zeros
from covadjust.models.softmax import Climb


class ChainResult(NamedTuple):
    """For each target, the rows whose values it takes; and the course of those values."""

    donors: list[Ints]
    trace: Floats  # (targets, iterations): the mean, or of a category the share of its commonest level


class Chain:
    """The current completion of the data. Its draws depend on its seed and its number alone."""

    def __init__(self, plan: Plan, seed: int, number: int) -> None:
        self.plan = plan
        self.generator = np.random.default_rng([seed, number])
        self.table = plan.table
        self.size = plan.table.size
        rows = plan.predictors.rows
        self.z = aligned_zeros(len(rows), self.size)
        for j, row in enumerate(rows):
            self.z[j, : self.size] = row
        self.work = aligned_zeros(max((target.width for target in plan.targets), default=1), self.size)
        self.sources: dict[str, Ints] = {}  # of each target, the row that each row's value comes from
        self.fits: dict[tuple[str, int], Climb] = {}  # the last, by target and group
        for target in plan.targets:
            self._fill(target, self.generator.choice(target.observed, len(target.missing)))

    def _fill(self, target: IncompleteColumn, donors: Ints) -> None:
        """Give the missing rows their donors' values, and compute the terms that read them anew."""
        name, predictors = target.name, self.plan.predictors
        sources = self.sources.setdefault(name, np.arange(self.size))
        sources[target.missing] = donors
        for predictor in predictors.by_label.values():
            if name not in predictor.reads:
                continue
            rows = self.z[predictor.span.start : predictor.span.stop]
            if isinstance(predictor.node, Name):  # it comes before the terms that are derived from it
                rows[:, target.missing] = rows[:, donors]
                self.table = self.table.with_column(name, take(self.plan.table[name], sources))
            elif predictor.node is not None:
                rows[:, : self.size] = predictor.standardised(predictors.evaluate(predictor.node, self.table))

    def _predictors_of(self, target: IncompleteColumn) -> Floats:
        end = len(target.columns)
        np.take(self.z, target.columns, axis=0, out=self.work[:end], mode="clip")
        for factors in target.products:
            start, end = end, end + factors.shape[1]
            np.prod(self.z[factors], axis=0, out=self.work[start:end])
        return self.work[:end]

    def _draw_group(self, target: IncompleteColumn, z: Floats, group: int, observed: Ints, missing: Ints) -> Ints:
        if target.codes is None:
            y = self.z[self.plan.predictors.by_label[quote(target.name)].span.start]
            return match_means(z, y, observed, missing, self.generator)
        if len(target.examples) == 1:
            return np.full(len(missing), target.examples[0])
        key = target.name, group
        codes, self.fits[key] = draw_levels(z, target.codes, observed, missing, self.fits.get(key), self.generator)
        return target.examples[codes]

    def _draw(self, target: IncompleteColumn) -> Ints:
        """A donor for each missing row."""
        z, by = self._predictors_of(target), self.plan.by
        if by is None or not target.is_by_group:
            return self._draw_group(target, z, 0, target.observed, target.missing)
        groups = as_factor(self.plan.values[by]).codes[self.sources.get(by, slice(None))]
        donors = np.empty_like(target.missing)
        for group in np.unique(groups[target.missing]).tolist():
            is_own = groups[target.missing] == group
            observed = target.observed[groups[target.observed] == group]
            donors[is_own] = self._draw_group(target, z, group, observed, target.missing[is_own])
        return donors

    def _mean(self, target: IncompleteColumn, donors: Ints) -> float:
        if target.codes is None:
            return float(numbers(self.plan.values[target.name])[donors].mean())
        return float(np.mean(target.codes[donors] == 0))

    def run(self, iterations: int) -> ChainResult:
        """Draw each incomplete column in turn, so many times over."""
        targets = self.plan.targets
        trace = np.zeros((len(targets), iterations))
        for iteration in range(iterations):
            for j, target in enumerate(targets):
                try:
                    donors = self._draw(target)
                except ConvergenceError as error:
                    raise ConvergenceError(f"'{target.name}' could not be imputed. {error}") from None
                self._fill(target, donors)
                trace[j, iteration] = self._mean(target, donors)
        return ChainResult([self.sources[target.name][target.missing].astype(np.int32) for target in targets], trace)


def run_chain(plan: Plan, iterations: int, seed: int, number: int) -> ChainResult:
    """The chain of one set."""
    return Chain(plan, seed, number).run(iterations)
