"""Take as many steps of backward elimination as can be taken safely from one fit."""

from collections.abc import Container

import numpy as np

from covadjust.kernels.objective import Work
from covadjust.kernels.screening import eliminate
from covadjust.models.deviance import LeastSquares
from covadjust.models.family import LOGISTIC
from covadjust.models.grouped.likelihood import GroupedLikelihood
from covadjust.models.memory import padded_rows
from covadjust.stepwise.candidates import CandidateModel, Rule, Test, glm_tests, least_strong


def _screened(model: CandidateModel, terms: list[str], last: Container[str], rule: Rule) -> list[Test]:
    optimum = model.solution.tested
    spans = [model.spans[term] for term in terms]
    likelihood, problem = optimum.likelihood, optimum.likelihood.problem
    # Each row of z must stand for one column, and the first must stay if the others were centred by it.
    in_place = likelihood.plain and (spans[0].start > 0 or not likelihood.transform[1:, 0].any())
    in_place = in_place and model.solution.model != "flac" and not len(optimum.maxima)
    if in_place:
        z = padded_rows(len(problem.z), problem.n)
        z[:] = problem.z
        problem = problem._replace(z=z)
    found, count = eliminate(
        problem,
        Work(*(array.copy() for array in optimum.state)),
        optimum.theta,
        optimum.height,
        optimum.maxima,
        likelihood.constraints(range(likelihood.rank)),
        np.array([(span.start, span.stop) for span in spans]),
        np.array([in_place and term not in last for term in terms]),
        rule.charge,
        rule.threshold,
    )
    return [Test(terms[int(t)], len(spans[int(t)]), statistic, own) for t, statistic, own in found[:count].tolist()]


def _by_projection(model: CandidateModel, terms: list[str], last: Container[str], rule: Rule) -> list[Test]:
    fit = LeastSquares(model.solution.base)
    left = list(terms)
    tests = []
    while left:
        smaller = fit.without([model.spans[term] for term in left])
        test = least_strong(glm_tests(left, fit.baseline, smaller, rule))
        tests.append(test)
        if test.strength > rule.threshold or test.term in last:
            break
        fit.remove(model.spans[test.term])
        left.remove(test.term)
    return tests


def weakest_in_turn(model: CandidateModel, terms: list[str], last: Container[str], rule: Rule) -> list[Test]:
    """The weakest of some terms, then the weakest of the others without it, and so on; at least one.

    The list ends early with a term that is not weak, or that is one of the `last`.
    """
    optimum = model.solution.tested
    tests = []
    likelihood = optimum.likelihood
    has_every_column = not isinstance(likelihood, GroupedLikelihood)
    if rule.screen and has_every_column and likelihood.full_rank and not optimum.separation:
        if likelihood.family == LOGISTIC:
            tests = _screened(model, terms, last, rule)
        elif likelihood.family.is_least_squares and likelihood.plain:
            tests = _by_projection(model, terms, last, rule)
    return tests or [least_strong(model.test(terms, rule))]
