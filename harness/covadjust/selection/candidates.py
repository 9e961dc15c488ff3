"""A model on its way through selection, on arrays: its terms, and the tests of each."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covadjust.arrays import Floats, Ints
from covadjust.errors import ConvergenceError
from covadjust.kernels.linalg import aligned_zeros
from covadjust.kernels.objective import Problem, Work
from covadjust.kernels.screening import TIE, drop, strength, weakest
from covadjust.regression.estimation import Estimate, complete, estimate
from covadjust.regression.nested import deviance_tests, deviances_without
from covadjust.regression.optimum import find_optimum
from covadjust.regression.profiling import Profiler


@dataclass(frozen=True)
class Rule:
    """A term is weak if its p is at least `alpha`; or, with a `charge`, if its statistic is under charge * df."""

    alpha: float
    charge: float = math.nan
    test: str = "LRT"
    screen: bool = True  # False tests every term at every step, which only our own tests need

    @property
    def threshold(self) -> float:
        """The strength up to which a term is weak."""
        return (-math.log(self.alpha) if self.alpha else math.inf) if math.isnan(self.charge) else 0.0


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


def glm_tests(terms: list[str], current: Estimate, others: Floats, rule: Rule) -> list[Test]:
    """Test a glm against each of some others, which differ from it by one term, given by `deviances_and_ranks`."""
    found = deviance_tests(current.base, others, rule.test)
    tests = []
    for term, df, change, statistic, p in zip(terms, *(found[key].tolist() for key in found), strict=True):
        if df and math.isnan(p):
            raise ConvergenceError(f"'{term}' cannot be tested: the model fits exactly. Start from fewer terms.")
        by_p = -math.log(max(p, 1e-308)) + statistic * (p == 0) if df else -math.inf  # an aliased term is weakest
        own = by_p if math.isnan(rule.charge) or not df else abs(change) - rule.charge * df
        tests.append(Test(term, df, statistic, own, p))
    return tests


class Candidate:
    """The terms `spans` of a fitted model. Each span is a term's columns in the model's own likelihood."""

    def __init__(self, solution: Estimate, spans: dict[str, range], columns: list[int]) -> None:
        """`columns` are the model's columns in the full design."""
        self.solution, self.spans, self.columns = solution, spans, columns

    def _others(self, term: str) -> list[int]:
        return [j for j in range(len(self.columns)) if j not in self.spans[term]]

    def test(self, terms: list[str], rule: Rule) -> list[Test]:
        """Test each of some terms."""
        if self.solution.model == "glm":
            smaller = deviances_without(self.solution.base, [self.spans[term] for term in terms])
            return glm_tests(terms, self.solution, smaller, rule)
        profiler = Profiler(self.solution.tested)
        found = [(term, len(self.spans[term]), profiler.statistic(self.spans[term], term)) for term in terms]
        return [Test(term, df, statistic, strength(statistic, df, rule.charge)) for term, df, statistic in found]

    def without(self, term: str) -> "Candidate":
        """Refitted without a term."""
        others = self._others(term)
        likelihood = self.solution.base.likelihood.with_columns(others)
        return Candidate(
            estimate(self.solution.model, likelihood), _close_gap(self.spans, term), [self.columns[j] for j in others]
        )


def _close_gap(spans: dict[str, range], term: str) -> dict[str, range]:
    gone, width = spans[term].start, len(spans[term])
    return {
        name: span if span.start < gone else range(span.start - width, span.stop - width)
        for name, span in spans.items()
        if name != term
    }


class Eliminator:
    """Backward elimination's two moves. Logistic models are screened, and shrunk in place while that is safe."""

    def __init__(self, start: Candidate, rule: Rule) -> None:
        self.rule, self.model = rule, start.solution.model
        self._settle(start)

    def _settle(self, candidate: Candidate) -> None:
        """Work from a candidate that was fitted with every safeguard."""
        self._anchor, self._current = candidate, True
        self.spans, self._positions = candidate.spans, list(range(len(candidate.columns)))
        optimum = candidate.solution.tested
        likelihood, state = optimum.likelihood, optimum.state
        self._screened = self.rule.screen and (likelihood.family.name, likelihood.family.link) == ("binomial", "logit")
        self._screened &= likelihood.rank == len(likelihood.kept) and not optimum.separation
        self._in_place = self._screened and likelihood.plain and self.model != "flac" and not len(optimum.maxima)
        self._problem, self._theta, self._value, self._maxima = (
            likelihood.problem,
            optimum.theta,
            optimum.height,
            optimum.maxima,
        )
        if self._screened:
            self._work = Work(*(array.copy() for array in state))
            self._rows: Floats = likelihood.constraints(range(0 if self._in_place else likelihood.rank))

    def candidate(self) -> Candidate:
        """The present model, fitted with every safeguard."""
        if not self._current:
            anchor = self._anchor
            base = find_optimum(anchor.solution.base.likelihood.with_columns(self._positions))
            self._settle(Candidate(complete(self.model, base), self.spans, self.columns))
        return self._anchor

    @property
    def columns(self) -> list[int]:
        """The present model's columns in the full design."""
        return [self._anchor.columns[j] for j in self._positions]

    def weakest(self, terms: list[str]) -> Test:
        """The weakest of some terms."""
        if self._screened:
            spans: Ints = np.array([(self.spans[term].start, self.spans[term].stop) for term in terms])
            state = self._problem, self._work, self._theta, self._value, self._maxima
            found, statistic, self._restricted = weakest(*state, self._rows, spans, self.rule.charge)
            if found >= 0:
                df = len(self.spans[terms[found]])
                return Test(terms[found], df, statistic, strength(statistic, df, self.rule.charge))
        tests = self.candidate().test(terms, self.rule)
        self._in_place = False
        return least_strong(tests)

    def remove(self, term: str) -> None:
        """Remove the term that `weakest` returned."""
        span, smooth = self.spans[term], False
        if self._in_place and len(self._positions) > len(span):
            z = self._problem.z
            if self._current:  # the fit's own design must stay as it is
                z = aligned_zeros(len(z), self._problem.n)
                z[:] = self._problem.z
            problem = Problem(z, *self._problem[1:])
            smooth, self._value, self._theta, self._work = drop(
                problem, self._work, self._restricted, span.start, span.stop
            )
            self._problem = Problem(z[: len(z) - len(span)], *problem[1:])
        del self._positions[span.start : span.stop]
        self.spans, self._current = _close_gap(self.spans, term), False
        if not smooth:
            self.candidate()
