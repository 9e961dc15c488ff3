"""A model on its way through selection, on arrays: its terms, and the tests of each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from covadjust.arrays import Floats
from covadjust.errors import ConvergenceError
from covadjust.kernels.screening import TIE, strength
from covadjust.models.deviance import ReferenceFit, deviances_without
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.grouped.profiling import profiler_of


@dataclass(frozen=True)
class Rule:
    """A term is weak if its p is at least `alpha`; or, with a `charge`, if its statistic is under charge * df."""

    alpha: float
    charge: float = math.nan
    test: str = "LRT"
    screen: bool = True  # False tests every term at every step, which only our own tests need

    @property
    def by_p_value(self) -> bool:
        """Or else by AIC or BIC."""
        return math.isnan(self.charge)

    @property
    def threshold(self) -> float:
        """The strength up to which a term is weak."""
        if not self.by_p_value:
            return 0.0
        return -math.log(self.alpha) if self.alpha else math.inf


class Test(NamedTuple):
    """One term's test. `strength` is -log p, or the change in the criterion on removing the term."""

    term: str
    df: int
    statistic: float
    strength: float
    p: float = math.nan  # only where it does not follow from chi-square


def least_strong(tests: list[Test]) -> Test:
    """The weakest; of tied ones, the first."""
    least = min(test.strength for test in tests)
    return next(test for test in tests if test.strength <= least + TIE)


def glm_tests(terms: list[str], current: ReferenceFit, others: Floats, rule: Rule) -> list[Test]:
    """Test a glm against each of some others, which differ from it by one term, given by `deviances_and_ranks`."""
    found = (column.tolist() for column in current.tests(others, rule.test))
    tests = []
    for term, df, change, statistic, p in zip(terms, *found, strict=True):
        if df and math.isnan(p):
            raise ConvergenceError(f"'{term}' cannot be tested: the model fits exactly. Start from fewer terms.")
        if not df:  # an aliased term is the weakest
            own = -math.inf
        elif not rule.by_p_value:
            own = abs(change) - rule.charge * df
        else:
            own = -math.log(max(p, 1e-308))
            if p == 0:  # the tail has underflowed, so the statistic gives the order
                own += statistic
        tests.append(Test(term, int(df), statistic, own, p))
    return tests


class CandidateModel:
    """The terms `spans` of a fitted model. Each span is a term's columns in the model's own likelihood."""

    def __init__(self, solution: Estimate, spans: dict[str, range], columns: list[int]) -> None:
        """`columns` are the model's columns in the full design."""
        self.solution, self.spans, self.columns = solution, spans, columns

    def positions_without(self, terms: Iterable[str]) -> list[int]:
        """The model's own columns but those of some terms."""
        absent = {j for term in terms for j in self.spans[term]}
        return [j for j in range(len(self.columns)) if j not in absent]

    def test(self, terms: list[str], rule: Rule) -> list[Test]:
        """Test each of some terms."""
        if self.solution.model == "glm":
            smaller = deviances_without(self.solution.base, [self.spans[term] for term in terms])
            return glm_tests(terms, ReferenceFit.of(self.solution.base), smaller, rule)
        profiler = profiler_of(self.solution.tested)
        found = [(term, len(self.spans[term]), profiler.statistic(self.spans[term], term)) for term in terms]
        return [Test(term, df, statistic, strength(statistic, df, rule.charge)) for term, df, statistic in found]

    def without(self, *terms: str) -> "CandidateModel":
        """Refitted without some terms."""
        others = self.positions_without(terms)
        place = {j: k for k, j in enumerate(others)}
        spans = {
            term: range(place[span.start], place[span.start] + len(span))
            for term, span in self.spans.items()
            if term not in terms
        }
        solution = estimate(self.solution.model, self.solution.base.likelihood.with_columns(others))
        return CandidateModel(solution, spans, [self.columns[j] for j in others])
