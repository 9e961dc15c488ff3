"""The selection procedures on arrays. Each returns its steps and the full design's columns that remain."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from covadjust.arrays import Floats
from covadjust.formula.design import Design
from covadjust.models.deviance import ReferenceFit, deviances_and_ranks
from covadjust.models.estimation import Estimate, estimate
from covadjust.models.likelihood import Likelihood
from covadjust.models.optimum import find_optimum
from covadjust.stepwise.candidates import CandidateModel, Rule, Test, glm_tests, least_strong
from covadjust.stepwise.elimination import weakest_in_turn


@dataclass(frozen=True)
class Procedure:
    """How to select. `tau` and `passive` are for augmented elimination."""

    rule: Rule
    keep: frozenset[str]
    within: dict[str, frozenset[str]]  # the interactions that contain each term that has any
    forward: bool = False
    tau: float | None = None
    passive: frozenset[str] | None = None

    def removable(self, present: Collection[str]) -> list[str]:
        """Terms that are not kept, and that no present interaction contains."""
        keep, within = self.keep, self.within
        return [
            term for term in present if term not in keep and (term not in within or within[term].isdisjoint(present))
        ]

    def run(self, full: CandidateModel) -> tuple[list[Test], list[int]]:
        """Select among the terms of `full`."""
        if self.forward:
            return _forward(self, full)
        return _backward(self, full) if self.tau is None else _augmented(self, full)


def full_candidate(design: Design, solution: Estimate) -> CandidateModel:
    """The start of a path. In a replicate, Firth's methods first lose the columns that have become aliased."""
    likelihood = solution.base.likelihood
    if solution.model == "glm" or likelihood.full_rank:
        return CandidateModel(solution, design.term_columns, list(range(len(design.names))))
    columns = np.flatnonzero(likelihood.kept)
    spans = {
        term: range(*np.searchsorted(columns, [span.start, span.stop])) for term, span in design.term_columns.items()
    }
    smaller = estimate(solution.model, likelihood.with_columns(columns), solution.base.beta[columns])
    return CandidateModel(smaller, {term: span for term, span in spans.items() if span}, columns.tolist())


def _backward(procedure: Procedure, full: CandidateModel) -> tuple[list[Test], list[int]]:
    model = full
    steps: list[Test] = []
    threshold = procedure.rule.threshold
    releasing = frozenset().union(*procedure.within.values())  # others may leave once one of these has
    terms = procedure.removable(model.spans)
    gone: list[str] = []
    while terms:
        model = model.without(*gone) if gone else model
        tests = weakest_in_turn(model, terms, releasing, procedure.rule)
        weak = [test for test in tests if test.strength <= threshold]
        steps += weak
        gone = [test.term for test in weak]
        if len(weak) < len(tests):  # the weakest that is left is strong enough
            break
        terms = procedure.removable([term for term in model.spans if term not in gone])
    return steps, [model.columns[j] for j in model.positions_without(gone)]


def _spread(likelihood: Likelihood, values: Floats) -> Floats:
    """Standard deviations over the observations, which the weights count."""
    w = likelihood.w * (likelihood.n / likelihood.w.sum() if likelihood.family.has_dispersion else 1)
    return np.sqrt(w @ np.square(values - w @ values / w.sum()) / max(w.sum() - 1, 1))


def _changes_estimates(procedure: Procedure, before: CandidateModel, after: CandidateModel) -> bool:
    """Dunkler's criterion: a passive coefficient moves by `tau` on the scale of standard deviations."""
    assert procedure.tau is not None
    terms = [term for term in after.spans if procedure.passive is None or term in procedure.passive]
    old, new = ([j for term in terms for j in model.spans[term]] for model in (before, after))
    likelihood = after.solution.base.likelihood
    change = np.abs(after.solution.coefficients[new] - before.solution.coefficients[old])
    change = change * _spread(likelihood, likelihood.x[:, new])
    if likelihood.family.link == "identity":
        return bool(np.any(change >= procedure.tau * _spread(likelihood, likelihood.y)))
    return bool(np.any(change >= math.log1p(procedure.tau)))


def _augmented(procedure: Procedure, model: CandidateModel) -> tuple[list[Test], list[int]]:
    steps: list[Test] = []
    while True:
        tests = model.test(procedure.removable(model.spans), procedure.rule)
        weak = [test for test in tests if test.strength <= procedure.rule.threshold]
        while weak:
            test = least_strong(weak)
            smaller = model.without(test.term)
            if not _changes_estimates(procedure, model, smaller):
                break
            weak.remove(test)
        if not weak:
            return steps, model.columns
        steps.append(test)
        model = smaller


def _forward(procedure: Procedure, full: CandidateModel) -> tuple[list[Test], list[int]]:
    rule = procedure.rule
    method = full.solution.model
    likelihood = full.solution.base.likelihood
    present = set(procedure.keep) | {term for term, larger in procedure.within.items() if larger & procedure.keep}

    def positions(terms: set[str]) -> list[int]:
        return full.positions_without(full.spans.keys() - terms)

    def test_in_larger(term: str) -> Test:
        columns = positions(present | {term})
        first = columns.index(full.spans[term].start)
        spans = {term: range(first, first + len(full.spans[term]))}
        return CandidateModel(estimate(method, likelihood.with_columns(columns)), spans, columns).test([term], rule)[0]

    steps: list[Test] = []
    while True:
        waiting = {
            term
            for smaller, larger in procedure.within.items()
            if smaller in full.spans and smaller not in present
            for term in larger
        }
        terms = [term for term in full.spans if term not in present and term not in waiting]
        if method == "glm":
            current = ReferenceFit.of(find_optimum(likelihood.with_columns(positions(present))))
            larger = (find_optimum(likelihood.with_columns(positions(present | {term}))) for term in terms)
            tests = glm_tests(terms, current, deviances_and_ranks(larger), rule)
        else:
            tests = [test_in_larger(term) for term in terms]
        best = least_strong([test._replace(strength=-test.strength) for test in tests]) if tests else None
        if best is None or -best.strength <= rule.threshold:
            return steps, [full.columns[j] for j in positions(present)]
        steps.append(best._replace(strength=-best.strength))
        present.add(best.term)
